package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"brine/internal/codec"
	"brine/internal/value"
)

func textMethods() Library {
	l := Library{}
	for name, change := range map[string]func(string) string{
		"lower": strings.ToLower, "casefold": func(t string) string { return strings.ToLower(upper(t)) },
		"upper": upper, "capitalize": capitalize, "title": title, "swapcase": swapCase,
	} {
		l.Add(name+"(self)", isMethod, func(c *Call) any { return change(c.String(0)) })
	}
	for name, trim := range map[string]func(string, func(rune) bool) string{
		"strip": strings.TrimFunc, "lstrip": strings.TrimLeftFunc, "rstrip": strings.TrimRightFunc,
	} {
		l.Add(name+"(self, chars=None)", isMethod, func(c *Call) any {
			if name == "strip" && c.Args[1] == nil {
				return c.trimmed()
			}
			return trim(c.String(0), c.characters(1))
		})
	}
	for name, align := range map[string]byte{"ljust": '<', "rjust": '>', "center": 'c'} {
		l.Add(name+"(self, width, fillchar=' ')", isMethod, func(c *Call) any {
			if c.Len(c.String(2)) != 1 {
				c.Fail("The fill character must be exactly one character long")
			}
			return c.pad(c.String(0), c.Int(1), align, c.String(2))
		})
	}
	l.Add("zfill(self, width)", isMethod, func(c *Call) any { return c.pad(c.String(0), c.Int(1), '=', "0") })
	l.Add("removeprefix(self, prefix)", isMethod, func(c *Call) any { return strings.TrimPrefix(c.String(0), c.String(1)) })
	l.Add("removesuffix(self, suffix)", isMethod, func(c *Call) any { return strings.TrimSuffix(c.String(0), c.String(1)) })
	l.Add("replace(self, old, new, count=-1)", isMethod, func(c *Call) any { return c.replace(c.String(0), c.String(1), c.String(2), c.Int(3)) })
	l.Add("format(self, *args, **kwargs)", isMethod, func(c *Call) any { return c.format(c.String(0), c.Rest, c.Keywords) })
	l.Add("format_map(self, mapping)", isMethod, func(c *Call) any { return c.format(c.String(0), nil, c.Dict(1)) })
	l.Add("encode(self, encoding='utf-8', errors='strict')", isMethod, encode)
	l.Add("expandtabs(self, tabsize=8)", isMethod, expandTabs)
	addTranslation(l)
	l.Add("join(self, items)", isMethod, func(c *Call) any {
		for i, item := range c.Each(1) {
			if !isString(c.defined(item)) {
				c.Fail("sequence item %d: expected str instance, %s found", i, typeName(item))
			}
		}
		return c.joinText(c.Each(1), c.String(0))
	})
	addSplitting(l)
	addSearching(l)
	addClasses(l)
	return l
}

func upper(text string) string { return strings.ToUpper(strings.ReplaceAll(text, "ß", "SS")) }

func capitalize(text string) string {
	first := runeOffset(text, 1)
	return strings.ToTitle(text[:first]) + strings.ToLower(text[first:])
}

func title(text string) string { return titleAfter(text, func(r rune) bool { return !isCased(r) }) }

func isCased(r rune) bool { return unicode.IsUpper(r) || unicode.IsLower(r) || unicode.IsTitle(r) }

func titleAfter(text string, separates func(rune) bool) string {
	starts := true
	return strings.Map(func(r rune) rune {
		changed := unicode.ToLower(r)
		if starts {
			changed = unicode.ToTitle(r)
		}
		starts = separates(r)
		return changed
	}, text)
}

func swapCase(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsUpper(r) {
			return unicode.ToLower(r)
		}
		return unicode.ToUpper(r)
	}, text)
}

// characters reads an argument that lists characters; None means whitespace.
func (c *Call) characters(i int) func(rune) bool {
	if c.Args[i] == nil {
		return isSpace
	}
	chars := c.String(i)
	c.Spend(times(len(chars)/bytesPerStep, len(c.Text(0))))
	return func(r rune) bool { return strings.ContainsRune(chars, r) }
}

