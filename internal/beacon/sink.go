package beacon

import (
	"context"
	"sync"
	"time"

	"brine/internal/proto"
	"brine/internal/value"
)

// Sink is a running beacon's way to the bus, and its clock.
type Sink struct {
	owner    *Supervisor
	name     string
	settings settings
	// stopped is closed when the beacon is told to end; nothing goes out after that.
	stopped <-chan struct{}
	// origin is the time from which the polls are counted.
	origin time.Time
	// armed is closed at the first Report: from then on the beacon misses nothing.
	armed     chan struct{}
	markArmed func()

	mu        sync.Mutex
	failure   error
	events    int64
	lastEvent time.Time
}

// Emit fires salt/beacon/<id>/<name>/<tag>. It takes data over, and adds the minion's id.
func (s *Sink) Emit(tag string, data *value.Dict) {
	s.mu.Lock()
	s.events++
	s.lastEvent = time.Now()
	s.mu.Unlock()
	s.fire(s.name+"/"+tag, data)
}

func (s *Sink) fire(tag string, data *value.Dict) {
	select {
	case <-s.stopped:
		return
	default:
	}
	if !data.Has("id") {
		data.Set("id", s.owner.ID)
	}
	s.owner.Fire(proto.BeaconPrefix+s.owner.ID+"/"+tag, data)
}

// Report says how the beacon is doing: nil means well. A spell of failures is
// announced once, under a tag that reactions to the beacon itself do not match.
func (s *Sink) Report(err error) {
	select {
	case <-s.stopped:
		return
	default:
	}
	s.mu.Lock()
	before := s.failure
	s.failure = err
	s.mu.Unlock()
	switch {
	case err != nil && before == nil:
		s.owner.Log.Error("Beacon is not working", "beacon", s.name, "err", err)
		s.fire("error/"+s.name, value.DictOf("beacon", s.name, "beacon_module", s.settings.Module, "error", err.Error()))
	case err == nil && before != nil:
		s.owner.Log.Info("Beacon works again", "beacon", s.name)
	}
	s.markArmed()
}

// Poll calls poll now and at every interval, and reports each outcome. It
// returns nil when ctx ends, or after one call under run_once.
func (s *Sink) Poll(ctx context.Context, poll func() error) error {
	for {
		if s.Paused() {
			s.markArmed()
		} else if err := poll(); ctx.Err() == nil {
			s.Report(err)
			if s.settings.RunOnce && err == nil {
				return nil
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-s.Tick():
		}
	}
}

// Tick fires at the next poll. All beacons count from the same moments, so that an idle minion wakes once for them all.
func (s *Sink) Tick() <-chan time.Time {
	interval := s.interval()
	elapsed := time.Since(s.origin)
	return time.After((max(elapsed, 0)/interval+1)*interval - elapsed)
}

func (s *Sink) interval() time.Duration {
	if s.settings.Interval > 0 {
		return s.settings.Interval
	}
	return s.owner.LoopInterval
}

// Paused reports whether disable_during_state_run holds the beacon back now.
func (s *Sink) Paused() bool { return s.settings.PauseForState && s.owner.StateRuns.Active() }
