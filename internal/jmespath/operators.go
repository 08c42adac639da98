package jmespath

import (
	"math/big"

	"brine/internal/value"
)

func typeOf(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case int64, float64, *big.Int:
		return "number"
	case string:
		return "string"
	case *value.List:
		return "array"
	case *value.Dict:
		return "object"
	case query:
		return "expression"
	}
	return value.TypeName(v)
}

func truth(v any) bool { return typeOf(v) == "number" || value.Truth(v) }

func compare(operator string, a, b any) any {
	kind := typeOf(a)
	if operator == "==" || operator == "!=" {
		return (kind == typeOf(b) && value.Equal(a, b)) == (operator == "==")
	}
	if kind != typeOf(b) || kind != "number" && kind != "string" {
		return nil
	}
	order := value.Order(a, b)
	return order < 0 && operator[0] == '<' || order > 0 && operator[0] == '>' || order == 0 && len(operator) == 2
}

func onList(f func(items []any) any) query {
	return func(v any) any {
		if list, ok := v.(*value.List); ok {
			return f(list.Items())
		}
		return nil
	}
}

func values(v any) any {
	dict, ok := v.(*value.Dict)
	if !ok {
		return nil
	}
	list := value.NewList(dict.Len())
	for _, item := range dict.All() {
		list.Append(item)
	}
	return list
}

func flatten(v any) any {
	return onList(func(items []any) any {
		flat := value.NewList(len(items))
		for _, item := range items {
			if inner, ok := item.(*value.List); ok {
				flat.Append(inner.Items()...)
			} else {
				flat.Append(item)
			}
		}
		return flat
	})(v)
}

func index(at int) query {
	return onList(func(items []any) any {
		if at >= len(items) || at < -len(items) {
			return nil
		}
		return items[(at+len(items))%len(items)]
	})
}

// slice is Python's, for a start, a stop and a step that may each be nil.
func slice(bounds []*int) query {
	return onList(func(items []any) any {
		step, ends := 1, [2]int{0, len(items)}
		if bounds[2] != nil {
			step = min(max(*bounds[2], -len(items)-1), len(items)+1)
		}
		if step == 0 {
			fail("a slice's step cannot be zero")
		} else if step < 0 {
			ends = [2]int{len(items) - 1, -1}
		}
		lowest, highest := min(ends[0], ends[1]), max(ends[0], ends[1])
		for i, bound := range bounds[:2] {
			if bound != nil && *bound < 0 {
				ends[i] = min(max(*bound+len(items), lowest), highest)
			} else if bound != nil {
				ends[i] = min(*bound, highest)
			}
		}
		picked := value.NewList(0)
		for i := ends[0]; (ends[1]-i)*step > 0; i += step {
			picked.Append(items[i])
		}
		return picked
	})
}
