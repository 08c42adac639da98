package site

import (
	"context"
	"sync"

	"brine/internal/value"
)

type grainsRequest struct {
	ID     string      `salt:"id"`
	Grains *value.Dict `salt:"grains"`
}

// Grains runs the grains programs side by side, and returns their answers in order of name.
// One that fails keeps its last answer, so that a passing fault does not move a minion out of its targets.
func (s *Store) Grains(ctx context.Context, core *value.Dict) []*value.Dict {
	programs := s.programs(Grains)
	answers := make([]*value.Dict, len(programs))
	var running sync.WaitGroup
	for i, p := range programs {
		running.Go(func() {
			var answer *value.Dict
			if err := s.exchange(ctx, p, quickTimeout, grainsRequest{s.ID, core}, &answer); err != nil {
				s.Log.Error("A grains program failed", "err", err)
			} else {
				s.lastGrains.Store(p.Name, answer)
			}
			last, _ := s.lastGrains.Load(p.Name)
			answer, _ = last.(*value.Dict)
			answers[i] = value.Clone(answer)
		})
	}
	running.Wait()
	return answers
}
