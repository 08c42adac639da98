package node

import (
	"context"

	"brine/internal/beacon"
	"brine/internal/compat"
	"brine/internal/fn"
	"brine/internal/value"
)

// Checker returns what checks an installation against this node's abilities.
func (n *Node) Checker() *compat.Checker {
	abilities := compat.Abilities{Funcs: n.Funcs, States: n.States}
	for _, kind := range beacon.Builtin(n.Services, beaconFunctions{n}) {
		abilities.Beacons = append(abilities.Beacons, kind.Name)
	}
	return &compat.Checker{Abilities: abilities, Files: n.Files, Renderer: n.Renderer}
}

// compatModule is compat.* on a minion.
type compatModule struct{ *Node }

func (m compatModule) Funcs() []fn.Func {
	return []fn.Func{fn.Def(compat.Function, compat.Doc, m.check)}
}

func (m compatModule) check(ctx context.Context, _ fn.Call, _ fn.None) (fn.Result, error) {
	cfg, err := m.Config.Inspect()
	if err != nil {
		return fn.Result{}, err
	}
	checker := m.Checker()
	if cfg.FileClient == "local" || cfg.MasterType == "disable" {
		return checker.Minion(ctx, cfg, nil).Result(), nil
	}
	if m.Link == nil {
		checker.Files = nil
	}
	return checker.Minion(ctx, cfg, m.freshPillar).Result(), nil
}

// freshPillar leaves the node's own facts as they are. salt-call has not collected any.
func (m compatModule) freshPillar(ctx context.Context) (_ *value.Dict, err error) {
	call := m.NewCall("", "")
	if call.Grains == nil {
		if call.Grains, err = m.collectGrains(ctx); err != nil {
			return nil, err
		}
	}
	return m.CompilePillar(ctx, call, PillarRequest{})
}
