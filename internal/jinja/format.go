package jinja

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"

	"brine/internal/value"
)

// layout is a conversion of % or a format specification.
type layout struct {
	fill, sign, group string
	align, verb       byte
	alternate         bool
	width, precision  int // precision is negative if not given
}

// cutNumber reads leading digits, if there are any.
func cutNumber(text string, fallback int) (int, string) {
	size := prefixLength(text, isDigit)
	if size == 0 {
		return fallback, text
	}
	n, _ := strconv.Atoi(text[:size]) // out of range gives the largest int
	return min(n, MaxText+1), text[size:]
}

func cutAny(text, choices string) (choice, rest string) {
	if text != "" && strings.Contains(choices, text[:1]) {
		return text[:1], text[1:]
	}
	return "", text
}

// printf is Python's format % operand.
func (s *State) printf(format string, operand any) string {
	args := []any{operand}
	if tuple, ok := operand.(*value.List); ok && tuple.IsTuple() {
		args = tuple.Items()
	}
	next := func() (arg any) {
		if len(args) == 0 {
			s.Fail("not enough arguments for format string")
		}
		arg, args = args[0], args[1:]
		return arg
	}
	mapping, isMapping := operand.(*value.Dict)
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(format, "%")
		if out.WriteString(before); !found {
			break
		}
		if format, found = strings.CutPrefix(rest, "%"); found {
			out.WriteByte('%')
			continue
		}
		if key, after, closed := strings.Cut(format, ")"); closed && strings.HasPrefix(key, "(") {
			if !mapping.Has(key[1:]) {
				s.Fail("format requires a mapping with the key '%s'", key[1:])
			}
			args, format = []any{mapping.Get(key[1:])}, after
		}
		var l layout
		l, format = s.conversion(format, next)
		s.appendText(&out, s.convert(next(), l))
	}
	if len(args) > 0 && !isMapping {
		s.Fail("not all arguments converted during string formatting")
	}
	return out.String()
}

func (s *State) appendText(out *strings.Builder, text string) {
	if s.Spend(2 + len(text)/16); out.Len()+len(text) > MaxText {
		s.Reserve(out.Len() + len(text))
	}
	out.WriteString(text)
}

func (s *State) conversion(format string, next func() any) (layout, string) {
	l := layout{fill: " ", align: '>', precision: -1}
	rest := strings.TrimLeft(format, "-+ #0")
	flags := format[:len(format)-len(rest)]
	l.alternate = strings.Contains(flags, "#")
	for _, sign := range []string{" ", "+"} {
		if strings.Contains(flags, sign) {
			l.sign = sign
		}
	}
	size := func() (n int) {
		if after, starred := strings.CutPrefix(rest, "*"); starred {
			given, _ := asInt(next())
			rest = after
			return int(given)
		}
		n, rest = cutNumber(rest, 0)
		return n
	}
	if l.width = size(); strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		l.precision = size()
	}
	if _, rest = cutAny(rest, "hlL"); rest == "" {
		s.Fail("incomplete format")
	}
	if l.verb = rest[0]; strings.Contains(flags, "-") {
		l.align = '<'
	} else if strings.Contains(flags, "0") && l.verb != 's' && l.verb != 'r' {
		l.align, l.fill = '=', "0"
	}
	return l, rest[1:]
}

func (s *State) convert(v any, l layout) string {
	switch l.verb {
	case 'r', 'a':
		return s.layText(value.Repr(v), l)
	case 's':
		return s.layText(s.Str(v), l)
	case 'd', 'i', 'u':
		if l.verb = 'd'; isFloat(v) {
			v = s.truncate(v)
		}
	}
	if l.verb == 'c' && isString(v) {
		return s.layText(s.Str(v), l)
	}
	if !isNumber(s.defined(v)) {
		s.Fail("%%%c format: a real number is required, not %s", l.verb, typeName(v))
	}
	return s.layNumber(v, l)
}

func (s *State) layText(text string, l layout) string {
	if l.precision >= 0 {
		text = runeRange(text, 0, l.precision)
	}
	return s.pad(text, l.width, cmp.Or(l.align, '<'), l.fill)
}

func (s *State) layNumber(v any, l layout) string {
	s.Reserve(max(l.precision, 0))
	f, _ := AsFloat(v)
	if math.Signbit(f) {
		l.sign = "-"
	}
	digits, prefix := "", l.sign
	switch base := map[byte]int{0: 10, 'd': 10, 'n': 10, 'b': 2, 'o': 8, 'x': 16, 'X': 16}[l.verb]; {
	case l.verb == 'c' && isInteger(v):
		digits = string(rune(f))
	case base > 0 && isInteger(v):
		digits = s.pad(new(big.Int).Abs(asBig(v)).Text(base), l.precision, '>', "0")
		if l.alternate && base != 10 {
			prefix += "0" + string(l.verb)
		}
	default:
		digits = s.floatDigits(math.Abs(f), l)
	}
	if 'A' <= l.verb && l.verb <= 'Z' {
		digits = strings.ToUpper(digits)
	}
	if l.group != "" {
		digits = groupDigits(digits, l.group)
	}
	if l.align == '=' {
		return prefix + s.pad(digits, l.width-len(prefix), '>', l.fill)
	}
	return s.pad(prefix+digits, l.width, cmp.Or(l.align, '>'), l.fill)
}

func groupDigits(digits, separator string) string {
	whole := prefixLength(digits, isDigit)
	var out strings.Builder
	for i := range whole {
		if i > 0 && (whole-i)%3 == 0 {
			out.WriteString(separator)
		}
		out.WriteByte(digits[i])
	}
	return out.String() + digits[whole:]
}

func (s *State) floatDigits(f float64, l layout) string {
	if math.IsInf(f, 0) || math.IsNaN(f) || l.verb == 0 && l.precision < 0 {
		return value.FormatFloat(f)
	}
	if l.precision < 0 {
		l.precision = 6
	}
	switch l.verb {
	case 'f', 'F', 'e', 'E':
		return strconv.FormatFloat(f, l.verb|0x20, l.precision, 64)
	case '%':
		return strconv.FormatFloat(f*100, 'f', l.precision, 64) + "%"
	case 'g', 'G', 'n', 0:
		digits := strconv.FormatFloat(f, 'g', max(l.precision, 1), 64)
		if l.verb == 0 && !strings.ContainsAny(digits, ".e") {
			digits += ".0"
		}
		return digits
	}
	panic(s.errorf("Unknown format code '%c' for this number", l.verb))
}
