// Package serialize is Salt's serializers, chosen by name.
package serialize

import (
	"fmt"
	"strings"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/value"
)

// UnknownError is the name of a format that cannot be read or written.
type UnknownError string

func (e UnknownError) Error() string { return "Serializer '" + string(e) + "' not found." }

// Load reads text in the named format.
func Load(format, text string) (any, error) {
	switch format {
	case "json":
		return codec.LoadJSON(text)
	case "yaml":
		return codec.LoadYAMLOctal(text)
	case "msgpack":
		return codec.Unpack([]byte(text))
	}
	return nil, UnknownError(format)
}

// Dump writes v in the named format, with the options of the Python library behind Salt's serializer.
func Dump(format string, v any, options *value.Dict) (string, error) {
	switch format {
	case "json":
		return dumpJSON(v, options)
	case "yaml":
		return dumpYAML(v, options)
	case "msgpack":
		return string(codec.Pack(v)), nil
	case "toml":
		return dumpTOML(v)
	case "configparser":
		return dumpSections(v)
	}
	return "", UnknownError(format)
}

func dumpJSON(v any, options *value.Dict) (string, error) {
	var o struct {
		Indent     *int     `salt:"indent"`
		SortKeys   bool     `salt:"sort_keys"`
		ASCII      bool     `salt:"ensure_ascii"`
		Separators []string `salt:"separators"`
	}
	if err := bind.Strict(options, &o); err != nil {
		return "", fmt.Errorf("json serializer: %w", err)
	}
	opts := codec.JSONOptions{SortKeys: o.SortKeys, ASCII: o.ASCII}
	if o.Indent != nil {
		opts.Multiline, opts.Indent = true, *o.Indent
	}
	if len(o.Separators) == 2 {
		opts.ItemSeparator, opts.KeySeparator = o.Separators[0], o.Separators[1]
	}
	return codec.DumpJSON(v, opts), nil
}

func dumpYAML(v any, options *value.Dict) (string, error) {
	var o struct {
		Flow          *bool  `salt:"default_flow_style"`
		Style         string `salt:"default_style"`
		SortKeys      bool   `salt:"sort_keys" default:"True"`
		Indent        int    `salt:"indent"`
		Width         int    `salt:"width"`
		Unicode       bool   `salt:"allow_unicode"`
		ExplicitStart bool   `salt:"explicit_start"`
		ExplicitEnd   bool   `salt:"explicit_end"`
	}
	if err := bind.Strict(options, &o); err != nil {
		return "", fmt.Errorf("yaml serializer: %w", err)
	}
	opts := codec.YAMLOptions{
		SortKeys: o.SortKeys, Indent: o.Indent, Width: o.Width, ASCII: !o.Unicode, ExplicitStart: o.ExplicitStart, ExplicitEnd: o.ExplicitEnd,
	}
	if o.Flow == nil {
		opts.Flow = codec.FlowLeaves
	} else if *o.Flow {
		opts.Flow = codec.FlowAlways
	}
	if o.Style != "" {
		opts.Style = o.Style[0]
	}
	text := codec.DumpYAML(v, opts)
	if scalar, ok := strings.CutSuffix(text, "\n...\n"); ok {
		return scalar, nil
	}
	return strings.TrimSuffix(text, "\n"), nil
}
