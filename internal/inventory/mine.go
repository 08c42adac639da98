package inventory

import (
	"slices"
	"strings"

	"brine/internal/value"
)

// Reader is who asks for mine data. The zero value is the master, which sees all.
type Reader struct {
	// ID is what an entry's allow_tgt must match.
	ID string
	// Allowed, unless nil, says which functions may be read.
	Allowed func(function string) bool
}

// MineGet returns {minion: value} for one function, or {function: {minion: value}}
// for a list or comma-separated names.
func (v *Inventory) MineGet(q Query, functions any, reader Reader) (*value.Dict, error) {
	list, several := functions.(*value.List)
	names := list.Strings()
	if !several {
		names = strings.Split(value.Str(functions), ",")
		several = len(names) > 1
	}
	if reader.Allowed != nil {
		names = slices.DeleteFunc(names, func(name string) bool { return !reader.Allowed(name) })
	}
	selected, err := v.Select(q)
	if err != nil {
		return nil, err
	}
	found := value.NewDict(0)
	for _, id := range selected.Minions {
		mine, err := v.Get(Mine, id)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			entry, visible := mine.Lookup(name)
			if visible {
				entry, visible = v.reveal(entry, reader.ID)
			}
			if visible && !found.Has(name) {
				found.Set(name, value.NewDict(0))
			}
			if visible {
				found.Dict(name).Set(id, entry)
			}
		}
	}
	if several || found.Len() == 0 {
		return found, nil
	}
	return found.Dict(names[0]), nil
}

func (v *Inventory) reveal(entry any, reader string) (bare any, visible bool) {
	guarded, _ := entry.(*value.Dict)
	if !guarded.Has("__saltmine_acl__") {
		return entry, true
	}
	if reader == "" || !guarded.Has("allow_tgt") {
		return guarded.Get("__data__"), true
	}
	allowed, err := v.Matches(Query{Tgt: guarded.Get("allow_tgt"), TgtType: guarded.Text("allow_tgt_type")}, reader)
	return guarded.Get("__data__"), allowed && err == nil
}
