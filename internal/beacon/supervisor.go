// Package beacon watches the machine and fires events. A Supervisor runs each
// configured beacon in a goroutine of its own, so that none can delay another.
package beacon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"brine/internal/layered"
	"brine/internal/value"
)

const (
	firstRetry, longestRetry = time.Second, time.Minute
	// stopGrace bounds the wait for a beacon that is stuck in the kernel, as on a dead NFS mount.
	stopGrace = 500 * time.Millisecond
	// armGrace bounds a caller's wait for a new beacon's first look at the machine.
	armGrace = 2 * time.Second
)

// StateRuns tells when states are being applied. *state.Gate is one.
type StateRuns interface {
	Active() bool
	// Path names a file that a run writes to first and whose mode it sets last.
	Path() string
}

// Options describe a Supervisor.
type Options struct {
	// ID is the minion's.
	ID  string
	Log *slog.Logger
	// LoopInterval is the interval of a beacon that has none.
	LoopInterval time.Duration
	StateRuns    StateRuns
	// Fire sends an event to the master. It must not wait for the answer.
	Fire func(tag string, data *value.Dict)
}

// Supervisor keeps the running beacons equal to the configured ones. It is safe for concurrent use.
type Supervisor struct {
	Options

	mu      sync.Mutex
	kinds   map[string]Kind
	table   layered.Table
	running map[string]*instance
	// ctx is nil until Run.
	ctx     context.Context
	epoch   time.Time
	workers sync.WaitGroup
}

// instance is one beacon with one configuration.
type instance struct {
	*Sink
	options *value.Dict
	stop    context.CancelFunc
	warning string
	// invalid and finished are guarded by the supervisor's lock.
	invalid, finished bool
}

// NewSupervisor returns a supervisor that knows the given kinds.
func NewSupervisor(opts Options, kinds ...Kind) *Supervisor {
	opts.LoopInterval = max(opts.LoopInterval, shortestInterval)
	s := &Supervisor{Options: opts, kinds: map[string]Kind{}, running: map[string]*instance{}}
	s.AddKinds(kinds...)
	return s
}

// AddKinds makes kinds available, or replaces those of the same names. Beacons of these kinds start afresh.
func (s *Supervisor) AddKinds(kinds ...Kind) {
	s.change(func() {
		for _, kind := range kinds {
			s.kinds[kind.Name] = kind
			s.haltKind(kind.Name)
		}
	})
}

// RemoveKind makes a kind unavailable. Its beacons become invalid.
func (s *Supervisor) RemoveKind(kind string) {
	s.change(func() {
		delete(s.kinds, kind)
		s.haltKind(kind)
	})
}

func (s *Supervisor) haltKind(kind string) {
	for name, beacon := range s.running {
		if beacon.settings.Module == kind {
			s.halt(name)
		}
	}
}

// Kinds lists the available kinds.
func (s *Supervisor) Kinds() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.kinds))
}

// Run runs the beacons until ctx ends.
func (s *Supervisor) Run(ctx context.Context) error {
	s.change(func() { s.ctx, s.epoch = ctx, time.Now() })
	<-ctx.Done()
	s.change(func() {}) // no beacon starts after this
	ended := make(chan struct{})
	go func() {
		s.workers.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(stopGrace):
	}
	return nil
}

// SetConfig takes the beacons option as the files now have it.
func (s *Supervisor) SetConfig(beacons *value.Dict) { s.change(func() { s.table.SetFiles(beacons) }) }

// SetPillar takes the beacons of the pillar.
func (s *Supervisor) SetPillar(beacons *value.Dict) { s.change(func() { s.table.SetPillar(beacons) }) }

// Edit lets edit change the beacons that are not from pillar.
func (s *Supervisor) Edit(edit func(local *value.Dict)) {
	s.change(func() {
		local := s.table.Local().Copy()
		edit(local)
		s.table.SetLocal(local)
	})
}

// Table returns the configured beacons.
func (s *Supervisor) Table() *layered.Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	return new(s.table)
}

// Validate checks a beacon's configuration.
func (s *Supervisor) Validate(name string, config any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _, err := s.prepare(name, config)
	return err
}

// AwaitArmed returns once every beacon has taken its first look, so that it sees whatever the caller does next.
func (s *Supervisor) AwaitArmed(ctx context.Context) {
	s.mu.Lock()
	beacons := slices.Collect(maps.Values(s.running))
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, armGrace)
	defer cancel()
	for _, beacon := range beacons {
		select {
		case <-beacon.armed:
		case <-beacon.stopped:
		case <-ctx.Done():
		}
	}
}

// UnavailableError is a beacon of a kind that does not exist.
type UnavailableError struct {
	Kind string
}

func (e *UnavailableError) Error() string { return fmt.Sprintf("Beacon %q is not available.", e.Kind) }

func (s *Supervisor) prepare(name string, config any) (settings, Prepared, error) {
	common, err := readSettings(name, config)
	kind, known := s.kinds[common.Module]
	if !known {
		err = &UnavailableError{common.Module}
	}
	if err != nil {
		return common, Prepared{}, err
	}
	prepared, err := kind.Prepare(common.Own)
	return common, prepared, err
}

