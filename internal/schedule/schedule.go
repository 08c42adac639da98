// Package schedule starts jobs at their times, on minions and on the master.
// It sleeps until the next one is due.
package schedule

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"brine/internal/bind"
	"brine/internal/layered"
	"brine/internal/value"
)

// longestSleep bounds how long a change of the clock, or a suspension, goes unnoticed.
const longestSleep = 30 * time.Second

// Job is one run of a scheduled function. Its values are the receiver's to keep or change.
type Job struct {
	// Name is the entry's own name, or else its key in the schedule.
	Name     string
	Function string
	Args     []any
	// Kwargs and Metadata are nil if the entry has none.
	Kwargs, Metadata *value.Dict
	// Return says to report the result to the master, and NoCache that the master is not to store it.
	Return, NoCache bool
	// Listed says to show the job among the running ones.
	Listed bool
}

// Options describe a Scheduler.
type Options struct {
	Log *slog.Logger
	// Run runs a job to its end. It is called in a goroutine of its own.
	Run func(context.Context, Job)
}

// Scheduler is safe for concurrent use.
type Scheduler struct {
	opts Options
	wake chan struct{}

	mu    sync.Mutex
	table layered.Table
	// whens are the named times of grains and pillar.
	whens *value.Dict
	jobs  map[string]*job
	// running counts each job's unfinished runs.
	running map[string]int
	// ctx is nil until Run.
	ctx     context.Context
	workers sync.WaitGroup
}

// New returns a scheduler without jobs.
func New(opts Options) *Scheduler {
	return &Scheduler{opts: opts, wake: make(chan struct{}, 1), jobs: map[string]*job{}, running: map[string]int{}}
}

// IsSetting reports whether a key of the schedule is an option of all jobs, and not a job.
func IsSetting(key string) bool {
	return key == "enabled" || key == "skip_function" || key == "skip_during_range" || key == "splay"
}

