package jinja

import (
	"time"

	"brine/internal/value"
)

func globals() Library {
	l := Library{}
	l.Add("range(*bounds)", 0, numberRange)
	l.Add("dict(*source, **entries)", 0, func(c *Call) any { return c.entries() })
	l.Add("namespace(*source, **entries)", Transparent, func(c *Call) any {
		ns := &namespace{fields: value.NewDict(c.Keywords.Len())}
		for _, source := range c.Rest {
			dict, tainted := c.open(c.invoke(l["dict"], []any{source}, nil))
			for name, v := range dict.(*value.Dict).All() {
				ns.fields.Set(name, c.taintIf(tainted, v))
			}
		}
		ns.fields.Update(c.Keywords)
		return ns
	})
	l.Add("cycler(first, *others)", 0, func(c *Call) any { return &cycler{items: append([]any{c.Args[0]}, c.Rest...)} })
	l.Add("joiner(sep=None)", 0, func(c *Call) any {
		var next, separator any = "", c.Args[0]
		if separator == nil {
			separator = ", "
		}
		return Def("joiner()", 0, func(*Call) (text any) {
			text, next = next, separator
			return text
		})
	})
	return l
}

func numberRange(c *Call) any {
	bounds := []int64{0, 0, 1}
	if len(c.Rest) == 0 || len(c.Rest) > 3 {
		c.Fail("range expected 1 to 3 arguments, got %d", len(c.Rest))
	}
	for i, arg := range c.Rest {
		n, ok := asInt(c.defined(arg))
		if !ok {
			c.Fail("'%s' object cannot be interpreted as an integer", typeName(arg))
		}
		bounds[i+max(2-len(c.Rest), 0)] = n
	}
	stop, step, list := bounds[1], bounds[2], value.NewList(0)
	if step == 0 {
		c.Fail("range() arg 3 must not be zero")
	}
	for n := bounds[0]; step > 0 && n < stop || step < 0 && n > stop; n += step {
		if list.Append(n); list.Len() > maxRange {
			c.Fail("Range too big. The sandbox blocks ranges larger than MAX_RANGE (%d).", maxRange)
		}
	}
	if c.Spend(list.Len()); step == 1 {
		bounds = bounds[:2]
	}
	return &view{list: list, label: "range" + value.Repr(value.TupleOf(value.ListFrom(bounds).Items()...))}
}

// entries returns a new dict of the arguments, as Python's dict() reads them.
func (c *Call) entries() *value.Dict {
	dict := value.NewDict(c.Keywords.Len())
	for _, source := range c.Rest {
		if other, ok := source.(*value.Dict); ok {
			dict.Update(other)
			continue
		}
		for i, entry := range c.Items(source) {
			pair := c.unpack(entry)
			if len(pair) != 2 {
				c.Fail("dictionary update sequence element #%d has length %d; 2 is required", i, len(pair))
			}
			dict.Set(c.Key(pair[0]), pair[1])
		}
	}
	dict.Update(c.Keywords)
	return dict
}

// namespace holds attributes that set can change from an inner scope. They keep their marks.
type namespace struct {
	fields *value.Dict
}

func (n *namespace) Repr() string { return "<Namespace " + value.Repr(n.fields) + ">" }

// Attr implements Object.
func (n *namespace) Attr(_ *State, name string) (any, bool) { return n.fields.Lookup(name) }

type cycler struct {
	items []any
	at    int
}

func (cy *cycler) Repr() string { return "<Cycler>" }

// Attr implements Object.
func (cy *cycler) Attr(_ *State, name string) (any, bool) {
	switch name {
	case "next":
		return Def("next()", 0, func(*Call) any {
			item := cy.items[cy.at]
			cy.at = (cy.at + 1) % len(cy.items)
			return item
		}), true
	case "reset":
		return Def("reset()", 0, func(*Call) any { cy.at = 0; return nil }), true
	}
	return cy.items[cy.at], name == "current"
}

// Set is a Python set. It keeps the order in which its members came.
type Set struct {
	members *value.Dict
}

// NewSet returns the set of the items.
func (s *State) NewSet(items []any) *Set {
	set := &Set{members: value.NewDict(0)}
	for _, item := range items {
		set.members.Set(s.Key(item), nil)
	}
	return set
}

// Select returns the members that are in other, or those that are not.
func (set *Set) Select(s *State, other *Set, inOther bool) *Set {
	var kept []any
	for member := range set.members.All() {
		if other.members.Has(member) == inOther {
			kept = append(kept, member)
		}
	}
	return s.NewSet(kept)
}

// Repr implements value.Foreign.
func (set *Set) Repr() string {
	if list := value.Repr(set.members.Keys()); list != "[]" {
		return "{" + list[1:len(list)-1] + "}"
	}
	return "set()"
}

func timeField(t time.Time, name string) (any, bool) {
	n, ok := map[string]int{
		"year": t.Year(), "month": int(t.Month()), "day": t.Day(), "hour": t.Hour(),
		"minute": t.Minute(), "second": t.Second(), "microsecond": t.Nanosecond() / 1000,
	}[name]
	return int64(n), ok
}
