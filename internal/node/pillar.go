package node

import (
	"context"
	"fmt"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/value"
)

// PillarRequest says which pillar to compile. Empty environments mean the configured ones.
type PillarRequest struct {
	Saltenv, Pillarenv string
	Override           *value.Dict
}

// pillarLoad is the _pillar command.
type pillarLoad struct {
	Grains    *value.Dict `salt:"grains"`
	Saltenv   any         `salt:"saltenv"`
	Pillarenv any         `salt:"pillarenv"`
	Override  *value.Dict `salt:"pillar_override"`
	Extra     *value.Dict `salt:"extra_minion_data"`
	Version   string      `salt:"ver"`
}

// CompilePillar returns a fresh, mutable pillar for the call's grains. A tree
// that fails to render is no error: it gives a pillar with "_errors".
func (n *Node) CompilePillar(ctx context.Context, call fn.Call, req PillarRequest) (*value.Dict, error) {
	if n.Masterless() {
		return n.localPillar(ctx, call, req)
	}
	environment := func(given, option string) any {
		if given != "" {
			return given
		}
		return call.Opts.Get(option)
	}
	reply, err := n.Link.Request(ctx, "_pillar", bind.Dict(pillarLoad{
		Grains:    call.Grains,
		Saltenv:   environment(req.Saltenv, "saltenv"),
		Pillarenv: environment(req.Pillarenv, "pillarenv"),
		Override:  req.Override.Copy(),
		Extra:     value.NewDict(0),
		Version:   "2",
	}))
	if err != nil {
		return nil, fmt.Errorf("fetching the pillar: %w", err)
	}
	pillar, ok := reply.(*value.Dict)
	if !ok {
		return nil, fmt.Errorf("fetching the pillar: the master sent a %s", value.TypeName(reply))
	}
	return pillar, nil
}
