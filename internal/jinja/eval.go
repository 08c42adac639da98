package jinja

import (
	"errors"
	"strings"

	"brine/internal/value"
)

func (s *State) eval(e *expr, sc *scope) any {
	s.steps++
	switch e.kind {
	case exprConstant:
		return e.constant
	case exprName:
		s.here.Line = e.line
		return s.lookup(e, sc)
	case exprList, exprTuple:
		return s.evalList(e, sc)
	case exprDict:
		return s.evalDict(e, sc)
	case exprAttr:
		return s.attribute(s.eval(e.operands[0], sc), e.name, e.constant)
	case exprItem:
		return s.item(s.eval(e.operands[0], sc), s.eval(e.operands[1], sc))
	case exprSlice:
		object, tainted := s.open(s.eval(e.operands[0], sc))
		return s.taintIf(tainted, s.slice(object, s.eval(e.operands[1], sc), s.eval(e.operands[2], sc), s.eval(e.operands[3], sc)))
	case exprCall:
		return s.evalCall(e, sc, nil)
	case exprFilter, exprTest:
		return s.evalFilter(e, sc)
	case exprNot:
		return !s.Truth(s.eval(e.operands[0], sc))
	case exprSign:
		return s.signed(e.name, unmarked(s.eval(e.operands[0], sc)))
	case exprArithmetic:
		return s.Operate(e.name, s.eval(e.operands[0], sc), s.eval(e.operands[1], sc))
	case exprConcat:
		return s.evalConcat(e, sc)
	case exprAnd, exprOr:
		if left := s.eval(e.operands[0], sc); s.Truth(left) == (e.kind == exprOr) {
			return left
		}
		return s.eval(e.operands[1], sc)
	case exprCompare:
		return s.evalCompare(e, sc)
	case exprConditional:
		return s.evalConditional(e, sc)
	}
	return s.blockText
}

func (s *State) evalList(e *expr, sc *scope) any {
	list := value.NewList(len(e.operands))
	if e.kind == exprTuple {
		list = value.TupleOf()
	}
	for _, operand := range e.operands {
		list.Append(s.store(list, s.eval(operand, sc)))
	}
	return list
}

func (s *State) evalDict(e *expr, sc *scope) any {
	dict := value.NewDict(len(e.operands) / 2)
	for i := 0; i < len(e.operands); i += 2 {
		key := s.eval(e.operands[i], sc)
		if isContainer(key) && s.inspect(key).tainted {
			s.taint(dict)
		}
		dict.Set(s.Key(s.store(dict, key)), s.store(dict, s.eval(e.operands[i+1], sc)))
	}
	return dict
}

func (s *State) evalConcat(e *expr, sc *scope) any {
	parts, size := make([]string, 0, 8), 0
	for _, operand := range e.operands {
		part := s.formOf(s.eval(operand, sc), value.Str)
		if parts, size = append(parts, part), size+len(part); size > MaxText {
			break
		}
	}
	s.Reserve(size)
	return s.textOf(strings.Join(parts, ""))
}

func (s *State) evalCompare(e *expr, sc *scope) bool {
	left := unmarked(s.eval(e.operands[0], sc))
	for _, comparand := range e.operands[1:] {
		right := unmarked(s.eval(comparand.operands[0], sc))
		if !s.holds(comparand.name, left, right) {
			return false
		}
		left = right
	}
	return true
}

func (s *State) evalConditional(e *expr, sc *scope) any {
	if s.Truth(s.eval(e.operands[1], sc)) {
		return s.eval(e.operands[0], sc)
	}
	if len(e.operands) > 2 {
		return s.eval(e.operands[2], sc)
	}
	return &Undefined{lenient: true, hint: "the inline if-expression evaluated to false and no else section was defined."}
}

func (s *State) evalFilter(e *expr, sc *scope) any {
	if e.fn == nil {
		s.here.Line = e.line
		s.Abort(KindSyntax, errors.New(strings.TrimSuffix(e.unknownMessage(), ".")+" found."))
	}
	args, kwargs := s.evalArguments(make([]any, 0, max(len(e.operands), len(e.fn.params))), e.operands, sc)
	s.here.Line = e.line
	return s.invoke(e.fn, args, kwargs)
}

// evalArguments appends to args. The values in kwargs keep their marks, and
// kwargs itself is tainted if a name in it is.
func (s *State) evalArguments(args []any, operands []*expr, sc *scope) (_ []any, kwargs *value.Dict) {
	keyword := func(name, v any) {
		if kwargs == nil {
			kwargs = value.NewDict(len(operands))
		}
		if _, ok := name.(string); !ok || kwargs.Has(name) {
			s.Fail("keyword argument %s is repeated or is not a string", value.Repr(name))
		}
		kwargs.Set(name, v)
	}
	for _, operand := range operands {
		switch operand.kind {
		case exprKeyword:
			keyword(operand.name, s.eval(operand.operands[0], sc))
		case exprStar:
			list, tainted := s.open(s.eval(operand.operands[0], sc))
			for _, item := range s.Items(list) {
				args = append(args, s.taintIf(tainted, s.Current(item)))
			}
			s.Spend(len(args))
		case exprDoubleStar:
			mapping, tainted := s.open(s.eval(operand.operands[0], sc))
			dict, ok := s.defined(mapping).(*value.Dict)
			if !ok {
				s.Fail("argument after ** must be a mapping, not %s", typeName(mapping))
			}
			for name, item := range dict.All() {
				keyword(name, s.taintIf(tainted, s.Current(item)))
			}
			if tainted && kwargs != nil {
				s.taint(kwargs)
			}
			s.Spend(callCost * dict.Len())
		default:
			args = append(args, s.eval(operand, sc))
		}
	}
	return args, kwargs
}

// evalCall evaluates a call. caller is the body of a call block, if it is in one.
func (s *State) evalCall(e *expr, sc *scope, caller *macro) any {
	var callee any
	args := make([]any, 0, len(e.operands)+2)
	if target := e.operands[0]; target.kind != exprAttr {
		callee = s.eval(target, sc)
	} else {
		object := s.eval(target.operands[0], sc)
		if f := methodOf(unmarked(object), target.name); f != nil {
			callee, args = f, append(args, object)
		} else {
			callee = s.attribute(object, target.name, target.constant)
		}
	}
	args, kwargs := s.evalArguments(args, e.operands[1:], sc)
	if caller != nil {
		if kwargs == nil {
			kwargs = value.NewDict(1)
		}
		kwargs.Set("caller", caller)
	}
	s.here.Line = e.line
	return s.Invoke(callee, args, kwargs)
}

// Invoke calls a value. It may change args.
func (s *State) Invoke(callee any, args []any, kwargs *value.Dict) any {
	switch t := s.defined(callee).(type) {
	case *Func:
		return s.invoke(t, args, kwargs)
	case *marked:
		return s.taint(s.Invoke(t.plain, args, kwargs))
	case callable:
		return t.call(s, args, kwargs)
	}
	panic(s.errorf("'%s' object is not callable", typeName(callee)))
}

// callable is what can be called besides a Func.
type callable interface {
	call(s *State, args []any, kwargs *value.Dict) any
}

// boundMethod is a method that was read as an attribute.
type boundMethod struct {
	fn       *Func
	receiver any
}

func (m *boundMethod) Repr() string {
	return "<built-in method " + m.fn.name + " of " + typeName(m.receiver) + " object>"
}

func (m *boundMethod) call(s *State, args []any, kwargs *value.Dict) any {
	return s.invoke(m.fn, append([]any{s.Current(m.receiver)}, args...), kwargs)
}
