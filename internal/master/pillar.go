package master

import (
	"cmp"
	"context"
	"errors"

	"brine/internal/fn"
	"brine/internal/inventory"
	"brine/internal/pillar"
	"brine/internal/value"
)

func (m *Master) wirePillar() error {
	m.runs.Runners.Add(
		fn.Def("pillar.show_pillar", "Compile the pillar of a minion, or of one with the given grains.", m.showPillar),
		fn.Def("pillar.show_top", "Return the pillar's top file as it renders for a minion.", m.showPillarTop),
	)
	return nil
}

// compilePillar returns a minion's pillar. grains are frozen and hold its true
// id. load is its _pillar request: saltenv, pillarenv, pillar_override, ext.
func (m *Master) compilePillar(ctx context.Context, id string, grains, load *value.Dict) (*value.Dict, error) {
	if value.Truth(load.Get("ext")) {
		return nil, errors.New("on-demand external pillars are not supported")
	}
	own, err := m.node()
	if err != nil {
		return nil, err
	}
	return own.Pillars.Compile(ctx, pillar.Request{
		ID: id, Grains: grains, Override: load.Dict("pillar_override"), Remote: true,
		Saltenv: cmp.Or(load.Text("saltenv"), load.Text("env")), Pillarenv: load.Text("pillarenv"),
	}), ctx.Err()
}

type showPillarArgs struct {
	Minion    string      `salt:"minion" default:"*"`
	Saltenv   string      `salt:"saltenv" default:"base"`
	Pillarenv string      `salt:"pillarenv"`
	Grains    *value.Dict `salt:",kwargs"`
}

// pillarRequest is what the minion would ask for, going by its cached grains.
func (m *Master) pillarRequest(a showPillarArgs) (*pillar.Compiler, pillar.Request, error) {
	req := pillar.Request{ID: a.Minion, Saltenv: a.Saltenv, Pillarenv: a.Pillarenv}
	own, err := m.node()
	if err != nil {
		return nil, req, err
	}
	cached, err := m.inventory.Get(inventory.Grains, a.Minion)
	req.Grains = cmp.Or(cached, value.DictOf("fqdn", a.Minion, "id", a.Minion)).Copy()
	req.Grains.Update(a.Grains)
	return own.Pillars, req, err
}

func (m *Master) showPillar(ctx context.Context, _ fn.Call, a showPillarArgs) (*value.Dict, error) {
	pillars, req, err := m.pillarRequest(a)
	if err != nil {
		return nil, err
	}
	return pillars.Compile(ctx, req), nil
}

func (m *Master) showPillarTop(ctx context.Context, _ fn.Call, a showPillarArgs) (fn.Result, error) {
	pillars, req, err := m.pillarRequest(a)
	if err != nil {
		return fn.Result{}, err
	}
	merged, problems := pillars.Top(ctx, req)
	if len(problems) > 0 {
		return fn.Result{Value: problems, Retcode: 1}, nil
	}
	return fn.Result{Value: merged}, nil
}
