package jinja

import (
	"slices"
	"strconv"
	"strings"

	"brine/internal/value"
)

// Trait tells the engine how a function treats its arguments.
type Trait uint8

const (
	// Shallow functions do not compare, print or copy what is nested in their first argument.
	Shallow Trait = 1 << iota
	// Mutates marks a function that changes its first argument.
	Mutates
	// PassesUndefined makes an undefined value anywhere in the first argument the result.
	PassesUndefined
	// Transparent functions hand their arguments on unread, or only to methods of State.
	Transparent
	// isMethod functions look only at the top level of their receiver, which errors do not count as an argument.
	isMethod
)

// Func is a filter, a test, a method or a global function.
type Func struct {
	name           string
	params         []string
	defaults       []any // of the last parameters
	rest, keywords bool
	traits         Trait
	run            func(*Call) any
}

// Library holds functions by name.
type Library map[string]*Func

// Def makes a function from a signature as Python writes it, such as
// "center(text, width=80, *rest, **keywords)". Defaults are None, True, False,
// numbers and quoted strings without ", " in them.
func Def(signature string, traits Trait, run func(*Call) any) *Func {
	name, params, _ := strings.Cut(strings.TrimSuffix(signature, ")"), "(")
	f := &Func{name: name, traits: traits, run: run}
	for param := range strings.SplitSeq(params, ", ") {
		switch name, fallback, optional := strings.Cut(param, "="); {
		case strings.HasPrefix(name, "**"):
			f.keywords = true
		case strings.HasPrefix(name, "*"):
			f.rest = true
		case name != "":
			if f.params = append(f.params, name); optional {
				f.defaults = append(f.defaults, literal(fallback))
			}
		}
	}
	return f
}

func literal(text string) any {
	switch text {
	case "None":
		return nil
	case "True", "False":
		return text == "True"
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return f
	}
	return strings.Trim(text, "'")
}

// Add defines a function, under its own name and any others.
func (l Library) Add(signature string, traits Trait, run func(*Call) any, aliases ...string) {
	f := Def(signature, traits, run)
	l[f.name] = f
	for _, alias := range aliases {
		l[alias] = f
	}
}

// Repr implements value.Foreign.
func (f *Func) Repr() string { return "<function " + f.name + ">" }

// Call is one call of a Func.
type Call struct {
	*State
	// Args has a value for each parameter; Rest and Keywords hold what * and ** collect.
	Args, Rest []any
	Keywords   *value.Dict

	fn                         *Func
	input                      *marked // the first argument, if it was marked
	lazy                       *view   // the first argument, if it was a view
	untrusted, othersUntrusted bool
}

// unset fills the parameters that have no argument yet.
type unset struct{}

func (c *Call) bind(args []any, kwargs *value.Dict) {
	f := c.fn
	count := len(f.params)
	if len(args) > count {
		if !f.rest {
			hidden := int(f.traits & isMethod / isMethod)
			c.Fail("%s() takes at most %d arguments (%d given)", f.name, count-hidden, len(args)-hidden)
		}
		args, c.Rest = args[:count], args[count:]
	}
	for len(args) < count {
		args = append(args, unset{})
	}
	c.Args = args
	for name, v := range kwargs.Named() {
		switch i := slices.Index(f.params, name); {
		case i >= 0 && args[i] == unset{}:
			args[i] = v
		case f.keywords && (i < 0 || i == 0 && f.traits&isMethod != 0):
			if c.Keywords == nil {
				c.Keywords = value.NewDict(kwargs.Len())
			}
			c.Keywords.Set(name, v)
		case i >= 0:
			c.Fail("%s() got multiple values for argument '%s'", f.name, name)
		default:
			c.Fail("%s() got an unexpected keyword argument '%s'", f.name, name)
		}
	}
	required := count - len(f.defaults)
	for i, arg := range args {
		if _, missing := arg.(unset); missing && i < required {
			c.Fail("%s() missing 1 required positional argument: '%s'", f.name, f.params[i])
		} else if missing {
			args[i] = f.defaults[i-required]
		}
	}
}

