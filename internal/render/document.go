package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"brine/internal/codec"
	"brine/internal/jinja"
	"brine/internal/value"
)

// Document is a rendered file whose structure was parsed before any untrusted
// text was put into it.
type Document struct {
	// Data has placeholders in its strings and keys. Fill replaces them.
	Data any

	text  string
	spans jinja.Spans
	// spliced undoes spliceMappings in a string; it is nil if that was not needed.
	spliced *strings.Replacer
}

// bareMark ends a string with placeholders that was written without quotes. It
// is not UTF-8, so no file can hold it.
const bareMark = "\xff"

// Text returns the file as Jinja rendered it, for display only.
func (d *Document) Text() string { return d.spans.Expand(d.text) }

// Expand puts the untrusted text into a string of Data, and never changes its type.
func (d *Document) Expand(text string) string {
	if d.spliced != nil {
		text = d.spliced.Replace(text)
	}
	return d.spans.Expand(strings.ReplaceAll(text, bareMark, ""))
}

func (d *Document) parse(format, text string) (any, error) {
	switch {
	case d.spans.In(text): // JSON is YAML too
		data, err := codec.LoadYAMLMarking(text, d.markBare)
		if err == nil {
			return data, nil
		}
		if data, retryErr := codec.LoadYAMLMarking(d.spliceMappings(text), d.markBare); retryErr == nil {
			return data, nil
		}
		return nil, err
	case format == "json" && strings.TrimSpace(text) != "":
		return codec.LoadJSON(text)
	}
	return codec.LoadYAML(text)
}

func (d *Document) markBare(scalar string) string {
	if d.spans.In(scalar) {
		return scalar + bareMark
	}
	return scalar
}

// blockMapping returns the dict that form stands for, if it is spelled in YAML's block style.
func (d *Document) blockMapping(form string) *value.Dict {
	span := d.spans.Only(strings.TrimSuffix(form, bareMark))
	if span == nil || !span.Encoded || strings.HasPrefix(span.Text, "{") {
		return nil
	}
	dict, _ := span.Value.(*value.Dict)
	return dict
}

// spliceMappings lets a block mapping on a line of its own stand among other
// keys, by making its placeholder both a key and that key's value.
func (d *Document) spliceMappings(text string) string {
	var out strings.Builder
	var undo []string
	for line := range strings.Lines(text) {
		if form := strings.TrimSpace(line); d.blockMapping(form) != nil {
			line = strings.Replace(line, form, form+": "+form, 1)
			undo = append(undo, form+": "+form, form)
		}
		out.WriteString(line)
	}
	d.spliced = strings.NewReplacer(undo...)
	return out.String()
}

// Holds reports whether a part of Data has untrusted text in it.
func (d *Document) Holds(v any) bool {
	switch t := v.(type) {
	case string:
		return d.spans.In(t)
	case *value.List:
		return slices.ContainsFunc(t.Items(), d.Holds)
	case *value.Dict:
		for key, item := range t.All() {
			if d.Holds(key) || d.Holds(item) {
				return true
			}
		}
	}
	return false
}

// Keyword reads a string of Data as name=value, if the file's author wrote the
// name and the sign. The value is typed as on the command line, and is still to be filled.
func (d *Document) Keyword(word string) (name string, v any, ok bool) {
	name, text, ok := codec.CutKeyword(strings.TrimSuffix(word, bareMark))
	if !ok || d.Holds(name) {
		return "", nil, false
	}
	if v = codec.ParseArg(text); !d.Holds(text) {
		return name, v, true
	}
	if _, isText := v.(string); isText && strings.ContainsAny(text, "#\t\r\n") {
		return name, text, true
	}
	if typed, err := d.parse("yaml", text); err == nil && value.TypeName(typed) == value.TypeName(v) {
		v = typed
	}
	return name, v, true
}

// Fill returns a part of Data with the untrusted text in place. It fails if that makes two keys the same.
func (d *Document) Fill(v any) (any, error) {
	if len(d.spans) == 0 {
		return v, nil
	}
	switch t := v.(type) {
	case string:
		return d.fillText(t), nil
	case *value.List:
		list := value.NewList(t.Len())
		for _, item := range t.Items() {
			filled, err := d.Fill(item)
			if err != nil {
				return nil, err
			}
			list.Append(filled)
		}
		return list, nil
	case *value.Dict:
		return d.fillDict(t)
	}
	return v, nil
}

func (d *Document) fillDict(source *value.Dict) (any, error) {
	dict := value.NewDict(source.Len())
	for key, item := range source.All() {
		filled, err := d.Fill(item)
		if err != nil {
			return nil, err
		}
		form, isText := key.(string)
		if isText && key == item && d.blockMapping(form) != nil && strings.HasSuffix(form, bareMark) {
			for key, item := range filled.(*value.Dict).All() {
				err = cmp.Or(err, setNew(dict, key, item))
			}
		} else if isText {
			err = setNew(dict, d.fillText(form), filled)
		} else {
			err = setNew(dict, key, filled)
		}
		if err != nil {
			return nil, err
		}
	}
	return dict, nil
}

func setNew(dict *value.Dict, key, item any) error {
	if !value.Hashable(key) || dict.Has(key) {
		return fmt.Errorf("found conflicting or unacceptable key '%s'", value.Str(key))
	}
	dict.Set(key, item)
	return nil
}

func (d *Document) fillText(form string) any {
	form, bare := strings.CutSuffix(form, bareMark)
	if !bare {
		return d.Expand(form)
	}
	if span := d.spans.Only(form); span != nil && span.Encoded {
		return value.Clone(span.Value)
	}
	return lossless(d.spans.Expand(form))
}

// lossless gives bare text the type that YAML would, if it prints the same again.
func lossless(text string) any {
	switch text {
	case "true", "True", "false", "False":
		return text[1] == 'r'
	}
	if n, ok := jinja.ParseInt(text, 10); ok && value.Repr(n) == text {
		return n
	}
	if f, ok := jinja.ParseFloat(text); ok && strings.Contains(text, ".") && value.FormatFloat(f) == text {
		return f
	}
	return text
}
