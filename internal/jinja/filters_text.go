package jinja

import (
	"strings"

	"brine/internal/codec"
	"brine/internal/value"
)

func textFilters() Library {
	l := Library{}
	l.Add("string(value)", Transparent, func(c *Call) any { return c.textOf(c.formOf(c.Args[0], value.Str)) }, "safe")
	l.Add("lower(s)", 0, func(c *Call) any { return strings.ToLower(c.Text(0)) })
	l.Add("upper(s)", 0, func(c *Call) any { return upper(c.Text(0)) })
	l.Add("capitalize(s)", 0, func(c *Call) any { return capitalize(c.Text(0)) })
	l.Add("title(s)", 0, func(c *Call) any {
		return titleAfter(c.Text(0), func(r rune) bool { return isSpace(r) || strings.ContainsRune("-({[<", r) })
	})
	l.Add("center(value, width=80)", 0, func(c *Call) any { return c.pad(c.Text(0), c.Int(1), 'c', " ") })
	l.Add("trim(value, chars=None)", 0, func(c *Call) any {
		if c.Args[1] == nil {
			return c.trimmed()
		}
		return strings.TrimFunc(c.Text(0), c.characters(1))
	})
	l.Add("replace(s, old, new, count=None)", 0, func(c *Call) any {
		if c.Args[3] == nil {
			c.Args[3] = int64(-1)
		}
		return c.replace(c.Text(0), c.Text(1), c.Text(2), c.Int(3))
	})
	l.Add("format(value, *args, **kwargs)", 0, func(c *Call) any {
		if c.Keywords != nil {
			return c.printf(c.Text(0), c.Keywords)
		}
		return c.printf(c.Text(0), value.TupleOf(c.Rest...))
	})
	l.Add("wordcount(s)", 0, func(c *Call) any {
		return len(strings.FieldsFunc(c.Text(0), func(r rune) bool { return !isNameRune(r) }))
	})
	l.Add("pprint(value)", 0, func(c *Call) any { return codec.DumpPretty(c.Args[0], codec.PrettyOptions{Indent: 1}) })
	l.Add("indent(s, width=4, first=False, blank=False)", 0, indent)
	l.Add("truncate(s, length=255, killwords=False, end='...', leeway=5)", 0, truncateText)
	l.Add("wordwrap(s, width=79, break_long_words=True, wrapstring=None, break_on_hyphens=True)", 0, wordWrap)
	return l
}

func indent(c *Call) any {
	margin, ok := c.Args[1].(string)
	if !ok {
		margin = c.repeatText(" ", c.Int(1))
	}
	return c.layOut(func(text string) string {
		lines := splitLines(text+"\n", false)
		c.Reserve(times(len(lines), len(margin)+16))
		for i, line := range lines {
			if i == 0 && c.Bool(2) || i > 0 && (line != "" || c.Bool(3)) {
				lines[i] = margin + line
			}
		}
		return strings.Join(lines, "\n")
	})
}

func truncateText(c *Call) any {
	text, end := c.String(0), c.String(3)
	room := c.Int(1) - c.Len(end)
	if room < 0 {
		c.Fail("expected length >= %d, got %d", c.Len(end), c.Int(1))
	}
	if c.Len(text) <= c.Int(1)+c.Int(4) {
		return text
	}
	text = runeRange(text, 0, room)
	if space := strings.LastIndexByte(text, ' '); space >= 0 && !c.Bool(2) {
		text = text[:space]
	}
	return text + end
}

func wordWrap(c *Call) any {
	width, separator := c.Int(1), "\n"
	if width <= 0 {
		c.Fail("invalid width %d (must be > 0)", width)
	}
	if c.Args[3] != nil {
		separator = c.String(3)
	}
	var lines []any
	for _, paragraph := range splitLines(c.String(0), false) {
		c.Spend(len(paragraph))
		lines = append(lines, wrap(chunks(paragraph, c.Bool(4)), width, c.Bool(2))...)
	}
	return c.joinText(lines, separator)
}

// chunks splits text into words and runs of blanks.
func chunks(text string, atHyphens bool) (parts [][]rune) {
	runes, start := []rune(text), 0
	letter := func(i int) bool { return i >= 0 && i < len(runes) && isNameRune(runes[i]) && !isDigit(runes[i]) }
	for i := 1; i <= len(runes); i++ {
		if i == len(runes) || isSpace(runes[i]) != isSpace(runes[i-1]) ||
			atHyphens && runes[i-1] == '-' && letter(i-2) && letter(i-3) && letter(i) && letter(i+1) {
			parts, start = append(parts, runes[start:i]), i
		}
	}
	return parts
}

func wrap(parts [][]rune, width int, breakLong bool) (lines []any) {
	for len(parts) > 0 {
		if len(lines) > 0 && isSpace(parts[0][0]) {
			parts = parts[1:]
		}
		var line []rune
		for ; len(parts) > 0 && len(line)+len(parts[0]) <= width; parts = parts[1:] {
			line = append(line, parts[0]...)
		}
		if room := width - len(line); len(parts) > 0 && len(parts[0]) > width && breakLong {
			line, parts[0] = append(line, parts[0][:room]...), parts[0][room:]
		} else if len(parts) > 0 && len(line) == 0 {
			line, parts = parts[0], parts[1:]
		}
		if text := strings.TrimRightFunc(string(line), isSpace); text != "" {
			lines = append(lines, text)
		}
	}
	if lines == nil {
		return []any{""}
	}
	return lines
}
