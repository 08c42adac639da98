package state

import (
	"context"
	"errors"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/value"
)

// OrchestrateArgs are the arguments of state.orchestrate, on a minion and on the master.
type OrchestrateArgs struct {
	Mods      bind.Names `salt:"mods,required" doc:"SLS names, as a list or separated by commas."`
	Saltenv   string     `salt:"saltenv" default:"base"`
	Test      *bool      `salt:"test" doc:"Report what would change, and change nothing."`
	Exclude   Exclusions `salt:"exclude" doc:"SLS files or IDs to leave out."`
	Pillar    any        `salt:"pillar" doc:"A mapping to lay over the pillar."`
	Pillarenv string     `salt:"pillarenv"`
	PillarEnc string     `salt:"pillar_enc" doc:"gpg, if the mapping holds encrypted text."`
}

// Setting is the part of the arguments that Open takes.
func (a OrchestrateArgs) Setting() Setting {
	return Setting{Test: a.Test, Saltenv: a.Saltenv, Pillarenv: a.Pillarenv, Pillar: a.Pillar, PillarEnc: a.PillarEnc}
}

// Orchestrated wraps a run's results as state.orchestrate returns them.
func Orchestrated(id string, run fn.Result) fn.Result {
	retcode := min(run.Retcode, 1)
	return fn.Result{Value: value.DictOf("data", value.DictOf(id, run.Value), "outputter", "highstate", "retcode", retcode), Retcode: retcode}
}

func (m *Module) orchestrate(ctx context.Context, call fn.Call, a OrchestrateArgs) (fn.Result, error) {
	if m.Master != nil {
		return fn.Result{}, errors.New("state.orchestrate runs on a minion only without a master; use salt-run state.orchestrate")
	}
	local := *m
	local.Engine = m.Engine.With(m.Steps()...)
	result, err := local.runSLS(ctx, call, "state.orchestrate", a.Mods, highstateArgs{runArgs: runArgs{Setting: a.Setting()}, Exclude: a.Exclude})
	if problems, ok := AsResult(err); ok {
		result, err = problems, nil
	}
	return Orchestrated(call.Opts.Text("id"), result), err
}
