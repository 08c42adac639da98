package render

import (
	"slices"
	"strings"

	"brine/internal/jinja"
	"brine/internal/value"
)

// functions is the variable "salt", or one module of it.
type functions struct {
	job    *job
	prefix string // "module." or nothing
}

func (f *functions) Repr() string { return "<salt.utils.templates.AliasedLoader>" }

// Has implements jinja.Mapping.
func (f *functions) Has(name string) bool {
	_, ok := f.job.opts.Funcs.Lookup(f.prefix + name)
	return ok
}

// Keys implements jinja.Mapping.
func (f *functions) Keys() (names []any) {
	for _, function := range f.job.opts.Funcs.All() {
		if name, ok := strings.CutPrefix(function.Name, f.prefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// Attr implements jinja.Object.
func (f *functions) Attr(_ *jinja.State, name string) (any, bool) {
	switch {
	case f.Has(name):
		return saltFunction(f.prefix + name), true
	case f.prefix != "" || strings.Contains(name, "."):
		return nil, false
	case name == "get":
		return jinja.Def("get(name, default=None)", 0, func(c *jinja.Call) any {
			if f.Has(c.Text(0)) {
				return saltFunction(c.Text(0))
			}
			return c.Args[1]
		}), true
	}
	return &functions{job: f.job, prefix: name + "."}, f.job.opts.Funcs.HasModule(name)
}

func saltFunction(name string) *jinja.Func {
	if name == "defaults.merge" || name == "defaults.update" || name == "slsutil.update" {
		return jinja.Def(name+"(dest, *args, **kwargs)", jinja.Mutates, func(c *jinja.Call) any {
			result := callSalt(c, name, slices.Concat(c.Args, c.Rest), c.Keywords)
			c.RequireFinite(c.Args[0])
			return result
		})
	}
	return jinja.Def(name+"(*args, **kwargs)", 0, func(c *jinja.Call) any { return callSalt(c, name, c.Rest, c.Keywords) })
}

// callSalt runs an execution function, which sees what the template has changed in its pillar and grains.
func callSalt(c *jinja.Call, name string, args []any, kwargs *value.Dict) any {
	const cost = 50
	c.Spend(cost)
	j := c.Host().(*job)
	call := j.call
	for _, shared := range []**value.Dict{&call.Grains, &call.Pillar, &call.Opts} {
		*shared = c.Current(*shared).(*value.Dict)
		c.DependsOn(*shared)
	}
	// A fallback may be undefined, as long as it is not used.
	lookup := strings.HasSuffix(name, ".get") || strings.HasPrefix(name, "log.")
	if !lookup {
		c.RequireDefined(value.ListFrom(args))
		c.RequireDefined(kwargs)
	}
	if len(args) > 0 && strings.HasSuffix(name, ".get") {
		c.RequireDefined(args[0])
	}
	result, err := j.opts.Funcs.Call(j.ctx, call, name, args, kwargs)
	if err != nil {
		c.RequireDefined(value.ListFrom(args))
		c.Abort(jinja.KindHost, err)
	}
	return result.Value
}