// change makes a change under the lock, and then stops and starts the beacons that it concerns.
func (s *Supervisor) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	if s.ctx == nil || s.ctx.Err() != nil {
		return
	}
	wanted := s.table.Merged()
	runs := func(name string) bool {
		return name != "enabled" && wanted.Has(name) && layered.Enabled(wanted) && IsEnabled(wanted.Get(name))
	}
	for name, beacon := range s.running {
		if !runs(name) || !value.Equal(beacon.options, identity(wanted.Get(name))) {
			s.halt(name)
		}
	}
	for name, config := range wanted.Named() {
		if runs(name) && s.running[name] == nil {
			s.start(name, config)
		}
	}
}

// identity is what makes two configurations the same beacon: not the order of the options, nor enabled.
func identity(config any) *value.Dict {
	options, isList := Flatten(config)
	if !isList {
		return value.DictOf(nil, config)
	}
	options.Delete("enabled")
	return options
}

func (s *Supervisor) halt(name string) {
	s.running[name].stop()
	delete(s.running, name)
}

func (s *Supervisor) start(name string, config any) {
	common, prepared, err := s.prepare(name, config)
	ctx, stop := context.WithCancel(s.ctx)
	sink := &Sink{owner: s, name: name, settings: common, stopped: ctx.Done(), armed: make(chan struct{})}
	sink.markArmed = sync.OnceFunc(func() { close(sink.armed) })
	sink.origin = s.epoch.Add(time.Since(s.epoch).Round(min(s.LoopInterval, sink.interval())))
	beacon := &instance{Sink: sink, options: identity(config), stop: stop, warning: prepared.Warning, invalid: err != nil}
	s.running[name] = beacon
	if prepared.Warning != "" {
		s.Log.Warn("Beacon has an option without effect", "beacon", name, "err", prepared.Warning)
	}
	if err != nil {
		sink.Report(err)
		return
	}
	s.workers.Go(func() { s.keepRunning(ctx, beacon, prepared) })
}

func (s *Supervisor) keepRunning(ctx context.Context, beacon *instance, prepared Prepared) {
	for wait := firstRetry; ; wait = min(2*wait, longestRetry) {
		err := runGuarded(ctx, prepared, beacon.Sink)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			s.finish(beacon)
			return
		}
		beacon.Report(err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

func runGuarded(ctx context.Context, prepared Prepared, out *Sink) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the beacon crashed: %v", cause)
		}
	}()
	return prepared.Run(ctx, out)
}

// finish disables a run_once beacon, so that enable_beacon runs it once more.
func (s *Supervisor) finish(beacon *instance) {
	s.Edit(func(local *value.Dict) {
		beacon.finished = true
		if config, ok := local.Lookup(beacon.name); ok && s.running[beacon.name] == beacon {
			local.Set(beacon.name, WithEnabled(config, false))
		}
	})
}

// Status is how one beacon is doing.
type Status struct {
	// State is running, paused, failing, invalid, disabled or finished.
	State  string `salt:"status"`
	Module string `salt:"beacon_module"`
	// Source is config or pillar.
	Source    string `salt:"source"`
	Events    int64  `salt:"events"`
	LastEvent string `salt:"last_event,omitempty"`
	Error     string `salt:"error,omitempty"`
	Warning   string `salt:"warning,omitempty"`
}

// Statuses describes every configured beacon.
func (s *Supervisor) Statuses() map[string]Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	statuses := map[string]Status{}
	for name, config := range s.table.Merged().Named() {
		if name == "enabled" {
			continue
		}
		common, _ := readSettings(name, config) // a beacon that runs reports this error itself
		status := Status{State: "disabled", Module: common.Module, Source: "pillar"}
		if s.table.Local().Has(name) {
			status.Source = "config"
		}
		if beacon := s.running[name]; beacon != nil {
			beacon.describe(&status)
		}
		statuses[name] = status
	}
	return statuses
}

func (b *instance) describe(status *Status) {
	b.mu.Lock()
	defer b.mu.Unlock()
	status.Events, status.Warning = b.events, b.warning
	if b.events > 0 {
		status.LastEvent = b.lastEvent.UTC().Format(stampLayout)
	}
	if b.failure != nil {
		status.Error = b.failure.Error()
	}
	switch {
	case b.invalid:
		status.State = "invalid"
	case b.failure != nil:
		status.State = "failing"
	case b.finished:
		status.State = "finished"
	case b.Paused():
		status.State = "paused"
	default:
		status.State = "running"
	}
}

// Misconfigured names the enabled beacons that cannot run, and why. It is nil if there are none.
func (s *Supervisor) Misconfigured() error {
	statuses := s.Statuses()
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		if status := statuses[name]; status.State == "invalid" {
			problems = append(problems, fmt.Errorf("beacon %s is not running: %s", name, status.Error))
		}
	}
	return errors.Join(problems...)
}

// stampLayout is Python's isoformat.
const stampLayout = "2006-01-02T15:04:05.000000"
