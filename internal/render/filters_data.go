package render

import (
	"slices"
	"strings"

	"brine/internal/jinja"
	"brine/internal/jmespath"
	"brine/internal/value"
)

func addDataFilters(env *jinja.Env) {
	l := env.Filters
	l.Add("is_list(value)", jinja.Shallow, isList)
	l.Add("is_iter(thing)", jinja.Shallow, func(c *jinja.Call) any { return isCollection(c.Args[0]) })
	l.Add("sequence(data)", 0, func(c *jinja.Call) any {
		if isCollection(c.Args[0]) {
			return c.Args[0]
		}
		return c.Args[:1]
	})
	l.Add("traverse(data, key, default=None, delimiter=':')", jinja.Shallow, func(c *jinja.Call) any {
		key := c.Text(1)
		if steps, ok := c.Args[1].(*value.List); ok {
			key = strings.Join(steps.Strings(), c.String(3))
		}
		if v, ok := value.Traverse(c.Args[0], key, c.String(3)); ok {
			return v
		}
		return c.Args[2]
	})
	l.Add("json_query(data, expr)", 0, func(c *jinja.Call) any {
		found, err := jmespath.Search(c.String(1), jinja.Export(c.Args[0]), func(items int) { c.ReserveItems(items); c.Spend(items) })
		c.Check(err)
		return found
	})
	l.Add("method_call(obj, f_name, *args, **kwargs)", jinja.Transparent, func(c *jinja.Call) any {
		if method, ok := c.Method(c.Args[0], c.Args[1]); ok {
			return c.Invoke(method, c.Rest, c.Keywords)
		}
		return nil
	})
	l.Add("json_encode_dict(data)", 0, func(c *jinja.Call) any { return c.Args[0] }, "json_decode_dict", "json_encode_list", "json_decode_list")
	l.Add("avg(lst)", 0, func(c *jinja.Call) any {
		if !isCollection(c.Args[0]) {
			return c.Invoke(l["float"], c.Args, nil)
		}
		return c.Operate("/", c.Sum(c.Each(0), int64(0)), int64(c.Len(c.Args[0])))
	})
	for _, name := range []string{"min", "max"} { // Salt's tell upper case from lower
		builtin := l[name]
		l.Add(name+"(obj, **options)", 0, func(c *jinja.Call) any {
			options := value.DictOf("case_sensitive", true)
			options.Update(c.Keywords)
			return c.Invoke(builtin, c.Args, options)
		})
	}
	l.Add("sorted_ignorecase(to_sort)", 0, func(c *jinja.Call) any { return c.Invoke(l["sort"], c.Args, nil) })
	l.Add("exactly_n_true(iterable, amount=1)", 0, func(c *jinja.Call) any { return len(keep(c.Each(0), c.Truth)) == c.Int(1) }, "exactly_one_true")
	l.Add("substring_in_list(string_to_search_for, list_to_search)", 0, func(c *jinja.Call) any {
		return slices.ContainsFunc(c.Each(1), func(item any) bool { return c.Contains(item, c.Args[0]) })
	})
	l.Add("flatten(data, levels=None, preserve_nulls=False)", 0, func(c *jinja.Call) any {
		if c.Args[1] == nil {
			c.Args[1] = int64(-1)
		}
		return flatten(c, nil, c.Each(0), c.Int(1))
	})
	addSets(l)
	addDictFilters(l)
	addCombinations(l)
}

func isCollection(v any) bool {
	switch v.(type) {
	case *value.List, *value.Dict, *jinja.Set:
		return true
	}
	return false
}

func keep(items []any, wanted func(any) bool) []any {
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return !wanted(item) })
}

func flatten(c *jinja.Call, flat, items []any, levels int) []any {
	for _, item := range items {
		switch {
		case !c.Bool(2) && (item == nil || item == "None" || item == "null"):
		case isCollection(item) && levels != 0:
			flat = flatten(c, flat, c.Items(item), levels-1)
		default:
			flat = append(flat, item)
		}
	}
	return flat
}

// bag tells whether it has an item, in constant time for those that can be keys.
type bag struct {
	c      *jinja.Call
	keys   value.Dict
	others value.List
}

func bagOf(c *jinja.Call, items []any) *bag {
	b := &bag{c: c}
	b.distinct(items)
	return b
}

func (b *bag) has(item any) bool {
	if value.Hashable(item) {
		return b.keys.Has(item)
	}
	return b.c.Contains(&b.others, item)
}

func (b *bag) lacks(item any) bool { return !b.has(item) }

// distinct adds items, and returns those that were new.
func (b *bag) distinct(items []any) []any {
	return keep(items, func(item any) bool {
		isNew := b.lacks(item)
		if value.Hashable(item) {
			b.keys.Set(item, nil)
		} else if isNew {
			b.others.Append(item)
		}
		return isNew
	})
}

