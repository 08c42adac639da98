package node

import (
	"context"

	"brine/internal/fn"
	"brine/internal/mod/config"
	"brine/internal/mod/defaults"
	"brine/internal/mod/environ"
	"brine/internal/mod/grains"
	"brine/internal/mod/hashutil"
	"brine/internal/mod/log"
	"brine/internal/mod/match"
	"brine/internal/mod/pillar"
	"brine/internal/mod/random"
	"brine/internal/mod/slsutil"
	"brine/internal/mod/sys"
	"brine/internal/value"
)

func (n *Node) wireGeneral() {
	n.Add(
		compatModule{n},
		config.Module{},
		defaults.Module{Files: n.Files},
		environ.Module{},
		grains.New(n),
		hashutil.Module{},
		log.Module{Log: n.Log},
		match.Module{Log: n.Log},
		pillar.New(func(ctx context.Context, call fn.Call, pillarenv string, override *value.Dict) (*value.Dict, error) {
			return n.CompilePillar(ctx, call, PillarRequest{Pillarenv: pillarenv, Override: override})
		}),
		random.Module{},
		slsutil.Module{Files: n.Files, Renderer: n.Renderer},
		sys.New(n.Funcs, n.States),
	)
}
