package jinja

import (
	"slices"

	"brine/internal/value"
)

func setMethods() Library {
	l := Library{}
	self := func(c *Call) *Set { return c.Args[0].(*Set) }
	only := func(c *Call, from, other int) []any {
		return c.Items(c.NewSet(c.Each(from)).Select(c.State, c.NewSet(c.Each(other)), false))
	}
	for name, combine := range map[string]func(s *State, a, b *Set) *Set{
		"union":        func(s *State, a, b *Set) *Set { return s.NewSet(slices.Concat(s.Items(a), s.Items(b))) },
		"intersection": func(s *State, a, b *Set) *Set { return a.Select(s, b, true) },
		"difference":   func(s *State, a, b *Set) *Set { return a.Select(s, b, false) },
		"symmetric_difference": func(s *State, a, b *Set) *Set {
			return s.NewSet(slices.Concat(s.Items(a.Select(s, b, false)), s.Items(b.Select(s, a, false))))
		},
	} {
		combined := func(c *Call) *Set {
			set := c.NewSet(c.Each(0))
			for _, other := range c.Rest {
				set = combine(c.State, set, c.NewSet(c.Items(other)))
			}
			return set
		}
		l.Add(name+"(self, *others)", isMethod, func(c *Call) any { return combined(c) })
		inPlace := name + "_update"
		if name == "union" {
			inPlace = "update"
		}
		l.Add(inPlace+"(self, *others)", changes, func(c *Call) any { self(c).members = combined(c).members; return nil })
	}
	l.Add("copy(self)", isMethod, func(c *Call) any { return c.NewSet(c.Each(0)) })
	l.Add("issubset(self, other)", isMethod, func(c *Call) any { return len(only(c, 0, 1)) == 0 })
	l.Add("issuperset(self, other)", isMethod, func(c *Call) any { return len(only(c, 1, 0)) == 0 })
	l.Add("isdisjoint(self, other)", isMethod, func(c *Call) any { return len(only(c, 0, 1)) == c.Len(self(c)) })
	l.Add("add(self, item)", changes, func(c *Call) any {
		c.Admit(self(c).members, c.Args[1])
		self(c).members.Set(c.Key(c.Args[1]), nil)
		return nil
	})
	l.Add("clear(self)", changes, func(c *Call) any { self(c).members = value.NewDict(0); return nil })
	for _, name := range []string{"discard", "remove"} {
		l.Add(name+"(self, item)", changes, func(c *Call) any {
			if _, had := self(c).members.Delete(c.Key(c.Args[1])); !had && name == "remove" {
				c.Fail("KeyError: %s", value.Repr(c.Args[1]))
			}
			return nil
		})
	}
	return l
}
