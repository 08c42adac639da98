package jinja

import (
	"errors"

	"brine/internal/value"
)

// jump is how a block ended.
type jump uint8

const (
	jumpNone jump = iota
	jumpBreak
	jumpContinue
)

func (s *State) run(body []*statement, sc *scope) jump {
	for _, st := range body {
		s.here.Line = st.line
		s.Spend(1)
		if how := s.exec(st, sc); how != jumpNone {
			return how
		}
	}
	return jumpNone
}

func (s *State) exec(st *statement, sc *scope) jump {
	switch st.kind {
	case stmtText:
		s.write(st.name, st.line, true)
	case stmtPrint:
		if s.out != s.unit.silenced {
			s.print(s.eval(st.expr, sc), st)
		}
	case stmtDo:
		s.eval(st.expr, sc)
	case stmtIf:
		return s.run(s.choose(st, sc), sc)
	case stmtFor:
		return s.runLoop(st, s.eval(st.expr, sc), sc, 0)
	case stmtSet:
		s.assign(st.target, s.eval(st.expr, sc), sc)
	case stmtSetBlock, stmtFilter:
		return s.runFiltered(st, sc)
	case stmtWith:
		inner := &scope{parent: sc}
		for _, b := range st.branches {
			s.assign(b.target, s.eval(b.expr, sc), inner)
		}
		return s.run(st.body, inner)
	case stmtGroup:
		return s.run(st.body, sc)
	case stmtMacro:
		sc.set(st.name, s.newMacro(st, sc))
	case stmtCall:
		s.print(s.evalCall(st.expr, sc, s.newMacro(st, sc)), st)
	case stmtBlock:
		s.placeBlock(st, sc)
	case stmtExtends:
		s.extend(st, sc)
	case stmtInclude:
		s.include(st, sc)
	case stmtImport, stmtFrom:
		s.importNames(st, sc)
	case stmtBreak:
		return jumpBreak
	case stmtContinue:
		return jumpContinue
	}
	return jumpNone
}

func (s *State) print(v any, st *statement) {
	if st.escape {
		v = s.invoke(s.env.Filters["escape"], []any{v}, nil)
	}
	show := s.env.Display
	if show == nil {
		show = value.Str
	}
	if dict, ok := v.(*value.Dict); ok { // a list prints an undefined item, as in Salt
		s.RequireDefined(dict)
	}
	s.write(s.formOf(v, show), st.line, false)
}

func (s *State) choose(st *statement, sc *scope) []*statement {
	for _, branch := range st.branches {
		if s.Truth(s.eval(branch.expr, sc)) {
			return branch.body
		}
	}
	return st.orElse
}

func (s *State) runFiltered(st *statement, sc *scope) (how jump) {
	inner := &scope{parent: sc}
	text := s.capture(func() { how = s.run(st.body, inner) })
	if how != jumpNone {
		return how
	}
	if s.blockText = text; st.kind == stmtFilter {
		s.print(s.eval(st.expr, inner), st)
	} else {
		s.assign(st.target, s.eval(st.expr, inner), sc)
	}
	return jumpNone
}

func (s *State) assign(target *expr, v any, sc *scope) {
	switch target.kind {
	case exprName:
		sc.set(target.name, v)
	case exprAttr:
		ns, ok := s.eval(target.operands[0], sc).(*namespace)
		if !ok {
			s.Abort(KindSyntax, errors.New("cannot assign attribute on non-namespace object"))
		}
		ns.fields.Set(target.constant, v)
	default:
		plain, tainted := s.open(v)
		items, want := s.unpack(plain), len(target.operands)
		if len(items) > want {
			s.Fail("too many values to unpack (expected %d)", want)
		} else if len(items) < want {
			s.Fail("not enough values to unpack (expected %d, got %d)", want, len(items))
		}
		for i, part := range target.operands {
			s.assign(part, s.taintIf(tainted, s.Current(items[i])), sc)
		}
	}
}

func (s *State) unpack(v any) []any {
	if !isIterable(v) {
		s.Fail("cannot unpack non-iterable %s object", typeName(v))
	}
	return s.Items(v)
}
