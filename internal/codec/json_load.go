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
}

// errorAt places a problem at a byte offset of text.
func errorAt(text string, offset int, problem string) *SyntaxError {
	before := text[:offset]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	return &SyntaxError{Line: strings.Count(before, "\n") + 1, Column: column + 1, Problem: problem}
}

func (r *jsonReader) fail(problem string) error { return errorAt(r.text, r.pos, problem) }

func (r *jsonReader) skipSpace() {
	for r.pos < len(r.text) && strings.IndexByte(" \n\t\r", r.text[r.pos]) >= 0 {
		r.pos++
	}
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
	case r.accept(`"`):
		return r.quoted()
	case r.accept("{"):
		return r.object(depth + 1)
	case r.accept("["):
		list := value.NewList(0)
		return list, r.items("]", func() error {
			item, err := r.value(depth + 1)
			list.Append(item)
			return err
		})
	case r.accept("null"):
		return nil, nil
	case r.accept("true"):
		return true, nil
	case r.accept("false"):
		return false, nil
	}
	return r.number()
}

func (r *jsonReader) object(depth int) (any, error) {
	dict := value.NewDict(0)
	return dict, r.items("}", func() error {
		if !r.accept(`"`) {
			return r.fail("Expecting property name enclosed in double quotes")
		}
		key, err := r.quoted()
		if err != nil {
			return err
		}
		if !r.accept(":") {
			return r.fail("Expecting ':' delimiter")
		}
		val, err := r.value(depth)
		dict.Set(key, val)
		return err
	})
}

func (r *jsonReader) items(closing string, read func() error) error {
	for first := true; !r.accept(closing); first = false {
		if !first && !r.accept(",") {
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
			text := r.text[start : r.pos-1]
			if escaped && json.Unmarshal([]byte(r.text[start-1:r.pos]), &text) != nil {
				return "", errorAt(r.text, start-1, `Invalid \escape`)
			}
			return text, nil
		}
	}
	return "", errorAt(r.text, start-1, "Unterminated string")
}

func (r *jsonReader) number() (any, error) {
	start := r.pos
	if r.accept("NaN") || r.accept("Infinity") || r.accept("-Infinity") {
		return strconv.ParseFloat(r.text[start:r.pos], 64)
	}
	rest := strings.TrimLeft(r.text[start:], "+-.0123456789eE")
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
