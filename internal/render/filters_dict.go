package render

import (
	"slices"
	"strings"

	"brine/internal/jinja"
	"brine/internal/value"
)

func addDictFilters(l jinja.Library) {
	const params = "_dict_key_value(in_dict, keys, value, delimiter=':', ordered_dict=False)"
	l.Add("set"+params, jinja.Mutates, func(c *jinja.Call) any {
		dict, key := descend(c)
		dict.Set(key, c.Args[2])
		return c.Args[0]
	})
	for _, method := range []string{"update", "append", "extend"} {
		l.Add(method+params, jinja.Mutates, func(c *jinja.Call) any {
			dict, key := descend(c)
			if dict.Get(key) == nil && method == "update" {
				dict.Set(key, value.NewDict(0))
			} else if dict.Get(key) == nil {
				dict.Set(key, value.NewList(0))
			}
			dict.Set(key, c.Mutable(dict.Get(key)))
			change, ok := c.Method(dict.Get(key), method)
			if !ok {
				c.Fail("The last key contains a %s, which cannot %s.", value.TypeName(dict.Get(key)), method)
			}
			c.Invoke(change, []any{c.Args[2]}, nil)
			return c.Args[0]
		})
	}
	l.Add("compare_dicts(old=None, new=None)", 0, compareDicts)
	l.Add("to_entries(data)", 0, func(c *jinja.Call) any {
		entries := value.NewList(0)
		for i, item := range c.Each(0) {
			var key any = i
			if dict, ok := c.Args[0].(*value.Dict); ok {
				key, item = item, dict.Get(item)
			}
			entries.Append(value.DictOf("key", key, "value", item))
		}
		return entries
	})
	l.Add("from_entries(entries)", 0, fromEntries)
}

// descend returns the dict and the key that a path ends in, making the dicts on the way.
func descend(c *jinja.Call) (*value.Dict, string) {
	dict, steps := c.Dict(0), strings.Split(c.String(1), c.String(3))
	for _, step := range steps[:max(len(steps)-1, 0)] {
		if c.Admit(dict, step); dict.Dict(step) == nil {
			dict.Set(step, value.NewDict(0))
		}
		dict.Set(step, c.Mutable(dict.Get(step)))
		dict = dict.Dict(step)
	}
	if len(steps) == 0 {
		c.Mismatch(1, "a path")
	}
	c.Admit(dict, c.Args[2])
	return dict, steps[len(steps)-1]
}

func compareDicts(c *jinja.Call) any {
	before, after, changes := c.Dict(0), c.Dict(1), value.NewDict(0)
	for _, key := range slices.Concat(c.Each(1), c.Each(0)) {
		switch {
		case !before.Has(key):
			changes.Set(key, value.DictOf("old", "", "new", after.Get(key)))
		case !after.Has(key):
			changes.Set(key, value.DictOf("new", "", "old", before.Get(key)))
		case !c.Equal(before.Get(key), after.Get(key)):
			changes.Set(key, value.DictOf("old", before.Get(key), "new", after.Get(key)))
		}
	}
	return changes
}

func fromEntries(c *jinja.Call) any {
	dict := value.NewDict(0)
	for _, item := range c.Each(0) {
		given, _ := item.(*value.Dict)
		entry := value.NewDict(2)
		for name, v := range given.Named() {
			entry.Set(strings.ToLower(name), v)
		}
		if keys := keep([]any{entry.Get("key"), entry.Get("name")}, c.Truth); len(keys) > 0 {
			dict.Set(c.Key(keys[0]), entry.Get("value"))
		}
	}
	return dict
}
