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
	// Free says why a run is not this master's to resume: another has it under way.
	Free(jid string) error
	// Claim lets the run by, and no other master's, resume the run jid.
	Claim(ctx context.Context, jid, by string) error
	// Steer has Service.Steer called on the other master that has the run, if there is one.
	Steer(context.Context, Steering) (running bool, err error)
}

// Steering sets a control on an orchestration under way, or lifts one.
type Steering struct {
	statemod.ControlArgs
	Control state.Control `salt:"control"`
	Lift    bool          `salt:"lift"`
}

// Steer reports whether the run is under way on this master, and acts only then.
func (s *Service) Steer(_ context.Context, to Steering) (running bool, err error) {
	if _, running := s.active.Load(to.JID); !running {
		return false, nil
	}
	if to.Lift {
		return true, s.Controls.Lift(to.JID, to.StateID)
	}
	return true, s.Controls.Set(to.JID, to.StateID, to.Control)
}

func (s *Service) steerAnywhere(ctx context.Context, to Steering) (running bool, err error) {
	if running, err = s.Steer(ctx, to); running || s.Others == nil {
		return running, err
	}
	return s.Others.Steer(ctx, to)
}

func (s *Service) control(ctx context.Context, a statemod.ControlArgs, control state.Control) error {
	running, err := s.steerAnywhere(ctx, Steering{ControlArgs: a, Control: control})
	if !running && err == nil {
		return fmt.Errorf("no orchestration with jid %s is running", a.JID)
	}
	return err
}

func (s *Service) softKill(ctx context.Context, _ fn.Call, a statemod.ControlArgs) (any, error) {
	return nil, s.control(ctx, a, state.Control{Kill: true})
}

func (s *Service) pause(ctx context.Context, _ fn.Call, a struct {
	statemod.ControlArgs
	Duration time.Duration `salt:"duration" doc:"Seconds after which the run goes on by itself."`
}) (any, error) {
	return nil, s.control(ctx, a.ControlArgs, state.Control{Duration: a.Duration})
}

func (s *Service) resume(ctx context.Context, call fn.Call, a statemod.ControlArgs) (fn.Result, error) {
	if running, err := s.steerAnywhere(ctx, Steering{ControlArgs: a, Lift: true}); running || err != nil {
		return fn.Result{}, err
	}
	// Claiming the jid keeps two commands from resuming one run.
	if _, running := s.active.LoadOrStore(a.JID, true); running {
		return fn.Result{}, nil
	}
	defer s.active.Delete(a.JID)
	rec, found, err := s.readRecord(a.JID)
	if found && s.Others != nil {
		if err = s.Others.Claim(ctx, a.JID, call.JID); err == nil {
			rec, found, err = s.readRecord(a.JID) // another master may have finished it meanwhile
		}
	}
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
		if _, running := s.active.Load(row.Key); !running && (s.Others == nil || s.Others.Free(row.Key) == nil) {
			rec, _ := row.Value.(*value.Dict)
			started := time.Unix(0, rec.Int("started")).Format(time.DateTime)
			runs.Set(row.Key, value.DictOf("mods", rec.Dict("args").Get("mods"), "started", started))
		}
	}
	return runs, nil
}