// invoke calls f. It may change args.
func (s *State) invoke(f *Func, args []any, kwargs *value.Dict) any {
	s.Spend(2)
	c := &Call{State: s, fn: f, othersUntrusted: s.tainted[kwargs]}
	if c.bind(args, kwargs); f.traits&Transparent != 0 {
		return f.run(c)
	}
	if undefined := c.prepareArguments(); undefined != nil {
		return undefined
	}
	if f.traits&Mutates != 0 {
		c.Args[0] = s.Mutable(c.Args[0])
	}
	result := s.Current(value.Of(f.run(c)))
	if text, ok := result.(string); ok && f.traits&Shallow == 0 {
		s.Reserve(len(text))
	}
	if f.traits&Mutates != 0 && c.othersUntrusted {
		s.spilled = true
		if s.taint(c.Args[0]); f.traits&isMethod == 0 {
			s.inspect(c.Args[0])
			s.taintAll(c.Args[0])
		}
	}
	return s.taintIf(c.untrusted, result)
}

// prepareArguments unmarks and inspects the arguments. It returns the
// undefined value that stands for the result, if there is one.
func (c *Call) prepareArguments() *Undefined {
	other := func(v any) any {
		c.othersUntrusted = c.inspect(v).tainted || c.othersUntrusted
		return unmarked(v)
	}
	for i := 1; i < len(c.Args); i++ {
		c.Args[i] = other(c.Args[i])
	}
	for i, v := range c.Rest {
		c.Rest[i] = other(v)
	}
	for name, v := range c.Keywords.All() {
		c.Keywords.Set(name, other(v))
	}
	if c.untrusted = c.othersUntrusted; len(c.Args) == 0 {
		return nil
	}
	first, traits := c.Args[0], c.fn.traits
	if m, ok := first.(*module); ok && traits&Shallow == 0 {
		first = m.text
	}
	c.input, _ = first.(*marked)
	c.lazy, _ = first.(*view)
	plain, tainted := c.open(first)
	c.Args[0], c.untrusted = plain, c.untrusted || tainted
	if traits&Shallow != 0 && (c.tainted == nil || traits&isMethod != 0) {
		return nil
	}
	if traits&Shallow == 0 {
		exhaust(first)
	}
	found := c.inspect(plain)
	c.Spend(found.size / 16)
	if c.untrusted = c.untrusted || found.tainted; traits&PassesUndefined != 0 {
		return found.undefined
	}
	return nil
}

// Mismatch ends the render because an argument is not what the function wants.
func (c *Call) Mismatch(i int, want string) {
	c.defined(c.Args[i])
	c.Fail("%s() argument '%s' must be %s, not %s", c.fn.name, c.fn.params[i], want, typeName(c.Args[i]))
}

// Text returns any argument as text.
func (c *Call) Text(i int) string { return c.Str(c.Args[i]) }

// String returns an argument that must be a string.
func (c *Call) String(i int) string {
	text, ok := c.Args[i].(string)
	if !ok {
		c.Mismatch(i, "str")
	}
	return text
}

// Binary returns an argument that must be a string or bytes.
func (c *Call) Binary(i int) string {
	if data, ok := c.Args[i].(value.Bytes); ok {
		return string(data)
	}
	return c.String(i)
}

// Int returns an argument that must be an integer.
func (c *Call) Int(i int) int {
	n, ok := asInt(c.Args[i])
	if !ok {
		c.Mismatch(i, "int")
	}
	return int(n)
}

// Bool returns the truth of an argument.
func (c *Call) Bool(i int) bool { return c.Truth(c.Args[i]) }

// Each returns the items of an argument that must be iterable, for reading only.
func (c *Call) Each(i int) []any { return c.Items(c.Args[i]) }

// Dict returns an argument that must be a dict.
func (c *Call) Dict(i int) *value.Dict {
	dict, ok := c.Args[i].(*value.Dict)
	if !ok {
		c.Mismatch(i, "dict")
	}
	return dict
}
