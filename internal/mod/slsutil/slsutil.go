// Package slsutil is the slsutil.* functions, which help templates.
package slsutil

import (
	"cmp"
	"context"
	"os"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/render"
	"brine/internal/value"
)

// Module reads and renders the state tree.
type Module struct {
	Files    *fileserver.Client
	Renderer *render.Renderer
}

// Funcs declares the functions.
func (m Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("slsutil.update", "Lay one mapping over another, in place.", update),
		fn.Def("slsutil.merge", "Merge two mappings into a new one.", merge),
		fn.Def("slsutil.merge_all", "Merge a list of mappings into a new one.", mergeAll),
		fn.Def("slsutil.renderer", "Render a file or a string.", m.render),
		fn.Def("slsutil.serialize", "Turn data into text.", serializeData),
		fn.Def("slsutil.deserialize", "Turn text into data.", deserializeText),
		fn.Def("slsutil.banner", "Return a comment block that says that Salt manages the file.", banner),
		fn.Def("slsutil.boolstr", "Return one of two words for a truth.", boolstr),
		fn.Def("slsutil.file_exists", "Report whether the state tree holds a file.", m.fileExists),
		fn.Def("slsutil.dir_exists", "Report whether the state tree holds a directory.", m.dirExists),
		fn.Def("slsutil.path_exists", "Report whether the state tree holds a file or a directory.", m.pathExists),
		fn.Def("slsutil.findup", "Find the nearest file of a name in a directory of the state tree or above it.", m.findUp),
	}
}

type updateArgs struct {
	Dest       *value.Dict `salt:"dest,required"`
	Over       *value.Dict `salt:"upd,required"`
	Recursive  bool        `salt:"recursive_update" default:"True"`
	MergeLists bool        `salt:"merge_lists"`
}

func update(_ context.Context, _ fn.Call, a updateArgs) (*value.Dict, error) {
	if a.Dest == nil || a.Over == nil {
		return nil, fn.Invalidf("Cannot update using non-dict types in dictupdate.update()")
	}
	dest := value.Thaw(a.Dest)
	if a.Recursive {
		value.DeepUpdate(dest, a.Over, a.MergeLists)
	} else {
		dest.Update(a.Over)
	}
	return dest, nil
}

type strategy struct {
	Strategy   value.Strategy `salt:"strategy" default:"smart"`
	Renderer   string         `salt:"renderer" default:"yaml"`
	MergeLists bool           `salt:"merge_lists"`
}

type mergeArgs struct {
	Base *value.Dict `salt:"obj_a,required"`
	Over *value.Dict `salt:"obj_b,required"`
	strategy
}

func merge(_ context.Context, _ fn.Call, a mergeArgs) (*value.Dict, error) {
	return value.Merge(a.Base, a.Over, a.Strategy, a.MergeLists)
}

type mergeAllArgs struct {
	Layers []*value.Dict `salt:"lst,required"`
	strategy
}

func mergeAll(_ context.Context, _ fn.Call, a mergeAllArgs) (*value.Dict, error) {
	merged := value.NewDict(0)
	for _, layer := range a.Layers {
		if err := value.MergeInto(merged, value.Clone(layer), a.Strategy, a.MergeLists); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

type renderArgs struct {
	Path     string      `salt:"path" doc:"A salt:// URL, another URL or a local path."`
	Text     string      `salt:"string"`
	Pipeline string      `salt:"default_renderer" default:"jinja|yaml"`
	Vars     *value.Dict `salt:",kwargs"`
}

func (m Module) render(ctx context.Context, call fn.Call, a renderArgs) (any, error) {
	req := render.Request{Text: a.Text, Pipeline: a.Pipeline, Context: a.Vars.Copy(), Saltenv: cmp.Or(a.Vars.Text("saltenv"), "base")}
	// The entries of a mapping named context are variables too, and win.
	req.Context.Update(a.Vars.Dict("context"))
	switch {
	case a.Path == "" && a.Text == "":
		return nil, fn.Invalidf("Must pass path or string.")
	case a.Path != "" && a.Text != "":
		return nil, fn.Invalidf("Must not pass both path and string.")
	case a.Path != "":
		path, err := m.Files.Fetch(ctx, call, a.Path, fileserver.FetchOptions{Saltenv: req.Saltenv})
		if err != nil {
			return nil, err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		req.Text, req.Path, req.Name = string(text), path, fileserver.Redact(a.Path)
	}
	if call.Grains.Frozen() {
		call.Grains = call.Grains.Copy() // so that the template sees the grains that it sets
	}
	return m.Renderer.Data(ctx, call, req)
}

type boolstrArgs struct {
	Value any `salt:"value,required"`
	True  any `salt:"true" default:"true"`
	False any `salt:"false" default:"false"`
}

func boolstr(_ context.Context, _ fn.Call, a boolstrArgs) (any, error) {
	if value.Truth(a.Value) {
		return a.True, nil
	}
	return a.False, nil
}
