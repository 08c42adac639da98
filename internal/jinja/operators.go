package jinja

import (
	"slices"
	"strings"

	"brine/internal/value"
)

// Operate applies one of + - * / // % **.
func (s *State) Operate(operator string, a, b any) any {
	if x, ok := a.(int64); ok {
		if y, ok := b.(int64); ok {
			if result, ok := smallArithmetic(operator, x, y); ok {
				return result
			}
		}
	}
	left, leftTainted := s.open(s.defined(a))
	right, rightTainted := s.open(b)
	if format, ok := left.(string); ok && operator == "%" {
		return s.taintIf(s.inspect(b).tainted || leftTainted, s.printf(format, right))
	}
	if s.defined(right); isNumber(left) && isNumber(right) {
		return s.arithmetic(operator, left, right)
	}
	if isString(left) && isString(right) && operator == "+" {
		first, second := s.formOf(a, nil), s.formOf(b, nil)
		s.Reserve(len(first) + len(second))
		return s.textOf(first + second)
	}
	if keys, ok := a.(*view); ok && keys.name == "dict_keys" && operator == "-" {
		left = s.NewSet(keys.list.Items())
	}
	for _, operand := range []any{a, b} {
		if lazy, ok := operand.(*view); ok && operator == "+" {
			s.Fail("unsupported operand type for +: '%s'; put | list after it", lazy.kind())
		}
	}
	result := s.combine(operator, left, right)
	if result == nil {
		if operator == "+" && (isString(left) || isList(left)) {
			s.Fail(`can only concatenate %[1]s (not "%[2]s") to %[1]s`, typeName(left), typeName(right))
		}
		s.Fail("unsupported operand type(s) for %s: '%s' and '%s'", operator, typeName(left), typeName(right))
	}
	return s.taintIf(leftTainted || rightTainted, result)
}

func isString(v any) bool { return is[string](v) }

func isList(v any) bool { return is[*value.List](v) }

// combine is arithmetic on collections. It returns nil where Python has none.
func (s *State) combine(operator string, a, b any) any {
	switch operator {
	case "*":
		if n, ok := asInt(a); ok {
			return s.repeat(b, int(n))
		}
		if n, ok := asInt(b); ok {
			return s.repeat(a, int(n))
		}
	case "-":
		if is[*Set](a) && isContainer(b) {
			return a.(*Set).Select(s, s.NewSet(s.Items(b)), false)
		}
	case "+":
		return s.join(a, b)
	}
	return nil
}

func (s *State) join(a, b any) any {
	switch x := a.(type) {
	case *value.List:
		if y, ok := b.(*value.List); ok && x.IsTuple() == y.IsTuple() {
			s.ReserveItems(x.Len() + y.Len())
			return sequenceLike(x, slices.Concat(x.Items(), y.Items()))
		}
	case value.Bytes:
		if y, ok := b.(value.Bytes); ok {
			s.Reserve(len(x) + len(y))
			return x + y
		}
	}
	return nil
}

func (s *State) repeat(v any, count int) any {
	switch t := v.(type) {
	case string:
		return s.repeatText(t, count)
	case value.Bytes:
		return value.Bytes(s.repeatText(string(t), count))
	case *value.List:
		s.ReserveItems(times(t.Len(), count))
		return sequenceLike(t, slices.Repeat(t.Items(), min(max(count, 0), MaxItems)))
	}
	return nil
}

func (s *State) repeatText(text string, count int) string {
	s.Reserve(times(len(text), count))
	return strings.Repeat(text, max(count, 0))
}

func (s *State) signed(sign string, v any) any {
	if !isNumber(s.defined(v)) {
		s.Fail("bad operand type for unary %s: '%s'", sign, typeName(v))
	}
	if sign == "+" {
		return s.Operate("*", v, int64(1))
	}
	return s.Operate("*", v, int64(-1))
}
