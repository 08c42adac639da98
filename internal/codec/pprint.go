package codec

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"brine/internal/value"
)

// PrettyOptions are the arguments of Python's pprint.pformat.
type PrettyOptions struct {
	Indent int // for each level; Python's default is 1
	Width  int // zero means 80
}

// DumpPretty returns the text that pprint.pformat gives for v.
func DumpPretty(v any, opts PrettyOptions) string {
	p := prettyWriter{step: opts.Indent, width: cmp.Or(opts.Width, 80)}
	p.format(v, 0, 0)
	return string(p.out)
}

type prettyWriter struct {
	out         []byte
	step, width int
	trail       Trail
}

// format writes v at column indent, leaving room for what closes after it.
func (p *prettyWriter) format(v any, indent, closing int) {
	start := len(p.out)
	if p.oneLine(v, p.width-indent-closing) >= 0 {
		return
	}
	p.out = p.out[:start]
	switch t := v.(type) {
	case string:
		p.pieces(wrapText(t, p.width-indent-p.parenthesis(), closing+p.parenthesis()), indent, len(p.trail) == 0)
	case value.Bytes:
		p.pieces(wrapBytes(t, p.width-indent-p.parenthesis(), closing+p.parenthesis()), indent, len(p.trail) == 0)
	case *value.Dict, *value.List:
		if marker, ok := p.trail.Enter(v); !ok {
			p.write(marker)
			return
		}
		p.container(v, indent, closing)
		p.trail.Leave()
	default:
		p.repr(v)
	}
}

// parenthesis is the room for the one that surrounds split text outside any container.
func (p *prettyWriter) parenthesis() int {
	if len(p.trail) == 0 {
		return 1
	}
	return 0
}

// members returns a container's brackets and items, and a dict's sorted keys.
func members(container any) (opening, closing string, keys, items []any) {
	list, isList := container.(*value.List)
	switch {
	case !isList:
		dict := container.(*value.Dict)
		both := make([]any, 2*dict.Len())
		keys, items = both[:0], both[dict.Len():dict.Len()]
		for key, item := range dict.Sorted().All() {
			keys, items = append(keys, key), append(items, item)
		}
		return "{", "}", keys, items
	case !list.IsTuple():
		return "[", "]", nil, list.Items()
	case list.Len() == 1:
		return "(", ",)", nil, list.Items()
	}
	return "(", ")", nil, list.Items()
}

// oneLine writes v's repr with sorted keys. It gives up once that passes room, and returns what is left of it.
func (p *prettyWriter) oneLine(v any, room int) (left int) {
	container, ok := v.(interface{ Len() int })
	if !ok {
		if text, isText := v.(string); isText && len(text) > utf8.UTFMax*max(room, 0) {
			return -1
		}
		return room - p.repr(v)
	}
	if 3*container.Len() > room {
		return -1
	}
	opening, closing, keys, items := members(v)
	room -= p.write(opening)
	for i, item := range items {
		if i > 0 {
			room -= p.write(", ")
		}
		if keys != nil {
			room -= p.repr(keys[i]) + p.write(": ")
		}
		if room = p.oneLine(item, room); room < 0 {
			return room
		}
	}
	return room - p.write(closing)
}

// repr returns the width of what it wrote, and write the length.
func (p *prettyWriter) repr(v any) int {
	start := len(p.out)
	p.out = value.AppendRepr(p.out, v)
	return utf8.RuneCount(p.out[start:])
}

func (p *prettyWriter) write(text string) int {
	p.out = append(value.Reserve(p.out, len(text)), text...)
	return len(text)
}

func (p *prettyWriter) container(v any, indent, closing int) {
	opening, end, keys, items := members(v)
	p.write(opening)
	p.write(strings.Repeat(" ", max(p.step-1, 0)))
	indent += p.step
	for i, item := range items {
		if i > 0 {
			p.write(",\n")
			p.write(strings.Repeat(" ", indent))
		}
		column, after := indent, 1
		if keys != nil {
			column += p.repr(keys[i]) + p.write(": ")
		}
		if i == len(items)-1 {
			after = closing + len(end)
		}
		p.format(item, column, after)
	}
	p.write(end)
}

func (p *prettyWriter) pieces(pieces []string, indent int, bracketed bool) {
	if bracketed && len(pieces) > 1 {
		p.write("(" + strings.Join(pieces, "\n"+strings.Repeat(" ", indent+1)) + ")")
		return
	}
	p.write(strings.Join(pieces, "\n"+strings.Repeat(" ", indent)))
}

func reprWidth(v any) int { return utf8.RuneCountInString(value.Repr(v)) }

// wrapText splits text after each line, and after blanks where a line is too long.
func wrapText(text string, room, closing int) []string {
	var pieces []string
	for text != "" {
		_, rest := CutLine(text)
		line := text[:len(text)-len(rest)]
		text = rest
		for start, end := 0, 0; start < len(line); {
			next := end + wordLength(line[end:])
			limit := room
			if next == len(line) && text == "" {
				limit -= closing
			}
			if end == len(line) || end > start && reprWidth(line[start:next]) > limit {
				pieces = append(pieces, value.Repr(line[start:end]))
				start = end
			}
			end = next
		}
	}
	if pieces == nil {
		return []string{"''"}
	}
	return pieces
}

// wordLength measures the first word of text with the blanks after it.
func wordLength(text string) int {
	rest := strings.TrimLeftFunc(text, func(r rune) bool { return !unicode.IsSpace(r) })
	return len(text) - len(strings.TrimLeftFunc(rest, unicode.IsSpace))
}

// wrapBytes splits data at multiples of four bytes.
func wrapBytes(data value.Bytes, room, closing int) []string {
	var pieces []string
	start := 0
	for end := 0; end < len(data); end += 4 {
		if end == len(data)/4*4 {
			room -= closing
		}
		if end > start && reprWidth(data[start:min(end+4, len(data))]) > room {
			pieces = append(pieces, value.Repr(data[start:end]))
			start = end
		}
	}
	return append(pieces, value.Repr(data[start:]))
}

// CutLine splits text at the first of the breaks that Python's splitlines knows.
func CutLine(text string) (line, rest string) {
	for i := range len(text) {
		if c := text[i]; c > 0x1e && c != 0xc2 && c != 0xe2 {
			continue
		}
		switch r, size := utf8.DecodeRuneInString(text[i:]); r {
		case '\r':
			return text[:i], strings.TrimPrefix(text[i+1:], "\n")
		case '\n', '\v', '\f', 0x1c, 0x1d, 0x1e, 0x85, 0x2028, 0x2029:
			return text[:i], text[i+size:]
		}
	}
	return text, ""
}
