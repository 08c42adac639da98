package jinja

import "brine/internal/value"

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

// predicates are the tests of "x is name".
func predicates() Library {
	l := Library{}
	for name, holds := range map[string]func(any) bool{
		"defined": func(v any) bool { return !isUndefined(v) }, "undefined": isUndefined,
		"none": func(v any) bool { return v == nil }, "boolean": is[bool],
		"true": func(v any) bool { return v == true }, "false": func(v any) bool { return v == false },
		"integer": func(v any) bool { return isInteger(v) && !is[bool](v) }, "float": isFloat, "number": isNumber,
		"string": isString, "mapping": is[*value.Dict], "escaped": is[*module],
		"callable": func(v any) bool { return is[*Func](v) || is[callable](v) || isUndefined(v) },
	} {
		l.Add(name+"(value)", Transparent, func(c *Call) any { return holds(unmarked(c.Args[0])) })
	}
	for operator, names := range map[string][]string{
		"==": {"eq", "equalto"}, "!=": {"ne"}, "<": {"lt", "lessthan"}, "<=": {"le"}, ">": {"gt", "greaterthan"}, ">=": {"ge"}, "in": nil,
	} {
		l.Add(operator+"(value, seq)", Transparent, func(c *Call) any {
			return c.holds(operator, unmarked(c.Args[0]), unmarked(c.Args[1]))
		}, names...)
	}
	l.Add("sequence(value)", Transparent, func(c *Call) any {
		v := unmarked(c.Args[0])
		return isIterable(v) && !is[value.Foreign](v) && indexable(c.Args[0])
	})
	remainder := func(c *Call, divisor any, want int64) bool { return c.Equal(c.Operate("%", c.Args[0], divisor), want) }
	l.Add("odd(value)", 0, func(c *Call) any { return remainder(c, int64(2), 1) })
	l.Add("even(value)", 0, func(c *Call) any { return remainder(c, int64(2), 0) })
	l.Add("divisibleby(value, num)", 0, func(c *Call) any { return remainder(c, c.Args[1], 0) })
	l.Add("lower(value)", 0, func(c *Call) any { return isLower(c.Text(0)) })
	l.Add("upper(value)", 0, func(c *Call) any { return isUpper(c.Text(0)) })
	l.Add("filter(value)", 0, func(c *Call) any { return c.env.Filters[c.Text(0)] != nil })
	l.Add("test(value)", 0, func(c *Call) any { return c.env.Tests[c.Text(0)] != nil })
	l.Add("sameas(value, other)", Transparent, func(c *Call) any { return unmarked(c.Args[0]) == unmarked(c.Args[1]) })
	l.Add("iterable(value)", Shallow, func(c *Call) any {
		c.Bool(0) // a strictly undefined value fails here too
		return isIterable(c.Args[0])
	})
	return l
}
