package value

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Str is Python's str().
func Str(v any) string {
	switch t := v.(type) {
	case string:
		return t
	case time.Time:
		if t.Nanosecond() < int(time.Microsecond) {
			return t.Format(time.DateTime)
		}
		return t.Format(time.DateTime + ".000000")
	}
	return Repr(v)
}

// Repr is Python's repr().
func Repr(v any) string { return string(AppendRepr(make([]byte, 0, 64), v)) }

// String makes a list print as in Python.
func (l *List) String() string { return Repr(l) }

// String makes a dict print as in Python.
func (d *Dict) String() string { return Repr(d) }

// AppendRepr is Repr onto the end of out.
func AppendRepr(out []byte, v any) []byte { return appendRepr(out, v, make([]any, 0, 8)) }

// Reserve returns out with room for n more bytes. It doubles, where append
// would copy a large buffer many more times, and leaves the new memory untouched.
func Reserve(out []byte, n int) []byte {
	if cap(out)-len(out) >= n {
		return out
	}
	const tail = 256 // for what closes a long text
	return append(make([]byte, 0, max(2*len(out), len(out)+n+tail)), out...)
}

// appendRepr keeps the enclosing containers in open, to print a cycle as Python does.
func appendRepr(out []byte, v any, open []any) []byte {
	switch t := v.(type) {
	case nil:
		return append(out, "None"...)
	case bool:
		if t {
			return append(out, "True"...)
		}
		return append(out, "False"...)
	case int64:
		return strconv.AppendInt(out, t, 10)
	case float64:
		return append(out, FormatFloat(t)...)
	case string:
		return appendQuoted(out, t, false)
	case Bytes:
		return appendQuoted(append(out, 'b'), string(t), true)
	case time.Time:
		return appendDatetime(out, t)
	case *List:
		if slices.Contains(open, v) {
			return append(out, "[...]"...)
		}
		return appendList(out, t, append(open, v))
	case *Dict:
		if slices.Contains(open, v) {
			return append(out, "{...}"...)
		}
		return appendDict(out, t, append(open, v))
	case Foreign:
		return append(out, t.Repr()...)
	}
	return fmt.Append(out, v)
}

func appendList(out []byte, l *List, open []any) []byte {
	start, end := "[", "]"
	if l.IsTuple() {
		start, end = "(", ")"
		if l.Len() == 1 {
			end = ",)"
		}
	}
	out = append(out, start...)
	for i, item := range l.Items() {
		if i > 0 {
			out = append(out, ", "...)
		}
		out = appendRepr(out, item, open)
	}
	return append(out, end...)
}

func appendDict(out []byte, d *Dict, open []any) []byte {
	out = append(out, '{')
	separator := ""
	for key, val := range d.All() {
		out = appendRepr(append(out, separator...), key, open)
		out = appendRepr(append(out, ": "...), val, open)
		separator = ", "
	}
	return append(out, '}')
}

func appendDatetime(out []byte, t time.Time) []byte {
	out = fmt.Appendf(out, "datetime.datetime(%d, %d, %d, %d, %d", t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute())
	if micro := t.Nanosecond() / int(time.Microsecond); micro != 0 {
		out = fmt.Appendf(out, ", %d, %d", t.Second(), micro)
	} else if t.Second() != 0 {
		out = fmt.Appendf(out, ", %d", t.Second())
	}
	return append(out, ')')
}

func appendQuoted(out []byte, text string, binary bool) []byte {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	out = append(Reserve(out, len(text)+16), byte(quote))
	for text != "" {
		plain := 0
		for plain < len(text) && text[plain] >= ' ' && text[plain] <= '~' && text[plain] != '\\' && text[plain] != byte(quote) {
			plain++
		}
		if out, text = append(out, text[:plain]...), text[plain:]; text == "" {
			break
		}
		r, size := utf8.DecodeRuneInString(text)
		rawByte := r >= utf8.RuneSelf && (binary || size == 1)
		if rawByte {
			r, size = rune(text[0]), 1
		}
		text = text[size:]
		switch {
		case r == quote || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\r':
			out = append(out, `\r`...)
		case r == '\t':
			out = append(out, `\t`...)
		case !rawByte && unicode.IsPrint(r):
			out = utf8.AppendRune(out, r)
		case r <= 0xff:
			out = fmt.Appendf(out, `\x%02x`, r)
		case r <= 0xffff:
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = fmt.Appendf(out, `\U%08x`, r)
		}
	}
	return append(out, byte(quote))
}

// FormatFloat is Python's repr of a float: the shortest text that reads back the same.
func FormatFloat(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size >= 1e16 || size != 0 && size < 1e-4:
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
