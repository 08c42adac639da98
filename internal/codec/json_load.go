package codec

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"brine/internal/value"
)

const byteOrderMark = "\ufeff"

// LoadJSON reads text as Python's json.loads does: keys keep their order,
// integers stay exact, and NaN and Infinity are numbers. Every error is a *SyntaxError.
func LoadJSON(text string) (any, error) {
	r := jsonReader{text: strings.TrimPrefix(text, byteOrderMark)}
	v, err := r.value(0)
	if r.skipSpace(); err == nil && r.pos < len(r.text) {
		return nil, r.fail("Extra data")
	}
	return v, err
}

type jsonReader struct {
	text   string
	pos    int
	values int
	// open holds the items of the containers being read, so that each is made once, at its size.
	open []any
}

// errorAt places a problem at a byte offset of text.
func errorAt(text string, offset int, problem string) *SyntaxError {
	before := text[:offset]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	return &SyntaxError{Line: strings.Count(before, "\n") + 1, Column: column + 1, Problem: problem}
}

func (r *jsonReader) fail(problem string) error { return errorAt(r.text, r.pos, problem) }

func (r *jsonReader) skipSpace() {
	for r.pos < len(r.text) && isJSONSpace(r.text[r.pos]) {
		r.pos++
	}
}

func isJSONSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// take steps over a mark if it comes next.
func (r *jsonReader) take(mark byte) bool {
	r.skipSpace()
	found := r.pos < len(r.text) && r.text[r.pos] == mark
	if found {
		r.pos++
	}
	return found
}

// accept steps over token if it comes next.
func (r *jsonReader) accept(token string) bool {
	r.skipSpace()
	found := strings.HasPrefix(r.text[r.pos:], token)
	if found {
		r.pos += len(token)
	}
	return found
}

func (r *jsonReader) value(depth int) (any, error) {
	switch r.values++; {
	case r.values > maxValues:
		return nil, r.fail(fmt.Sprintf("more than %d values", maxValues))
	case depth > MaxDepth:
		return nil, r.fail(tooDeep)
	case r.take('"'):
		return r.quoted()
	case r.take('{'):
		return r.object(depth + 1)
	case r.take('['):
		return r.array(depth + 1)
	case r.accept("null"):
		return nil, nil
	case r.accept("true"):
		return true, nil
	case r.accept("false"):
		return false, nil
	}
	return r.number()
}

func (r *jsonReader) array(depth int) (any, error) {
	start := len(r.open)
	err := r.items(']', func() error {
		item, err := r.value(depth)
		r.open = append(r.open, item)
		return err
	})
	list := value.ListOf(r.open[start:]...)
	r.open = r.open[:start]
	return list, err
}

func (r *jsonReader) object(depth int) (any, error) {
	start := len(r.open)
	err := r.items('}', func() error {
		if !r.take('"') {
			return r.fail("Expecting property name enclosed in double quotes")
		}
		key, err := r.quoted()
		if err != nil {
			return err
		}
		if !r.take(':') {
			return r.fail("Expecting ':' delimiter")
		}
		val, err := r.value(depth)
		r.open = append(r.open, sharedKey(key), val)
		return err
	})
	dict := value.DictOf(r.open[start:]...)
	r.open = r.open[:start]
	return dict, err
}

func (r *jsonReader) items(closing byte, read func() error) error {
	for first := true; !r.take(closing); first = false {
		if !first && !r.take(',') {
			return r.fail("Expecting ',' delimiter")
		}
		if err := read(); err != nil {
			return err
		}
	}
	return nil
}

func (r *jsonReader) quoted() (string, error) {
	start, escaped := r.pos, false
	for ; r.pos < len(r.text); r.pos++ {
		switch c := r.text[r.pos]; {
		case c == '\\':
			escaped = true
			r.pos++
		case c < ' ':
			return "", r.fail("Invalid control character")
		case c == '"':
			r.pos++
			if escaped {
				return r.unescape(start - 1)
			}
			return r.text[start : r.pos-1], nil
		}
	}
	return "", errorAt(r.text, start-1, "Unterminated string")
}

func (r *jsonReader) unescape(start int) (text string, err error) {
	if json.Unmarshal([]byte(r.text[start:r.pos]), &text) != nil {
		return "", errorAt(r.text, start, `Invalid \escape`)
	}
	return text, nil
}

func (r *jsonReader) number() (any, error) {
	start := r.pos
	if r.accept("NaN") || r.accept("Infinity") || r.accept("-Infinity") {
		return strconv.ParseFloat(r.text[start:r.pos], 64)
	}
	rest := strings.TrimLeftFunc(r.text[start:], func(c rune) bool { return '0' <= c && c <= '9' || c == '-' || c == '+' || c == '.' || c|' ' == 'e' })
	text := r.text[start : len(r.text)-len(rest)]
	if !json.Valid([]byte(text)) || len(text) > maxDigits {
		return nil, r.fail("Expecting value")
	}
	r.pos += len(text)
	if strings.ContainsAny(text, ".eE") {
		f, _ := strconv.ParseFloat(text, 64) // out of range is infinite, as in Python
		return f, nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	n, _ := new(big.Int).SetString(text, 10)
	return n, nil
}
