// Package bind moves data between values and tagged structs.
//
// A field takes part when it has a salt tag; embedded structs are flattened.
//
//	Name  string      `salt:"name,required" doc:"What to start."`
//	Wait  bool        `salt:"wait,alias=block" default:"True"`
//	Out   string      `salt:"out,omitempty"`
//	Rest  []any       `salt:",args"`   // surplus positional arguments
//	Extra *value.Dict `salt:",kwargs"` // keys that no field names
//
// Field order is positional order, up to a field with the option "last". A
// pointer tells None from zero, and an Optional tells an absent key from None.
package bind

import (
	"reflect"
	"strconv"
	"strings"
	"sync"

	"brine/internal/codec"
	"brine/internal/value"
)

// Field describes one named field of a struct.
type Field struct {
	Name     string
	Doc      string
	Default  any
	Required bool
	// KeywordOnly marks a field that follows the ",args" field or one tagged ",last".
	KeywordOnly bool
	// Unsupported marks a field of type Unsupported.
	Unsupported bool

	index     []int
	omitEmpty bool
}

// Signature is the shape of a tagged struct.
type Signature struct {
	Fields []Field

	byName map[string]int
	args   []int
	kwargs []int
	// closed says that further fields can be given only by name.
	closed bool
}

// TakesArgs reports whether surplus positional arguments are collected.
func (s *Signature) TakesArgs() bool { return s.args != nil }

// TakesKwargs reports whether unknown keys are collected.
func (s *Signature) TakesKwargs() bool { return s.kwargs != nil }

// Has reports whether a field has this name or alias.
func (s *Signature) Has(name string) bool {
	_, ok := s.byName[name]
	return ok
}

var signatures sync.Map // reflect.Type -> *Signature

// SignatureOf returns the signature of a struct type, worked out on first use.
func SignatureOf(t reflect.Type) *Signature {
	if known, ok := signatures.Load(t); ok {
		return known.(*Signature)
	}
	s := &Signature{byName: map[string]int{}}
	for _, f := range reflect.VisibleFields(t) {
		if tag, ok := f.Tag.Lookup("salt"); ok {
			s.add(f, strings.Split(tag, ","))
		}
	}
	signatures.Store(t, s)
	return s
}

func (s *Signature) add(f reflect.StructField, tag []string) {
	field := Field{
		Name:        tag[0],
		Doc:         f.Tag.Get("doc"),
		KeywordOnly: s.closed,
		Unsupported: f.Type == reflect.TypeFor[Unsupported](),
		index:       f.Index,
	}
	if text, ok := f.Tag.Lookup("default"); ok {
		field.Default = literal(text, f.Type)
	}
	for _, option := range tag[1:] {
		switch name, alias, _ := strings.Cut(option, "="); name {
		case "args":
			s.args, s.closed = f.Index, true
			return
		case "last":
			s.closed = true
		case "kwargs":
			s.kwargs = f.Index
			return
		case "required":
			field.Required = true
		case "omitempty":
			field.omitEmpty = true
		case "alias":
			s.byName[alias] = len(s.Fields)
		default:
			panic("bind: unknown tag option " + option + " on " + f.Name)
		}
	}
	s.byName[field.Name] = len(s.Fields)
	s.Fields = append(s.Fields, field)
}

// literal reads a default tag, which is spelled as in Python but without quotes.
func literal(text string, t reflect.Type) any {
	switch {
	case text == "None":
		return nil
	case t.Kind() == reflect.String:
		return text
	case text == "True" || text == "False":
		return text == "True"
	case strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{"):
		collection, err := codec.LoadYAML(text)
		if err != nil {
			panic("bind: bad default " + text)
		}
		return value.Freeze(collection)
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return f
	}
	return text
}
