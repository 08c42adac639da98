package codec

import (
	"math"
	"math/big"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"brine/internal/value"
)

// JSONOptions are the arguments of Python's json.dumps. The zero value gives
// what Salt's wrapper does: one line, ", " and ": ", and no escaping of accents.
type JSONOptions struct {
	Multiline bool // one item a line; a positive Indent implies it
	Indent    int
	SortKeys  bool
	ASCII     bool // ensure_ascii=True
	// ItemSeparator and KeySeparator replace the defaults when set.
	ItemSeparator, KeySeparator string
}

// DumpJSON returns the text that Python's json.dumps gives for v. What JSON
// has no type for is written as text.
func DumpJSON(v any, opts JSONOptions) string { return string(AppendJSON(nil, v, opts)) }

// AppendJSON is DumpJSON onto the end of out.
func AppendJSON(out []byte, v any, opts JSONOptions) []byte {
	opts.Multiline = opts.Multiline || opts.Indent > 0
	if opts.KeySeparator == "" {
		opts.KeySeparator = ": "
	}
	if opts.ItemSeparator == "" {
		opts.ItemSeparator = ", "
		if opts.Multiline {
			opts.ItemSeparator = ","
		}
	}
	w := jsonWriter{JSONOptions: opts, out: out, trail: make(Trail, 0, 8)}
	w.value(value.Of(v))
	return w.out
}

type jsonWriter struct {
	JSONOptions
	out   []byte
	trail Trail
}

func (w *jsonWriter) value(v any) {
	switch t := v.(type) {
	case string:
		w.text(t)
	case int64:
		w.out = strconv.AppendInt(w.out, t, 10)
	case nil, bool, float64, *big.Int:
		w.out = append(w.out, jsonSpelling(v)...)
	case *value.List, *value.Dict:
		w.container(v)
	default:
		w.text(jsonSpelling(v))
	}
}

// jsonSpelling is a scalar without quotes, which is also how it reads as a key.
func jsonSpelling(v any) string {
	switch t := v.(type) {
	case nil:
		return "null"
	case bool:
		return strconv.FormatBool(t)
	case value.Bytes:
		if utf8.ValidString(string(t)) {
			return string(t)
		}
	case float64:
		switch {
		case math.IsNaN(t):
			return "NaN"
		case math.IsInf(t, 1):
			return "Infinity"
		case math.IsInf(t, -1):
			return "-Infinity"
		}
	}
	return value.Str(v)
}

func (w *jsonWriter) container(v any) {
	if marker, ok := w.trail.Enter(v); !ok {
		w.text(marker)
		return
	}
	count, closing := 0, byte(']')
	switch t := v.(type) {
	case *value.List:
		w.out = append(w.out, '[')
		for _, item := range t.Items() {
			w.nextItem(&count)
			w.value(item)
		}
	case *value.Dict:
		if w.SortKeys {
			t = t.Sorted()
		}
		w.out, closing = append(w.out, '{'), '}'
		for key, val := range t.All() {
			w.nextItem(&count)
			w.text(jsonSpelling(key))
			w.out = append(w.out, w.KeySeparator...)
			w.value(val)
		}
	}
	w.trail.Leave()
	if count > 0 {
		w.newline()
	}
	w.out = append(w.out, closing)
}

func (w *jsonWriter) nextItem(count *int) {
	if *count++; *count > 1 {
		w.out = append(w.out, w.ItemSeparator...)
	}
	w.newline()
}

func (w *jsonWriter) newline() {
	if w.Multiline {
		w.out = append(w.out, '\n')
		for range w.Indent * len(w.trail) {
			w.out = append(w.out, ' ')
		}
	}
}

func (w *jsonWriter) text(text string) {
	out, start := append(value.Reserve(w.out, len(text)+16), '"'), 0
	for i := 0; i < len(text); {
		if c := text[i]; ' ' <= c && c <= '~' && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		out = append(out, text[start:i]...)
		if r > '~' && !w.ASCII {
			out = utf8.AppendRune(out, r)
		} else {
			out = appendJSONEscape(out, r)
		}
		i += size
		start = i
	}
	w.out = append(append(out, text[start:]...), '"')
}

func appendJSONEscape(out []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	switch {
	case r == '"' || r == '\\':
		return append(out, '\\', byte(r))
	case '\b' <= r && r <= '\r' && r != '\v':
		return append(out, '\\', "btnvfr"[r-'\b'])
	case r > 0xffff:
		high, low := utf16.EncodeRune(r)
		return appendJSONEscape(appendJSONEscape(out, high), low)
	}
	return append(out, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
