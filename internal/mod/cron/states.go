package cron

import (
	"context"
	"fmt"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// States lists the state functions.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("cron.present", "Keep a job in a user's crontab.", m.present),
		state.Def("cron.absent", "Keep a job out of a user's crontab.", m.absent),
		state.Def("cron.env_present", "Keep a variable in a user's crontab.", func(ctx context.Context, call fn.Call, a envArgs) (state.Plan, error) {
			return m.plan(ctx, call, "Cron env", a.Name, a.User, assigning(a.Name, a.Value.Value))
		}),
		state.Def("cron.env_absent", "Keep a variable out of a user's crontab.", func(ctx context.Context, call fn.Call, a envArgs) (state.Plan, error) {
			return m.plan(ctx, call, "Cron env", a.Name, a.User, unassigning(a.Name))
		}),
	}
}

type jobArgs struct {
	Name string `salt:"name,required" doc:"The command."`
	User string `salt:"user" default:"root"`
	schedule
	remarks
	Identifier bind.Optional[any] `salt:"identifier" doc:"What tells this job from others when its command changes. By default, the command."`
	Special    string             `salt:"special" doc:"A schedule such as @daily or @reboot, in place of the time fields."`
}

func (a jobArgs) wanted() job {
	identifier, when := strings.TrimSpace(a.Name), a.fields()
	if given := a.Identifier; given.Given && given.Value == nil {
		identifier = ""
	} else if given.Given && given.Value != false {
		identifier = value.Str(given.Value)
	}
	if a.Special != "" {
		when = []string{a.Special}
	}
	return a.job(when, a.Name, identifier)
}

type envArgs struct {
	Name  string                `salt:"name,required"`
	Value bind.Optional[string] `salt:"value"`
	User  string                `salt:"user" default:"root"`
}

func (m *Module) present(ctx context.Context, call fn.Call, a jobArgs) (state.Plan, error) {
	wanted := a.wanted()
	return m.plan(ctx, call, "Cron", wanted.command, a.User, setting(wanted))
}

func (m *Module) absent(ctx context.Context, call fn.Call, a jobArgs) (state.Plan, error) {
	unwanted := a.wanted()
	if a.Special == "" {
		unwanted.when = nil
	}
	return m.plan(ctx, call, "Cron", unwanted.command, a.User, removing(unwanted))
}

func (m *Module) plan(ctx context.Context, call fn.Call, kind, name, owner string, apply change) (state.Plan, error) {
	_, result, err := try(ctx, owner, apply)
	subject := kind + " " + name
	plan := state.Plan{Name: name, Comment: subject + " already " + string(result)}
	if result == wasAbsent && call.Test {
		plan.Comment = subject + " is absent"
	}
	if err != nil || result == wasThere || result == wasAbsent {
		return plan, err
	}
	verb := map[outcome]string{added: "added", updated: "updated", removed: "removed"}[result]
	where := map[outcome]string{added: " to " + owner + "'s crontab", removed: " from " + owner + "'s crontab"}[result]
	plan.Comment = subject + " is set to be " + verb
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		if _, err := m.edit(ctx, owner, apply); err != nil {
			return state.Done{}, fmt.Errorf("%s for user %s failed to commit with error \n%w", subject, owner, err)
		}
		return state.Done{Comment: subject + " " + verb + where, Changes: value.DictOf(owner, name)}, nil
	}
	return plan, nil
}
