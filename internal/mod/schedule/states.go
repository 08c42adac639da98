package schedule

import (
	"context"
	"errors"

	"brine/internal/fn"
	"brine/internal/layered"
	"brine/internal/mod/resident"
	"brine/internal/state"
	"brine/internal/value"
)

// States implements node.Module.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("schedule.present", "Keep a job scheduled, with the arguments of schedule.add.", m.present),
		state.Def("schedule.absent", "Keep a job out of the schedule.", m.absent),
		state.Def("schedule.enabled", "Keep a job enabled.", m.switched(true, "schedule.enable_job", "Enabled")),
		state.Def("schedule.disabled", "Keep a job disabled.", m.switched(false, "schedule.disable_job", "Disabled")),
	}
}

type stateArgs struct {
	Name    string      `salt:"name,required" doc:"The job."`
	Persist bool        `salt:"persist" default:"True" doc:"Also write minion.d/_schedule.conf."`
	Offline bool        `salt:"offline" doc:"Change only that file, without asking the minion."`
	Rest    *value.Dict `salt:",kwargs"`
}

// current is the job's entry, or nil.
func (m *Module) current(ctx context.Context, call fn.Call, a stateArgs) (*value.Dict, error) {
	result, err := m.Registry.Call(ctx, call, "schedule.list", nil, value.DictOf("show_all", true, "return_yaml", false, "offline", a.Offline))
	all, _ := result.Value.(*value.Dict)
	return all.Dict(a.Name), err
}

func (m *Module) plan(ctx context.Context, call fn.Call, a stateArgs, fun, comment string) (state.Plan, error) {
	kwargs := value.DictOf("name", a.Name, "persist", a.Persist, "offline", a.Offline)
	kwargs.Update(a.Rest)
	return resident.Plan(ctx, m.Registry, call, fun, kwargs, comment)
}

func (m *Module) present(ctx context.Context, call fn.Call, a stateArgs) (state.Plan, error) {
	wanted, problem := m.entryOf(a.Name, a.Rest)
	if problem != "" {
		return state.Plan{}, errors.New(problem)
	}
	switch current, err := m.current(ctx, call, a); {
	case err != nil:
		return state.Plan{}, err
	case current == nil:
		return m.plan(ctx, call, a, "schedule.add", "Adding new job "+a.Name+" to schedule")
	case !value.Equal(current, wanted):
		return m.plan(ctx, call, a, "schedule.modify", "Modifying job "+a.Name+" in schedule")
	}
	return state.Unchanged("Job %s in correct state", a.Name), nil
}

func (m *Module) absent(ctx context.Context, call fn.Call, a stateArgs) (state.Plan, error) {
	if current, err := m.current(ctx, call, a); current == nil {
		return state.Unchanged("Job %s not present in schedule", a.Name), err
	}
	return m.plan(ctx, call, a, "schedule.delete", "Removed job "+a.Name+" from schedule")
}

func (m *Module) switched(on bool, fun, did string) func(context.Context, fn.Call, stateArgs) (state.Plan, error) {
	return func(ctx context.Context, call fn.Call, a stateArgs) (state.Plan, error) {
		switch current, err := m.current(ctx, call, a); {
		case current == nil:
			return state.Unchanged("Job %s not present in schedule", a.Name), err
		case layered.Enabled(current) == on:
			return state.Unchanged("Job %s in correct state", a.Name), nil
		}
		return m.plan(ctx, call, a, fun, did+" job "+a.Name+" from schedule")
	}
}
