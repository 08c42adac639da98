package jinja

import "brine/internal/value"

// view is a list that Python would give as a generator, a range or a view of a
// dict. Like a mark, it exists only outside containers and function arguments.
type view struct {
	list *value.List
	// generator is true even when empty, and can be read once.
	generator bool
	// name is printed around the list, and label in its place.
	name, label string
}

func (v *view) Repr() string {
	switch {
	case v.label != "":
		return v.label
	case v.name != "":
		return v.name + "(" + value.Repr(v.list) + ")"
	}
	return value.Repr(v.list)
}

// exhaust empties v if it is a generator, whose items the caller has taken.
func exhaust(v any) {
	if g, ok := v.(*view); ok && g.generator {
		g.list = value.NewList(0)
	}
}

// asView makes the named functions give their lists as views like model.
func (l Library) asView(model view, names ...string) {
	for _, name := range names {
		inner := l[name].run
		l[name].run = func(c *Call) any {
			v := model
			v.list = value.Of(inner(c)).(*value.List)
			return &v
		}
	}
}

// kind is the name of the view's type in Python.
func (v *view) kind() string {
	switch {
	case v.generator:
		return "generator"
	case v.label != "":
		return "range"
	}
	return v.name
}

// Lazy names the type of the first argument, if it only stands in for a generator, a range or a view of a dict.
func (c *Call) Lazy() string {
	if c.lazy == nil {
		return ""
	}
	return c.lazy.kind()
}

// indexable is false for the views that have no items by position.
func indexable(v any) bool {
	lazy, ok := v.(*view)
	return !ok || lazy.label != ""
}
