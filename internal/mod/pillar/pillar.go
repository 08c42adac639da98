// Package pillar is the pillar.* functions.
package pillar

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/lookup"
	"brine/internal/value"
)

// Compile returns a fresh pillar. An empty pillarenv means the configured one.
type Compile func(ctx context.Context, call fn.Call, pillarenv string, override *value.Dict) (*value.Dict, error)

// Module reads the pillar.
type Module struct {
	compile Compile
}

// New returns the module.
func New(compile Compile) *Module { return &Module{compile} }

// Funcs declares the functions.
func (m *Module) Funcs() []fn.Func {
	get := fn.Def("pillar.get", "Return one value of the pillar held in memory.", m.get)
	items := fn.Def("pillar.items", "Compile the pillar afresh and return it.", m.items)
	return []fn.Func{
		get, get.Alias("pillar.fetch"), items, items.Alias("pillar.data"),
		fn.Def("pillar.item", "Return several values of the pillar held in memory.", m.item),
		fn.Def("pillar.ls", "List the top-level keys of a fresh pillar.", m.ls),
		fn.Def("pillar.obfuscate", "Return a fresh pillar with each value replaced by its type.", m.obfuscate),
		fn.Def("pillar.raw", "Return the pillar held in memory, or one top-level key of it.", raw),
		fn.Def("pillar.keys", "List the keys of a mapping in the pillar.", keys),
		fn.Def("pillar.file_exists", "Report whether a file is in this machine's pillar roots.", fileExists),
		fn.Def("pillar.filter_by", "Choose an entry of a table by a pillar value.", filterBy),
	}
}

type view struct {
	Pillarenv string `salt:"pillarenv" doc:"Compile this pillar environment instead."`
	Saltenv   string `salt:"saltenv" doc:"The same, under pillarenv_from_saltenv."`
	Unmask    *bool  `salt:"unmask" doc:"Show text instead of asterisks. Templates and states always get text."`
}

const mask = "**********"

// show copies, so that a template's changes to the result stay out of the pillar.
func (v view) show(call fn.Call, found any) any {
	if v.Unmask != nil && *v.Unmask || v.Unmask == nil && call.Unmasked {
		return value.Clone(found)
	}
	return value.MapLeaves(found, func(leaf any) any {
		if text, ok := leaf.(string); ok && text != "" {
			return mask
		}
		return leaf
	})
}

func (m *Module) fresh(ctx context.Context, call fn.Call, v view, override *value.Dict) (*value.Dict, error) {
	if v.Pillarenv == "" && value.Truth(call.Opts.Get("pillarenv_from_saltenv")) {
		v.Pillarenv = cmp.Or(v.Saltenv, call.Opts.Text("saltenv"))
	}
	return m.compile(ctx, call, v.Pillarenv, override)
}

func (m *Module) current(ctx context.Context, call fn.Call, v view) (*value.Dict, error) {
	if v.Pillarenv == "" && v.Saltenv == "" {
		return call.Pillar, nil
	}
	return m.fresh(ctx, call, v, nil)
}

type getArgs struct {
	Key        string             `salt:"key,required" doc:"A path such as pkg:apache."`
	Default    bind.Optional[any] `salt:"default" doc:"What to return for a missing key."`
	Merge      bool               `salt:"merge" doc:"Lay the value over the default."`
	MergeLists *bool              `salt:"merge_nested_lists"`
	Delimiter  string             `salt:"delimiter" default:":"`
	view
}

func (m *Module) get(ctx context.Context, call fn.Call, a getArgs) (any, error) {
	pillar, err := m.current(ctx, call, a.view)
	if err != nil {
		return nil, err
	}
	found, ok := value.Traverse(pillar, a.Key, a.Delimiter)
	switch {
	case ok && a.Merge:
		mergeLists := value.Truth(call.Opts.Get("pillar_merge_lists"))
		found = over(a.Default.Value, found, *cmp.Or(a.MergeLists, &mergeLists))
	case ok:
	case a.Default.Given:
		found = a.Default.Value
	case value.Truth(call.Opts.Get("pillar_raise_on_missing")):
		return nil, missing(a.Key)
	default:
		found = ""
	}
	return a.show(call, found), nil
}

