package jinja

import (
	"strings"
	"unicode/utf8"

	"brine/internal/value"
)

// Object is a value with attributes, which also serve as its items.
type Object interface {
	value.Foreign
	Attr(s *State, name string) (any, bool)
}

// Mapping is an Object that "in" can ask and a loop can list.
type Mapping interface {
	Object
	Has(name string) bool
	Keys() []any
}

func typeName(v any) string {
	switch t := v.(type) {
	case *marked:
		return typeName(t.plain)
	case *Undefined:
		return "Undefined"
	case *Set:
		return "set"
	case *namespace:
		return "jinja2.utils.Namespace"
	case *module:
		return "jinja2.environment.TemplateModule"
	case *macro:
		return "Macro"
	case *loop:
		return "jinja2.runtime.LoopContext"
	case *Func, *boundMethod:
		return "function"
	case Mapping:
		return strings.Trim(t.Repr(), "<>")
	}
	return value.TypeName(v)
}

// Truth is Python's bool().
func (s *State) Truth(v any) bool {
	switch t := v.(type) {
	case bool:
		return t
	case *marked:
		return s.Truth(t.plain)
	case *Undefined:
		s.tolerate(t)
		return false
	case *view:
		return t.generator || t.list.Len() > 0
	case *Set:
		return t.members.Len() > 0
	}
	return value.Truth(v)
}

// Str is Python's str().
func (s *State) Str(v any) string {
	switch t := v.(type) {
	case string:
		return t
	case *marked:
		return s.Str(t.plain)
	case *module:
		return s.Str(t.text)
	case *Undefined:
		s.tolerate(t)
		return ""
	}
	s.Reserve(min(s.inspect(v).size, MaxText))
	return value.Str(v)
}

func isIterable(v any) bool {
	switch v.(type) {
	case string, value.Bytes, *value.List, *value.Dict, *Set, *Undefined, Mapping:
		return true
	}
	return false
}

// Items returns what a loop over v visits, for reading only.
func (s *State) Items(v any) []any {
	switch t := v.(type) {
	case *value.List:
		return t.Items()
	case *value.Dict:
		s.Spend(t.Len() / 2)
		return t.Keys().Items()
	case *Set:
		return s.Items(t.members)
	case string:
		s.ReserveItems(len(t))
		return value.ListFrom(strings.Split(t, "")).Items()
	case value.Bytes:
		s.ReserveItems(len(t))
		items := make([]any, len(t))
		for i := range items {
			items[i] = int64(t[i])
		}
		return items
	case Mapping:
		return t.Keys()
	case *Undefined:
		s.tolerate(t)
		return nil
	}
	panic(s.errorf("'%s' object is not iterable", typeName(v)))
}

// Len is Python's len().
func (s *State) Len(v any) int {
	switch t := v.(type) {
	case string:
		s.Spend(len(t) / bytesPerStep)
		return utf8.RuneCountInString(t)
	case value.Bytes:
		return len(t)
	case *value.Dict:
		return t.Len()
	case *loop:
		return len(t.items)
	}
	if !isIterable(v) {
		s.Fail("object of type '%s' has no len()", typeName(v))
	}
	return len(s.Items(v))
}

// Key returns v if it can be the key of a dict.
func (s *State) Key(v any) any {
	if text, ok := v.(string); ok {
		s.Spend(len(text) / bytesPerStep)
		return v
	}
	s.RequireDefined(v)
	if _, isSet := v.(*Set); isSet || !value.Hashable(v) {
		s.Fail("unhashable type: '%s'", typeName(v))
	}
	return v
}

// Equal is Python's ==.
func (s *State) Equal(a, b any) bool {
	if u, ok := b.(*Undefined); ok {
		s.tolerate(u)
	}
	switch x := a.(type) {
	case string:
		s.Spend(len(x) / bytesPerStep / 8)
	case *Undefined:
		s.tolerate(x)
		return isUndefined(b)
	case *Set:
		y, ok := b.(*Set)
		return ok && s.Equal(x.members, y.members)
	case *value.List, *value.Dict:
		if !isContainer(b) || s.Len(a) != s.Len(b) {
			return false
		}
		s.Spend((s.inspect(a).size + s.inspect(b).size) / bytesPerStep)
	}
	return value.Equal(a, b)
}

// Compare orders two values as Python's < does.
func (s *State) Compare(a, b any) int { return s.order("<", a, b) }

func (s *State) order(operator string, a, b any) int {
	s.Spend(1 + s.inspect(s.defined(a)).size/bytesPerStep)
	s.inspect(s.defined(b))
	order, err := value.Compare(a, b)
	if err != nil {
		s.Fail("%s", strings.Replace(err.Error(), "<", operator, 1))
	}
	return order
}

// Contains is Python's "item in container".
func (s *State) Contains(container, item any) bool {
	switch t := container.(type) {
	case *value.Dict:
		return t.Has(s.Key(item))
	case *Set:
		return t.members.Has(s.Key(item))
	case string:
		part, ok := s.defined(item).(string)
		if !ok {
			s.Fail("'in <string>' requires string as left operand, not %s", typeName(item))
		}
		s.Spend(len(t) / bytesPerStep)
		return strings.Contains(t, part)
	case value.Bytes:
		if part, ok := item.(value.Bytes); ok {
			return s.Contains(string(t), string(part))
		}
	case Mapping:
		return t.Has(s.Str(item))
	}
	if !isIterable(container) {
		s.Fail("argument of type '%s' is not iterable", typeName(container))
	}
	return s.position(s.Items(container), item) >= 0
}

// position returns the index of the first item that equals wanted, or -1.
func (s *State) position(items []any, wanted any) int {
	for i, item := range items {
		if s.Equal(wanted, s.Current(item)) {
			s.Spend(i / 4)
			return i
		}
	}
	s.Spend(len(items) / 4)
	return -1
}

// holds evaluates one comparison.
func (s *State) holds(operator string, a, b any) bool {
	switch operator {
	case "==":
		return s.Equal(a, b)
	case "!=":
		return !s.Equal(a, b)
	case "in":
		return s.Contains(b, a)
	case "not in":
		return !s.Contains(b, a)
	}
	if is[*Set](a) && is[*Set](b) {
		if operator[0] == '>' {
			a, b = b, a
		}
		return !s.Truth(a.(*Set).Select(s, b.(*Set), false)) && (len(operator) == 2 || s.Len(a) < s.Len(b))
	}
	if isNaN(a) || isNaN(b) {
		return false
	}
	order := s.order(operator, a, b)
	return order < 0 && operator[0] == '<' || order > 0 && operator[0] == '>' || order == 0 && len(operator) == 2
}

// Export returns a deep copy of v as plain data, without the engine's own types.
func Export(v any) any {
	switch t := v.(type) {
	case *value.List:
		list := value.NewList(t.Len())
		for _, item := range t.Items() {
			list.Append(Export(item))
		}
		return list
	case *value.Dict:
		dict := t.Copy()
		for key, item := range t.All() {
			dict.Set(key, Export(item))
		}
		return dict
	case *Set:
		return t.members.Keys()
	case *marked, *view:
		return Export(unmarked(v))
	case value.Foreign:
		return t.Repr()
	}
	return v
}
