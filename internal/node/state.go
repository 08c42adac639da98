package node

import (
	"context"

	"brine/internal/fn"
	"brine/internal/value"
)

type stateParts struct{}

func (n *Node) wireState() {}

func (n *Node) localPillar(_ context.Context, _ fn.Call, req PillarRequest) (*value.Dict, error) {
	return req.Override.Copy(), nil
}
