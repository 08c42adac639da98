// Package acl reads Salt's lists of permissions, as peer, publisher_acl and external_auth hold them.
// Whatever cannot be understood permits nothing.
package acl

import (
	"slices"
	"strings"

	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/value"
)

// Call is one function with its arguments.
type Call struct {
	Fun    string
	Args   []any
	Kwargs *value.Dict
}

// CallOf reads a job's argument list as a minion will, so that permissions are
// held against what will run. If minions could disagree about an item, the call
// has no arguments, and so fits no permission that limits them.
func CallOf(fun string, arg *value.List) Call {
	call := Call{Fun: fun, Kwargs: value.NewDict(0)}
	for _, item := range arg.Items() {
		word, _ := item.(string)
		dict, _ := item.(*value.Dict)
		name, text, keyword := codec.CutKeyword(word)
		switch {
		case keyword:
			call.Kwargs.Set(name, codec.ParseArg(text))
		case dict.Get(fn.KwargMarker) == true:
			call.Kwargs.Update(dict)
		case fn.LooksLikeKeyword(item):
			return Call{Fun: fun}
		default:
			call.Args = append(call.Args, item)
		}
	}
	return call
}

// List holds permissions. Each is a regular expression on the function's name,
// or a mapping from a target to such names and to mappings that also limit arguments.
type List []any

// For gathers the permissions whose key, a regular expression, matches the start of name.
func For(rules *value.Dict, name string) (list List) {
	for key, permissions := range rules.Named() {
		if granted, ok := permissions.(*value.List); ok && matches(key, name) {
			list = append(list, granted.Items()...)
		}
	}
	return list
}

// Permits reports whether a call is allowed. covers says whether a permission's
// target holds every minion that the call is for, and is nil for a call on the master.
func (l List) Permits(call Call, covers func(target string) bool) bool {
	return slices.ContainsFunc(l, func(permission any) bool {
		if expression, plain := permission.(string); plain {
			return matches(expression, call.Fun)
		}
		target, functions, ok := soleEntry(permission)
		return ok && covers != nil && !strings.HasPrefix(target, "@") && anyOf(functions, call.fits) && covers(target)
	})
}

// Reaches reports whether any function at all is allowed on the minions that covers stands for.
func (l List) Reaches(covers func(target string) bool) bool {
	return slices.ContainsFunc(l, func(permission any) bool {
		if expression, plain := permission.(string); plain {
			return !strings.HasPrefix(expression, "@")
		}
		target, functions, ok := soleEntry(permission)
		return ok && !strings.HasPrefix(target, "@") && value.Truth(functions) && covers(target)
	})
}

// Has reports whether a permission such as @runner is given without limits.
func (l List) Has(word string) bool {
	return slices.ContainsFunc(l, func(permission any) bool { return permission == word })
}

// PermitsRun reports whether a call on the master is allowed. kind is runner or
// wheel, and a permission names either that or the function's module after an @.
func (l List) PermitsRun(kind string, call Call) bool {
	module, function, dotted := strings.Cut(call.Fun, ".")
	if !dotted {
		return false
	}
	inModule := Call{function, call.Args, call.Kwargs}
	return slices.ContainsFunc(l, func(permission any) bool {
		scope, plain := permission.(string)
		var functions any = ".*"
		if !plain {
			scope, functions, _ = soleEntry(permission)
		}
		if scope == "@"+kind || scope == "@"+kind+"s" {
			return anyOf(functions, call.fits)
		}
		return scope == "@"+module && anyOf(functions, inModule.fits)
	})
}

func (c Call) fits(function any) bool {
	if expression, plain := function.(string); plain {
		return matches(expression, c.Fun)
	}
	expression, limits, ok := soleEntry(function)
	return ok && matches(expression, c.Fun) && anyOf(limits, c.within)
}

func (c Call) within(limit any) bool {
	limits, ok := limit.(*value.Dict)
	for key := range limits.Named() {
		ok = ok && (key == "args" || key == "kwargs") // a misspelt limit must not lift it
	}
	if !ok || limits.Get("args") != nil && limits.List("args") == nil || limits.Get("kwargs") != nil && limits.Dict("kwargs") == nil {
		return false
	}
	for i, want := range limits.List("args").Items() {
		if i >= len(c.Args) || !accepts(want, c.Args[i]) {
			return false
		}
	}
	for name, want := range limits.Dict("kwargs").All() {
		if given, ok := c.Kwargs.Lookup(name); !ok || !accepts(want, given) {
			return false
		}
	}
	return true
}

func accepts(want, given any) bool { return want == nil || matches(value.Str(want), value.Str(given)) }

// anyOf tests a list's items, or a lone item.
func anyOf(items any, test func(any) bool) bool {
	if list, ok := items.(*value.List); ok {
		return slices.ContainsFunc(list.Items(), test)
	}
	return test(items)
}

func soleEntry(v any) (key string, item any, ok bool) {
	if dict, _ := v.(*value.Dict); dict.Len() == 1 {
		for key, item := range dict.Named() {
			return key, item, true
		}
	}
	return "", nil, false
}

func matches(expression, text string) bool {
	compiled, err := pattern.Compile(expression, 0)
	if err != nil {
		return false
	}
	match, _ := compiled.Match(text)
	return match != nil
}
