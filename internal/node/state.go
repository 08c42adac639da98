package node

import (
	"context"

	"brine/internal/fn"
	"brine/internal/mod/module"
	"brine/internal/mod/salt"
	statemod "brine/internal/mod/state"
	"brine/internal/mod/test"
	"brine/internal/pillar"
	"brine/internal/state"
	"brine/internal/top"
	"brine/internal/value"
)

type stateParts struct {
	// Gate admits state runs, and tells whether one is under way.
	Gate *state.Gate
	// Runs is the state module, on which the master builds orchestration.
	Runs *statemod.Module
	// Pillars compiles from this machine's own pillar_roots.
	Pillars *pillar.Compiler
}

func (n *Node) wireState() {
	n.Gate = state.NewGate(n.Config.CacheDir)
	n.Pillars = pillar.New(&n.Config.Common, n.Renderer, n.Log)
	n.Runs = &statemod.Module{
		Engine:   &state.Engine{States: n.States, Funcs: n.Funcs, Log: n.Log},
		Tree:     top.Tree{Files: n.Files, Renderer: n.Renderer},
		Gate:     n.Gate,
		Controls: state.NewControls(n.Config.CacheDir),
		Pillar: func(ctx context.Context, call fn.Call, saltenv, pillarenv string, override *value.Dict) (*value.Dict, error) {
			return n.CompilePillar(ctx, call, PillarRequest{Saltenv: saltenv, Pillarenv: pillarenv, Override: override})
		},
		Grains: func(ctx context.Context) (*value.Dict, error) {
			err := n.RefreshGrains(ctx)
			return n.Grains(), err
		},
		Steps: func() []state.Func { return salt.MinionSteps(salt.Alone{Funcs: n.Funcs}, n.Funcs) },
	}
	if !n.Masterless() {
		n.Runs.Master = n.Link
	}
	n.Add(test.New(n.Funcs), module.New(n.Funcs), n.Runs)
}

func (n *Node) localPillar(ctx context.Context, call fn.Call, req PillarRequest) (*value.Dict, error) {
	// In a master's pillar templates the call is a minion's, and its options hold that minion's id.
	id := call.Opts.Text("id")
	ctx, _, err := statemod.Nest(ctx)
	if err != nil {
		return nil, err
	}
	return n.Pillars.Compile(ctx, pillar.Request{ID: id, Grains: call.Grains, Saltenv: req.Saltenv, Pillarenv: req.Pillarenv, Override: req.Override}), ctx.Err()
}
