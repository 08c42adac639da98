package beacons

import (
	"context"
	"fmt"

	"brine/internal/beacon"
	"brine/internal/fn"
	"brine/internal/mod/resident"
	"brine/internal/state"
	"brine/internal/value"
)

// States implements node.Module.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("beacon.present", "Keep a beacon running, with the other arguments as its options.", m.present),
		state.Def("beacon.absent", "Keep a beacon removed.", m.absent),
		state.Def("beacon.enabled", "Keep a beacon enabled.", m.switched(true, "enable", "Enabled %s from beacons", "%s not a configured beacon")),
		state.Def("beacon.disabled", "Keep a beacon disabled.", m.switched(false, "disable", "Disabled beacon %s.", "Job %s is not configured.")),
	}
}

type stateArgs struct {
	Name    string      `salt:"name,required" doc:"The beacon."`
	Save    bool        `salt:"save" doc:"Also write the beacons to minion.d/beacons.conf."`
	Options *value.Dict `salt:",kwargs"`
}

func (m *Module) current(ctx context.Context, call fn.Call, name string) (config any, exists bool, err error) {
	listed, err := m.Registry.Call(ctx, call, "beacons.list", nil, value.DictOf("return_yaml", false))
	all, _ := listed.Value.(*value.Dict)
	config, exists = all.Lookup(name)
	return config, exists, err
}

// plan calls a function on the beacon. The changes name what happened, if the function gives none.
func (m *Module) plan(ctx context.Context, call fn.Call, fun string, kwargs *value.Dict, comment, change string) (state.Plan, error) {
	plan, err := resident.Plan(ctx, m.Registry, call, "beacons."+fun, kwargs, fmt.Sprintf(comment, kwargs.Text("name")))
	if plan.Changes == nil {
		plan.Changes = value.DictOf(kwargs.Text("name"), change)
	}
	apply := plan.Apply
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		done, err := apply(ctx)
		if err == nil {
			done.Changes = plan.Changes
		}
		return done, err
	}
	return plan, err
}

func (m *Module) present(ctx context.Context, call fn.Call, a stateArgs) (state.Plan, error) {
	config := value.NewList(a.Options.Len())
	for key, setting := range a.Options.All() {
		config.Append(value.DictOf(key, setting))
	}
	kwargs, plan := value.DictOf("name", a.Name, "beacon_data", config), state.Unchanged("Job %s in correct state", a.Name)
	current, exists, err := m.current(ctx, call, a.Name)
	switch {
	case err != nil:
	case !exists:
		plan, err = m.plan(ctx, call, "add", kwargs, "Adding %s to beacons", "added")
	case !beacon.Same(current, config):
		plan, err = m.plan(ctx, call, "modify", kwargs, "Modifying %s in beacons", "modified")
	}
	if err != nil {
		return state.Plan{}, err
	}
	return m.saving(ctx, call, a, plan)
}

func (m *Module) absent(ctx context.Context, call fn.Call, a stateArgs) (state.Plan, error) {
	plan := state.Unchanged("%s not configured in beacons", a.Name)
	_, exists, err := m.current(ctx, call, a.Name)
	if exists {
		plan, err = m.plan(ctx, call, "delete", value.DictOf("name", a.Name), "Removed %s from beacons", "removed")
	}
	if err != nil {
		return state.Plan{}, err
	}
	return m.saving(ctx, call, a, plan)
}

// saving adds the work of save=True to a plan. It is done even if the beacon is as it should be, which may not yet be on disk.
func (m *Module) saving(ctx context.Context, call fn.Call, a stateArgs, plan state.Plan) (state.Plan, error) {
	if !a.Save {
		return plan, nil
	}
	if call.Test {
		plan.Comment += "\nBeacon " + a.Name + " would be saved"
		return plan, nil
	}
	save := func(ctx context.Context, comment string) (string, error) {
		_, err := resident.Ask(ctx, m.Registry, call, "beacons.save", nil)
		return comment + "\nBeacon " + a.Name + " saved", err
	}
	apply := plan.Apply
	if apply == nil {
		comment, err := save(ctx, plan.Comment)
		return state.Plan{Comment: comment}, err
	}
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		done, err := apply(ctx)
		if err == nil {
			done.Comment, err = save(ctx, done.Comment)
		}
		return done, err
	}
	return plan, nil
}

func (m *Module) switched(on bool, verb, changed, missing string) func(context.Context, fn.Call, stateArgs) (state.Plan, error) {
	return func(ctx context.Context, call fn.Call, a stateArgs) (state.Plan, error) {
		config, exists, err := m.current(ctx, call, a.Name)
		plan := state.Unchanged("Beacon %s is already %sd", a.Name, verb)
		switch {
		case !exists:
			plan = state.Unchanged(missing, a.Name)
		case beacon.IsEnabled(config) != on:
			plan, err = m.plan(ctx, call, verb+"_beacon", value.DictOf("name", a.Name), changed, verb+"d")
		}
		if err != nil {
			return state.Plan{}, err
		}
		return m.saving(ctx, call, a, plan)
	}
}
