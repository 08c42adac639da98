package jmespath

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"brine/internal/codec"
	"brine/internal/value"
)

type function struct {
	// parameters has the allowed types of each, separated by blanks. A final "..." repeats the last.
	parameters string
	run        func(a []any) any
}

func (p *parser) call(name string) query {
	var arguments []query
	for more := p.peek(0) != ")"; more; more = p.skip(",") {
		deferred := p.skip("&")
		argument := p.expression(0)
		if expression := argument; deferred {
			argument = func(any) any { return expression }
		}
		arguments = append(arguments, argument)
	}
	p.expect(")")
	f, known := functions()[name]
	types, repeats := strings.CutSuffix(f.parameters, "...")
	wanted := strings.Fields(types)
	if !known {
		fail("unknown function %s()", name)
	} else if len(arguments) < len(wanted) || len(arguments) > len(wanted) && !repeats {
		fail("%s() takes %d arguments, not %d", name, len(wanted), len(arguments))
	}
	return func(v any) any {
		given := make([]any, len(arguments))
		for i, argument := range arguments {
			given[i] = argument(v)
			kind, want := typeOf(given[i]), wanted[min(i, len(wanted)-1)]
			if !strings.Contains(want, kind) && (want != "any" || kind == "expression") {
				fail("%s() takes %s, not %s", name, want, kind)
			}
			p.spend(weight(given[i], p.spend))
		}
		return value.Of(f.run(given))
	}
}

// weight charges for all that a function may read, as it goes, since shared parts can make a value huge.
func weight(v any, spend func(int)) int {
	if text, ok := v.(string); ok {
		return 1 + len(text)/8
	} else if _, ok := v.(*value.Dict); ok {
		v = values(v)
	}
	if list, ok := v.(*value.List); ok {
		for _, item := range list.Items() {
			spend(weight(item, spend))
		}
	}
	return 1
}

func items(v any) []any { return v.(*value.List).Items() }

func number(v any) float64 {
	if typeOf(v) != "number" {
		fail("expected a number, not %s", typeOf(v))
	}
	f, _ := strconv.ParseFloat(value.Str(v), 64)
	return f
}

func sum(list any) any {
	total, whole := 0.0, true
	for _, item := range items(list) {
		_, isInt := item.(int64)
		total, whole = total+number(item), whole && isInt
	}
	if whole && math.Abs(total) < 1<<53 {
		return int64(total)
	}
	return total
}

// sorted orders a list by itself, or by the expression that follows it.
func sorted(a []any) []any {
	key, _ := a[len(a)-1].(query)
	if key == nil {
		key = current
	}
	return slices.SortedStableFunc(slices.Values(items(a[0])), func(x, y any) int {
		if x, y = key(x), key(y); compare("<", x, y) == nil {
			fail("cannot order %s and %s", typeOf(x), typeOf(y))
		}
		return value.Order(x, y)
	})
}

func least(a []any) any { return index(0)(value.ListFrom(sorted(a))) }

// greatest is the first of equals, as in Python.
func greatest(a []any) any {
	reversed := slices.Concat([]any{reverse(a)}, a[1:])
	return index(-1)(value.ListFrom(sorted(reversed)))
}

func reverse(a []any) any {
	if text, ok := a[0].(string); ok {
		runes := []rune(text)
		slices.Reverse(runes)
		return string(runes)
	}
	list := slices.Clone(items(a[0]))
	slices.Reverse(list)
	return value.ListFrom(list)
}

var functions = sync.OnceValue(func() map[string]function {
	return map[string]function{
		"abs": {"number", func(a []any) any { v, _ := codec.LoadJSON(strings.TrimPrefix(value.Str(a[0]), "-")); return v }},
		"avg": {"array", func(a []any) any {
			if !truth(a[0]) {
				return nil
			}
			return number(sum(a[0])) / float64(len(items(a[0])))
		}},
		"ceil":  {"number", func(a []any) any { return int64(math.Ceil(number(a[0]))) }},
		"floor": {"number", func(a []any) any { return int64(math.Floor(number(a[0]))) }},
		"sum":   {"array", func(a []any) any { return sum(a[0]) }},
		"contains": {"array|string any", func(a []any) any {
			if text, ok := a[0].(string); ok {
				return typeOf(a[1]) == "string" && strings.Contains(text, value.Str(a[1]))
			}
			return a[0].(*value.List).Contains(a[1])
		}},
		"starts_with": {"string string", func(a []any) any { return strings.HasPrefix(a[0].(string), a[1].(string)) }},
		"ends_with":   {"string string", func(a []any) any { return strings.HasSuffix(a[0].(string), a[1].(string)) }},
		"join":        {"string array", join},
		"keys":        {"object", func(a []any) any { return a[0].(*value.Dict).Keys() }},
		"values":      {"object", func(a []any) any { return values(a[0]) }},
		"length": {"string|array|object", func(a []any) any {
			if text, ok := a[0].(string); ok {
				return utf8.RuneCountInString(text)
			}
			return a[0].(interface{ Len() int }).Len()
		}},
		"map": {"expression array", func(a []any) any {
			list := value.NewList(0)
			for _, item := range items(a[1]) {
				list.Append(a[0].(query)(item))
			}
			return list
		}},
		"merge": {"object...", func(a []any) any {
			merged := value.NewDict(0)
			for _, dict := range a {
				merged.Update(dict.(*value.Dict))
			}
			return merged
		}},
		"not_null": {"any...", func(a []any) any { return append(slices.DeleteFunc(a, func(v any) bool { return v == nil }), nil)[0] }},
		"min":      {"array", least}, "min_by": {"array expression", least},
		"max": {"array", greatest}, "max_by": {"array expression", greatest},
		"sort": {"array", func(a []any) any { return sorted(a) }}, "sort_by": {"array expression", func(a []any) any { return sorted(a) }},
		"reverse":  {"array|string", reverse},
		"type":     {"any", func(a []any) any { return typeOf(a[0]) }},
		"to_array": {"any", func(a []any) any { return flatten(value.ListFrom(a)) }},
		"to_number": {"any", func(a []any) any {
			if n, err := codec.LoadJSON(value.Str(a[0])); err == nil && typeOf(n) == "number" {
				return n
			}
			return nil
		}},
		"to_string": {"any", func(a []any) any {
			if text, ok := a[0].(string); ok {
				return text
			}
			return codec.DumpJSON(a[0], codec.JSONOptions{ASCII: true, ItemSeparator: ",", KeySeparator: ":"})
		}},
	}
})

func join(a []any) any {
	const largest = 64 << 20
	if len(a[0].(string))*len(items(a[1])) > largest {
		fail("join() would give more than %d MiB", largest>>20)
	}
	if slices.ContainsFunc(items(a[1]), func(item any) bool { return typeOf(item) != "string" }) {
		fail("join() takes an array of strings")
	}
	return strings.Join(a[1].(*value.List).Strings(), a[0].(string))
}
