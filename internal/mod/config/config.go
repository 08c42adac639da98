// Package config is the config.* functions, which look in options, grains and pillar alike.
package config

import (
	"context"
	"errors"
	"slices"
	"strings"

	"brine/internal/fn"
	"brine/internal/lookup"
	"brine/internal/pattern"
	"brine/internal/value"
)

// Module has no state.
type Module struct{}

// Funcs declares the functions.
func (Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("config.get", "Look a path up in the options, the grains, the pillar and the master's options.", get),
		fn.Def("config.option", "Look a top-level name up in the same places.", option),
		fn.Def("config.merge", "Combine an option with the pillar's value of the same name.", merge),
		fn.Def("config.dot_vals", "Return the options whose names start with a prefix and a dot.", dotVals),
		fn.Def("config.items", "Return all options.", items),
		fn.Def("config.backup_mode", "Return the given backup mode, or else the configured one.", backupMode),
	}
}

type omissions struct {
	opts, grains, pillar, master bool
}

// sources lists the places to look in, the one that wins first.
func (o omissions) sources(call fn.Call) []*value.Dict {
	var kept []*value.Dict
	omitted := []bool{o.opts, o.grains, o.pillar, o.master}
	for i, source := range []*value.Dict{call.Opts, call.Grains, call.Pillar, call.Pillar.Dict("master")} {
		if !omitted[i] {
			kept = append(kept, source)
		}
	}
	return append(kept, value.DictOf("hosts.file", "/etc/hosts", "aliases.file", "/etc/aliases"))
}

type getArgs struct {
	Key        string `salt:"key,required"`
	Default    any    `salt:"default" default:""`
	Delimiter  string `salt:"delimiter" default:":"`
	Merge      string `salt:"merge" doc:"Combine all sources first: recurse or overwrite."`
	OmitOpts   bool   `salt:"omit_opts"`
	OmitPillar bool   `salt:"omit_pillar"`
	OmitMaster bool   `salt:"omit_master"`
	OmitGrains bool   `salt:"omit_grains"`
}

func get(_ context.Context, call fn.Call, a getArgs) (any, error) {
	sources := omissions{a.OmitOpts, a.OmitGrains, a.OmitPillar, a.OmitMaster}.sources(call)
	if a.Merge != "" {
		sources = []*value.Dict{combined(omissions{}.sources(call), a)}
	}
	for _, source := range sources {
		found, ok := value.Traverse(source, a.Key, a.Delimiter)
		if uri, _ := found.(string); strings.HasPrefix(uri, "sdb://") {
			return nil, errors.New("Brine does not support sdb:// values: " + a.Key)
		}
		if ok {
			return value.Thaw(found), nil
		}
	}
	return a.Default, nil
}

// combined merges only the top-level key that the path starts with.
func combined(sources []*value.Dict, a getArgs) *value.Dict {
	top, _, _ := strings.Cut(a.Key, a.Delimiter)
	merged := value.NewDict(1)
	for _, source := range slices.Backward(sources) {
		found, ok := source.Lookup(top)
		switch {
		case ok && a.Merge == "overwrite":
			merged.Set(top, value.Clone(found))
		case ok:
			value.DeepUpdate(merged, value.DictOf(top, value.Clone(found)), false)
		}
	}
	return merged
}

type optionArgs struct {
	Name       string `salt:"value,required"`
	Default    any    `salt:"default"`
	OmitOpts   bool   `salt:"omit_opts"`
	OmitGrains bool   `salt:"omit_grains"`
	OmitPillar bool   `salt:"omit_pillar"`
	OmitMaster bool   `salt:"omit_master"`
	OmitAll    bool   `salt:"omit_all"`
	Wildcard   bool   `salt:"wildcard" doc:"Read the name as a glob, and return a mapping."`
}

func option(_ context.Context, call fn.Call, a optionArgs) (any, error) {
	all := a.OmitAll
	matches := value.NewDict(0)
	for _, source := range (omissions{all || a.OmitOpts, all || a.OmitGrains, all || a.OmitPillar, all || a.OmitMaster}).sources(call) {
		if !a.Wildcard {
			if found, ok := source.Lookup(a.Name); ok {
				return value.Thaw(found), nil
			}
			continue
		}
		for name, found := range source.Named() {
			if !matches.Has(name) && pattern.MatchGlob(a.Name, name) {
				matches.Set(name, found)
			}
		}
	}
	switch {
	case matches.Len() == 0 && a.Default != nil:
		return a.Default, nil
	case a.Wildcard:
		return matches, nil
	}
	return "", nil
}

type mergeArgs struct {
	Name       string `salt:"value,required"`
	Default    any    `salt:"default" default:""`
	OmitOpts   bool   `salt:"omit_opts"`
	OmitMaster bool   `salt:"omit_master"`
	OmitPillar bool   `salt:"omit_pillar"`
}

func merge(_ context.Context, call fn.Call, a mergeArgs) (any, error) {
	var merged any
	omitted := []bool{a.OmitOpts, a.OmitMaster, a.OmitPillar}
	for i, source := range []*value.Dict{call.Opts, call.Pillar.Dict("master"), call.Pillar} {
		if omitted[i] {
			continue
		}
		switch earlier := merged.(type) {
		case nil:
			merged = value.Clone(source.Get(a.Name))
		case *value.List:
			earlier.Append(source.List(a.Name).Items()...)
		case *value.Dict:
			under := source.Dict(a.Name).Copy()
			under.Update(earlier)
			merged = under
		}
	}
	if merged == nil {
		return a.Default, nil
	}
	return merged, nil
}

type dotValsArgs struct {
	Prefix string `salt:"value,required"`
}

func dotVals(_ context.Context, call fn.Call, a dotValsArgs) (*value.Dict, error) {
	matches := value.NewDict(0)
	for _, source := range []*value.Dict{call.Pillar.Dict("master"), call.Opts} {
		for name, found := range source.Named() {
			if strings.HasPrefix(name, a.Prefix+".") {
				matches.Set(name, found)
			}
		}
	}
	return matches, nil
}

func items(_ context.Context, call fn.Call, _ fn.None) (*value.Dict, error) { return call.Opts, nil }

type backupArgs struct {
	Backup any `salt:"backup" default:""`
}

func backupMode(_ context.Context, call fn.Call, a backupArgs) (any, error) {
	if value.Truth(a.Backup) {
		return a.Backup, nil
	}
	return lookup.Or(call.Opts, "backup_mode", "", ""), nil
}
