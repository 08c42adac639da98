// Package lookup holds the ways of reading nested data that grains, pillar and match share.
package lookup

import (
	"errors"

	"brine/internal/pattern"
	"brine/internal/value"
)

// Or returns what a path such as "a:b" leads to, or else the fallback.
func Or(root any, path, delimiter string, fallback any) any {
	if found, ok := value.Traverse(root, path, delimiter); ok {
		return found
	}
	return fallback
}

// Paths maps each path to what Or gives for it.
func Paths(root any, paths []string, delimiter string, fallback any) *value.Dict {
	found := value.NewDict(len(paths))
	for _, path := range paths {
		found.Set(path, Or(root, path, delimiter, fallback))
	}
	return found
}

// Choice is the arguments of filter_by that follow the table and the fact's name.
type Choice struct {
	Merge   any `salt:"merge" doc:"A mapping to lay over the choice."`
	Default any `salt:"default" default:"default" doc:"The key to use when none matches."`
	Base    any `salt:"base" doc:"The key of a mapping to lay under the choice."`
}

// Pick returns the first entry of table whose key, as a glob, matches the fact or one of its items.
func (c Choice) Pick(table *value.Dict, facts *value.Dict, path string) (any, error) {
	chosen := firstMatch(table, Or(facts, path, "", value.ListOf()))
	if chosen == nil && value.Hashable(c.Default) {
		chosen = table.Get(c.Default)
	}
	if value.Truth(c.Base) && value.Hashable(c.Base) && table.Has(c.Base) {
		base, isMapping := table.Get(c.Base).(*value.Dict)
		over, fits := chosen.(*value.Dict)
		switch {
		case chosen == nil:
			chosen = table.Get(c.Base)
		case isMapping && !fits:
			return nil, errors.New("filter_by default and look-up values must both be dictionaries.")
		case isMapping:
			base = value.Clone(base)
			value.DeepUpdate(base, over, false)
			chosen = base
		}
	}
	return Overlay(chosen, c.Merge, false)
}

func firstMatch(table *value.Dict, fact any) any {
	candidates := []any{fact}
	if list, ok := fact.(*value.List); ok {
		candidates = list.Items()
	}
	for _, candidate := range candidates {
		for glob, entry := range table.Named() {
			if pattern.MatchGlob(glob, value.Str(candidate)) {
				if entry != nil {
					return entry
				}
				break
			}
		}
	}
	return nil
}

// Overlay applies filter_by's merge argument. As in Salt, it changes chosen itself.
func Overlay(chosen, merge any, mergeLists bool) (any, error) {
	if !value.Truth(merge) {
		return chosen, nil
	}
	over, ok := merge.(*value.Dict)
	if !ok {
		return nil, errors.New("filter_by merge argument must be a dictionary.")
	}
	if chosen == nil {
		return over, nil
	}
	dest, ok := chosen.(*value.Dict)
	if !ok {
		return nil, errors.New("Cannot update using non-dict types in dictupdate.update()")
	}
	dest = value.Thaw(dest)
	value.DeepUpdate(dest, value.Clone(over), mergeLists)
	return dest, nil
}
