package jinja

import (
	"math/rand/v2"
	"slices"
	"strings"

	"brine/internal/value"
)

func sequenceFilters() Library {
	l := Library{}
	l.Add("length(obj)", Shallow, func(c *Call) any {
		if c.Lazy() == "generator" {
			c.Fail("object of type 'generator' has no len(); put | list before | length")
		}
		return c.Len(c.Args[0])
	}, "count")
	l.Add("list(value)", 0, func(c *Call) any { return c.Each(0) })
	for name, index := range map[string]func(int) int{
		"first": func(int) int { return 0 }, "last": func(n int) int { return n - 1 }, "random": rand.IntN,
	} {
		l.Add(name+"(seq)", Shallow, func(c *Call) any {
			if items := c.Each(0); len(items) > 0 {
				return items[index(len(items))]
			}
			return c.Undefined("No " + name + " item, sequence was empty.")
		})
	}
	l.Add("items(value)", Shallow, func(c *Call) any {
		if isUndefined(c.Args[0]) {
			return value.NewList(0)
		}
		return c.pairs(c.Dict(0))
	})
	l.Add("reverse(value)", 0, func(c *Call) any {
		if text, ok := c.Args[0].(string); ok {
			return reverseText(text)
		}
		return c.reversed(c.Each(0))
	})
	l.Add("join(value, d='', attribute=None)", 0, func(c *Call) any {
		return c.joinText(mapped(c.Each(0), c.getter(c.Args[2], nil)), c.Text(1))
	})
	l.Add("sum(iterable, attribute=None, start=0)", 0, func(c *Call) any { return c.Sum(mapped(c.Each(0), c.getter(c.Args[1], nil)), c.Args[2]) })
	l.Add("map(value, *args, **kwargs)", 0, mapFilter)
	l.Add("batch(value, linecount, fill_with=None)", 0, batch)
	l.Add("slice(value, slices, fill_with=None)", 0, columns)
	for _, name := range []string{"select", "reject", "selectattr", "rejectattr"} {
		l.Add(name+"(value, *args, **kwargs)", 0, func(c *Call) any { return choose(c, name[0] == 's', strings.HasSuffix(name, "attr")) })
	}
	l.asView(view{generator: true}, "map", "select", "reject", "selectattr", "rejectattr", "batch", "slice", "items")
	addOrdering(l)
	return l
}

// Sum adds items to start.
func (s *State) Sum(items []any, start any) any {
	for _, item := range items {
		start = s.Operate("+", start, item)
	}
	return unmarked(start)
}

func mapped(items []any, change func(any) any) []any {
	changed := make([]any, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}

func (s *State) reversed(items []any) []any {
	s.Spend(len(items))
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

// getter returns what follows a dotted path from an item. A nil path gives the item.
func (s *State) getter(path, fallback any) func(any) any {
	var steps []any
	if dotted, ok := path.(string); ok {
		for step := range strings.SplitSeq(dotted, ".") {
			steps = append(steps, pathStep(step))
		}
	} else if path != nil {
		steps = []any{path}
	}
	return func(item any) any {
		s.Spend(len(steps))
		for _, step := range steps {
			if item = unmarked(s.item(item, step)); fallback != nil && isUndefined(item) {
				item = fallback
			}
		}
		return item
	}
}

// named returns what applies the filter or test that args begins with to an item.
func (c *Call) named(library Library, kind string, args []any) func(any) any {
	return func(item any) any {
		f := library[c.Str(args[0])]
		if f == nil {
			c.Fail("No %s named '%s'.", kind, c.Str(args[0]))
		}
		c.enter(c.here.File)
		defer c.leave()
		result := unmarked(c.invoke(f, append([]any{item}, args[1:]...), c.Keywords))
		c.keep(result)
		return result
	}
}

func mapFilter(c *Call) any {
	switch {
	case !c.Bool(0):
		return value.NewList(0)
	case len(c.Rest) > 0:
		return mapped(c.Each(0), c.named(c.env.Filters, "filter", c.Rest))
	case !c.Keywords.Has("attribute"):
		c.Fail("map requires a filter argument")
	}
	return mapped(c.Each(0), c.getter(c.Keywords.Get("attribute"), c.Keywords.Get("default")))
}

func choose(c *Call, wanted, byAttribute bool) any {
	args, get, test := c.Rest, c.getter(nil, nil), c.getter(nil, nil)
	if byAttribute {
		if len(args) == 0 {
			c.Fail("Missing parameter for attribute name")
		}
		get, args = c.getter(args[0], nil), args[1:]
	}
	if len(args) > 0 {
		test = c.named(c.env.Tests, "test", args)
	}
	if !c.Bool(0) {
		return value.NewList(0)
	}
	return slices.DeleteFunc(slices.Clone(c.Each(0)), func(item any) bool { return c.Truth(test(get(item))) != wanted })
}

func batch(c *Call) any {
	rows, size := value.NewList(0), max(c.Int(1), 1)
	for chunk := range slices.Chunk(c.Each(0), size) {
		row := value.ListFrom(chunk)
		if c.Args[2] != nil {
			c.ReserveItems(size)
			row.Append(slices.Repeat(c.Args[2:3], size-len(chunk))...)
		}
		rows.Append(row)
	}
	return rows
}

func columns(c *Call) any {
	items, count, all := c.Each(0), c.Int(1), value.NewList(0)
	c.ReserveItems(count)
	for i, total := 0, len(items); i < count; i++ {
		size, short := total/count, i >= total%count
		if !short {
			size++
		}
		column := value.ListFrom(items[:size])
		if items = items[size:]; short && c.Args[2] != nil {
			column.Append(c.Args[2])
		}
		all.Append(column)
	}
	return all
}
