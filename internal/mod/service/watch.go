package service

import (
	"context"

	"brine/internal/fn"
	"brine/internal/host/clock"
	"brine/internal/host/initsys"
	"brine/internal/state"
	"brine/internal/value"
)

// refreshed answers a watched change to a service that should run.
func (m *Module) refreshed(ctx context.Context, _ fn.Call, a stateArgs) (state.Plan, error) {
	if m.offline() {
		return state.Unchanged("Running in OFFLINE mode. Nothing to do"), nil
	}
	up, err := m.isUp(ctx, a.Name, a.Sig)
	switch {
	case !up:
		return m.reaction(a, initsys.Start, "start", "started"), err
	case a.Reload && a.Force:
		return m.reaction(a, initsys.ForceReload, "forcefully reload", "forcefully reloaded"), err
	case a.Reload:
		return m.reaction(a, initsys.Reload, "reload", "reloaded"), err
	}
	return m.reaction(a, initsys.Restart, "restart", "restarted"), err
}

// stopped answers a watched change to a service that should not run.
func (m *Module) stopped(ctx context.Context, _ fn.Call, a stateArgs) (state.Plan, error) {
	if up, err := m.isUp(ctx, a.Name, a.Sig); err != nil || !up {
		return state.Unchanged("Service is already stopped"), err
	}
	return m.reaction(a, initsys.Stop, "stop", "stopped"), nil
}

func (m *Module) reaction(a stateArgs, action initsys.Action, verb, past string) state.Plan {
	return state.Plan{Comment: "Service is set to be " + past, Apply: func(ctx context.Context) (state.Done, error) {
		if action == initsys.Start {
			// This clears what a crash left behind, such as a PID file.
			if _, err := m.do(ctx, initsys.Stop, a.Name, actionOptions{}); err != nil {
				return state.Done{}, err
			}
		}
		accepted, err := m.do(ctx, action, a.Name, a.actionOptions)
		if err != nil {
			return state.Done{}, err
		}
		done := state.Done{Comment: "Service " + past, Changes: value.DictOf(a.Name, accepted), Failed: !accepted}
		if !accepted {
			done.Comment = "Failed to " + verb + " the service"
		}
		return done, clock.Sleep(ctx, a.InitDelay)
	}}
}
