package grains

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/lookup"
	"brine/internal/value"
)

func locked[A, R any](m *Module, edit func(context.Context, fn.Call, A) (R, error)) func(context.Context, fn.Call, A) (R, error) {
	return func(ctx context.Context, call fn.Call, a A) (R, error) {
		done, err := m.store.EditGrains(ctx)
		if err != nil {
			return *new(R), err
		}
		defer done()
		return edit(ctx, call, a)
	}
}

func rewrite(path string, change func(*value.Dict)) error {
	static, err := config.ReadMapping(path)
	if err != nil {
		return fmt.Errorf("Unable to read existing grains file: %w", err)
	}
	change(static)
	return atomicfile.Write(path, []byte(codec.DumpYAML(static, codec.YAMLOptions{SortKeys: true})), atomicfile.Options{Perm: 0o644})
}

type overriddenKey struct{}

// overridden holds, by name, the job's edits that the grains option hides. Each is a mapping of that name, or an empty one.
func overridden(call fn.Call) *sync.Map {
	edits, _ := fn.Remember(call.Memo, overriddenKey{}, func() (*sync.Map, error) { return new(sync.Map), nil })
	return edits
}

// current is the machine's grains, which other jobs may have changed, with all of this job's edits.
func (m *Module) current(call fn.Call) *value.Dict {
	grains := m.store.Grains().Copy()
	for name, edit := range overridden(call).Range {
		grains.Delete(name)
		grains.Update(edit.(*value.Dict))
	}
	return grains
}

// own returns a copy of a current grain, for changing.
func (m *Module) own(call fn.Call, path, delimiter string, fallback any) any {
	return value.Clone(lookup.Or(m.current(call), path, delimiter, fallback))
}

type saving struct {
	Destructive   bool `salt:"destructive" doc:"Delete a grain whose value is None."`
	RefreshPillar bool `salt:"refresh_pillar" default:"True"`
}

type setvalsArgs struct {
	Grains *value.Dict `salt:"grains,required"`
	saving
}

func (m *Module) setvals(ctx context.Context, call fn.Call, a setvalsArgs) (*value.Dict, error) {
	apply := func(to *value.Dict) {
		for name, grain := range a.Grains.All() {
			if grain == nil && a.Destructive {
				to.Delete(name)
			} else {
				to.Set(name, value.Clone(grain))
			}
		}
	}
	if err := rewrite(m.store.GrainsFile(), apply); err != nil {
		return nil, err
	}
	if call.Grains != nil && !call.Grains.Frozen() {
		apply(call.Grains) // the rest of a state run sees the change
	}
	err := m.store.GrainsEdited(ctx, a.RefreshPillar)
	for name, grain := range a.Grains.Named() {
		overridden(call).Delete(name)
		now, exists := m.store.Grains().Lookup(name)
		if deleted := grain == nil && a.Destructive; deleted && exists {
			overridden(call).Store(name, value.NewDict(0))
		} else if !deleted && (!exists || !value.Equal(now, grain)) {
			overridden(call).Store(name, value.DictOf(name, value.Clone(grain)))
		}
	}
	return a.Grains, err
}

type keyAndValue struct {
	Key   string `salt:"key,required"`
	Value any    `salt:"val,required"`
}

type setvalArgs struct {
	keyAndValue
	saving
}

func (m *Module) setval(ctx context.Context, call fn.Call, a setvalArgs) (*value.Dict, error) {
	return m.setvals(ctx, call, setvalsArgs{value.DictOf(a.Key, a.Value), a.saving})
}

// saveList stores a list at a path, inside copies of the mappings and lists above it.
func (m *Module) saveList(ctx context.Context, call fn.Call, path, delimiter string, list *value.List) (any, error) {
	var grain any = list
	for at := strings.LastIndex(path, delimiter); at >= 0 && delimiter != ""; at = strings.LastIndex(path, delimiter) {
		name := path[at+len(delimiter):]
		path = path[:at]
		switch parent := m.own(call, path, delimiter, value.NewDict(0)).(type) {
		case *value.Dict:
			parent.Set(keyIn(parent, name), grain)
			grain = parent
		case *value.List:
			grain = setInList(parent, name, grain)
		default:
			return nil, fmt.Errorf("the grain %s is not a mapping", path)
		}
	}
	return m.setvals(ctx, call, setvalsArgs{value.DictOf(path, grain), saving{RefreshPillar: true}})
}

type appendArgs struct {
	keyAndValue
	Convert   bool   `salt:"convert" doc:"Make a list of a grain that is not one."`
	Delimiter string `salt:"delimiter" default:":"`
}

func (m *Module) appendItem(ctx context.Context, call fn.Call, a appendArgs) (any, error) {
	grain := m.own(call, a.Key, a.Delimiter, value.ListOf())
	list, ok := grain.(*value.List)
	switch {
	case !ok && !a.Convert:
		return notAList(a.Key), nil
	case grain == nil:
		list = value.ListOf()
	case !ok:
		list = value.ListOf(grain)
	}
	if list.Contains(a.Value) {
		return fmt.Sprintf("The val %s was already in the list %s", value.Str(a.Value), a.Key), nil
	}
	list.Append(each(a.Value)...)
	return m.saveList(ctx, call, a.Key, a.Delimiter, list)
}

func notAList(key string) string { return "The key " + key + " is not a valid list" }

