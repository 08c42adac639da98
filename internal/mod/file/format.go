package file

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/value"
)

// format is a serializer of file.serialize.
type format struct {
	name string
	// dump returns the whole file. unicode says that accents need no escaping.
	dump func(data any, opts *value.Dict, unicode bool) (string, error)
	// load is nil where a file cannot be read back.
	load func(text string) (any, error)
}

func formatNamed(name string) (format, bool) {
	switch name {
	case "yaml":
		return format{name, dumpYAML, codec.LoadYAML}, true
	case "json":
		return format{name, dumpJSON, codec.LoadJSON}, true
	case "toml":
		return format{name, optionless(dumpTOML), nil}, true
	case "configparser":
		return format{name, optionless(dumpSections), nil}, true
	case "msgpack":
		dump := func(data any) (string, error) { return string(codec.Pack(data)), nil }
		return format{name, optionless(dump), func(text string) (any, error) { return codec.Unpack([]byte(text)) }}, true
	}
	return format{}, false
}

func optionless(dump func(any) (string, error)) func(any, *value.Dict, bool) (string, error) {
	return func(data any, opts *value.Dict, _ bool) (string, error) {
		if err := bind.Strict(opts, &struct{}{}); err != nil {
			return "", err
		}
		return dump(data)
	}
}

func dumpYAML(data any, opts *value.Dict, unicode bool) (string, error) {
	var o struct {
		Flow     bind.Optional[*bool] `salt:"default_flow_style"`
		Style    string               `salt:"default_style"`
		SortKeys bool                 `salt:"sort_keys" default:"True"`
		Indent   int                  `salt:"indent"`
		Width    int                  `salt:"width"`
		Unicode  bool                 `salt:"allow_unicode"`
		Start    bool                 `salt:"explicit_start"`
		End      bool                 `salt:"explicit_end"`
	}
	if err := bind.Strict(opts, &o); err != nil {
		return "", err
	}
	options := codec.YAMLOptions{SortKeys: o.SortKeys, Indent: o.Indent, Width: o.Width, ASCII: !unicode && !o.Unicode, ExplicitStart: o.Start, ExplicitEnd: o.End}
	if o.Flow.Given && o.Flow.Value == nil {
		options.Flow = codec.FlowLeaves
	} else if o.Flow.Given && *o.Flow.Value {
		options.Flow = codec.FlowAlways
	}
	if o.Style != "" {
		options.Style = o.Style[0]
	}
	text := codec.DumpYAML(data, options)
	if strings.HasSuffix(text, "\n...\n") {
		text = strings.TrimSuffix(text, "...\n")
	}
	return text, nil
}

func dumpJSON(data any, opts *value.Dict, _ bool) (string, error) {
	var o struct {
		Indent     bind.Optional[*int] `salt:"indent"`
		Separators []string            `salt:"separators" default:"[',', ': ']"`
		SortKeys   bool                `salt:"sort_keys" default:"True"`
		ASCII      bool                `salt:"ensure_ascii"`
	}
	if err := bind.Strict(opts, &o); err != nil {
		return "", err
	}
	if len(o.Separators) != 2 {
		return "", errors.New("separators: want a list of two")
	}
	options := codec.JSONOptions{Indent: 2, SortKeys: o.SortKeys, ASCII: o.ASCII, ItemSeparator: o.Separators[0], KeySeparator: o.Separators[1]}
	if o.Indent.Given {
		if options.Indent, options.Multiline = 0, o.Indent.Value != nil; options.Multiline {
			options.Indent = *o.Indent.Value
		}
	}
	return codec.DumpJSON(data, options) + "\n", nil
}

var errNotMapping = errors.New("the data must be a mapping")

// dumpSections writes what Python's configparser does.
func dumpSections(data any) (string, error) {
	sections, ok := data.(*value.Dict)
	if !ok {
		return "", errNotMapping
	}
	var text strings.Builder
	for name, section := range sections.Named() {
		options, ok := section.(*value.Dict)
		if !ok {
			return "", fmt.Errorf("the section %s must be a mapping", name)
		}
		text.WriteString("[" + name + "]\n")
		for key, item := range options.Named() {
			text.WriteString(strings.ToLower(key) + " = " + strings.ReplaceAll(value.Str(item), "\n", "\n\t") + "\n")
		}
		text.WriteString("\n")
	}
	return text.String() + "\n", nil
}

func dumpTOML(data any) (string, error) {
	table, ok := data.(*value.Dict)
	if !ok {
		return "", errNotMapping
	}
	var text strings.Builder
	writeTable(&text, "", table)
	return strings.TrimLeft(text.String(), "\n"), nil
}

// writeTable leaves out None, which TOML lacks.
func writeTable(text *strings.Builder, prefix string, table *value.Dict) {
	for key, item := range table.Named() {
		if item != nil && tablesOf(item) == nil {
			text.WriteString(tomlKey(key) + " = " + tomlValue(item) + "\n")
		}
	}
	for key, item := range table.Named() {
		header := "[" + prefix + tomlKey(key) + "]"
		if _, several := item.(*value.List); several {
			header = "[" + header + "]"
		}
		for _, inner := range tablesOf(item) {
			text.WriteString("\n" + header + "\n")
			writeTable(text, prefix+tomlKey(key)+".", inner)
		}
	}
}

// tablesOf returns a mapping, or the items of a list of nothing but mappings.
func tablesOf(v any) (tables []*value.Dict) {
	if bind.Into(v, &tables) != nil || len(tables) == 0 || slices.Contains(tables, nil) {
		return nil
	}
	return tables
}

func tomlKey(key string) string {
	if key != "" && strings.Trim(strings.ToLower(key), "abcdefghijklmnopqrstuvwxyz0123456789_-") == "" {
		return key
	}
	return tomlValue(key)
}

func tomlValue(v any) string {
	var parts []string
	switch t := v.(type) {
	case *value.List:
		for _, item := range t.Items() {
			if item != nil {
				parts = append(parts, tomlValue(item))
			}
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case *value.Dict:
		for key, item := range t.Named() {
			if item != nil {
				parts = append(parts, tomlKey(key)+" = "+tomlValue(item))
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case float64:
		return value.FormatFloat(t)
	case time.Time:
		return t.Format(time.RFC3339Nano)
	}
	return strings.ReplaceAll(codec.DumpJSON(v, codec.JSONOptions{}), "\x7f", `\u007f`)
}
