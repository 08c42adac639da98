// Package defaults is the defaults.* functions, with which formulas build their settings.
package defaults

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"brine/internal/codec"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/lookup"
	"brine/internal/value"
)

// Module reads formulas from a file server.
type Module struct {
	Files *fileserver.Client
}

// Funcs declares the functions.
func (m Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("defaults.get", "Read a formula's defaults.yaml or defaults.json: formula:key.", m.get),
		fn.Def("defaults.merge", "Lay one mapping over another.", merge),
		fn.Def("defaults.update", "Lay defaults under each entry of a mapping.", update),
		fn.Def("defaults.deepcopy", "Return an independent copy.", deepcopy),
	}
}

type getArgs struct {
	Key     string `salt:"key,required"`
	Default any    `salt:"default" default:""`
}

func (m Module) get(ctx context.Context, call fn.Call, a getArgs) (any, error) {
	formula, path, _ := strings.Cut(a.Key, ":")
	defaults, err := m.load(ctx, call, formula+"/defaults.yaml", codec.LoadYAML)
	if errors.Is(err, fs.ErrNotExist) {
		defaults, err = m.load(ctx, call, formula+"/defaults.json", codec.LoadJSON)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case path == "":
		return defaults, nil
	}
	return lookup.Or(defaults, path, "", a.Default), nil
}

func (m Module) load(ctx context.Context, call fn.Call, path string, parse func(string) (any, error)) (any, error) {
	text, err := m.Files.Read(ctx, call, "base", path)
	if err != nil {
		return nil, err
	}
	loaded, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if loaded == nil {
		return value.NewDict(0), nil
	}
	return loaded, nil
}

type placement struct {
	InPlace     bool `salt:"in_place" default:"True" doc:"Change dest itself."`
	ConvertNone bool `salt:"convert_none" default:"True" doc:"Read None as an empty mapping."`
}

// target is the mapping to change. verb names the operation in Salt's error.
func (p placement) target(dest *value.Dict, verb string) (*value.Dict, error) {
	switch {
	case dest == nil && (p.InPlace || !p.ConvertNone):
		return nil, fmt.Errorf("Can't perform in-place %s into NoneType", verb)
	case p.InPlace:
		return value.Thaw(dest), nil
	}
	return value.Clone(dest), nil
}

type mergeArgs struct {
	Dest       *value.Dict `salt:"dest,required"`
	Source     *value.Dict `salt:"src,required"`
	MergeLists bool        `salt:"merge_lists"`
	placement
}

func merge(_ context.Context, _ fn.Call, a mergeArgs) (*value.Dict, error) {
	dest, err := a.target(a.Dest, "merge")
	if err != nil {
		return nil, err
	}
	if a.Source == nil && !a.ConvertNone {
		return nil, errors.New("Cannot update using non-dict types in dictupdate.update()")
	}
	value.DeepUpdate(dest, a.Source, a.MergeLists)
	return dest, nil
}

type updateArgs struct {
	Dest       *value.Dict `salt:"dest,required"`
	Defaults   *value.Dict `salt:"defaults,required"`
	MergeLists bool        `salt:"merge_lists" default:"True"`
	placement
}

func update(_ context.Context, _ fn.Call, a updateArgs) (*value.Dict, error) {
	dest, err := a.target(a.Dest, "update")
	for name, entry := range dest.All() {
		own, ok := entry.(*value.Dict)
		if !ok && entry != nil {
			return nil, fmt.Errorf("the entry %s is a %s, not a mapping", value.Repr(name), value.TypeName(entry))
		}
		merged := value.Clone(a.Defaults)
		value.DeepUpdate(merged, own, a.MergeLists)
		dest.Set(name, merged)
	}
	return dest, err
}

type deepcopyArgs struct {
	Source any `salt:"source,required"`
}

func deepcopy(_ context.Context, _ fn.Call, a deepcopyArgs) (any, error) {
	return value.Clone(a.Source), nil
}
