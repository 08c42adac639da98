package service

import (
	"context"
	"fmt"
	"time"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/clock"
	"brine/internal/host/initsys"
	"brine/internal/state"
	"brine/internal/value"
)

// States lists the state functions.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("service.running", "Keep a service running. A watched change restarts or reloads it.", m.running).
			OnWatch(state.Def("service.mod_watch", "", m.refreshed)),
		state.Def("service.dead", "Keep a service stopped.", m.dead).
			OnWatch(state.Def("service.mod_watch", "", m.stopped)),
		state.Def("service.enabled", "Make a service start at boot.", m.bootState(true)),
		state.Def("service.disabled", "Keep a service from starting at boot.", m.bootState(false)),
		state.Def("service.masked", "Keep a systemd unit masked.", m.maskState(true)),
		state.Def("service.unmasked", "Keep a systemd unit unmasked.", m.maskState(false)),
	}
}

type stateArgs struct {
	Name      string        `salt:"name,required" doc:"A unit or an init script."`
	Enable    *bool         `salt:"enable" doc:"Whether it starts at boot. None leaves that alone."`
	Sig       string        `salt:"sig" doc:"As for service.status."`
	InitDelay time.Duration `salt:"init_delay" doc:"Seconds to wait after acting."`
	Reload    bool          `salt:"reload" default:"False" doc:"On a watched change, reload instead of restarting."`
	Force     bool          `salt:"force" default:"False" doc:"With reload, use force_reload."`
	// FullRestart is a plain restart, as it is for Salt under systemd and SysV.
	FullRestart bool `salt:"full_restart" default:"False"`
	actionOptions
	Enabled bind.Optional[any] `salt:"enabled" doc:"A slip for enable, and refused."`
}

// goal holds what differs between service.running and service.dead.
type goal struct {
	up                                   bool
	action                               initsys.Action
	word, past, forecast, done, failedTo string
}

func (m *Module) running(ctx context.Context, _ fn.Call, a stateArgs) (state.Plan, error) {
	plan, err := m.reach(ctx, a, goal{true, initsys.Start, "running", "started", "start", "Started service %s", "start"})
	if err != nil || !a.Unmask || m.systemd == nil {
		return plan, err
	}
	unmask, err := m.maskState(false)(ctx, fn.Call{}, maskArgs{Name: a.Name, Runtime: a.UnmaskRuntime})
	return andThen(plan, unmask), err
}

func (m *Module) dead(ctx context.Context, _ fn.Call, a stateArgs) (state.Plan, error) {
	return m.reach(ctx, a, goal{false, initsys.Stop, "dead", "stopped", "be killed", "Service %s was killed", "die"})
}

// andThen joins the plan of a service with that of its mask.
func andThen(first, second state.Plan) state.Plan {
	if first.Apply == nil && second.Apply == nil {
		return state.Unchanged("%s\n%s", first.Comment, second.Comment)
	}
	return state.Plan{Comment: first.Comment + "\n" + second.Comment, Apply: func(ctx context.Context) (state.Done, error) {
		done, err := carryOut(ctx, first)
		if err != nil {
			return done, err
		}
		next, err := carryOut(ctx, second)
		done.Comment += "\n" + next.Comment
		if done.Changes.Len() == 0 {
			done.Changes = next.Changes
		}
		return done, err
	}}
}

func carryOut(ctx context.Context, plan state.Plan) (state.Done, error) {
	if plan.Apply == nil {
		return state.Done{Comment: plan.Comment}, nil
	}
	return plan.Apply(ctx)
}

func (m *Module) reach(ctx context.Context, a stateArgs, g goal) (state.Plan, error) {
	if a.Enabled.Given {
		return state.Plan{}, fmt.Errorf(`Service %s uses non-existent option "enabled".  Perhaps "enable" option was intended?`, a.Name)
	}
	if m.offline() {
		return state.Unchanged("Running in OFFLINE mode. Nothing to do"), nil
	}
	if exists, err := m.manager.Available(ctx, a.Name); err != nil || !exists {
		return notPresent(a.Name, g.past, g.up), err
	}
	up, err := m.isUp(ctx, a.Name, a.Sig)
	if err != nil {
		return state.Plan{}, err
	}
	if up != g.up {
		return state.Plan{
			Comment: fmt.Sprintf("Service %s is set to %s", a.Name, g.forecast),
			Apply:   func(ctx context.Context) (state.Done, error) { return m.toggle(ctx, a, g) },
		}, nil
	}
	if a.Enable != nil {
		if plan, err := m.bootPlan(ctx, a, *a.Enable, "in the desired state"); err != nil || plan.Apply != nil {
			return plan, err
		}
	}
	return state.Unchanged("The service %s is already %s", a.Name, g.word), nil
}

