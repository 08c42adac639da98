package serialize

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
	return text.String(), nil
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
