package jinja

import (
	"math/big"
	"time"
	"unicode/utf8"

	"brine/internal/value"
)

// attribute is object.name: a method or attribute first, then an item. key is name, boxed.
func (s *State) attribute(object any, name string, key any) any {
	plain, tainted := s.open(s.defined(object))
	v, ok := s.ownAttribute(object, name)
	if !ok {
		if v, ok = s.ownItem(plain, key); !ok {
			return s.missing(plain, key)
		}
	}
	return s.taintIf(tainted, s.Current(v))
}

// item is object[key]: an item first, then a method or attribute.
func (s *State) item(object, key any) any {
	plain, tainted := s.open(s.defined(object))
	if key = unmarked(key); !indexable(object) {
		return s.Undefined(object.(*view).kind() + " object has no element " + s.Str(key))
	}
	v, ok := s.ownItem(plain, key)
	if name, named := key.(string); named && !ok {
		v, ok = s.ownAttribute(object, name)
	}
	if !ok {
		return s.missing(plain, key)
	}
	return s.taintIf(tainted, s.Current(v))
}

// Method returns an object's own attribute or method, and whether it has it.
func (s *State) Method(object, name any) (any, bool) {
	_, tainted := s.open(s.defined(object))
	v, ok := s.ownAttribute(object, s.Str(name))
	return s.taintIf(tainted, s.Current(v)), ok
}

func (s *State) ownAttribute(object any, name string) (any, bool) {
	plain := unmarked(object)
	if f := methodOf(plain, name); f != nil {
		return &boundMethod{fn: f, receiver: object}, true
	}
	switch t := plain.(type) {
	case Object:
		return t.Attr(s, name)
	case *value.List:
		return groupField(t, name)
	case time.Time:
		return timeField(t, name)
	case int64, float64, *big.Int:
		return plain, name == "real"
	}
	return nil, false
}

func (s *State) ownItem(object, key any) (any, bool) {
	if dict, ok := object.(*value.Dict); ok {
		if _, plain := key.(string); !plain {
			if s.RequireDefined(key); !value.Hashable(key) {
				return nil, false
			}
		}
		return dict.Lookup(key)
	}
	index, ok := asInt(key)
	if !ok {
		s.inspect(key) // an error message may print it
		return nil, false
	}
	at := func(size int) bool {
		if index < 0 {
			index += int64(size)
		}
		return 0 <= index && index < int64(size)
	}
	switch t := object.(type) {
	case *value.List:
		if at(t.Len()) {
			return t.At(int(index)), true
		}
	case string:
		if at(s.Len(t)) {
			return runeRange(t, int(index), int(index)+1), true
		}
	case value.Bytes:
		if at(len(t)) {
			return int64(t[index]), true
		}
	}
	return nil, false
}

// runeOffset returns the byte offset of the rune at an index, or the length of text.
func runeOffset(text string, index int) int {
	for offset := range text {
		if index--; index < 0 {
			return offset
		}
	}
	return len(text)
}

func runeRange(text string, start, stop int) string {
	text = text[runeOffset(text, start):]
	return text[:runeOffset(text, stop-start)]
}

// bounds are the indexes that a slice visits.
type bounds struct {
	start, count, step int
}

func (s *State) sliceBounds(size int, start, stop, step any) bounds {
	index := func(v any, fallback int) int {
		if v == nil {
			return fallback
		}
		n, ok := asInt(s.defined(v))
		if !ok {
			s.Fail("slice indices must be integers or None or have an __index__ method")
		}
		return int(min(max(n, -1<<40), 1<<40))
	}
	b := bounds{step: index(step, 1)}
	if b.step == 0 {
		s.Fail("slice step cannot be zero")
	}
	lowest, highest := 0, size
	if b.step < 0 {
		lowest, highest = -1, size-1
	}
	clamp := func(v any, fallback int) int {
		n := index(v, fallback)
		if n < 0 && v != nil {
			n += size
		}
		return min(max(n, lowest), highest)
	}
	if b.step > 0 {
		b.start = clamp(start, lowest)
		b.count = (clamp(stop, highest) - b.start + b.step - 1) / b.step
	} else {
		b.start = clamp(start, highest)
		b.count = (b.start - clamp(stop, lowest) - b.step - 1) / -b.step
	}
	b.count = max(b.count, 0)
	return b
}

func pick[T any](items []T, b bounds) []T {
	picked := make([]T, b.count)
	for i := range picked {
		picked[i] = items[b.start+i*b.step]
	}
	return picked
}

func (s *State) slice(object, start, stop, step any) any {
	switch t := s.defined(object).(type) {
	case *value.List:
		b := s.sliceBounds(t.Len(), start, stop, step)
		s.ReserveItems(b.count)
		return sequenceLike(t, pick(t.Items(), b))
	case value.Bytes:
		s.Reserve(len(t))
		return value.Bytes(pick([]byte(t), s.sliceBounds(len(t), start, stop, step)))
	case string:
		s.Spend(len(t) / 32)
		b := s.sliceBounds(utf8.RuneCountInString(t), start, stop, step)
		if b.step == 1 {
			return runeRange(t, b.start, b.start+b.count)
		}
		s.Spend(len(t) / 4)
		return string(pick([]rune(t), b))
	}
	panic(s.errorf("'%s' object is not subscriptable", typeName(object)))
}

// sequenceLike returns items as a list or a tuple, whichever model is.
func sequenceLike(model *value.List, items []any) *value.List {
	if model.IsTuple() {
		return value.TupleOf(items...)
	}
	return value.ListFrom(items)
}
