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

// Others are the other masters of a cluster.
type Others interface {
	// Free says why a run is not this master's to act on: another has it under way.
	Free(jid string) error
	// Claim lets the run by, and no other master's, resume the run jid.
	Claim(ctx context.Context, jid, by string) error
}

func (s *Service) free(jid string) error {
	if s.Others == nil {
		return nil
	}
	return s.Others.Free(jid)
}

func (s *Service) control(a statemod.ControlArgs, control state.Control) error {
	if err := s.free(a.JID); err != nil {
		return err
	}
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
	if s.Others != nil {
		if err := s.Others.Claim(ctx, a.JID, call.JID); err != nil {
			return fn.Result{}, err
		}
	}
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
		if _, running := s.active.Load(row.Key); !running && s.free(row.Key) == nil {
			rec, _ := row.Value.(*value.Dict)
			started := time.Unix(0, rec.Int("started")).Format(time.DateTime)
			runs.Set(row.Key, value.DictOf("mods", rec.Dict("args").Get("mods"), "started", started))
		}
	}
	return runs, nil
}
