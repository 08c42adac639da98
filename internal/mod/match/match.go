// Package match is the match.* functions, which test this minion against a target.
package match

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"brine/internal/fn"
	"brine/internal/lookup"
	"brine/internal/target"
	"brine/internal/value"
)

// Module logs targets that cannot be read; as in Salt, they do not match.
type Module struct {
	Log *slog.Logger
}

// Funcs declares the functions.
func (m Module) Funcs() []fn.Func {
	funcs := []fn.Func{
		fn.Def("match.filter_by", "Return the first entry of a table whose key, as a target, matches.", m.filterBy),
		fn.Def("match.search_by", "List the keys of a table that hold a matching target.", m.searchBy),
		fn.Def("match.ifelse", "Return the value after the first matching target, or else the last argument.", m.ifElse),
	}
	for _, kind := range []string{"compound", "glob", "list", "pcre", "ipcidr"} {
		funcs = append(funcs, fn.Def("match."+kind, "Report whether a "+kind+" target matches.",
			func(_ context.Context, call fn.Call, a idArgs) (bool, error) {
				return m.matches(call, a.Target, kind, "", a.ID), nil
			}))
	}
	for _, kind := range []string{"grain", "grain_pcre", "pillar", "pillar_pcre"} {
		funcs = append(funcs, fn.Def("match."+kind, "Report whether a "+kind+" target matches.",
			func(_ context.Context, call fn.Call, a dataArgs) (bool, error) {
				return m.matches(call, a.Target, kind, a.Delimiter, ""), nil
			}))
	}
	return funcs
}

type idArgs struct {
	Target any    `salt:"tgt,required"`
	ID     string `salt:"minion_id" doc:"Match this id instead of the minion's."`
}

type dataArgs struct {
	Target    any    `salt:"tgt,required"`
	Delimiter string `salt:"delimiter" default:":"`
}

func (m Module) matches(call fn.Call, expression any, kind, delimiter, id string) bool {
	parsed, err := target.Parse(expression, kind, target.Options{Delimiter: delimiter, Nodegroups: call.Opts.Dict("nodegroups")})
	if err != nil {
		m.Log.Error("Cannot match", "err", err)
		return false
	}
	none := value.NewDict(0)
	facts := target.Facts{ID: cmp.Or(id, call.Opts.Text("id")), Grains: cmp.Or(call.Grains, none), Pillar: cmp.Or(call.Pillar, none)}
	return parsed.Match(facts) == target.Yes
}

type how struct {
	Kind string `salt:"tgt_type" default:"compound"`
	ID   string `salt:"minion_id"`
}

type merging struct {
	Merge      any  `salt:"merge" doc:"A mapping to lay over the choice."`
	MergeLists bool `salt:"merge_lists"`
}

type filterByArgs struct {
	Table *value.Dict `salt:"lookup,required"`
	how
	merging
	Default string `salt:"default" default:"default"`
}

func (m Module) filterBy(_ context.Context, call fn.Call, a filterByArgs) (any, error) {
	for expression, entry := range a.Table.All() {
		if m.matches(call, expression, a.Kind, "", a.ID) {
			return lookup.Overlay(entry, a.Merge, a.MergeLists)
		}
	}
	return a.Table.Get(a.Default), nil
}

type searchByArgs struct {
	Table *value.Dict `salt:"lookup,required"`
	how
}

func (m Module) searchBy(_ context.Context, call fn.Call, a searchByArgs) (any, error) {
	keys := value.ListOf()
	for key := range a.Table.All() {
		for _, expression := range a.Table.List(key).Items() {
			if m.matches(call, expression, a.Kind, "", a.ID) {
				keys.Append(key)
			}
		}
	}
	if keys.Len() == 0 {
		return nil, nil
	}
	return keys, nil
}

type ifElseArgs struct {
	Cases []any `salt:",args"`
	how
	merging
}

func (m Module) ifElse(_ context.Context, call fn.Call, a ifElseArgs) (any, error) {
	last := len(a.Cases) - 1
	if last%2 != 0 {
		return nil, fn.Invalidf("The ifelse function must have an odd number of arguments!")
	}
	for pair := range slices.Chunk(a.Cases[:last], 2) {
		if pair[0] == true || pair[0] != false && m.matches(call, pair[0], a.Kind, "", a.ID) {
			return lookup.Overlay(pair[1], a.Merge, a.MergeLists)
		}
	}
	return a.Cases[last], nil
}