// isHousekeeping recognises the jobs that Python Salt leaves in _schedule.conf for work that the minion does by itself.
func isHousekeeping(name string) bool {
	return slices.ContainsFunc([]string{"__mine_interval", "__master_alive", "__master_failback", "__ping_master", "__update_grains"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// SetConfig takes the schedule option as the files now have it.
func (s *Scheduler) SetConfig(schedule *value.Dict) { s.change(func() { s.table.SetFiles(schedule) }) }

// SetFacts takes the pillar's schedule, and the named times of both.
func (s *Scheduler) SetFacts(grains, pillar *value.Dict) {
	s.change(func() {
		s.table.SetPillar(pillar.Dict("schedule"))
		s.whens = grains.Dict("whens").Copy()
		s.whens.Update(pillar.Dict("whens"))
	})
}

// Edit lets edit change the jobs that are not from pillar. If it fails, nothing changes.
func (s *Scheduler) Edit(edit func(local *value.Dict) error) (err error) {
	s.change(func() {
		local := value.Clone(s.table.Local())
		if err = edit(local); err == nil {
			s.table.SetLocal(local)
		}
	})
	return err
}

// Table returns the configured jobs.
func (s *Scheduler) Table() *layered.Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	return new(s.table)
}

// Validate checks a job's entry as it would be run.
func (s *Scheduler) Validate(written *value.Dict) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := readEntry(s.complete(written, nil))
	return err
}

// Run starts jobs until ctx ends, and then waits for those that are running.
func (s *Scheduler) Run(ctx context.Context) error {
	s.change(func() { s.ctx = ctx })
	for {
		var alarm <-chan time.Time
		if next := s.startDue(); !next.IsZero() {
			alarm = time.After(min(time.Until(next), longestSleep))
		}
		select {
		case <-ctx.Done():
			s.change(func() {}) // no job starts after this
			s.workers.Wait()
			return nil
		case <-s.wake:
		case <-alarm:
		}
	}
}

func (s *Scheduler) active() bool { return s.ctx != nil && s.ctx.Err() == nil }

// change makes a change under the lock. Jobs whose timing is as it was keep their timers.
func (s *Scheduler) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if apply(); !s.active() {
		return
	}
	all, now := s.table.Merged(), time.Now()
	maps.DeleteFunc(s.jobs, func(name string, _ *job) bool { return !all.Has(name) })
	for name, written := range all.Named() {
		if IsSetting(name) || isHousekeeping(name) {
			continue
		}
		if s.jobs[name] == nil {
			s.jobs[name] = &job{name: name}
		}
		if dict, ok := written.(*value.Dict); ok {
			written = s.complete(dict, all)
		}
		s.jobs[name].configure(written, now, s.opts.Log)
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// complete adds the schedule's own settings to an entry, and replaces the names of times.
func (s *Scheduler) complete(written, all *value.Dict) *value.Dict {
	written = written.Copy()
	for _, key := range []string{"splay", "skip_during_range"} {
		if !written.Has(key) && all.Has(key) {
			written.Set(key, all.Get(key))
		}
	}
	var times []any
	if bind.Into(written.Get("when"), &times) == nil && len(times) > 0 {
		for i, name := range times {
			if named, ok := s.whens.Lookup(value.Str(name)); ok {
				times[i] = named
			}
		}
		written.Set("when", times)
	}
	return written
}

// startDue returns when the next job is due, or zero if none ever is.
func (s *Scheduler) startDue() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, all := time.Now(), s.table.Merged()
	for _, j := range s.jobs {
		if due := j.due(); s.active() && !due.IsZero() && !due.After(now) {
			s.attempt(j, now, layered.Enabled(all), all.Text("skip_function"))
		}
	}
	return earliest(slices.Collect(maps.Values(s.jobs)), (*job).due)
}

func (s *Scheduler) attempt(j *job, now time.Time, enabled bool, skipFunction string) {
	function, obstacle := j.Function, j.obstacleAt(now)
	switch {
	case !enabled || !j.Enabled:
		obstacle = "disabled"
	case skipFunction != "" && (obstacle == "in_skip_range" || obstacle == "not_in_range" || obstacle == "skip_explicit"):
		function, obstacle = skipFunction, ""
	}
	if obstacle == "" && !s.launch(j, function, now) {
		obstacle = "maxrunning"
	}
	j.advance(now, obstacle)
}

// launch reports false if maxrunning forbids another run.
func (s *Scheduler) launch(j *job, function string, now time.Time) bool {
	if j.JIDInclude && s.running[j.name] >= max(j.MaxRunning, 1) {
		return false
	}
	if j.lastRun = now; j.DryRun {
		return true
	}
	run := j.describe(function, now)
	s.running[j.name]++
	s.workers.Go(func() {
		s.opts.Run(s.ctx, run)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.running[j.name]--; s.running[j.name] == 0 {
			delete(s.running, j.name)
		}
	})
	return true
}

// RunNow starts a job whatever its times.
func (s *Scheduler) RunNow(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch j := s.jobs[name]; {
	case j == nil || !s.active():
		return errors.New("the scheduler is not running it")
	case j.failure != nil:
		return j.failure
	case !s.launch(j, j.Function, time.Now()):
		return fmt.Errorf("it is already running, and maxrunning is %d", j.MaxRunning)
	}
	return nil
}

// Status is a job's past and future. A zero time means none.
type Status struct {
	Next, LastRun, Skipped time.Time
	Interval               time.Duration
	SkipReason             string
	// Failure is why the job's entry cannot be used.
	Failure error
}

// Status describes the named job.
func (s *Scheduler) Status(name string) Status {
	s.startDue() // a job that was just added has its first run behind it
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[name]
	if j == nil {
		return Status{}
	}
	return Status{Next: j.due(), LastRun: j.lastRun, Skipped: j.skipped, SkipReason: j.skipReason, Interval: j.interval, Failure: j.failure}
}