// each is a list's items, or else the value alone.
func each(v any) []any {
	if list, ok := v.(*value.List); ok {
		return list.Items()
	}
	return []any{v}
}

type removeArgs struct {
	keyAndValue
	Delimiter string `salt:"delimiter" default:":"`
}

func (m *Module) removeItem(ctx context.Context, call fn.Call, a removeArgs) (any, error) {
	list, ok := m.own(call, a.Key, a.Delimiter, value.ListOf()).(*value.List)
	if !ok {
		return notAList(a.Key), nil
	}
	at := list.Index(a.Value)
	if at < 0 {
		return fmt.Sprintf("The val %s was not in the list %s", value.Str(a.Value), a.Key), nil
	}
	list.Splice(at, at+1)
	return m.saveList(ctx, call, a.Key, a.Delimiter, list)
}

type setArgs struct {
	Key         string `salt:"key,required"`
	Value       any    `salt:"val" default:""`
	Force       bool   `salt:"force" doc:"Replace a list or a mapping, or replace with one."`
	Destructive bool   `salt:"destructive" doc:"Delete the grain if the value is None."`
	Delimiter   string `salt:"delimiter" default:":"`
}

type setResult struct {
	Comment string      `salt:"comment"`
	Changes *value.Dict `salt:"changes"`
	Result  bool        `salt:"result"`
}

func refused(format string, args ...any) setResult {
	return setResult{Comment: fmt.Sprintf(format+" Use 'force=True' to overwrite.", args...), Changes: value.NewDict(0)}
}

func (m *Module) set(ctx context.Context, call fn.Call, a setArgs) (setResult, error) {
	old, exists := value.Traverse(m.current(call), a.Key, a.Delimiter)
	deleting := a.Value == nil && a.Destructive
	switch {
	case exists && value.Equal(old, a.Value) && !deleting:
		return setResult{Comment: "Grain is already set", Changes: value.NewDict(0), Result: true}, nil
	case a.Force || old == nil:
	case !value.Hashable(old):
		return refused("The key '%s' exists but is a dict or a list.", a.Key), nil
	case !value.Hashable(a.Value):
		return refused("The key '%s' exists and the given value is a dict or a list.", a.Key), nil
	}
	path, grain := a.Key, a.Value
	for at := strings.LastIndex(path, a.Delimiter); at >= 0 && a.Delimiter != ""; at = strings.LastIndex(path, a.Delimiter) {
		name := path[at+len(a.Delimiter):]
		path = path[:at]
		switch parent := m.own(call, path, a.Delimiter, value.NewDict(0)).(type) {
		case *value.Dict:
			key := keyIn(parent, name)
			if parent.Set(key, grain); grain == nil && a.Destructive {
				parent.Delete(key)
			}
			grain = parent
		case *value.List:
			grain = setInList(parent, name, grain)
		default:
			if parent != name && !a.Force {
				return refused("The key '%s' value is '%s', which is different from the provided key '%s'.", path, value.Str(parent), name), nil
			}
			grain = value.DictOf(name, grain)
		}
	}
	changes, err := m.setvals(ctx, call, setvalsArgs{value.DictOf(path, grain), saving{a.Destructive, true}})
	return setResult{Changes: changes, Result: true}, err
}

// keyIn is the key that a step of a path reads: 80 for "80", if the mapping has the number and not the text.
func keyIn(parent *value.Dict, step string) any {
	if !parent.Has(step) {
		for key := range parent.All() {
			if _, reads := value.Traverse(value.DictOf(key, true), step, "\x00"); reads {
				return key
			}
		}
	}
	return step
}

func setInList(list *value.List, name string, grain any) *value.List {
	// An index on the way to a deeper grain names the item that was read.
	if index, err := strconv.Atoi(name); err == nil && index >= -list.Len() && index < list.Len() {
		if index = (index + list.Len()) % list.Len(); !value.Hashable(grain) && !value.Hashable(list.At(index)) && !keyed(list, name) {
			list.Set(index, grain)
			return list
		}
	}
	placed := false
	for i, item := range list.Items() {
		if dict, ok := item.(*value.Dict); ok && dict.Has(keyIn(dict, name)) {
			dict.Set(keyIn(dict, name), grain)
			placed = true
		} else if item == name {
			list.Set(i, value.DictOf(name, grain))
			placed = true
		}
	}
	if !placed {
		list.Append(value.DictOf(name, grain))
	}
	return list
}

// keyed reports whether a mapping in the list has the step as a key, which wins over an index.
func keyed(list *value.List, step string) bool {
	return slices.ContainsFunc(list.Items(), func(item any) bool {
		dict, ok := item.(*value.Dict)
		return ok && dict.Has(keyIn(dict, step))
	})
}

type delvalArgs struct {
	keyArgs
	Destructive bool `salt:"destructive"`
	Force       bool `salt:"force"`
}

func (m *Module) delval(ctx context.Context, call fn.Call, a delvalArgs) (setResult, error) {
	return m.set(ctx, call, setArgs{Key: a.Key, Force: a.Force, Destructive: a.Destructive, Delimiter: ":"})
}

type delkeyArgs struct {
	keyArgs
	Force bool `salt:"force"`
}

func (m *Module) delkey(ctx context.Context, call fn.Call, a delkeyArgs) (setResult, error) {
	return m.delval(ctx, call, delvalArgs{a.keyArgs, true, a.Force})
}