// notPresent is the plan for a missing service, which an earlier state of a test run might have installed.
func notPresent(name, past string, needed bool) state.Plan {
	return state.Plan{
		Comment: fmt.Sprintf("Service %s not present; if created in this state run, it would have been %s", name, past),
		Apply: func(context.Context) (state.Done, error) {
			return state.Done{Comment: notAvailable(name), Failed: needed}, nil
		},
	}
}

func notAvailable(name string) string { return "The named service " + name + " is not available" }

// toggle starts or stops the service, sees whether that held, and then sets how it boots.
func (m *Module) toggle(ctx context.Context, a stateArgs, g goal) (done state.Done, err error) {
	accepted, err := m.do(ctx, g.action, a.Name, a.actionOptions)
	up := !g.up
	if accepted {
		if err = clock.Sleep(ctx, a.InitDelay); err == nil {
			up, err = m.isUp(ctx, a.Name, a.Sig)
		}
	}
	if err != nil {
		return done, err
	}
	done = state.Done{Comment: fmt.Sprintf(g.done, a.Name), Changes: value.DictOf(a.Name, up)}
	if up != g.up {
		done = state.Done{Comment: fmt.Sprintf("Service %s failed to %s", a.Name, g.failedTo), Failed: true}
	}
	if a.Enable != nil {
		plan, err := m.bootPlan(ctx, a, *a.Enable, map[bool]string{true: "running", false: "dead"}[up])
		if err != nil {
			return done, err
		}
		boot, err := carryOut(ctx, plan)
		if err != nil {
			return done, err
		}
		if done.Comment, done.Failed = boot.Comment, done.Failed || boot.Failed; boot.Changes != nil {
			done.Changes = boot.Changes
		}
	}
	if g.up && accepted && a.InitDelay > 0 {
		done.Comment += fmt.Sprintf("\nDelayed return for %v seconds", a.InitDelay.Seconds())
	}
	return done, nil
}

type bootArgs struct {
	Name string `salt:"name,required"`
	actionOptions
}

func (m *Module) bootState(enable bool) func(context.Context, fn.Call, bootArgs) (state.Plan, error) {
	return func(ctx context.Context, _ fn.Call, a bootArgs) (state.Plan, error) {
		if !m.offline() {
			if exists, err := m.manager.Available(ctx, a.Name); err != nil || !exists && enable {
				return notPresent(a.Name, "enabled", true), err
			} else if !exists {
				return state.Plan{Comment: notAvailable(a.Name)}, nil
			}
		}
		return m.bootPlan(ctx, stateArgs{Name: a.Name, actionOptions: a.actionOptions}, enable, "in the desired state")
	}
}

// bootPlan enables or disables a service, whose condition the comments mention.
func (m *Module) bootPlan(ctx context.Context, a stateArgs, enable bool, condition string) (state.Plan, error) {
	action, word, atBoot := initsys.Enable, "enabled", "start"
	if !enable {
		action, word, atBoot = initsys.Disable, "disabled", "not start"
	}
	if enabled, err := m.manager.Enabled(ctx, a.Name); err != nil || enabled == enable {
		return state.Unchanged("Service %s is already %s, and is %s", a.Name, word, condition), err
	}
	return state.Plan{Comment: fmt.Sprintf("Service %s set to be %s", a.Name, word), Apply: func(ctx context.Context) (state.Done, error) {
		if accepted, err := m.do(ctx, action, a.Name, a.actionOptions); !accepted {
			comment := fmt.Sprintf("Failed when setting service %s to %s at boot, %s", a.Name, atBoot, map[string]string{
				"running": "but the service is running", "dead": "and the service is dead", "in the desired state": "but the service was already running",
			}[condition])
			if err != nil {
				comment += ". Additional information follows:\n\n" + err.Error()
			}
			return state.Done{Comment: comment, Failed: true}, nil
		}
		done := state.Done{Comment: fmt.Sprintf("Service %s has been %s, and is %s", a.Name, word, condition)}
		enabled, err := m.manager.Enabled(ctx, a.Name)
		if enabled == enable { // a static unit stays as it was
			done.Changes = value.DictOf(a.Name, true)
		}
		return done, err
	}}, nil
}
