package mount

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"brine/internal/host/atomicfile"
)

// entry is a line of fstab, or of /proc/mounts, which has the same form.
type entry struct {
	device, dir, fstype, opts, dump, pass string
}

func parseEntry(line string) (e entry, ok bool) {
	fields := strings.Fields(line)
	if len(fields) < 3 || fields[0][0] == '#' {
		return e, false
	}
	fields = append(fields, "", "", "")
	return entry{
		unescape(fields[0]), filepath.Clean(unescape(fields[1])), fields[2],
		cmp.Or(unescape(fields[3]), "defaults"), cmp.Or(fields[4], "0"), cmp.Or(fields[5], "0"),
	}, true
}

func unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`, `\ `, " ").Replace(field)
}

func (e entry) String() string {
	escape := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace
	return escape(e.device) + "\t\t" + escape(e.dir) + "\t" + escape(e.fstype) + "\t" + escape(e.opts) + "\t" + e.dump + " " + e.pass
}

func (e entry) options() []string { return strings.Split(e.opts, ",") }

// replaces reports whether e is the newer form of a line: swap goes by its device, and the rest by the mount point.
func (e entry) replaces(line string) bool {
	other, ok := parseEntry(line)
	if e.fstype == "swap" {
		return ok && other.device == e.device
	}
	return ok && other.dir == e.dir
}

func readTable(path string) (entries []entry, err error) {
	lines, err := atomicfile.ReadLines(path)
	for _, line := range lines {
		if e, ok := parseEntry(line); ok {
			entries = append(entries, e)
		}
	}
	return entries, err
}

// listed returns the line of an fstab that e would replace, or nil.
func (e entry) listed(fstab string) (*entry, error) {
	lines, err := atomicfile.ReadLines(fstab)
	if i := slices.IndexFunc(lines, e.replaces); i >= 0 {
		found, _ := parseEntry(lines[i])
		return &found, nil
	}
	return nil, err
}

// lacks lists the wanted options that the kernel contradicts. It shows neither the
// defaults nor the options of mount(8) itself, so silence on any other says nothing.
func (e entry) lacks(wanted, ignored []string) (missing []string) {
	shown := e.options()
	for _, option := range wanted {
		key, setting, hasValue := strings.Cut(option, "=")
		differs := func(other string) bool {
			current, sameKey := strings.CutPrefix(other, key+"=")
			have, haveNumber := quantity(current)
			want, wantNumber := quantity(setting)
			return sameKey && haveNumber && wantNumber && have != want
		}
		switch {
		case slices.Contains(ignored, key) || slices.Contains(ignored, option):
			continue
		case hasValue && slices.Contains([]string{"size", "commit", "nr_inodes"}, key) && slices.ContainsFunc(shown, differs):
		case slices.Contains([]string{"ro", "rw", "noexec", "nosuid", "nodev", "noatime", "nodiratime", "sync"}, option) && !slices.Contains(shown, option):
		case slices.Contains([]string{"exec", "suid", "dev"}, option) && slices.Contains(shown, "no"+option):
		default:
			continue
		}
		missing = append(missing, option)
	}
	slices.Sort(missing)
	return missing
}

// quantity reads a number with an optional k, m or g.
func quantity(text string) (int64, bool) {
	digits := strings.TrimRight(text, "kmgKMG")
	n, err := strconv.ParseInt(digits, 10, 64)
	return n << map[string]int{"k": 10, "m": 20, "g": 30}[strings.ToLower(text[len(digits):])], err == nil
}
