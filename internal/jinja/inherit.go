package jinja

import (
	"errors"
	"fmt"
	"strings"

	"brine/internal/value"
)

// unit is one run of a file and of those that it extends. Templates see it as "self".
type unit struct {
	top    *scope
	blocks map[string][]definedBlock // the most derived first
	parent *File
	// silenced is the output that a file may no longer write to, once it extends another.
	silenced *strings.Builder
}

type definedBlock struct {
	st   *statement
	file *File
}

// runFile runs a file and returns its top-level variables.
func (s *State) runFile(file *File, context *scope) *scope {
	outer, u := s.unit, &unit{top: &scope{parent: context}}
	s.unit = u
	u.adopt(file)
	s.run(file.body, u.top)
	entered := 0
	for ; u.parent != nil; entered++ {
		file, u.parent, u.silenced = u.parent, nil, nil
		s.enter(file)
		s.run(file.body, u.top)
	}
	for range entered {
		s.leave()
	}
	s.unit = outer
	return u.top
}

func (u *unit) adopt(file *File) {
	for name, st := range file.blocks {
		if u.blocks == nil {
			u.blocks = map[string][]definedBlock{}
		}
		u.blocks[name] = append(u.blocks[name], definedBlock{st, file})
	}
}

func (s *State) extend(st *statement, sc *scope) {
	u := s.unit
	if u.parent != nil {
		s.Abort(KindSyntax, errors.New("extended multiple times"))
	}
	u.parent, u.silenced = s.find(s.eval(st.expr, sc), false), s.out
	s.Spend(callCost * len(u.parent.blocks))
	u.adopt(u.parent)
}

func (s *State) placeBlock(st *statement, sc *scope) {
	u := s.unit
	if s.out == u.silenced {
		return
	}
	if st.required && len(u.blocks[st.name]) == 1 {
		s.Abort(KindSyntax, fmt.Errorf("Required block '%s' not found", st.name)) //nolint:staticcheck // Jinja2's words
	}
	if !st.scoped {
		sc = u.top
	}
	(&block{name: st.name, versions: u.blocks[st.name], context: sc}).run(s)
}

func (u *unit) Repr() string { return "<TemplateReference>" }

// Attr implements Object.
func (u *unit) Attr(_ *State, name string) (any, bool) {
	return &block{name: name, versions: u.blocks[name], context: u.top}, u.blocks[name] != nil
}

// block is a version of a block, followed by those that it overrides.
type block struct {
	name     string
	versions []definedBlock
	context  *scope
}

func (b *block) Repr() string { return "<BlockReference '" + b.name + "'>" }

// Attr implements Object.
func (b *block) Attr(s *State, name string) (any, bool) { return b.super(s), name == "super" }

func (b *block) super(s *State) any {
	if len(b.versions) < 2 {
		return s.Undefined("there is no parent block called '" + b.name + "'.")
	}
	return &block{name: b.name, versions: b.versions[1:], context: b.context}
}

func (b *block) run(s *State) {
	sc := &scope{parent: b.context}
	sc.set("super", b.super(s))
	s.enter(b.versions[0].file)
	s.run(b.versions[0].st.body, sc)
	s.leave()
}

func (b *block) call(s *State, _ []any, _ *value.Dict) any { return s.capture(func() { b.run(s) }) }
