// Package environ is the environ.* functions and state. Jobs share the
// minion's process, so a change reaches later jobs as with update_minion.
package environ

import (
	"context"
	"errors"
	"os"
	"strings"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// Module has no state of its own.
type Module struct{}

// Funcs declares the functions.
func (Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("environ.get", "Return an environment variable.", get),
		fn.Def("environ.has_value", "Report whether a variable is set, or set to a value.", hasValue),
		fn.Def("environ.item", "Return several variables.", item),
		fn.Def("environ.items", "Return all variables.", items),
		fn.Def("environ.setval", "Set a variable.", setval),
		fn.Def("environ.setenv", "Set several variables.", setenv),
	}
}

// States declares the states.
func (Module) States() []state.Func {
	return []state.Func{state.Def("environ.setenv", "Keep environment variables set.", keep).Strict()}
}

func lookupOr(key string, fallback any) any {
	if text, ok := os.LookupEnv(key); ok {
		return text
	}
	return fallback
}

type getArgs struct {
	Key     string `salt:"key,required"`
	Default any    `salt:"default" default:""`
}

func get(_ context.Context, _ fn.Call, a getArgs) (any, error) {
	return lookupOr(a.Key, a.Default), nil
}

type hasValueArgs struct {
	Key   string `salt:"key,required"`
	Value any    `salt:"value"`
}

func hasValue(_ context.Context, _ fn.Call, a hasValueArgs) (bool, error) {
	text, ok := os.LookupEnv(a.Key)
	return ok && (a.Value == nil || a.Value == text), nil
}

type itemArgs struct {
	Keys    []string `salt:"keys,required"`
	Default any      `salt:"default" default:""`
}

func item(_ context.Context, _ fn.Call, a itemArgs) (*value.Dict, error) {
	found := value.NewDict(len(a.Keys))
	for _, key := range a.Keys {
		found.Set(key, lookupOr(key, a.Default))
	}
	return found, nil
}

func items(context.Context, fn.Call, fn.None) (*value.Dict, error) { return Variables(), nil }

// Variables returns the process's environment.
func Variables() *value.Dict {
	all := value.NewDict(0)
	for _, entry := range os.Environ() {
		key, text, _ := strings.Cut(entry, "=")
		all.Set(key, text)
	}
	return all
}

type setvalArgs struct {
	Key         string `salt:"key,required"`
	Value       any    `salt:"val,required" doc:"Text, or False for empty."`
	FalseUnsets bool   `salt:"false_unsets" doc:"False removes the variable."`
	Permanent   any    `salt:"permanent" doc:"Has a meaning on Windows only."`
}

func setval(_ context.Context, _ fn.Call, a setvalArgs) (any, error) {
	wanted, ok := options{FalseUnsets: a.FalseUnsets}.resolve(value.DictOf(a.Key, a.Value))
	if !ok {
		return false, nil
	}
	return wanted.Get(a.Key), apply(wanted)
}

type options struct {
	FalseUnsets  bool `salt:"false_unsets" doc:"False removes the variable."`
	ClearAll     bool `salt:"clear_all" doc:"Treat every other variable as False."`
	UpdateMinion bool `salt:"update_minion"`
	Permanent    any  `salt:"permanent" doc:"Has a meaning on Windows only."`
}

// resolve gives each variable's new text, or None for one to remove. It fails on a value that is neither text nor False.
func (o options) resolve(given *value.Dict) (*value.Dict, bool) {
	var blank any = ""
	if o.FalseUnsets {
		blank = nil
	}
	wanted := value.NewDict(given.Len())
	for key := range Variables().Named() {
		if o.ClearAll && !given.Has(key) {
			wanted.Set(key, blank)
		}
	}
	for key, item := range given.Named() {
		if item == false {
			item = blank
		} else if _, ok := item.(string); !ok {
			return nil, false
		}
		wanted.Set(key, item)
	}
	return wanted, true
}

func apply(wanted *value.Dict) (err error) {
	for key, item := range wanted.Named() {
		if text, ok := item.(string); ok {
			err = errors.Join(err, os.Setenv(key, text))
		} else {
			err = errors.Join(err, os.Unsetenv(key))
		}
	}
	return err
}

type setenvArgs struct {
	Variables *value.Dict `salt:"environ,required"`
	options
}

func setenv(_ context.Context, _ fn.Call, a setenvArgs) (any, error) {
	wanted, ok := a.resolve(a.Variables)
	if !ok {
		return false, nil
	}
	return wanted, apply(wanted)
}

type keepArgs struct {
	Name  string `salt:"name,required"`
	Value any    `salt:"value,required" doc:"Text, False, or a mapping of variables."`
	options
}

func keep(_ context.Context, call fn.Call, a keepArgs) (state.Plan, error) {
	given, ok := a.Value.(*value.Dict)
	if !ok {
		given = value.DictOf(a.Name, a.Value)
	}
	wanted, ok := a.resolve(given)
	if !ok {
		return state.Plan{}, errors.New("Environ value must be string, dict or False")
	}
	changes := value.NewDict(0)
	for key, item := range wanted.Named() {
		if lookupOr(key, nil) != item {
			changes.Set(key, item)
		}
	}
	switch {
	case changes.Len() > 0 && call.Test:
		return state.Plan{Comment: "Environ values will be changed", Changes: changes}, nil
	case call.Test:
		return state.Unchanged("Environ values are already set with the correct values"), nil
	case changes.Len() == 0:
		return state.Unchanged("Environ values were already set with the correct values"), nil
	}
	return state.Plan{Changes: changes, Apply: func(context.Context) (state.Done, error) {
		return state.Done{Comment: "Environ values were set", Changes: wanted}, apply(wanted)
	}}, nil
}
