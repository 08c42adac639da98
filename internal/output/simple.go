package output

import (
	"slices"
	"strings"

	"brine/internal/codec"
	"brine/internal/value"
)

// indentOr returns output_indent, or the outputter's own default.
func (p *page) indentOr(standard int) int {
	if indent, ok := p.OutputIndent.(int64); ok {
		return int(min(indent, 1000))
	}
	return standard
}

func (p *page) json(data any) bool {
	indent := p.indentOr(4)
	p.out = codec.AppendJSON(p.out, data, codec.JSONOptions{
		Multiline: indent >= 0, Indent: max(indent, 0), SortKeys: p.OutputIndent == "pretty",
	})
	return true
}

func (p *page) yaml(data any) bool {
	opts := codec.YAMLOptions{SortKeys: true, Indent: p.indentOr(2)}
	if opts.Indent < 0 {
		opts.Flow = codec.FlowAlways
	}
	p.write(codec.DumpYAML(data, opts))
	return true
}

func (p *page) pprint(data any) bool {
	indent := p.indentOr(1)
	if indent < 0 {
		indent = 1
	}
	p.write(codec.DumpPretty(data, codec.PrettyOptions{Indent: indent}))
	return true
}

func (p *page) raw(data any) bool {
	p.write(value.Str(data))
	return true
}

func (p *page) txt(data any) bool {
	switch t := data.(type) {
	case string:
		p.write(t)
	case *value.Dict:
		for key, item := range t.Named() {
			text, isText := item.(string)
			if !isText {
				text = value.Str(item)
			}
			for line := range lines(text) {
				p.write(key, ": ", line, "\n")
			}
		}
	default:
		p.write(codec.DumpPretty(data, codec.PrettyOptions{Indent: 1}))
	}
	return true
}

func (p *page) valuesOnly(data any) bool {
	dict, ok := data.(*value.Dict)
	for _, item := range dict.All() {
		list, isList := item.(*value.List)
		if !isList {
			list = value.ListOf(item)
		}
		for _, text := range list.Strings() {
			p.write(text, "\n")
		}
	}
	return ok
}

func (p *page) noReturn(data any) bool {
	p.silence(data, 0)
	return true
}

func (p *page) silence(data any, indent int) {
	margin := strings.Repeat(" ", indent)
	switch t := data.(type) {
	case string:
		for line := range strings.SplitSeq(t, "\n") {
			p.line(0, Red, margin, line)
		}
	case *value.Dict:
		for _, e := range sortedEntries(t) {
			p.write(p.Colors[Cyan], margin, e.name, p.Colors[Reset], ":\n")
			p.silence(e.item, indent+4)
		}
	}
}

// keyHeading returns the title and colour of one of salt-key's lists.
func keyHeading(status string) (string, Color) {
	switch status {
	case "minions":
		return "Accepted Keys:", Green
	case "minions_pre":
		return "Unaccepted Keys:", Red
	case "minions_denied":
		return "Denied Keys:", Magenta
	case "minions_rejected":
		return "Rejected Keys:", Blue
	case "local":
		return "Local Keys:", Magenta
	}
	return "", Reset
}

func (p *page) keys(data any) bool {
	dict, ok := data.(*value.Dict)
	for _, status := range sortedEntries(dict) {
		title, color := keyHeading(status.name)
		if title == "" {
			return false
		}
		p.line(0, color+1, title)
		switch t := status.item.(type) {
		case *value.List:
			for _, id := range slices.Sorted(slices.Values(t.Strings())) {
				p.line(0, color, p.Disarm(id))
			}
		case *value.Dict:
			for _, e := range sortedEntries(t) {
				p.line(0, color, p.Disarm(e.name), ":  ", p.Disarm(value.Str(e.item)))
			}
		}
	}
	return ok
}
