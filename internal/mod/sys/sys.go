// Package sys is the sys.* functions, which describe the others.
package sys

import (
	"context"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/render"
	"brine/internal/state"
	"brine/internal/value"
)

// Module describes two registries.
type Module struct {
	funcs, states catalogue
}

type entry struct {
	name, doc string
	signature func() *bind.Signature
}

// catalogue lists a registry's entries by name.
type catalogue func() []entry

// New returns the module.
func New(funcs *fn.Registry, states *state.Registry) *Module {
	return &Module{
		funcs: func() (all []entry) {
			for _, f := range funcs.All() {
				all = append(all, entry{f.Name, f.Doc, f.Signature})
			}
			return all
		},
		states: func() (all []entry) {
			for _, f := range states.All() {
				all = append(all, entry{f.Name, f.Doc, f.Signature})
			}
			return all
		},
	}
}

// Funcs declares the functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("sys.doc", "Describe execution functions.", m.funcs.doc),
		fn.Def("sys.list_functions", "List execution functions.", m.funcs.names),
		fn.Def("sys.list_modules", "List execution modules.", m.funcs.modules),
		fn.Def("sys.argspec", "Return the signatures of execution functions.", m.funcs.argspec),
		fn.Def("sys.state_doc", "Describe state functions.", m.states.doc),
		fn.Def("sys.list_state_functions", "List state functions.", m.states.names),
		fn.Def("sys.list_state_modules", "List state modules.", m.states.modules),
		fn.Def("sys.state_argspec", "Return the signatures of state functions.", m.states.argspec),
		fn.Def("test.providers", "Map each execution module to its provider, which in Brine has the same name.", m.funcs.providers),
		fn.Def("sys.list_renderers", "List renderers.", renderers),
	}
}

type selection struct {
	Names []string `salt:",args" doc:"Modules, functions or globs; none means all."`
}

func (c catalogue) matching(names ...string) []entry {
	return slices.DeleteFunc(c(), func(e entry) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool {
			return name == "" || pattern.MatchGlob(name, e.name) || strings.HasPrefix(e.name, strings.TrimSuffix(name, ".")+".")
		})
	})
}

func (c catalogue) doc(_ context.Context, _ fn.Call, a selection) (*value.Dict, error) {
	docs := value.NewDict(0)
	for _, e := range c.matching(a.Names...) {
		docs.Set(e.name, fn.Help(e.name, e.doc, e.signature()))
	}
	return docs, nil
}

func (c catalogue) names(_ context.Context, _ fn.Call, a selection) (names []string, _ error) {
	for _, e := range c.matching(a.Names...) {
		names = append(names, e.name)
	}
	return names, nil
}

func (c catalogue) modules(_ context.Context, _ fn.Call, a selection) (modules []string, _ error) {
	for _, e := range c.matching(a.Names...) {
		module, _, _ := strings.Cut(e.name, ".")
		modules = append(modules, module)
	}
	slices.Sort(modules)
	return slices.Compact(modules), nil
}

func (c catalogue) providers(ctx context.Context, call fn.Call, _ fn.None) (*value.Dict, error) {
	modules, err := c.modules(ctx, call, selection{})
	providers := value.NewDict(len(modules))
	for _, module := range modules {
		providers.Set(module, module)
	}
	return providers, err
}

type argspecArgs struct {
	Module string `salt:"module" default:""`
}

func (c catalogue) argspec(_ context.Context, _ fn.Call, a argspecArgs) (*value.Dict, error) {
	orNone := func(v any) any {
		if value.Truth(v) {
			return v
		}
		return nil
	}
	specs := value.NewDict(0)
	for _, e := range c.matching(a.Module) {
		sig := e.signature()
		names, defaults := value.ListOf(), value.ListOf()
		for _, field := range sig.Fields {
			if field.KeywordOnly {
				continue
			}
			if names.Append(field.Name); !field.Required {
				defaults.Append(field.Default)
			}
		}
		specs.Set(e.name, value.DictOf(
			"args", orNone(names), "defaults", orNone(defaults), "varargs", orNone(sig.TakesArgs()), "kwargs", orNone(sig.TakesKwargs()),
		))
	}
	return specs, nil
}

func renderers(_ context.Context, _ fn.Call, a struct {
	Globs []string `salt:",args" doc:"None means all."`
}) ([]string, error) {
	return slices.DeleteFunc(render.Names(), func(name string) bool {
		return len(a.Globs) > 0 && !slices.ContainsFunc(a.Globs, func(glob string) bool { return pattern.MatchGlob(glob, name) })
	}), nil
}
