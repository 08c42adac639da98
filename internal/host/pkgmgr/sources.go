package pkgmgr

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/host/atomicfile"
)

// Source is one of apt's sources: a line of a .list file, or one type, URI and suite of a .sources stanza.
type Source struct {
	File            string
	Type, URI, Dist string
	Comps           []string
	// Options are as between the brackets: name=value, with commas between values.
	Options  []string
	Disabled bool
	Comment  string

	// first and end are the lines that it was read from, and shared whether they define other sources too.
	first, end int
	shared     bool
	// otherLines are those of its stanza that the fields above do not cover, each with its continuations.
	otherLines []string
}

// ParseSource reads the one-line form.
func ParseSource(line string) (s Source, ok bool) {
	line, s.Disabled = strings.CutPrefix(strings.TrimSpace(line), "#")
	line, s.Comment, _ = strings.Cut(line, "#")
	words := strings.Fields(line)
	if len(words) > 1 && words[1][0] == '[' {
		_, rest, _ := strings.Cut(line, "[")
		options, rest, _ := strings.Cut(rest, "]")
		s.Options, words = strings.Fields(options), append(words[:1], strings.Fields(rest)...)
	}
	if len(words) < 3 || words[0] != "deb" && words[0] != "deb-src" || strings.ContainsAny(line+s.Comment, "\r\n") {
		return s, false
	}
	s.Type, s.URI, s.Dist, s.Comps = words[0], words[1], words[2], words[3:]
	return s, true
}

// Line is the one-line form.
func (s Source) Line() string {
	words := []string{s.Type}
	if s.Disabled {
		words = []string{"#", s.Type}
	}
	if len(s.Options) > 0 {
		words = append(words, "["+strings.Join(s.Options, " ")+"]")
	}
	words = append(append(words, s.URI, s.Dist), s.Comps...)
	if s.Comment != "" {
		words = append(words, "#"+s.Comment)
	}
	return strings.Join(words, " ")
}

// Option is the value of one option, or "".
func (s Source) Option(name string) string {
	for _, option := range s.Options {
		if setting, ok := strings.CutPrefix(option, name+"="); ok {
			return setting
		}
	}
	return ""
}

// Keyring is the first file that signed-by names, or "". That option may also list fingerprints.
func (s Source) Keyring() string {
	for entry := range strings.SplitSeq(s.Option("signed-by"), ",") {
		if filepath.IsAbs(entry) {
			return entry
		}
	}
	return ""
}

// SetOption changes or adds an option.
func (s *Source) SetOption(name, setting string) {
	if i := slices.Index(s.Options, name+"="+s.Option(name)); i >= 0 {
		s.Options[i] = name + "=" + setting
	} else {
		s.Options = append(s.Options, name+"="+setting)
	}
}

// IsSourcesFile reports whether apt reads a file of this name in sources.list.d.
func IsSourcesFile(path string) bool {
	name, extension := filepath.Base(path), filepath.Ext(path)
	_, odd := span(name, func(c byte) bool { return isLetter(c) || isDigit(c) || strings.IndexByte("_-.:", c) >= 0 })
	return odd == "" && name[0] != '.' && (extension == ".list" || extension == ".sources")
}

// ReadSources returns every source under apt's configuration directory.
func ReadSources(dir string) (sources []Source, err error) {
	files, err := filepath.Glob(filepath.Join(dir, "sources.list.d", "*"))
	if err != nil {
		return nil, err
	}
	for _, file := range append([]string{filepath.Join(dir, "sources.list")}, files...) {
		if !IsSourcesFile(file) {
			continue
		}
		lines, err := atomicfile.ReadLines(file)
		if err != nil {
			return nil, err
		}
		sources = append(sources, parseSources(file, lines)...)
	}
	return sources, nil
}

func parseSources(file string, lines []string) (sources []Source) {
	stanzas := Source{File: file}.InStanza()
	for first := 0; first < len(lines); first++ {
		if stanzas {
			end := first
			for end < len(lines) && strings.TrimSpace(lines[end]) != "" {
				end++
			}
			sources, first = append(sources, parseStanza(Source{File: file, first: first, end: end}, lines[first:end])...), end
		} else if s, ok := ParseSource(lines[first]); ok {
			s.File, s.first, s.end = file, first, first+1
			sources = append(sources, s)
		}
	}
	return sources
}

// Add appends the source to its file. With alone, it replaces all that the file held.
func (s Source) Add(alone bool) error {
	lines, err := atomicfile.ReadLines(s.File)
	if err != nil {
		return err
	} else if alone {
		lines = nil
	} else if s.InStanza() && len(lines) > 0 {
		lines = append(lines, "")
	}
	return writeLines(s.File, append(lines, s.text()))
}

// Replace writes next where the source stands. With nil it removes the source,
// and its file in sources.list.d if no other is left there.
func (s Source) Replace(next *Source) error {
	if s.shared {
		return fmt.Errorf("the stanza at %s:%d defines other sources too: manage that file with file.managed", s.File, s.first+1)
	}
	lines, err := atomicfile.ReadLines(s.File)
	if err != nil {
		return err
	} else if s.end > len(lines) {
		return fmt.Errorf("%s changed while it was being edited", s.File)
	}
	var text []string
	if next != nil {
		moved := *next
		moved.File, moved.otherLines = s.File, s.otherLines
		text = []string{moved.text()}
	}
	lines = slices.Replace(lines, s.first, s.end, text...)
	if next == nil && filepath.Base(filepath.Dir(s.File)) == "sources.list.d" && len(parseSources(s.File, lines)) == 0 {
		return os.Remove(s.File)
	}
	return writeLines(s.File, lines)
}

func writeLines(file string, lines []string) error {
	return atomicfile.WriteLines(file, lines, atomicfile.Options{Perm: 0o644})
}

// Same reports whether two sources name one archive, and overlap in their components.
func (s Source) Same(other Source) bool {
	shares := func(comp string) bool { return slices.Contains(other.Comps, comp) }
	return s.Type == other.Type && s.Dist == other.Dist &&
		strings.TrimRight(s.URI, "/") == strings.TrimRight(other.URI, "/") && (len(s.Comps) == 0 || slices.ContainsFunc(s.Comps, shares))
}
