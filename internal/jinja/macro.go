package jinja

import (
	"slices"

	"brine/internal/value"
)

// macro is a macro or the body of a call block, with the place where it was defined.
type macro struct {
	st      *statement
	closure *scope
	file    *File
	unit    *unit
}

func (s *State) newMacro(st *statement, sc *scope) *macro {
	return &macro{st: st, closure: sc, file: s.here.File, unit: s.unit}
}

func (m *macro) Repr() string { return "<Macro '" + m.st.name + "'>" }

// Attr implements Object.
func (m *macro) Attr(_ *State, name string) (any, bool) {
	switch signature := m.st.macro; name {
	case "name":
		return m.st.name, true
	case "arguments":
		return value.TupleOf(value.ListFrom(signature.params).Items()...), true
	case "catch_varargs":
		return signature.varargs, true
	case "catch_kwargs":
		return signature.kwargs, true
	case "caller":
		return signature.caller, true
	}
	return nil, false
}

func (m *macro) call(s *State, args []any, kwargs *value.Dict) any {
	signature := m.st.macro
	sc := &scope{parent: m.closure, bindings: make([]binding, 0, len(signature.params)+2)}
	m.bindPositional(s, sc, args)
	m.bindKeywords(s, sc, kwargs)
	outer := s.unit
	s.enter(m.file)
	s.unit = m.unit
	for i, name := range signature.params {
		switch fallback := signature.defaults[i]; {
		case sc.find(name) != nil:
		case fallback != nil:
			sc.set(name, s.eval(fallback, sc))
		default:
			sc.set(name, s.Undefined("parameter '"+name+"' was not provided"))
		}
	}
	text := s.capture(func() { s.run(m.st.body, sc) })
	s.unit = outer
	s.leave()
	return text
}

func (m *macro) bindPositional(s *State, sc *scope, args []any) {
	signature := m.st.macro
	named := min(len(args), len(signature.params))
	for i, arg := range args[:named] {
		sc.set(signature.params[i], arg)
	}
	if signature.varargs {
		rest := value.TupleOf()
		for _, arg := range args[named:] {
			rest.Append(s.store(rest, arg))
		}
		sc.set("varargs", rest)
	} else if named < len(args) {
		s.Fail("macro '%s' takes not more than %d argument(s)", m.st.name, named)
	}
}

func (m *macro) bindKeywords(s *State, sc *scope, kwargs *value.Dict) {
	signature := m.st.macro
	var rest *value.Dict
	if signature.kwargs {
		rest = value.NewDict(0)
		sc.set("kwargs", s.taintIf(s.tainted[kwargs], rest))
	}
	if signature.caller {
		sc.set("caller", s.Undefined("No caller defined"))
	}
	for name, v := range kwargs.Named() {
		switch {
		case name == "caller" && signature.caller, slices.Contains(signature.params, name) && sc.find(name) == nil:
			sc.set(name, v)
		case rest != nil:
			rest.Set(name, s.store(rest, v))
		default:
			s.Fail("macro '%s' takes no keyword argument '%s'", m.st.name, name)
		}
	}
}
