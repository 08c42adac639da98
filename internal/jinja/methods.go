package jinja

import (
	"slices"
	"strings"
	"sync"
	"time"

	strftime "github.com/ncruces/go-strftime"

	"brine/internal/value"
)

type methodTables struct {
	text, bytes, list, dict, set, time Library
}

// methods is filled on first use. It is not a sync.OnceValue because methods reach methodOf.
var methods struct {
	sync.Once
	methodTables
}

func methodOf(receiver any, name string) *Func {
	methods.Do(func() {
		text := textMethods()
		methods.methodTables = methodTables{text, bytesMethods(text), listMethods(), dictMethods(), setMethods(), timeMethods()}
	})
	switch t := receiver.(type) {
	case string:
		return methods.text[name]
	case *value.Dict:
		return methods.dict[name]
	case *value.List:
		if !t.IsTuple() || name == "index" || name == "count" {
			return methods.list[name]
		}
	case value.Bytes:
		return methods.bytes[name]
	case *Set:
		return methods.set[name]
	case time.Time:
		return methods.time[name]
	}
	return nil
}

const reads, changes = isMethod | Shallow, isMethod | Shallow | Mutates

func (c *Call) list() *value.List { return c.Args[0].(*value.List) }

// splice changes the receiver, and returns None.
func (c *Call) splice(from, to int, items ...any) any {
	list := c.list()
	for _, item := range items {
		c.Admit(list, item)
	}
	if size := list.Len() + len(items); size > MaxItems {
		c.ReserveItems(size)
	}
	c.Spend((list.Len() - from) / 64)
	list.Splice(from, to, items...)
	return nil
}

func (c *Call) indexOf(wanted, start, stop any) int {
	b := c.sliceBounds(c.list().Len(), start, stop, nil)
	i := c.position(c.Each(0)[b.start:b.start+b.count], wanted)
	if i < 0 {
		c.Fail("%s is not in list", value.Repr(wanted))
	}
	return b.start + i
}

func listMethods() Library {
	l := Library{}
	l.Add("append(self, item)", changes, func(c *Call) any { return c.splice(c.list().Len(), c.list().Len(), c.Args[1]) })
	l.Add("extend(self, items)", changes, func(c *Call) any { return c.splice(c.list().Len(), c.list().Len(), c.Each(1)...) })
	l.Add("clear(self)", changes, func(c *Call) any { return c.splice(0, c.list().Len()) })
	l.Add("insert(self, index, item)", changes, func(c *Call) any {
		at := c.sliceBounds(c.list().Len(), c.Args[1], nil, nil).start
		return c.splice(at, at, c.Args[2])
	})
	l.Add("remove(self, item)", changes, func(c *Call) any {
		at := c.indexOf(c.Args[1], nil, nil)
		return c.splice(at, at+1)
	})
	l.Add("pop(self, index=-1)", changes, func(c *Call) any {
		item, ok := c.ownItem(c.list(), c.Args[1])
		if !ok {
			c.Fail("pop index out of range")
		}
		at := (c.Int(1) + c.list().Len()) % c.list().Len()
		c.splice(at, at+1)
		return item
	})
	l.Add("reverse(self)", changes, func(c *Call) any {
		c.list().Splice(0, c.list().Len(), c.reversed(c.Each(0))...)
		return nil
	})
	l.Add("sort(self, reverse=False)", changes, func(c *Call) any {
		c.list().Splice(0, c.list().Len(), c.SortedBy(c.Each(0), func(v any) any { return v }, c.Bool(1))...)
		return nil
	})
	l.Add("copy(self)", reads, func(c *Call) any { c.ReserveItems(c.list().Len()); return c.list().Copy() })
	l.Add("index(self, item, start=None, stop=None)", reads, func(c *Call) any { return c.indexOf(c.Args[1], c.Args[2], c.Args[3]) })
	l.Add("count(self, item)", reads, func(c *Call) any {
		c.Spend(c.list().Len())
		return len(slices.DeleteFunc(slices.Clone(c.Each(0)), func(v any) bool { return !c.Equal(v, c.Args[1]) }))
	})
	return l
}

func (s *State) pairs(dict *value.Dict) *value.List {
	s.Spend(2 * dict.Len())
	list := value.NewList(dict.Len())
	for key, v := range dict.All() {
		list.Append(value.TupleOf(key, v))
	}
	return list
}

func dictMethods() Library {
	l := Library{}
	l.Add("get(self, key, default=None)", isMethod|Transparent, func(c *Call) any {
		dict, tainted := c.open(c.Args[0])
		if v, ok := dict.(*value.Dict).Lookup(c.Key(unmarked(c.Args[1]))); ok {
			return c.taintIf(tainted, c.Current(v))
		}
		return c.Args[2]
	})
	l.Add("items(self)", reads, func(c *Call) any { return c.pairs(c.Dict(0)) })
	l.Add("keys(self)", reads, func(c *Call) any { return value.ListFrom(c.Each(0)) })
	l.Add("values(self)", reads, func(c *Call) any {
		c.Spend(c.Dict(0).Len())
		list := value.NewList(c.Dict(0).Len())
		for _, v := range c.Dict(0).All() {
			list.Append(v)
		}
		return list
	})
	l.Add("copy(self)", reads, func(c *Call) any { c.Spend(c.Dict(0).Len()); return c.Dict(0).Copy() })
	l.Add("fromkeys(self, keys, value=None)", reads, func(c *Call) any {
		dict := value.NewDict(0)
		for _, key := range c.Each(1) {
			dict.Set(c.Key(key), c.Args[2])
		}
		return dict
	})
	l.Add("update(self, *source, **entries)", changes, func(c *Call) any {
		for key, v := range c.entries().All() {
			c.Admit(c.Args[0], v)
			c.Dict(0).Set(key, v)
		}
		return nil
	})
	l.Add("setdefault(self, key, default=None)", changes, func(c *Call) any {
		if !c.Dict(0).Has(c.Key(c.Args[1])) {
			c.Admit(c.Args[0], c.Args[2])
			c.Dict(0).Set(c.Args[1], c.Args[2])
		}
		return c.Dict(0).Get(c.Args[1])
	})
	l.Add("pop(self, key, *default)", changes, func(c *Call) any {
		if v, ok := c.Dict(0).Delete(c.Key(c.Args[1])); ok {
			return v
		}
		if len(c.Rest) == 0 {
			c.Fail("KeyError: %s", value.Repr(c.Args[1]))
		}
		return c.Rest[0]
	})
	l.Add("popitem(self)", changes, func(c *Call) any {
		keys := c.Each(0)
		if len(keys) == 0 {
			c.Fail("popitem(): dictionary is empty")
		}
		v, _ := c.Dict(0).Delete(keys[len(keys)-1])
		return value.TupleOf(keys[len(keys)-1], v)
	})
	l.Add("clear(self)", changes, func(c *Call) any {
		for _, key := range c.Each(0) {
			c.Dict(0).Delete(key)
		}
		return nil
	})
	for _, name := range []string{"keys", "values", "items"} {
		l.asView(view{name: "dict_" + name}, name)
	}
	return l
}

func timeMethods() Library {
	l := Library{}
	l.Add("strftime(self, format)", reads, func(c *Call) any { return strftime.Format(c.String(1), c.Args[0].(time.Time)) })
	l.Add("isoformat(self)", reads, func(c *Call) any { return strings.Replace(c.Text(0), " ", "T", 1) })
	return l
}
