package site

import (
	"context"
	"fmt"
	"slices"

	"brine/internal/beacon"
	"brine/internal/value"
)

// mostEvents bounds one poll.
const mostEvents = 10_000

// Attach gives a supervisor the beacon programs, now and after each sync.
func (s *Store) Attach(supervisor *beacon.Supervisor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.supervisor, s.builtin = supervisor, supervisor.Kinds()
	s.registerBeacons(nil)
}

// registerBeacons leaves alone the beacons whose programs are as they were before.
func (s *Store) registerBeacons(before []program) {
	if s.supervisor == nil {
		return
	}
	for _, p := range ofKind(before, Beacons) {
		if !slices.ContainsFunc(s.loaded, p.namesake) && !slices.Contains(s.builtin, p.Name) {
			s.supervisor.RemoveKind(p.Name)
		}
	}
	for _, p := range ofKind(s.loaded, Beacons) {
		switch {
		case slices.ContainsFunc(before, p.same):
		case slices.Contains(s.builtin, p.Name):
			s.Log.Error("A program cannot replace a built-in beacon", "file", p.String())
		default:
			s.supervisor.AddKinds(beacon.Kind{Name: p.Name, Prepare: func(options *value.Dict) (beacon.Prepared, error) {
				return beacon.Prepared{Run: func(ctx context.Context, out *beacon.Sink) error { return s.watch(ctx, p, options, out) }}, nil
			}})
		}
	}
}

type pollRequest struct {
	ID     string      `salt:"id"`
	Config *value.Dict `salt:"config"`
	Memory any         `salt:"memory"`
}

type pollAnswer struct {
	Events []*value.Dict `salt:"events"`
	Memory any           `salt:"memory"`
}

func (s *Store) watch(ctx context.Context, p program, options *value.Dict, out *beacon.Sink) error {
	request := pollRequest{ID: s.ID, Config: options.Copy()}
	return out.Poll(ctx, func() error {
		answer := pollAnswer{Memory: request.Memory}
		if err := s.exchange(ctx, p, quickTimeout, request, &answer); err != nil {
			return err
		}
		if len(answer.Events) > mostEvents {
			return fmt.Errorf("%s gave more than %d events at once", p, mostEvents)
		}
		request.Memory = answer.Memory
		for _, event := range answer.Events {
			data, tag := event.Copy(), ""
			if given, _ := data.Delete("tag"); given != nil {
				tag = value.Str(given)
			}
			out.Emit(tag, data)
		}
		return nil
	})
}