// pad aligns as a format does; 'c' is str.center, which rounds differently from '^'.
func (s *State) pad(text string, width int, align byte, fill string) string {
	gap := max(width-utf8.RuneCountInString(text), 0)
	left := gap
	switch align {
	case '<':
		left = 0
	case '^':
		left = gap / 2
	case 'c':
		left = gap/2 + gap&width&1
	case '=':
		if strings.IndexAny(text, "+- ") == 0 {
			return text[:1] + s.repeatText(fill, gap) + text[1:]
		}
	}
	return s.repeatText(fill, left) + text + s.repeatText(fill, gap-left)
}

func (s *State) replace(text, old, replacement string, limit int) string {
	count := strings.Count(text, old)
	if limit >= 0 {
		count = min(count, limit)
	}
	s.Reserve(times(count, len(replacement)))
	return strings.Replace(text, old, replacement, limit)
}

func (s *State) joinText(items []any, separator string) string {
	s.Reserve(times(len(items), len(separator)))
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = s.Str(item)
	}
	return strings.Join(parts, separator)
}

func splitLines(text string, keepEnds bool) []string {
	var lines []string
	for text != "" {
		line, rest := codec.CutLine(text)
		if keepEnds {
			line = text[:len(text)-len(rest)]
		}
		lines, text = append(lines, line), rest
	}
	return lines
}

func reverseText(text string) string {
	runes := []rune(text)
	slices.Reverse(runes)
	return string(runes)
}

// split is str.split on text, with its separator passed through turn.
func (c *Call) split(text string, turn func(string) string) []string {
	limit := c.Int(2)
	if c.Args[1] != nil {
		separator := turn(c.String(1))
		if separator == "" {
			c.Fail("empty separator")
		}
		c.ReserveItems(strings.Count(text, separator))
		if limit < 0 {
			return strings.Split(text, separator)
		}
		return strings.SplitN(text, separator, min(limit, len(text))+1)
	}
	var words []string
	for text = strings.TrimLeftFunc(text, isSpace); text != ""; text = strings.TrimLeftFunc(text, isSpace) {
		end := strings.IndexFunc(text, isSpace)
		if c.Spend(1); end < 0 || len(words) == limit {
			end = len(text)
		}
		words, text = append(words, text[:end]), text[end:]
	}
	return words
}

func addSplitting(l Library) {
	l.Add("split(self, sep=None, maxsplit=-1)", isMethod, func(c *Call) any { return c.split(c.String(0), func(t string) string { return t }) })
	l.Add("rsplit(self, sep=None, maxsplit=-1)", isMethod, func(c *Call) any {
		parts := c.split(reverseText(c.String(0)), reverseText)
		for i, part := range parts {
			parts[i] = reverseText(part)
		}
		slices.Reverse(parts)
		return parts
	})
	l.Add("splitlines(self, keepends=False)", isMethod, func(c *Call) any { return splitLines(c.String(0), c.Bool(1)) })
	l.Add("partition(self, sep)", isMethod, func(c *Call) any {
		if before, after, found := strings.Cut(c.String(0), c.String(1)); found {
			return value.TupleOf(before, c.Args[1], after)
		}
		return value.TupleOf(c.Args[0], "", "")
	})
	l.Add("rpartition(self, sep)", isMethod, func(c *Call) any {
		text, separator := c.String(0), c.String(1)
		if at := strings.LastIndex(text, separator); at >= 0 {
			return value.TupleOf(text[:at], separator, text[at+len(separator):])
		}
		return value.TupleOf("", "", text)
	})
}

// window returns the part of the receiver that the arguments start and end select, and its index.
func (c *Call) window() (string, int) {
	text := c.String(0)
	if c.Args[2] == nil && c.Args[3] == nil {
		return text, 0
	}
	b := c.sliceBounds(c.Len(text), c.Args[2], c.Args[3], nil)
	return runeRange(text, b.start, b.start+b.count), b.start
}

