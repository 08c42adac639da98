package state

import (
	"slices"
	"strings"

	"brine/internal/value"
)

// edit is an item waiting to be laid over a declaration. Edits wait so that "use" does not chain.
type edit struct {
	at   place
	item any
}

// reverse rewrites the _in requisites as their plain forms, and copies arguments for use and use_in.
func (e *editor) reverse(disabled []string) {
	var edits []edit
	for id, body := range bodies(e.high) {
		for kind, decl := range declarations(body) {
			for _, item := range decl.Items() {
				key, val, _ := argument(item)
				if isReversed(key) && !slices.Contains(disabled, key) && (key == "use" || !e.excludes(id, body)) {
					edits = e.editsFor(edits, place{id, kind}, key, val)
				}
			}
		}
	}
	e.problems = slices.Compact(e.problems) // several requisites of a state often name the same missing one
	for _, edit := range edits {
		layOver(e.declaration(edit.at), edit.item)
	}
}

func isReversed(key string) bool {
	switch key {
	case "require_in", "watch_in", "onfail_in", "onchanges_in", "prereq_in", "use", "use_in":
		return true
	}
	return false
}

func (e *editor) declaration(at place) *value.List { return e.high.Dict(at.id).List(at.kind) }

func (e *editor) editsFor(edits []edit, source place, key string, val any) []edit {
	for _, ref := range references(val) {
		targets := e.find(ref)
		if len(targets) == 0 && ref.kind != "sls" && ref.kind != anyType && !strings.HasPrefix(key, "use") {
			e.cannotExtend(ref.name, e.high.Dict(source.id))
		}
		for _, target := range targets {
			switch key {
			case "use":
				edits = e.borrow(edits, source, target)
			case "use_in":
				edits = e.borrow(edits, target, source)
			default:
				link := value.ListOf(value.DictOf(source.kind, source.id))
				edits = append(edits, edit{target, value.DictOf(strings.TrimSuffix(key, "_in"), link)})
			}
		}
	}
	return edits
}

// borrow gives one declaration the arguments of another that it lacks, except names and plain requisites.
func (e *editor) borrow(edits []edit, to, from place) []edit {
	for _, item := range e.declaration(from).Items() {
		key, _, ok := argument(item)
		switch key {
		case "name", "names", "require", "watch", "prereq", "onfail", "onfail_stop", "onchanges":
			continue
		}
		if ok && !isReversed(key) && indexOfArgument(e.declaration(to), key) < 0 {
			edits = append(edits, edit{to, value.Clone(item)})
		}
	}
	return edits
}
