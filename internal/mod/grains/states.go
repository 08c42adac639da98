package grains

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// States declares the states.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("grains.exists", "Fail unless a grain exists.", withPath(m.exists)).Strict(),
		state.Def("grains.present", "Keep a grain at a value.", withPath(m.present)).Strict(),
		state.Def("grains.absent", "Keep a grain None, or deleted.", withPath(m.absent)).Strict(),
		state.Def("grains.list_present", "Keep values in a grain that is a list.", withPath(m.listPresent)).Strict(),
		state.Def("grains.list_absent", "Keep values out of a grain that is a list.", withPath(m.listAbsent)).Strict(),
		state.Def("grains.append", "Keep a value in an existing grain that is a list.", withPath(m.appended)).Strict(),
	}
}

type named struct {
	Name      string `salt:"name,required"`
	Delimiter string `salt:"delimiter" default:":"`
}

func (n named) path() string { return strings.ReplaceAll(n.Name, cmp.Or(n.Delimiter, ":"), ":") }

// withPath reports a state under its grain's path, written with colons.
func withPath[A interface{ path() string }](look func(context.Context, fn.Call, A) (state.Plan, error)) func(context.Context, fn.Call, A) (state.Plan, error) {
	return func(ctx context.Context, call fn.Call, a A) (state.Plan, error) {
		plan, err := look(ctx, call, a)
		plan.Name = a.path()
		return plan, err
	}
}

type valued struct {
	named
	Value any `salt:"value,required"`
}

func (m *Module) find(call fn.Call, n named) (any, bool) {
	return value.Traverse(m.current(call), n.path(), ":")
}

func (m *Module) exists(_ context.Context, call fn.Call, a named) (state.Plan, error) {
	if _, ok := m.find(call, a); !ok {
		return state.Plan{Comment: "Grain does not exist", Failed: true}, nil
	}
	return state.Unchanged("Grain exists"), nil
}

// setting applies grains.set, and reports success in the given words. Nil changes means those of the call.
func (m *Module) setting(call fn.Call, a setArgs, comment string, changes *value.Dict) func(context.Context) (state.Done, error) {
	a.Delimiter = ":"
	return func(ctx context.Context) (state.Done, error) {
		result, err := locked(m, m.set)(ctx, call, a)
		if err != nil || !result.Result {
			return state.Done{Comment: result.Comment, Failed: true}, err
		}
		return state.Done{Comment: comment, Changes: cmp.Or(changes, result.Changes)}, nil
	}
}

type presentArgs struct {
	valued
	Force bool `salt:"force"`
}

func (m *Module) present(_ context.Context, call fn.Call, a presentArgs) (state.Plan, error) {
	name := a.path()
	old, exists := m.find(call, a.named)
	if exists && value.Equal(old, a.Value) {
		return state.Unchanged("Grain is already set"), nil
	}
	plan := state.Plan{Comment: "Grain " + name + " is set to be added", Changes: value.DictOf("new", name)}
	if exists {
		plan.Comment, plan.Changes = "Grain "+name+" is set to be changed", value.DictOf("changed", value.DictOf(name, a.Value))
	}
	plan.Apply = m.setting(call, setArgs{Key: name, Value: a.Value, Force: a.Force}, "Set grain "+name+" to "+value.Str(a.Value), nil)
	return plan, nil
}

type absentArgs struct {
	named
	Destructive bool `salt:"destructive" doc:"Delete the grain instead of setting it to None."`
	Force       bool `salt:"force"`
}

func (m *Module) absent(_ context.Context, call fn.Call, a absentArgs) (state.Plan, error) {
	name := a.path()
	old, exists := m.find(call, a.named)
	forecast, outcome := "Grain "+name+" is set to be deleted", "Grain "+name+" was deleted"
	changes := value.DictOf("deleted", name)
	switch {
	case !exists:
		return state.Unchanged("Grain %s does not exist", name), nil
	case a.Destructive:
	case old == nil:
		return state.Unchanged("Grain is already set"), nil
	default:
		forecast, outcome = "Value for grain "+name+" is set to be deleted (None)", "Value for grain "+name+" was set to None"
		changes = value.DictOf("grain", name, "value", nil)
	}
	apply := m.setting(call, setArgs{Key: name, Force: a.Force, Destructive: a.Destructive}, outcome, changes)
	return state.Plan{Comment: forecast, Changes: changes, Apply: apply}, nil
}

func invalidList(name string) error { return fmt.Errorf("Grain %s is not a valid list", name) }

