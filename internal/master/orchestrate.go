package master

import (
	"context"

	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/mod/salt"
	statemod "brine/internal/mod/state"
	"brine/internal/orchestrate"
	"brine/internal/runner"
	"brine/internal/state"
	"brine/internal/value"
)

func (m *Master) wireOrchestrate() error {
	service := &orchestrate.Service{
		Node: func(call fn.Call) (*statemod.Module, fn.Call, error) {
			own, err := m.node()
			if err != nil {
				return nil, call, err
			}
			return own.Runs, own.NewCall(call.JID, call.User), nil
		},
		Controls: state.NewControls(m.cfg.CacheDir),
		Store:    m.store, Bus: m.bus, Jobs: m.jobs, Inventory: m.inventory,
		Runner: m.stepCaller(false), Wheel: m.stepCaller(true),
	}
	if m.shared != nil {
		service.Others, m.shared.orchestrations = m.shared, service
	}
	m.runs.Runners.Add(service.Funcs()...)
	return nil
}

func (m *Master) stepCaller(wheel bool) orchestrate.Caller {
	return func(ctx context.Context, call fn.Call, name string, args []any, kwargs *value.Dict) (salt.Outcome, error) {
		run, err := m.runs.Call(ctx, runner.Spec{
			Wheel: wheel, Fun: name, Args: args, Kwargs: kwargs, Saltenv: call.Saltenv, User: call.User, Cause: journal.Cause{JID: call.JID},
		})
		if err != nil {
			return salt.Outcome{}, err
		}
		// The result is recorded with the step, so it must not keep a private key.
		return salt.Outcome{JID: run.JID, Value: runner.Conceal(value.Clone(run.Result.Value)), Failed: run.Result.Retcode != 0}, nil
	}
}
