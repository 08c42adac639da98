// Package grains is the grains.* functions and states.
package grains

import (
	"context"
	"strings"

	"brine/internal/fn"
	"brine/internal/lookup"
	"brine/internal/value"
)

// Store is the machine whose grains change.
type Store interface {
	Grains() *value.Dict
	// GrainsFile is the path of the static grains.
	GrainsFile() string
	// EditGrains makes all until done one step, which starts from what that file holds.
	EditGrains(ctx context.Context) (done func(), err error)
	// GrainsEdited takes up a change of that file.
	GrainsEdited(ctx context.Context, refreshPillar bool) error
}

// Module reads and sets grains.
type Module struct {
	store Store
}

// New returns the module.
func New(store Store) *Module { return &Module{store: store} }

// Funcs declares the functions.
func (m *Module) Funcs() []fn.Func {
	getter := fn.Def("grains.get", "Return one grain.", get)
	return []fn.Func{
		getter, getter.Alias("grains.fetch"),
		fn.Def("grains.has_value", "Report whether a grain exists.", hasValue),
		fn.Def("grains.equals", "Report whether a grain reads the same as a value.", equals),
		fn.Def("grains.items", "Return all grains.", items),
		fn.Def("grains.item", "Return several grains.", item),
		fn.Def("grains.ls", "List the names of the grains.", ls),
		fn.Def("grains.filter_by", "Choose an entry of a table by a grain.", filterBy),
		fn.Def("grains.setvals", "Set several top-level grains in the grains file.", locked(m, m.setvals)),
		fn.Def("grains.setval", "Set a top-level grain in the grains file.", locked(m, m.setval)),
		fn.Def("grains.set", "Set a grain, nested or not.", locked(m, m.set)),
		fn.Def("grains.append", "Add to a grain that is a list.", locked(m, m.appendItem)),
		fn.Def("grains.remove", "Remove an item from a grain that is a list.", locked(m, m.removeItem)),
		fn.Def("grains.delval", "Set a grain to None, or delete it.", locked(m, m.delval)),
		fn.Def("grains.delkey", "Delete a grain.", locked(m, m.delkey)),
	}
}

type getArgs struct {
	Key       string `salt:"key,required" doc:"A path such as site:rack."`
	Default   any    `salt:"default" default:""`
	Delimiter string `salt:"delimiter" default:":"`
	Ordered   bool   `salt:"ordered" default:"True"`
}

func get(_ context.Context, call fn.Call, a getArgs) (any, error) {
	return value.Thaw(lookup.Or(call.Grains, a.Key, a.Delimiter, a.Default)), nil
}

type keyArgs struct {
	Key string `salt:"key,required"`
}

func hasValue(_ context.Context, call fn.Call, a keyArgs) (bool, error) {
	_, ok := value.Traverse(call.Grains, a.Key, "")
	return ok, nil
}

type equalsArgs struct {
	keyArgs
	Value any `salt:"value,required"`
}

func equals(_ context.Context, call fn.Call, a equalsArgs) (bool, error) {
	return value.Str(a.Value) == value.Str(lookup.Or(call.Grains, a.Key, "", "")), nil
}

type itemsArgs struct {
	Sanitize bool `salt:"sanitize" doc:"Hide the host's names and serial number."`
}

func items(_ context.Context, call fn.Call, a itemsArgs) (*value.Dict, error) {
	return a.show(call.Grains.Copy()), nil
}

func (a itemsArgs) show(grains *value.Dict) *value.Dict {
	if !a.Sanitize {
		return grains
	}
	serial := value.Str(grains.Get("serialnumber"))
	kept := len(serial) * 3 / 4
	for name, hidden := range map[string]string{
		"serialnumber": serial[:kept] + strings.Repeat("X", len(serial)-kept),
		"domain":       "DOMAINNAME", "fqdn": "MINION.DOMAINNAME", "id": "MINION.DOMAINNAME",
		"host": "MINION", "localhost": "MINION", "nodename": "MINION",
	} {
		if grains.Has(name) {
			grains.Set(name, hidden)
		}
	}
	return grains
}

type itemArgs struct {
	Keys      []string `salt:",args"`
	Default   any      `salt:"default" default:""`
	Delimiter string   `salt:"delimiter" default:":"`
	itemsArgs
	Ignored *value.Dict `salt:",kwargs"`
}

func item(_ context.Context, call fn.Call, a itemArgs) (*value.Dict, error) {
	return a.show(lookup.Paths(call.Grains, a.Keys, a.Delimiter, a.Default)), nil
}

func ls(_ context.Context, call fn.Call, _ fn.None) (*value.List, error) {
	return call.Grains.Sorted().Keys(), nil
}

type filterByArgs struct {
	Table *value.Dict `salt:"lookup_dict,required"`
	Grain string      `salt:"grain" default:"os_family"`
	lookup.Choice
}

func filterBy(_ context.Context, call fn.Call, a filterByArgs) (any, error) {
	return a.Pick(a.Table, call.Grains, a.Grain)
}
