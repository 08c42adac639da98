package orchestrate

import (
	"context"
	"fmt"
	"time"

	"brine/internal/fn"
	"brine/internal/journal"
	statemod "brine/internal/mod/state"
	"brine/internal/state"
	"brine/internal/value"
)

func (s *Service) control(a statemod.ControlArgs, control state.Control) error {
	if _, running := s.active.Load(a.JID); !running {
		return fmt.Errorf("no orchestration with jid %s is running", a.JID)
	}
	return s.Controls.Set(a.JID, a.StateID, control)
}

func (s *Service) softKill(_ context.Context, _ fn.Call, a statemod.ControlArgs) (any, error) {
	return nil, s.control(a, state.Control{Kill: true})
}

func (s *Service) pause(_ context.Context, _ fn.Call, a struct {
	statemod.ControlArgs
	Duration time.Duration `salt:"duration" doc:"Seconds after which the run goes on by itself."`
}) (any, error) {
	return nil, s.control(a.ControlArgs, state.Control{Duration: a.Duration})
}

func (s *Service) resume(ctx context.Context, call fn.Call, a statemod.ControlArgs) (fn.Result, error) {
	// Claiming the jid keeps two commands from resuming one run.
	if _, running := s.active.LoadOrStore(a.JID, true); running {
		return fn.Result{}, s.Controls.Lift(a.JID, a.StateID)
	}
	defer s.active.Delete(a.JID)
	rec, found, err := s.readRecord(a.JID)
	if err != nil {
		return fn.Result{}, err
	}
	if !found {
		return fn.Result{}, fmt.Errorf("no orchestration with jid %s is paused or interrupted; state.interrupted lists those that are", a.JID)
	}
	s.Controls.Clear(a.JID)
	return s.execute(ctx, call, rec, a.JID, func(context.Context, *statemod.Session) (*value.Dict, error) { return rec.High, nil })
}

func (s *Service) interrupted(context.Context, fn.Call, fn.None) (*value.Dict, error) {
	runs := value.NewDict(0)
	for row, err := range s.Store.Rows(journal.Range{Bucket: runBucket}) {
		if err != nil {
			return nil, err
		}
		if _, running := s.active.Load(row.Key); !running {
			rec, _ := row.Value.(*value.Dict)
			started := time.Unix(0, rec.Int("started")).Format(time.DateTime)
			runs.Set(row.Key, value.DictOf("mods", rec.Dict("args").Get("mods"), "started", started))
		}
	}
	return runs, nil
}
