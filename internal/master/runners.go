package master

import (
	"context"

	"brine/internal/fn"
	"brine/internal/keyring"
	"brine/internal/node"
	"brine/internal/runner"
	"brine/internal/value"
	"brine/internal/wheel"
)

func (m *Master) wireRunners() {
	runners := &runner.Module{
		Config: m.cfg, Store: m.store, Bus: m.bus, Jobs: m.jobs, Runs: m.runs, Inventory: m.inventory,
		Roots: m.roots, Fleet: carrier{m}, Execute: m.execute, Log: m.log,
	}
	m.runs.Runners.Add(runners.Funcs()...)
	admin := &wheel.Module{Config: m.cfg, Keys: keyring.Ring{Dir: m.keys}, KeysChanged: m.keysChanged, Present: m.present}
	m.runs.Wheel.Add(admin.Funcs()...)
}

// execute calls an execution function on the master's own node, for a run.
func (m *Master) execute(ctx context.Context, run fn.Call, withPillar bool, name string, args []any, kwargs *value.Dict) (fn.Result, error) {
	own, err := m.node()
	if err != nil {
		return fn.Result{}, err
	}
	call := own.NewCall(run.JID, run.User)
	call.Opts = value.Freeze(runner.PublicOptions(call.Opts))
	if withPillar {
		if call.Pillar, err = own.CompilePillar(ctx, call, node.PillarRequest{}); err != nil {
			return fn.Result{}, err
		}
	}
	return own.Funcs.Call(ctx, call, name, args, kwargs)
}
