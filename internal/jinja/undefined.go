package jinja

import (
	"errors"
	"fmt"

	"brine/internal/value"
)

// Undefined is a variable, key or attribute that does not exist. It can be
// passed around and tested; any other use ends the render, unless it is lenient.
type Undefined struct {
	hint    string
	owner   string // the type of the object that lacks name
	name    any
	lenient bool
}

// Undefined returns an undefined value whose use fails with hint.
func (s *State) Undefined(hint string) *Undefined {
	return &Undefined{hint: hint, lenient: s.opts.Lenient}
}

func (s *State) missing(object, name any) *Undefined {
	owner := "None"
	if object != nil {
		owner = typeName(object)
	}
	return &Undefined{owner: owner, name: name, lenient: s.opts.Lenient}
}

// Repr implements value.Foreign.
func (u *Undefined) Repr() string { return "Undefined" }

func (u *Undefined) message() string {
	owner := u.owner
	if owner != "None" {
		owner += " object"
	}
	switch _, named := u.name.(string); {
	case u.hint != "":
		return u.hint
	case u.owner == "":
		return value.Repr(u.name) + " is undefined"
	case named:
		return fmt.Sprintf("'%s' has no attribute %s", owner, value.Repr(u.name))
	}
	return fmt.Sprintf("%s has no element %s", owner, value.Repr(u.name))
}

// defined returns v, unless it is undefined.
func (s *State) defined(v any) any {
	if u, ok := v.(*Undefined); ok {
		s.Abort(KindUndefined, errors.New(u.message()))
	}
	return v
}

// tolerate ends the render unless u is lenient.
func (s *State) tolerate(u *Undefined) {
	if !u.lenient {
		s.defined(u)
	}
}

// RequireDefined ends the render if there is a strictly undefined value anywhere in v.
func (s *State) RequireDefined(v any) {
	if u := s.inspect(v).undefined; u != nil {
		s.defined(u)
	}
}

func isUndefined(v any) bool {
	_, ok := v.(*Undefined)
	return ok
}
