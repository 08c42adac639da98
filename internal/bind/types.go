package bind

import (
	"errors"
	"iter"
	"reflect"
	"strings"

	"brine/internal/value"
)

// Map is a mapping with typed values that keeps the order in which it was written.
type Map[T any] []Entry[T]

// Entry is one item of a Map.
type Entry[T any] struct {
	Key   string
	Value T
}

// All yields the entries in order.
func (m Map[T]) All() iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, e := range m {
			if !yield(e.Key, e.Value) {
				return
			}
		}
	}
}

// Get returns the value under key and whether there is one.
func (m Map[T]) Get(key string) (found T, ok bool) {
	for _, e := range m {
		if e.Key == key {
			return e.Value, true
		}
	}
	return found, false
}

// MarshalValue implements Marshaler.
func (m Map[T]) MarshalValue() any {
	dict := value.NewDict(len(m))
	for _, e := range m {
		dict.Set(e.Key, From(e.Value))
	}
	return dict
}

func (m *Map[T]) bind(b binder, v any) error {
	var dict *value.Dict
	if err := assign(&dict, v, "a mapping"); err != nil {
		return err
	}
	*m = make(Map[T], 0, dict.Len())
	for name, item := range dict.Named() {
		e := Entry[T]{Key: name}
		if err := b.set(reflect.ValueOf(&e.Value).Elem(), item); err != nil {
			return under(name, err)
		}
		*m = append(*m, e)
	}
	return nil
}

// Optional tells a key that is absent from one that holds None.
type Optional[T any] struct {
	Value T
	Given bool
}

// MarshalValue implements Marshaler.
func (o Optional[T]) MarshalValue() any { return o.Value }

func (o *Optional[T]) bind(b binder, v any) error {
	o.Given = true
	return b.set(reflect.ValueOf(&o.Value).Elem(), v)
}

// Names is a list of names, which may also be written as comma-separated text.
type Names []string

// UnmarshalValue implements Unmarshaler.
func (n *Names) UnmarshalValue(v any) error {
	text, ok := v.(string)
	if !ok {
		return Into(v, (*[]string)(n))
	}
	*n = Names{}
	for name := range strings.SplitSeq(text, ",") {
		if name = strings.TrimSpace(name); name != "" {
			*n = append(*n, name)
		}
	}
	return nil
}

// Unsupported is an argument that Salt acts on and Brine lacks. It keeps its
// place in the signature, and refuses any value that would have an effect.
type Unsupported struct{}

// UnmarshalValue implements Unmarshaler.
func (*Unsupported) UnmarshalValue(v any) error {
	if value.Truth(v) {
		return errors.New("Brine does not support this argument")
	}
	return nil
}
