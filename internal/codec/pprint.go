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
	return p.out.String()
}

type prettyWriter struct {
	out         strings.Builder
	step, width int
	trail       Trail
}

// format writes v at column indent, leaving room for what closes after it.
func (p *prettyWriter) format(v any, indent, closing int) {
	room := p.width - indent - closing
	if line, fits := p.oneLine(v, room); fits {
		p.out.WriteString(line)
		return
	}
	switch t := v.(type) {
	case string:
		p.pieces(wrapText(t, p.width-indent-p.parenthesis(), closing+p.parenthesis()), indent, len(p.trail) == 0)
	case value.Bytes:
		p.pieces(wrapBytes(t, p.width-indent-p.parenthesis(), closing+p.parenthesis()), indent, len(p.trail) == 0)
	case *value.Dict, *value.List:
		if marker, ok := p.trail.Enter(v); !ok {
			p.out.WriteString(marker)
			return
		}
		p.container(v, indent, closing)
		p.trail.Leave()
	default:
		p.out.WriteString(value.Repr(v))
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
		for key, item := range container.(*value.Dict).Sorted().All() {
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

// oneLine is v's repr with sorted keys. It gives up once that passes room.
func (p *prettyWriter) oneLine(v any, room int) (string, bool) {
	container, ok := v.(interface{ Len() int })
	if !ok {
		if text, isText := v.(string); isText && len(text) > utf8.UTFMax*max(room, 0) {
			return "", false
		}
		line := value.Repr(v)
		return line, utf8.RuneCountInString(line) <= room
	}
	if 3*container.Len() > room {
		return "", false
	}
	line, closing, keys, items := members(v)
	for i, item := range items {
		if i > 0 {
			line += ", "
		}
		if keys != nil {
			line += value.Repr(keys[i]) + ": "
		}
		part, fits := p.oneLine(item, room-utf8.RuneCountInString(line))
		if !fits {
			return "", false
		}
		line += part
	}
	line += closing
	return line, utf8.RuneCountInString(line) <= room
}

func (p *prettyWriter) container(v any, indent, closing int) {
	opening, end, keys, items := members(v)
	p.out.WriteString(opening + strings.Repeat(" ", max(p.step-1, 0)))
	indent += p.step
	for i, item := range items {
		if i > 0 {
			p.out.WriteString(",\n" + strings.Repeat(" ", indent))
		}
		column, after := indent, 1
		if keys != nil {
			key := value.Repr(keys[i]) + ": "
			p.out.WriteString(key)
			column += utf8.RuneCountInString(key)
		}
		if i == len(items)-1 {
			after = closing + len(end)
		}
		p.format(item, column, after)
	}
	p.out.WriteString(end)
}

func (p *prettyWriter) pieces(pieces []string, indent int, bracketed bool) {
	if bracketed && len(pieces) > 1 {
		p.out.WriteString("(" + strings.Join(pieces, "\n"+strings.Repeat(" ", indent+1)) + ")")
		return
	}
	p.out.WriteString(strings.Join(pieces, "\n"+strings.Repeat(" ", indent)))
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
