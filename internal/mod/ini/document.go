package ini

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"brine/internal/mod/file"
	"brine/internal/value"
)

// item is an option, or with no key a line that is kept as it is.
type item struct{ key, text string }

type section struct {
	name  string
	items []*item
	byKey map[string]*item
}

// document is an INI file. Its top section holds what comes before the first header.
type document struct {
	format
	path     string
	top      *section
	sections []*section
	byName   map[string]*section
	noSpaces bool
	// mark is the byte order mark, if the file has one.
	mark string
	// dirty says that there is something to save.
	dirty bool
}

// format holds the arguments that say how a file is written.
type format struct {
	Separator string        `salt:"separator" default:"=" doc:"What comes between an option and its value."`
	Encoding  file.Encoding `salt:"encoding" doc:"The file's encoding."`
}

// load takes a missing file for an empty one.
func (f format) load(path string) (*document, error) {
	text, err := file.ReadText(path)
	if err == nil {
		text, err = f.Encoding.Decode(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("Unable to open file '%s'. Exception: %w", path, err)
	}
	d := f.parse(text)
	d.path = path
	return d, nil
}

func (f format) parse(text string) *document {
	d := &document{format: f, top: &section{byKey: map[string]*item{}}, byName: map[string]*section{}}
	current, indent := d.top, 0
	body := strings.TrimPrefix(text, "\ufeff")
	d.mark = text[:len(text)-len(body)]
	for line := range strings.Lines(body) {
		line = strings.TrimRight(line, "\r\n")
		bare, depth := strings.TrimSpace(line), len(line)-len(strings.TrimLeft(line, " \t"))
		key, text, isOption := f.cut(line)
		switch last := len(current.items) - 1; {
		case len(bare) > 2 && bare[0] == '[' && bare[len(bare)-1] == ']':
			current.trim()
			current, indent = d.section(bare[1:len(bare)-1]), 0
		case bare == "" && last < 0:
		case bare == "" || bare[0] == '#' || bare[0] == ';':
			current.items = append(current.items, &item{text: line})
		case depth > indent && last >= 0 && current.items[last].key != "":
			current.items[last].text += "\n" + line
		case isOption:
			indent, current.byKey[key] = depth, &item{key, text}
			current.items = append(current.items, current.byKey[key])
		default:
			current.items = append(current.items, &item{text: line})
		}
	}
	current.trim()
	d.dirty = false
	return d
}

func (f format) cut(line string) (key, text string, ok bool) {
	key, text, ok = strings.Cut(strings.TrimLeft(line, " \t"), f.Separator)
	key = strings.TrimSpace(key)
	return key, strings.TrimLeft(text, " \t"), ok && key != ""
}

// trim drops the blank lines that end a section.
func (s *section) trim() {
	for len(s.items) > 0 && *s.items[len(s.items)-1] == (item{}) {
		s.items = s.items[:len(s.items)-1]
	}
}

// section returns the named section, adding it if need be.
func (d *document) section(name string) *section {
	if d.byName[name] == nil {
		d.byName[name], d.dirty = &section{name: name, byKey: map[string]*item{}}, true
		d.sections = append(d.sections, d.byName[name])
	}
	return d.byName[name]
}

// onlySection reports whether name is that of a section, and not also of an option above the first one.
func (d *document) onlySection(name string) bool {
	return d.byName[name] != nil && d.top.byKey[name] == nil
}

func (s *section) options() *value.Dict {
	options := value.NewDict(0)
	if s != nil {
		for _, it := range s.items {
			if it.key != "" {
				options.Set(it.key, it.text)
			}
		}
	}
	return options
}

func change(before, after any) *value.Dict { return value.DictOf("before", before, "after", after) }

// set returns the change, or nil. A new option takes the place of a comment that holds it.
func (d *document) set(s *section, key string, wanted any) *value.Dict {
	text := value.Str(wanted)
	if it := s.byKey[key]; it != nil && it.text == text {
		return nil
	} else if it != nil {
		changed := change(it.text, text)
		it.text, d.dirty = text, true
		return changed
	}
	s.byKey[key], d.dirty = &item{key, text}, true
	at := slices.IndexFunc(s.items, func(it *item) bool {
		if it.key != "" || !strings.HasPrefix(it.text, "#") {
			return false
		}
		commented, _, ok := d.cut(strings.TrimLeft(it.text, "#"))
		return ok && commented == key
	})
	if at < 0 {
		s.items = append(s.items, s.byKey[key])
	} else {
		s.items[at] = s.byKey[key]
	}
	return change(nil, text)
}

// update sets options and the options of sections, and returns the changes.
func (d *document) update(wanted *value.Dict) *value.Dict {
	changes := value.NewDict(0)
	for name, body := range wanted.Named() {
		options, isSection := body.(*value.Dict)
		if !isSection {
			if changed := d.set(d.top, name, body); changed != nil {
				changes.Set(name, changed)
			}
			continue
		}
		isNew, inner := d.byName[name] == nil, value.NewDict(0)
		s := d.section(name)
		for key, item := range options.Named() {
			if changed := d.set(s, key, item); changed != nil {
				inner.Set(key, changed)
			}
		}
		if isNew {
			changes.Set(name, change(nil, s.options()))
		} else if inner.Len() > 0 {
			changes.Set(name, inner)
		}
	}
	return changes
}

// remove returns the option's value, or nil if there was none.
func (d *document) remove(s *section, key string) any {
	if s == nil || s.byKey[key] == nil {
		return nil
	}
	text := s.byKey[key].text
	delete(s.byKey, key)
	s.items, d.dirty = slices.DeleteFunc(s.items, func(it *item) bool { return it.key == key }), true
	return text
}

// removeSection returns the section's options, or nil if there was none.
func (d *document) removeSection(name string) any {
	s := d.byName[name]
	if s == nil {
		return nil
	}
	delete(d.byName, name)
	d.sections, d.dirty = slices.DeleteFunc(d.sections, func(other *section) bool { return other == s }), true
	return s.options()
}

func (d *document) String() string {
	separator := strings.TrimSpace(d.Separator)
	if separator == "" {
		separator = " "
	} else if !d.noSpaces {
		separator = " " + separator + " "
	}
	var text strings.Builder
	for _, s := range slices.Concat([]*section{d.top}, d.sections) {
		if s != d.top {
			text.WriteString("\n[" + s.name + "]\n")
		}
		for _, it := range s.items {
			if it.key != "" {
				text.WriteString(it.key + separator)
			}
			text.WriteString(it.text + "\n")
		}
	}
	return d.mark + strings.TrimLeft(text.String(), "\n")
}

func (d *document) save() error {
	if !d.dirty {
		return nil
	}
	data, err := d.Encoding.Encode(d.String(), "strict")
	if err == nil {
		err = file.WriteText(d.path, data)
	}
	if err != nil {
		return fmt.Errorf("Unable to write file '%s'. Exception: %w", d.path, err)
	}
	return nil
}
