// Package output prints values as Salt's outputters do.
package output

import (
	"bytes"
	"fmt"
	"iter"
	"unicode"

	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/value"
)

// Options says how data is shown. Start from Defaults or OptionsOf.
type Options struct {
	config.CLI
	Colors Palette
	// Failed draws nested output's keys in red.
	Failed bool
	// NestedIndent is the column at which nested and table output start.
	NestedIndent int
	// Opts holds the out.table.* options.
	Opts *value.Dict
}

// Defaults returns the options of an empty configuration, without colour.
func Defaults() Options {
	return Options{CLI: config.CLI{StripColors: true, StateVerbose: true, StateOutputProfile: true}}
}

// OptionsOf returns the options that a configuration gives, on a terminal or not.
func OptionsOf(cfg *config.Common, terminal bool) (Options, error) {
	colors, err := paletteOf(&cfg.CLI, terminal)
	return Options{CLI: cfg.CLI, Colors: colors, Opts: cfg.Opts}, err
}

// outputter appends data's text to a page. It returns false if data is not of its shape.
type outputter func(p *page, data any) bool

// Names lists the outputters.
func Names() []string {
	return []string{
		"highstate", "json", "key", "nested", "newline_values_only", "no_return",
		"pprint", "quiet", "raw", "table", "txt", "yaml",
	}
}

func lookup(name string) outputter {
	switch name {
	case "nested", "":
		return (*page).nested
	case "highstate":
		return (*page).highstate
	case "json":
		return (*page).json
	case "yaml":
		return (*page).yaml
	case "txt", "text":
		return (*page).txt
	case "raw":
		return (*page).raw
	case "pprint":
		return (*page).pprint
	case "key":
		return (*page).keys
	case "no_return":
		return (*page).noReturn
	case "newline_values_only":
		return (*page).valuesOnly
	case "table":
		return (*page).table
	case "reactions":
		return (*page).reactions
	case "findings":
		return (*page).findings
	case "trace":
		return (*page).trace
	case "quiet":
		return func(*page, any) bool { return true }
	}
	return nil
}

// Check returns an error if there is no outputter of that name.
func Check(name string) error {
	if lookup(name) == nil {
		return fmt.Errorf("invalid outputter %s specified, fall back to nested", name)
	}
	return nil
}

// Append adds data's text to out, ending in one newline unless there is none.
// As in Salt, nested stands in for an unknown outputter and for one that cannot show the data.
func Append(out []byte, name string, data any, opts *Options) []byte {
	p := page{Options: opts, out: out}
	if show := lookup(name); show == nil || !show(&p, data) {
		p.out = p.out[:len(out)]
		p.nested(data)
	}
	if p.trimFrom(len(out)); len(p.out) > len(out) {
		p.write("\n")
	}
	return p.out
}

// page is text in the making.
type page struct {
	*Options
	out   []byte
	trail codec.Trail
}

func (p *page) write(parts ...string) {
	for _, part := range parts {
		p.out = append(value.Reserve(p.out, len(part)), part...)
	}
}

func (p *page) indent(columns int) {
	const blanks = "                                "
	for ; columns > 0; columns -= len(blanks) {
		p.write(blanks[:min(columns, len(blanks))])
	}
}

// line writes an indented, coloured line.
func (p *page) line(indent int, color Color, parts ...string) {
	p.indent(indent)
	p.write(p.Colors[color])
	p.write(parts...)
	p.write(p.Colors[Reset], "\n")
}

// trimFrom removes the blanks at the end of what follows start.
func (p *page) trimFrom(start int) {
	p.out = p.out[:start+len(bytes.TrimRightFunc(p.out[start:], unicode.IsSpace))]
}

// lines is Python's splitlines.
func lines(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := ""; text != ""; {
			if line, text = codec.CutLine(text); !yield(line) {
				return
			}
		}
	}
}
