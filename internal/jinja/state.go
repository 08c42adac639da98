package jinja

import (
	"context"
	"strings"

	"brine/internal/value"
)

// State is one render in progress. Functions get it to work on values by the
// template's rules and within its budgets; its methods end the render on an error.
type State struct {
	ctx  context.Context
	env  *Env
	opts Options

	here    Place
	callers []Place
	unit    *unit
	base    *scope // holds the untrusted variables
	// blockText is what the filters of a set or filter block start from.
	blockText any

	out     *strings.Builder
	root    strings.Builder
	origins []origin

	steps, nextCheck int64
	kept             int

	files   map[fileKey]*File
	modules map[*File]*module
	thawed  map[any]any // frozen container, or a copy of one, to the copy
	tainted map[any]bool
	spans   Spans
	spilled bool // untrusted text was put into a container that already existed
}

func newState(ctx context.Context, file *File, opts Options) *State {
	if opts.MaxSteps <= 0 {
		opts.MaxSteps = DefaultMaxSteps
	}
	s := &State{ctx: ctx, env: file.env, opts: opts, here: Place{File: file}, base: &scope{}}
	s.out = &s.root
	s.root.Grow(min(len(file.text)+len(file.text)/2, 1<<20))
	if len(opts.Untrusted) > 0 {
		s.tainted = map[any]bool{}
	}
	for _, name := range opts.Untrusted {
		if v, ok := opts.Vars.Lookup(name); ok {
			s.base.set(name, s.taint(v))
		}
	}
	return s
}

// Context ends when the render should.
func (s *State) Context() context.Context { return s.ctx }

// Host returns Options.Host.
func (s *State) Host() any { return s.opts.Host }

// Vars returns the variables that the file being run has at its top level, by name.
func (s *State) Vars() *value.Dict {
	vars := s.opts.Vars.Copy()
	for _, b := range s.unit.top.snapshot().bindings {
		vars.Set(b.name, s.store(vars, b.value))
	}
	return vars
}

// scope holds the variables of one block.
type scope struct {
	parent   *scope
	bindings []binding
	index    map[string]int // only in large scopes
}

type binding struct {
	name     string
	value    any
	imported bool // and so not exported in turn
}

func (sc *scope) find(name string) *binding {
	if sc.index != nil {
		if i, ok := sc.index[name]; ok {
			return &sc.bindings[i]
		}
		return nil
	}
	for i := range sc.bindings {
		if sc.bindings[i].name == name {
			return &sc.bindings[i]
		}
	}
	return nil
}

func (sc *scope) set(name string, v any) { sc.bind(binding{name: name, value: v}) }

func (sc *scope) bind(b binding) {
	const scanLimit = 24
	if old := sc.find(b.name); old != nil {
		*old = b
		return
	}
	if sc.bindings == nil {
		sc.bindings = make([]binding, 0, 4)
	}
	if sc.bindings = append(sc.bindings, b); len(sc.bindings) <= scanLimit {
		return
	}
	if sc.index == nil {
		sc.index = map[string]int{}
	}
	for i := len(sc.index); i < len(sc.bindings); i++ {
		sc.index[sc.bindings[i].name] = i
	}
}

func (sc *scope) clear() { sc.bindings, sc.index = sc.bindings[:0], nil }

// snapshot returns all that is visible now, as one scope.
func (sc *scope) snapshot() *scope {
	flat := &scope{}
	for ; sc != nil; sc = sc.parent {
		for _, b := range sc.bindings {
			if flat.find(b.name) == nil {
				flat.bind(b)
			}
		}
	}
	return flat
}

func (s *State) lookup(e *expr, sc *scope) any {
	for ; sc != nil; sc = sc.parent {
		if b := sc.find(e.name); b != nil {
			return s.Current(b.value)
		}
	}
	if v, ok := s.opts.Vars.Lookup(e.constant); ok {
		return s.Current(v)
	}
	if f, ok := s.env.Globals[e.name]; ok {
		return f
	}
	if e.name == "self" {
		return s.unit
	}
	return &Undefined{name: e.constant, lenient: s.opts.Lenient}
}

// enter notes a call into a file, until leave.
func (s *State) enter(file *File) {
	if len(s.callers) >= MaxCallDepth {
		s.exceed("maximum recursion depth exceeded: macros, loops and includes nest more than %d deep", MaxCallDepth)
	}
	s.Spend(callCost)
	s.callers = append(s.callers, s.here)
	s.here.File = file
}

func (s *State) leave() {
	last := len(s.callers) - 1
	s.here, s.callers = s.callers[last], s.callers[:last]
}

func (s *State) write(text string, line int, literal bool) {
	if text == "" || s.out == s.unit.silenced {
		return
	}
	if s.out.Len()+len(text) > MaxText {
		s.exceed("the output is larger than %d MiB", MaxText>>20)
	}
	s.Spend(len(text) / bytesPerStep)
	if s.out == &s.root && len(s.origins) < maxOrigins {
		s.origins = append(s.origins, origin{s.here.File, int32(s.out.Len()), int32(line), literal})
	}
	s.out.WriteString(text)
}

// capture returns what run writes, in place of writing it.
func (s *State) capture(run func()) any {
	outer := s.out
	s.out = &strings.Builder{}
	run()
	form := s.out.String()
	s.out = outer
	s.Reserve(len(form))
	return s.textOf(form)
}