func addSearching(l Library) {
	const params = "(self, sub, start=None, end=None)"
	for name, search := range map[string]func(string, string) int{
		"find": strings.Index, "index": strings.Index, "rfind": strings.LastIndex, "rindex": strings.LastIndex,
	} {
		l.Add(name+params, isMethod, func(c *Call) any {
			text, start := c.window()
			if at := search(text, c.String(1)); at >= 0 {
				return start + utf8.RuneCountInString(text[:at])
			}
			if strings.HasSuffix(name, "index") {
				c.Fail("substring not found")
			}
			return -1
		})
	}
	for name, has := range map[string]func(string, string) bool{"startswith": strings.HasPrefix, "endswith": strings.HasSuffix} {
		l.Add(name+params, reads, func(c *Call) any {
			text, _ := c.window()
			if choices, ok := c.Args[1].(*value.List); ok && choices.IsTuple() {
				return slices.ContainsFunc(choices.Strings(), func(choice string) bool { return has(text, choice) })
			}
			return has(text, c.String(1))
		})
	}
	l.Add("count"+params, isMethod, func(c *Call) any {
		text, _ := c.window()
		return strings.Count(text, c.String(1))
	})
}

func isLower(text string) bool {
	return strings.ContainsFunc(text, isCased) && text == strings.ToLower(text)
}

func isUpper(text string) bool { return strings.ContainsFunc(text, isCased) && text == upper(text) }

func addClasses(l Library) {
	all := func(text string, belongs func(rune) bool) bool { return prefixLength(text, belongs) == len(text) }
	for name, belongs := range map[string]func(rune) bool{
		"isdigit": unicode.IsDigit, "isdecimal": unicode.IsDigit, "isnumeric": unicode.IsNumber, "isalpha": unicode.IsLetter,
		"isspace": isSpace, "isalnum": func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) },
	} {
		l.Add(name+"(self)", isMethod, func(c *Call) any { return c.Bool(0) && all(c.String(0), belongs) })
	}
	for name, holds := range map[string]func(string) bool{
		"islower": isLower, "isupper": isUpper,
		"istitle":      func(t string) bool { return strings.ContainsFunc(t, isCased) && t == title(t) },
		"isascii":      func(t string) bool { return all(t, func(r rune) bool { return r < utf8.RuneSelf }) },
		"isprintable":  func(t string) bool { return all(t, unicode.IsPrint) },
		"isidentifier": func(t string) bool { return t != "" && !isDigit(rune(t[0])) && all(t, isNameRune) },
	} {
		l.Add(name+"(self)", isMethod, func(c *Call) any { return holds(c.String(0)) })
	}
}

func expandTabs(c *Call) any {
	var out strings.Builder
	column := 0
	for _, r := range c.String(0) {
		switch {
		case r == '\t' && c.Int(1) > 0:
			out.WriteString(c.repeatText(" ", c.Int(1)-column%c.Int(1)))
			column = 0
		case r != '\t':
			if out.WriteRune(r); r == '\n' || r == '\r' {
				column = -1
			}
			column++
		}
	}
	return out.String()
}

func addTranslation(l Library) {
	l.Add("maketrans(self, x, y, z='')", isMethod, func(c *Call) any {
		table, from, to := value.NewDict(0), []rune(c.String(1)), []rune(c.String(2))
		if len(from) != len(to) {
			c.Fail("the first two maketrans arguments must have equal length")
		}
		for i, r := range from {
			table.Set(int64(r), int64(to[i]))
		}
		for _, r := range c.String(3) {
			table.Set(int64(r), nil)
		}
		return table
	})
	l.Add("translate(self, table)", isMethod, func(c *Call) any {
		var out strings.Builder
		for _, r := range c.String(0) {
			replacement, found := c.Dict(1).Lookup(int64(r))
			if code, ok := replacement.(int64); ok {
				out.WriteRune(rune(code))
			} else if !found {
				out.WriteRune(r)
			} else if replacement != nil {
				out.WriteString(c.repeatText(c.Str(replacement), 1))
			}
		}
		return out.String()
	})
}
