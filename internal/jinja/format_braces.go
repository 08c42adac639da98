package jinja

import (
	"strconv"
	"strings"

	"brine/internal/value"
)

// formatter is one call of str.format.
type formatter struct {
	*State
	args   []any
	kwargs *value.Dict
	next   int
}

func (s *State) format(format string, args []any, kwargs *value.Dict) string {
	return (&formatter{State: s, args: args, kwargs: kwargs}).expand(format, 1)
}

// expand fills the fields of format, which may nest depth levels further.
func (f *formatter) expand(format string, depth int) string {
	var out strings.Builder
	for {
		at := strings.IndexAny(format, "{}")
		if at < 0 {
			return out.String() + format
		}
		out.WriteString(format[:at])
		brace := format[at : at+1]
		if format = format[at+1:]; strings.HasPrefix(format, brace) {
			out.WriteString(brace)
			format = format[1:]
			continue
		}
		end := closingBrace(format)
		if brace == "}" || end < 0 || depth < 0 {
			f.Fail("Single '%s' encountered in format string", brace)
		}
		field, specification, _ := strings.Cut(format[:end], ":")
		f.appendText(&out, f.formatValue(f.field(field), f.expand(specification, depth-1)))
		format = format[end+1:]
	}
}

func closingBrace(text string) int {
	open := 1
	for i := range len(text) {
		switch text[i] {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return i
			}
		}
	}
	return -1
}

func (f *formatter) field(field string) any {
	path, conversion, _ := strings.Cut(field, "!")
	size := prefixLength(path, func(r rune) bool { return r != '.' && r != '[' })
	v := f.argument(path[:size])
	for step := range strings.FieldsFuncSeq(path[size:], func(r rune) bool { return r == '.' || r == '[' || r == ']' }) {
		v = unmarked(f.item(v, pathStep(step)))
	}
	switch f.inspect(v); conversion {
	case "r", "a":
		return value.Repr(v)
	case "s":
		return f.Str(v)
	}
	return v
}

// pathStep reads one part of a dotted path: digits are an index.
func pathStep(step string) any {
	if n, err := strconv.ParseUint(step, 10, 63); err == nil {
		return int64(n)
	}
	return step
}

func (f *formatter) argument(name string) any {
	index, positional := pathStep(name).(int64)
	if name == "" {
		index, positional = int64(f.next), true
		f.next++
	}
	if positional && index < int64(len(f.args)) {
		return f.args[index]
	}
	if positional {
		f.Fail("Replacement index %d out of range for positional args tuple", index)
	}
	if !f.kwargs.Has(name) {
		f.Fail("KeyError: '%s'", name)
	}
	return f.kwargs.Get(name)
}

// formatValue is Python's format(v, specification).
func (s *State) formatValue(v any, specification string) string {
	if specification == "" {
		return s.Str(v)
	}
	l := layout{fill: " ", precision: -1}
	first := runeOffset(specification, 1)
	align, rest := cutAny(specification[first:], "<>^=")
	if align != "" {
		l.fill = specification[:first]
	} else {
		align, rest = cutAny(specification, "<>^=")
	}
	l.sign, rest = cutAny(rest, "+- ")
	l.sign = strings.TrimPrefix(l.sign, "-")
	rest, l.alternate = strings.CutPrefix(rest, "#")
	if strings.HasPrefix(rest, "0") && l.fill == " " {
		if l.fill = "0"; isNumber(v) {
			l.align = '='
		}
	}
	if align != "" {
		l.align = align[0]
	}
	l.width, rest = cutNumber(rest, 0)
	if l.group, rest = cutAny(rest, ",_"); strings.HasPrefix(rest, ".") {
		l.precision, rest = cutNumber(rest[1:], 0)
	}
	switch text, isText := s.defined(v).(string); {
	case isText && (rest == "" || rest == "s"):
		return s.layText(text, l)
	case !isNumber(v) || len(rest) > 1:
		s.Fail("Invalid format specifier '%s' for object of type '%s'", specification, typeName(v))
	case rest != "":
		l.verb = rest[0]
	}
	return s.layNumber(v, l)
}