func missing(key string) error { return fmt.Errorf("Pillar key not found: %s", key) }

// over merges found into a copy of base if both are mappings or both are lists.
func over(base, found any, mergeLists bool) any {
	_, lists := found.(*value.List)
	merged := value.DictOf("", value.Clone(base))
	value.DeepUpdate(merged, value.DictOf("", found), mergeLists || lists)
	return merged.Get("")
}

type itemArgs struct {
	Keys      []string `salt:",args"`
	Default   any      `salt:"default"`
	Delimiter string   `salt:"delimiter" default:":"`
	view
}

func (m *Module) item(ctx context.Context, call fn.Call, a itemArgs) (any, error) {
	pillar, err := m.current(ctx, call, a.view)
	if a.Default == nil {
		a.Default = ""
	}
	return a.show(call, lookup.Paths(pillar, a.Keys, a.Delimiter, a.Default)), err
}

type itemsArgs struct {
	Keys       []string         `salt:",args"`
	Override   *value.Dict      `salt:"pillar" doc:"Data to lay over the pillar."`
	Encryption bind.Unsupported `salt:"pillar_enc"`
	view
}

func (m *Module) items(ctx context.Context, call fn.Call, a itemsArgs) (any, error) {
	if len(a.Keys) > 0 {
		return m.item(ctx, call, itemArgs{Keys: a.Keys, view: a.view})
	}
	pillar, err := m.fresh(ctx, call, a.view, a.Override)
	return a.show(call, pillar), err
}

func (m *Module) ls(ctx context.Context, call fn.Call, a itemsArgs) (*value.List, error) {
	items, err := m.items(ctx, call, a)
	pillar, _ := items.(*value.Dict)
	return pillar.Keys(), err
}

func (m *Module) obfuscate(ctx context.Context, call fn.Call, a itemsArgs) (any, error) {
	items, err := m.items(ctx, call, a)
	return value.MapLeaves(items, func(leaf any) any { return "<" + value.TypeName(leaf) + ">" }), err
}

type rawArgs struct {
	Key    string `salt:"key"`
	Unmask *bool  `salt:"unmask" default:"True"`
}

func raw(_ context.Context, call fn.Call, a rawArgs) (any, error) {
	var found any = call.Pillar
	if a.Key != "" {
		var ok bool
		if found, ok = call.Pillar.Lookup(a.Key); !ok {
			found = value.NewDict(0)
		}
	}
	return view{Unmask: cmp.Or(a.Unmask, new(true))}.show(call, found), nil
}

type keysArgs struct {
	Key       string `salt:"key,required"`
	Delimiter string `salt:"delimiter" default:":"`
	Unmask    any    `salt:"unmask"`
}

func keys(_ context.Context, call fn.Call, a keysArgs) (*value.List, error) {
	found, ok := value.Traverse(call.Pillar, a.Key, a.Delimiter)
	if !ok {
		return nil, missing(a.Key)
	}
	dict, ok := found.(*value.Dict)
	if !ok {
		return nil, fmt.Errorf("Pillar value in key %s is not a dict", a.Key)
	}
	return dict.Keys(), nil
}

type filterByArgs struct {
	Table *value.Dict `salt:"lookup_dict,required"`
	Key   string      `salt:"pillar,required"`
	lookup.Choice
}

func filterBy(_ context.Context, call fn.Call, a filterByArgs) (any, error) {
	return a.Pick(a.Table, call.Pillar, a.Key)
}

type fileExistsArgs struct {
	Path    string `salt:"path,required" doc:"A path below a root."`
	Saltenv string `salt:"saltenv" doc:"Look in this environment only."`
}

func fileExists(_ context.Context, call fn.Call, a fileExistsArgs) (bool, error) {
	roots := call.Opts.Dict("pillar_roots")
	for env := range roots.Named() {
		if a.Saltenv != "" && a.Saltenv != env {
			continue
		}
		for _, dir := range roots.List(env).Strings() {
			if info, err := os.Stat(filepath.Join(dir, a.Path)); err == nil && info.Mode().IsRegular() {
				return true, nil
			}
		}
	}
	return false, nil
}
