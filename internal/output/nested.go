package output

import (
	"slices"
	"strings"
	"unicode/utf8"

	"brine/internal/value"
)

func (p *page) nested(data any) bool {
	p.nest(data, p.NestedIndent, "")
	return true
}

func (p *page) nest(data any, indent int, prefix string) {
	switch t := data.(type) {
	case string:
		p.nestText(t, indent, prefix)
	case value.Bytes:
		if utf8.ValidString(string(t)) {
			p.nestText(string(t), indent, prefix)
		} else {
			p.nestText(value.Repr(t), indent, prefix)
		}
	case *value.List, *value.Dict:
		if marker, ok := p.trail.Enter(data); !ok {
			p.nestText(marker, indent, prefix)
			return
		}
		if dict, ok := data.(*value.Dict); ok {
			p.nestDict(dict, indent)
		} else {
			p.nestList(data.(*value.List), indent)
		}
		p.trail.Leave()
	default:
		p.line(indent, LightYellow, prefix, value.Str(data))
	}
}

func (p *page) nestText(text string, indent int, prefix string) {
	for line := range lines(p.Disarm(text)) {
		p.line(indent, Green, prefix, line)
		prefix = "  "[:len(prefix)]
	}
}

func (p *page) unlessFailed(color Color) Color {
	if p.Failed {
		return Red
	}
	return color
}

func (p *page) nestList(list *value.List, indent int) {
	for _, item := range list.Items() {
		switch item.(type) {
		case *value.List, *value.Dict:
			p.line(indent, p.unlessFailed(Green), "|_")
			p.nest(item, indent+2, "")
		default:
			p.nest(item, indent, "- ")
		}
	}
}

func (p *page) nestDict(dict *value.Dict, indent int) {
	color := p.unlessFailed(Cyan)
	if indent > 0 {
		p.line(indent, color, "----------")
	}
	for _, e := range sortedEntries(dict) {
		p.indent(indent)
		p.write(p.Colors[color], p.Disarm(e.name), p.Colors[Reset], ":\n")
		p.nest(e.item, indent+4, "")
	}
}

type entry struct {
	name      string
	key, item any
}

// sortedEntries orders a dict by its keys, or by their text if any of them is text or None.
func sortedEntries(dict *value.Dict) []entry {
	entries := make([]entry, 0, dict.Len())
	byText := false
	for key, item := range dict.All() {
		_, isText := key.(string)
		byText = byText || isText || key == nil
		entries = append(entries, entry{value.Str(key), key, item})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if byText {
			return strings.Compare(a.name, b.name)
		}
		return value.Order(a.key, b.key)
	})
	return entries
}