func addSets(l jinja.Library) {
	missing := func(c *jinja.Call, from, other int) []any { return keep(c.Each(from), bagOf(c, c.Each(other)).lacks) }
	for signature, items := range map[string]func(*jinja.Call) []any{
		"unique(values)":                   func(c *jinja.Call) []any { return c.Each(0) },
		"union(lst1, lst2)":                func(c *jinja.Call) []any { return slices.Concat(c.Each(0), c.Each(1)) },
		"intersect(lst1, lst2)":            func(c *jinja.Call) []any { return keep(c.Each(0), bagOf(c, c.Each(1)).has) },
		"difference(lst1, lst2)":           func(c *jinja.Call) []any { return missing(c, 0, 1) },
		"symmetric_difference(lst1, lst2)": func(c *jinja.Call) []any { return append(missing(c, 0, 1), missing(c, 1, 0)...) },
	} {
		l.Add(signature, 0, func(c *jinja.Call) any {
			// As in Salt, strings and tuples give a set.
			if !slices.ContainsFunc(c.Args, func(arg any) bool { _, set := arg.(*jinja.Set); return set || !value.Hashable(arg) }) {
				return c.NewSet(items(c))
			}
			return bagOf(c, nil).distinct(items(c))
		})
	}
	l.Add("compare_lists(old=None, new=None)", 0, func(c *jinja.Call) any {
		changes := value.NewDict(2)
		for i, name := range []string{"new", "old"} {
			if items := missing(c, 1-i, i); len(items) > 0 {
				changes.Set(name, items)
			}
		}
		return changes
	})
}

func addCombinations(l jinja.Library) {
	const strict = jinja.PassesUndefined
	l.Add("zip(first, *others)", strict, func(c *jinja.Call) any { return zip(c, false, nil) })
	l.Add("zip_longest(first, *others, **options)", strict, func(c *jinja.Call) any { return zip(c, true, c.Keywords.Get("fillvalue")) })
	l.Add("compress(data, selectors)", strict, func(c *jinja.Call) any {
		selectors, i := c.Each(1), 0
		return keep(c.Each(0), func(any) bool { i++; return i <= len(selectors) && c.Truth(selectors[i-1]) })
	})
	l.Add("product(first, *others, **options)", strict, func(c *jinja.Call) any {
		pools := pools(c)
		if c.Keywords.Has("repeat") {
			pools = slices.Repeat(pools, tupleSize(c, int(c.Keywords.Int("repeat"))))
		}
		return arrangements(c, pools, func([]int, int) bool { return true })
	})
	for name, allowed := range map[string]func(chosen []int, next int) bool{
		"permutations":                  func(chosen []int, next int) bool { return !slices.Contains(chosen, next) },
		"combinations":                  func(chosen []int, next int) bool { return len(chosen) == 0 || next > chosen[len(chosen)-1] },
		"combinations_with_replacement": func(chosen []int, next int) bool { return len(chosen) == 0 || next >= chosen[len(chosen)-1] },
	} {
		l.Add(name+"(iterable, r=None)", strict, func(c *jinja.Call) any {
			size := c.Len(c.Args[0])
			if c.Args[1] != nil {
				size = c.Int(1)
			}
			return arrangements(c, slices.Repeat(pools(c), tupleSize(c, size)), allowed)
		})
	}
}

func tupleSize(c *jinja.Call, size int) int {
	const largest = 1000
	if size < 0 || size > largest {
		c.Fail("a combination has from 0 to %d items", largest)
	}
	return size
}

func pools(c *jinja.Call) [][]any {
	all := [][]any{c.Each(0)}
	for _, other := range c.Rest {
		all = append(all, c.Items(other))
	}
	return all
}

func zip(c *jinja.Call, longest bool, fill any) (rows []any) {
	for i, all := 0, pools(c); ; i++ {
		row, ended := slices.Repeat([]any{fill}, len(all)), 0
		for k, pool := range all {
			if i < len(pool) {
				row[k] = pool[i]
			} else {
				ended++
			}
		}
		if c.Spend(8 * len(row)); ended == len(all) || ended > 0 && !longest {
			return rows
		}
		rows = append(rows, value.TupleOf(row...))
	}
}

// arrangements lists the tuples with an item of each pool whose indexes are allowed.
func arrangements(c *jinja.Call, pools [][]any, allowed func(chosen []int, next int) bool) (rows []any) {
	var extend func(chosen []int)
	extend = func(chosen []int) {
		if len(chosen) == len(pools) {
			c.Spend(32 + 4*len(chosen))
			row := value.TupleOf()
			for k, i := range chosen {
				row.Append(pools[k][i])
			}
			rows = append(rows, row)
			return
		}
		for i := range pools[len(chosen)] {
			if c.Spend(1 + len(chosen)/16); allowed(chosen, i) {
				extend(append(chosen, i))
			}
		}
	}
	extend(make([]int, 0, len(pools)))
	return rows
}