// appending adds items to a grain, which becomes a list if it is not one.
func (m *Module) appending(ctx context.Context, call fn.Call, name string, items ...any) (any, error) {
	done, err := m.store.EditGrains(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	list := value.ListOf()
	if grain := m.own(call, name, ":", nil); grain != nil {
		list.Append(each(grain)...)
	}
	list.Append(items...)
	return m.saveList(ctx, call, name, ":", list)
}

func (m *Module) listPresent(_ context.Context, call fn.Call, a valued) (state.Plan, error) {
	name := a.path()
	grain, exists := m.find(call, a.named)
	list, ok := grain.(*value.List)
	if !ok && grain != nil {
		return state.Plan{}, invalidList(name)
	}
	lacking, held := value.ListOf(), value.ListOf()
	for _, item := range each(a.Value) {
		if list.Contains(item) || lacking.Contains(item) {
			held.Append(item)
		} else {
			lacking.Append(item)
		}
	}
	if lacking.Len() == 0 {
		return state.Unchanged("Value %s is already in grain %s (or pending)", value.Str(a.Value), name), nil
	}
	shown, preface := value.Str(a.Value), ""
	if held.Len() > 0 {
		shown = lacking.String()
		preface = fmt.Sprintf("Removed value %s from update due to value found in \"%s\" (or pending).\n", held, name)
	}
	if !exists {
		grain = ""
	}
	plan := state.Plan{Comment: "Grain " + name + " is set to be added", Changes: value.DictOf("new", grain)}
	if list.Len() > 0 {
		plan.Comment = "Value " + shown + " is set to be appended to grain " + name
	}
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		saved, err := m.appending(ctx, call, name, lacking.Items()...)
		if err != nil {
			return state.Done{}, err
		}
		return state.Done{Comment: preface + "Append value " + shown + " to grain " + name, Changes: value.DictOf("new", saved)}, nil
	}
	return plan, nil
}

func (m *Module) listAbsent(_ context.Context, call fn.Call, a valued) (state.Plan, error) {
	name := a.path()
	grain, _ := m.find(call, a.named)
	list, ok := grain.(*value.List)
	if !value.Truth(grain) {
		return state.Unchanged("Grain %s does not exist", name), nil
	}
	if !ok {
		return state.Plan{}, invalidList(name)
	}
	describe := func(held string) string {
		var lines []string
		for _, item := range each(a.Value) {
			format := "Value %s is absent from grain %s"
			if list.Contains(item) {
				format = held
			}
			lines = append(lines, fmt.Sprintf(format, value.Str(item), name))
		}
		return strings.Join(lines, "\n")
	}
	doomed := value.ListOf()
	for _, item := range each(a.Value) {
		if list.Contains(item) {
			doomed.Append(item)
		}
	}
	plan := state.Plan{Comment: describe("Value %s in grain %s is set to be deleted")}
	if doomed.Len() == 0 {
		return plan, nil
	}
	plan.Changes = value.DictOf("deleted", doomed)
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		for _, item := range doomed.Items() {
			if _, err := locked(m, m.removeItem)(ctx, call, removeArgs{keyAndValue{name, item}, ":"}); err != nil {
				return state.Done{}, err
			}
		}
		return state.Done{Comment: describe("Value %s was deleted from grain %s"), Changes: plan.Changes}, nil
	}
	return plan, nil
}

type appendedArgs struct {
	valued
	Convert bool `salt:"convert" doc:"Make a list of a grain that is not one."`
}

func (m *Module) appended(_ context.Context, call fn.Call, a appendedArgs) (state.Plan, error) {
	name, shown := a.path(), value.Str(a.Value)
	grain, exists := m.find(call, a.named)
	list, isList := grain.(*value.List)
	plan := state.Plan{Comment: "Value " + shown + " in grain " + name + " is set to be added", Changes: value.DictOf("added", a.Value)}
	switch {
	case !exists:
		return state.Plan{}, fmt.Errorf("Grain %s does not exist", name)
	case list.Contains(a.Value):
		return state.Unchanged("Value %s is already in the list for grain %s", shown, name), nil
	case !isList && !a.Convert:
		return state.Plan{}, invalidList(name)
	case !isList:
		plan.Comment = "Grain " + name + " is set to be converted to list and value " + shown + " will be added"
	}
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		items := []any{a.Value}
		if isList {
			items = each(a.Value)
		}
		if _, err := m.appending(ctx, call, name, items...); err != nil {
			return state.Done{}, err
		}
		return state.Done{Comment: "Value " + shown + " was added to grain " + name, Changes: plan.Changes}, nil
	}
	return plan, nil
}
