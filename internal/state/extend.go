package state

import (
	"slices"

	"brine/internal/pattern"
	"brine/internal/value"
)

// editor applies extend, the _in requisites, use and exclude to high data.
type editor struct {
	high     *value.Dict
	problems Problems

	excludedSLS []string
	excludedIDs map[string]bool
	// byValue finds declarations by type and the text of an argument. It is built on first use.
	byValue map[[2]string][]found
	bySLS   map[string][]place
}

// place is one declaration: a state type under an ID.
type place struct {
	id, kind string
}

type found struct {
	place
	isName bool
}

func newEditor(high *value.Dict) *editor {
	e := &editor{high: high, excludedIDs: map[string]bool{}}
	for _, item := range high.List(excludeKey).Items() {
		switch key, val, isMapping := argument(item); {
		case !isMapping:
			e.excludedSLS = append(e.excludedSLS, value.Str(item))
		case key == "sls":
			e.excludedSLS = append(e.excludedSLS, value.Str(val))
		case key == "id":
			e.excludedIDs[value.Str(val)] = true
		}
	}
	return e
}

func (e *editor) excludesSLS(body *value.Dict) bool {
	return slices.ContainsFunc(e.excludedSLS, func(glob string) bool { return pattern.MatchGlob(glob, body.Text(slsKey)) })
}

func (e *editor) excludes(id string, body *value.Dict) bool {
	return e.excludedIDs[id] || e.excludesSLS(body)
}

func (e *editor) exclude() {
	e.high.Delete(excludeKey)
	for id, body := range bodies(e.high) {
		if e.excludes(id, body) {
			e.high.Delete(id)
		}
	}
}

func (e *editor) index() {
	if e.byValue != nil {
		return
	}
	e.byValue, e.bySLS = map[[2]string][]found{}, map[string][]place{}
	for id, body := range bodies(e.high) {
		for kind, decl := range declarations(body) {
			at := place{id, kind}
			e.bySLS[body.Text(slsKey)] = append(e.bySLS[body.Text(slsKey)], at)
			for _, item := range decl.Items() {
				key, val, _ := argument(item)
				text, isText := val.(string)
				if isText {
					e.byValue[[2]string{kind, text}] = append(e.byValue[[2]string{kind, text}], found{at, key == "name"})
				}
				if isText && key == "name" {
					e.byValue[[2]string{anyType, text}] = append(e.byValue[[2]string{anyType, text}], found{at, true})
				}
			}
		}
	}
}

// find returns the declarations that a reference means: by ID, else by name, else by any other argument.
func (e *editor) find(ref reference) []place {
	for kind := range declarations(e.high.Dict(ref.name)) {
		if ref.kind == kind || ref.kind == anyType {
			return []place{{ref.name, kind}}
		}
	}
	e.index()
	if ref.kind == "sls" {
		return e.bySLS[ref.name]
	}
	var named, others []place
	for _, f := range e.byValue[[2]string{ref.kind, ref.name}] {
		if f.isName {
			named = append(named, f.place)
		} else {
			others = append(others, f.place)
		}
	}
	if len(named) > 0 {
		return named
	}
	return others
}

func (e *editor) cannotExtend(id string, from *value.Dict) {
	e.problems.addf("Cannot extend ID '%[1]s' in '%[2]s:%[3]s'. It is not part of the high state.\n"+
		"This is likely due to a missing include statement or an incorrectly typed ID.\n"+
		"Ensure that a state with an ID of '%[1]s' is available\nin environment '%[2]s' and to SLS '%[3]s'",
		id, from.Text(envKey), from.Text(slsKey))
}

func (e *editor) extend() {
	extensions := e.high.List(extendKey)
	e.high.Delete(extendKey)
	for _, item := range extensions.Items() {
		extension, _ := item.(*value.Dict)
		for id, body := range bodies(extension) {
			if e.excludesSLS(body) {
				continue
			}
			for kind, v := range body.Named() {
				if !isPrivate(kind) {
					e.extendOne(place{id, kind}, v, body)
				}
			}
		}
	}
	e.byValue = nil
}

func (e *editor) extendOne(at place, with any, from *value.Dict) {
	if !e.high.Has(at.id) {
		places := e.find(reference{kind: at.kind, name: at.id})
		if len(places) != 1 {
			e.cannotExtend(at.id, from)
			return
		}
		at = places[0]
	}
	body := e.high.Dict(at.id)
	items, isList := with.(*value.List)
	if decl := body.List(at.kind); decl != nil && isList {
		for _, item := range items.Items() {
			layOver(decl, item)
		}
	} else if body != nil {
		body.Set(at.kind, with)
	}
}

// layOver puts one item into a declaration: a requisite adds to its like, and anything else replaces it.
func layOver(decl *value.List, item any) {
	key, val, isArgument := argument(item)
	at := indexOfArgument(decl, key)
	switch {
	case !isArgument:
		at = slices.IndexFunc(decl.Items(), func(old any) bool { return value.TypeName(old) == value.TypeName(item) })
	case key == "name":
		if names := indexOfArgument(decl, "names"); names >= 0 {
			decl.Set(names, item)
		}
	case isRequisite(key) && at >= 0:
		_, old, _ := argument(decl.At(at))
		list, isList := old.(*value.List)
		if more, ok := val.(*value.List); ok && isList {
			list.Append(more.Items()...)
			return
		}
	}
	if at >= 0 {
		decl.Set(at, item)
	} else {
		decl.Append(item)
	}
}
