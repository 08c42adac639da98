package jinja

import (
	"slices"
	"strings"

	"brine/internal/value"
)

// SortedBy is Python's sorted(items, key=key, reverse=descending).
func (s *State) SortedBy(items []any, key func(any) any, descending bool) []any {
	type keyed struct{ key, item any }
	pairs := make([]keyed, len(items))
	for i, item := range items {
		pairs[i] = keyed{key(item), item}
	}
	slices.SortStableFunc(pairs, func(a, b keyed) int {
		if descending {
			a, b = b, a
		}
		return s.Compare(a.key, b.key)
	})
	sorted := make([]any, len(items))
	for i, pair := range pairs {
		sorted[i] = pair.item
	}
	return sorted
}

// sortKey is getter, in lower case unless the argument at caseSensitive is true.
func (c *Call) sortKey(path, fallback any, caseSensitive int) func(any) any {
	get, fold := c.getter(path, fallback), !c.Bool(caseSensitive)
	return func(item any) any {
		key := get(item)
		if text, ok := key.(string); ok && fold {
			return strings.ToLower(text)
		}
		return key
	}
}

func addOrdering(l Library) {
	l.Add("sort(value, reverse=False, case_sensitive=False, attribute=None)", 0, func(c *Call) any {
		paths := c.Args[3:4]
		if text, ok := c.Args[3].(string); ok {
			paths = value.ListFrom(strings.Split(text, ",")).Items()
		}
		return c.SortedBy(c.Each(0), func(item any) any {
			return value.ListFrom(mapped(paths, func(path any) any { return c.defined(c.sortKey(path, nil, 2)(item)) }))
		}, c.Bool(1))
	})
	l.Add("dictsort(value, case_sensitive=False, by='key', reverse=False)", Shallow, func(c *Call) any {
		position := slices.Index([]string{"key", "value"}, c.Text(2))
		if position < 0 {
			c.Fail(`You can only sort by either "key" or "value"`)
		}
		return c.SortedBy(c.pairs(c.Dict(0)).Items(), c.sortKey(int64(position), nil, 1), c.Bool(3))
	})
	for _, name := range []string{"min", "max"} {
		l.Add(name+"(value, case_sensitive=False, attribute=None)", 0, func(c *Call) any {
			if sorted := c.SortedBy(c.Each(0), c.sortKey(c.Args[2], nil, 1), name == "max"); len(sorted) > 0 {
				return sorted[0]
			}
			return c.Undefined("No aggregated item, sequence was empty.")
		})
	}
	l.Add("unique(value, case_sensitive=False, attribute=None)", 0, func(c *Call) any {
		key, first := c.sortKey(c.Args[2], nil, 1), value.NewDict(0)
		return slices.DeleteFunc(slices.Clone(c.Each(0)), func(item any) bool {
			size := first.Len()
			first.Set(c.Key(key(item)), nil)
			return first.Len() == size
		})
	})
	l.Add("groupby(value, attribute, default=None, case_sensitive=False)", 0, func(c *Call) any {
		key, groups := c.sortKey(c.Args[1], c.Args[2], 3), value.NewList(0)
		var members *value.List
		for _, item := range c.SortedBy(c.Each(0), key, false) {
			if members == nil || !c.Equal(key(item), key(members.At(0))) {
				members = value.NewList(1)
				groups.Append(value.TupleOf(c.getter(c.Args[1], c.Args[2])(item), members))
			}
			members.Append(item)
		}
		return groups
	})
}

// groupField names the two parts of what groupby gives.
func groupField(group *value.List, name string) (any, bool) {
	if i := slices.Index([]string{"grouper", "list"}, name); i >= 0 && group.IsTuple() && group.Len() == 2 && isList(group.At(1)) {
		return group.At(i), true
	}
	return nil, false
}
