package jinja

import (
	"fmt"

	"brine/internal/value"
)

// loop is the variable "loop".
type loop struct {
	st      *statement
	outer   *scope
	items   []any
	tainted bool
	index   int
	depth   int
	last    *value.List // the arguments of the previous call of changed
}

func (s *State) runLoop(st *statement, source any, outer *scope, depth int) jump {
	iterable, tainted := s.open(source)
	exhaust(source)
	l := &loop{st: st, outer: outer, items: s.Items(iterable), tainted: tainted, depth: depth}
	inner := &scope{parent: outer}
	// Without a condition, items that the body adds to a list are visited too.
	growing, _ := iterable.(*value.List)
	pending, ran := l.items, false
	if st.filter != nil {
		l.items, growing = nil, nil
	}
	for ; ; l.index++ {
		if growing != nil {
			l.items = growing.Items()
		} else if st.filter != nil {
			pending = l.admitNext(s, pending, inner)
		}
		if l.index >= len(l.items) {
			break
		}
		s.Spend(1)
		inner.clear()
		s.assign(st.target, l.item(s, l.index), inner)
		inner.set("loop", l)
		ended := s.run(st.body, inner)
		// In Jinja2, else runs unless the body has once reached its end.
		if ran = ran || ended == jumpNone; ended == jumpBreak {
			break
		}
	}
	if ran {
		return jumpNone
	}
	return s.run(st.orElse, &scope{parent: outer})
}

// admitNext tests pending items until the next one passes the loop's
// condition, and returns the rest. As in Jinja2, the condition sees what the
// body has changed so far, unless the body looks ahead.
func (l *loop) admitNext(s *State, pending []any, inner *scope) []any {
	for len(pending) > 0 && (l.st.looksAhead || l.index >= len(l.items)) {
		s.Spend(1)
		inner.clear()
		s.assign(l.st.target, s.taintIf(l.tainted, s.Current(pending[0])), inner)
		if s.Truth(s.eval(l.st.filter, inner)) {
			l.items = append(l.items, pending[0])
		}
		pending = pending[1:]
	}
	return pending
}

func (l *loop) item(s *State, i int) any { return s.taintIf(l.tainted, s.Current(l.items[i])) }

func (l *loop) Repr() string { return fmt.Sprintf("<LoopContext %d/%d>", l.index+1, len(l.items)) }

// Attr implements Object.
func (l *loop) Attr(s *State, name string) (any, bool) {
	switch left := int64(len(l.items) - l.index); name {
	case "index":
		return int64(l.index + 1), true
	case "index0":
		return int64(l.index), true
	case "revindex":
		return left, true
	case "revindex0":
		return left - 1, true
	case "first":
		return l.index == 0, true
	case "last":
		return left == 1, true
	case "length":
		return int64(len(l.items)), true
	case "depth":
		return int64(l.depth + 1), true
	case "depth0":
		return int64(l.depth), true
	case "previtem":
		return l.neighbour(s, l.index-1, "previous"), true
	case "nextitem":
		return l.neighbour(s, l.index+1, "next"), true
	case "cycle":
		return Def("cycle(*items)", Transparent, l.cycle), true
	case "changed":
		return Def("changed(*values)", 0, l.changed), true
	}
	return nil, false
}

func (l *loop) neighbour(s *State, i int, which string) any {
	if i < 0 || i >= len(l.items) {
		return s.Undefined("there is no " + which + " item")
	}
	return l.item(s, i)
}

func (l *loop) cycle(c *Call) any {
	if len(c.Rest) == 0 {
		c.Fail("no items for cycling given")
	}
	return c.Rest[l.index%len(c.Rest)]
}

func (l *loop) changed(c *Call) any {
	previous := l.last
	l.last = value.ListFrom(c.Rest)
	return previous == nil || !c.Equal(previous, l.last)
}

func (l *loop) call(s *State, args []any, _ *value.Dict) any {
	if !l.st.recursive || len(args) != 1 {
		s.Fail("The loop must have the 'recursive' marker to be called recursively.")
	}
	s.enter(s.here.File)
	defer s.leave()
	return s.capture(func() { s.runLoop(l.st, args[0], l.outer, l.depth+1) })
}
