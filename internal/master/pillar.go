package master

import (
	"context"

	"brine/internal/value"
)

type pillarParts struct{}

func (m *Master) wirePillar() error { return nil }

// compilePillar returns a minion's pillar. grains are frozen and hold its true
// id. load is its _pillar request: saltenv, pillarenv, pillar_override, ext.
func (m *Master) compilePillar(_ context.Context, _ string, _, load *value.Dict) (*value.Dict, error) {
	return load.Dict("pillar_override").Copy(), nil
}
