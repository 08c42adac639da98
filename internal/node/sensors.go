package node

import (
	"context"

	"brine/internal/host/grains"
	"brine/internal/value"
)

type sensorParts struct{}

func (n *Node) wireSensors() {}

func (n *Node) coreGrains(context.Context) *value.Dict {
	return grains.Collect(grains.Options{ID: n.Config.ID, Master: n.Config.Opts.Get("master"), AppendDomain: n.Config.AppendDomain})
}
