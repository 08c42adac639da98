package state

import (
	"context"
	"slices"

	"brine/internal/fn"
	"brine/internal/top"
)

// TopEnvs returns the environments from which the top files assign this minion anything, or else base.
func (m *Module) TopEnvs(ctx context.Context, call fn.Call) ([]string, error) {
	base := []string{"base"}
	served, err := m.Tree.Files.Envs(ctx, call)
	if err != nil || slices.Equal(served, base) {
		return base, err
	}
	s, err := m.Open(ctx, call, Setting{Force: true})
	if err != nil {
		return nil, err
	}
	assigned, err := s.assignments(ctx)
	if len(assigned) == 0 {
		return base, err
	}
	return envsOf(assigned), err
}

func envsOf(assigned []top.Assignment) (envs []string) {
	for _, assignment := range assigned {
		envs = append(envs, assignment.Env)
	}
	return envs
}

// sync fetches the site's programs of some kinds. New ones may bring grains, and those another pillar.
func (s *Session) sync(ctx context.Context, envs, kinds []string) error {
	if s.m.Sync == nil || len(kinds) == 0 {
		return nil
	}
	changed, err := s.m.Sync(ctx, s.call, envs, kinds)
	if changed && err == nil {
		s.call, err = s.reload(ctx, s.call, true, true)
	}
	return err
}
