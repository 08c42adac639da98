// Package runner runs functions on the master, as salt-run, reactions and
// orchestration ask, and holds the runners that need no state engine.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/value"
)

// runningBucket holds each run that has not ended, so that a restart can report it.
const runningBucket = "running"

// briefLimit is Salt's default max_event_size.
const briefLimit = 1 << 20

// Interrupted is the return of a run that the master's stop cut short.
const Interrupted = "The run was interrupted because the master stopped."

// Options describes a Service.
type Options struct {
	Store *journal.Journal
	Jobs  *job.Manager
	// ID is the name under which the job cache shows a run's result.
	ID string
	// Opts is what functions get as Call.Opts.
	Opts *value.Dict
	Log  *slog.Logger
}

// Service runs runner and wheel functions. Each run is recorded as a job, between a new and a ret event.
type Service struct {
	// Runners and Wheel are filled in before the first run.
	Runners, Wheel fn.Registry
	// Owner is this master's term in a cluster, or zero. It is set before the first run.
	Owner int64
	// Forward, unless nil, may have another master call a run's function.
	Forward func(context.Context, *Run) (result fn.Result, forwarded bool, err error)

	opts     Options
	lifetime context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu     sync.Mutex
	active map[string]*Run
}

// NewService returns a service without functions.
func NewService(opts Options) *Service {
	lifetime, stop := context.WithCancel(context.Background())
	return &Service{opts: opts, lifetime: lifetime, stop: stop, active: map[string]*Run{}}
}

// Spec describes a run.
type Spec struct {
	Wheel  bool
	Fun    string
	Args   []any
	Kwargs *value.Dict
	// Saltenv is the caller's environment, for a function that takes one and is given none.
	Saltenv string
	User    string
	// JID is allotted when empty.
	JID   string
	Cause journal.Cause
	// Brief keeps a large result out of the store, for a mere look-up whose caller is waiting.
	Brief bool
	// Offered leaves it to be carried out by the master of a cluster that calls Claim first.
	Offered bool
	// Sees, unless nil, says which jobs and runs the jobs runners may show to the caller.
	Sees func(*journal.Job) bool
}

// Kind is runner or wheel.
func (s Spec) Kind() string {
	if s.Wheel {
		return "wheel"
	}
	return "runner"
}

// Name is the function as events and the job cache show it, such as runner.jobs.active.
func (s Spec) Name() string { return s.Kind() + "." + s.Fun }

func (s Spec) lacksSaltenv(function fn.Func) bool {
	if s.Saltenv == "" || s.Kwargs.Has("saltenv") {
		return false
	}
	fields := function.Signature().Fields
	i := slices.IndexFunc(fields, func(f bind.Field) bool { return f.Name == "saltenv" })
	return i >= 0 && (fields[i].KeywordOnly || i >= len(s.Args))
}

// Run is a prepared run.
type Run struct {
	Spec
	// Tag is salt/run/<jid> or salt/wheel/<jid>.
	Tag string
	// Result is set once Done is closed. A failure has its text as the value, and a Retcode.
	Result fn.Result
	// Offer is what Claim needs, for an Offered run.
	Offer []byte

	function fn.Func
	// summary is the data of the new event, and load the record in the job cache.
	summary, load *value.Dict
	done          chan struct{}
}

// RecordedArgs are the arguments as events show them.
func (r *Run) RecordedArgs() *value.List { return r.summary.List("fun_args") }

// Done is closed when the run has ended and its ret event is on the bus.
func (r *Run) Done() <-chan struct{} { return r.done }

// Prepare allots the jid and adds the run's record and new event to g. Call Start
// once g is committed. An unknown function gives an *fn.NotAvailableError.
func (s *Service) Prepare(g *journal.Group, spec Spec) (run *Run, err error) {
	if spec.JID, err = s.opts.Jobs.AllotJID(spec.JID); err != nil {
		return nil, err
	}
	if run, err = s.Describe(spec); err != nil {
		return nil, err
	}
	g.Jobs = append(g.Jobs, &journal.Job{JID: spec.JID, Cause: spec.Cause, Load: value.Freeze(run.load), Closed: true})
	g.Fire(run.Tag+"/new", run.summary, journal.Cause{JID: spec.JID})
	s.own(g, run)
	return run, nil
}

// Describe returns the run of a spec that has its jid. It serves to Start a run that another master prepared.
func (s *Service) Describe(spec Spec) (run *Run, err error) {
	registry, prefix := &s.Runners, "salt/run/"
	if spec.Wheel {
		registry, prefix = &s.Wheel, "salt/wheel/"
	}
	function, known := registry.Lookup(spec.Fun)
	if !known {
		return nil, &fn.NotAvailableError{Name: spec.Fun}
	}
	if spec.lacksSaltenv(function) {
		spec.Kwargs = spec.Kwargs.Copy()
		spec.Kwargs.Set("saltenv", spec.Saltenv)
	}
	arguments := value.Clone(value.ListFrom(spec.Args))
	if spec.Kwargs.Len() > 0 {
		arguments.Append(value.Clone(spec.Kwargs))
	}
	if spec.confidential() {
		arguments = value.ListOf(Mask)
	}
	name := spec.Name()
	run = &Run{Spec: spec, Tag: prefix + spec.JID, function: function, done: make(chan struct{}),
		summary: value.DictOf("fun", name, "jid", spec.JID, "user", spec.User, "fun_args", Conceal(arguments))}
	run.load = value.DictOf("fun", name, "arg", run.summary.Get("fun_args"), "tgt", s.opts.ID, "tgt_type", "list", "user", spec.User, "jid", spec.JID)
	return run, nil
}

// Start runs a committed run in the background, for as long as the master lives. It does not block.
func (s *Service) Start(run *Run) {
	if s.enter(run) {
		go s.execute(s.lifetime, run)
	}
}

// Launch commits a run and starts it.
func (s *Service) Launch(ctx context.Context, spec Spec) (*Run, error) {
	run, err := s.commit(ctx, spec)
	if err == nil {
		s.Start(run)
	}
	return run, err
}

// Call commits a run and runs it to its end, or to the end of ctx. An error means that it never began.
func (s *Service) Call(ctx context.Context, spec Spec) (*Run, error) {
	run, err := s.commit(ctx, spec)
	if err == nil && s.enter(run) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.lifetime, cancel)()
		s.execute(ctx, run)
	}
	return run, err
}

func (s *Service) commit(ctx context.Context, spec Spec) (*Run, error) {
	var g journal.Group
	run, err := s.Prepare(&g, spec)
	if err != nil {
		return nil, err
	}
	return run, s.opts.Store.Commit(ctx, &g)
}

// enter lists a run as active, unless the service has stopped. Then Recover will report it.
func (s *Service) enter(run *Run) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetime.Err() != nil {
		run.Result = fn.Result{Value: Interrupted, Retcode: 1}
		close(run.done)
		return false
	}
	s.active[run.JID] = run
	s.running.Add(1)
	return true
}

func (s *Service) execute(ctx context.Context, run *Run) {
	defer s.running.Done()
	defer close(run.done)
	run.Result = s.invoke(ctx, run)
	var g journal.Group
	interrupted := s.lifetime.Err() != nil && run.Result.Retcode != 0
	if interrupted {
		run.Result = fn.Result{Value: Interrupted, Retcode: 1}
	}
	recorded := run.Result
	if run.Brief {
		recorded = trimmed(recorded)
	}
	if run.confidential() {
		recorded.Value = Mask
	}
	conclude(&g, run.Tag, run.summary, recorded, interrupted)
	s.mu.Lock()
	delete(s.active, run.JID)
	s.mu.Unlock()
	err := s.opts.Store.Commit(context.Background(), &g)
	if err != nil {
		s.opts.Log.Error("Could not record the end of a run", "jid", run.JID, "err", err)
	}
	// Or the run would stay pending, and later pass for interrupted. This group waits for room on the disk.
	if err != nil && !errors.Is(err, journal.ErrClosed) {
		var later journal.Group
		conclude(&later, run.Tag, run.summary, trimmed(recorded), interrupted)
		s.opts.Store.Post(&later)
	}
}

func trimmed(result fn.Result) fn.Result {
	if len(codec.Pack(result.Value)) > briefLimit {
		result.Value = "VALUE_TRIMMED"
	}
	return result
}

func (s *Service) invoke(ctx context.Context, run *Run) (result fn.Result) {
	failure := func(problem any) fn.Result {
		return fn.Result{Value: fmt.Sprintf("Exception occurred in %s %s: %v", run.Kind(), run.Fun, problem), Retcode: 1}
	}
	defer func() {
		if problem := recover(); problem != nil {
			s.opts.Log.Error("A run panicked", "jid", run.JID, "fun", run.Fun, "err", problem, "stack", string(debug.Stack()))
			result = failure(problem)
		}
	}()
	call := fn.Call{JID: run.JID, User: run.User, Opts: s.opts.Opts, Memo: new(fn.Memo)}
	result, err := s.callFunction(ctx, call, run)
	if _, misused := errors.AsType[*bind.ArgError](err); misused {
		return fn.Result{Value: fmt.Sprintf("\nPassed invalid arguments: %v\n\nUsage:\n%s", err, run.function.Help()), Retcode: 1}
	}
	if err != nil {
		return failure(err)
	}
	return result
}

func conclude(g *journal.Group, tag string, summary *value.Dict, result fn.Result, interrupted bool) {
	data := summary.Copy()
	data.Set("return", Conceal(value.Clone(result.Value)))
	data.Set("success", result.Retcode == 0)
	if result.Retcode != 0 {
		data.Set("retcode", result.Retcode)
	}
	if interrupted {
		data.Set("interrupted", true)
	}
	g.Fire(tag+"/ret", data, journal.Cause{JID: summary.Text("jid")})
	g.Delete(runningBucket, tag)
}

// Active returns the runs that have not ended, oldest first.
func (s *Service) Active() []*Run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.active), func(a, b *Run) int { return cmp.Compare(a.JID, b.JID) })
}

// sight returns the test of which jobs a call may show.
func (s *Service) sight(call fn.Call) func(*journal.Job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if run := s.active[call.JID]; run != nil && run.Sees != nil {
		return run.Sees
	}
	return func(*journal.Job) bool { return true }
}

// Ending returns a run's ret event, or nil if it has none yet.
func (s *Service) Ending(jid string) (*journal.Event, error) {
	for event, err := range s.opts.Store.EventsCausedBy(journal.Cause{JID: jid}) {
		if err != nil || event.Tag == proto.RunTag(jid, "ret") || event.Tag == proto.WheelTag(jid, "ret") {
			return event, err
		}
	}
	return nil, nil
}

// Recover reports the runs that the last master left unfinished as interrupted. None is run again.
func (s *Service) Recover() error { return s.RecoverFrom(func(int64) bool { return true }) }

// RecoverFrom is Recover for the runs whose owner is gone.
func (s *Service) RecoverFrom(gone func(owner int64) bool) error {
	for row, err := range s.opts.Store.Rows(journal.Range{Bucket: runningBucket}) {
		if err != nil {
			return err
		}
		summary, _ := row.Value.(*value.Dict)
		if !gone(summary.Int(ownerKey)) {
			continue
		}
		// In a cluster the run may yet be claimed, or be reported by an earlier call.
		g := &journal.Group{Guards: []journal.Row{{Bucket: runningBucket, Key: row.Key, Value: codec.Pack(summary)}}}
		disown(summary)
		conclude(g, row.Key, summary, fn.Result{Value: Interrupted, Retcode: 1}, true)
		s.opts.Store.Post(g)
	}
	return nil
}

// Serve waits for ctx to end, interrupts the runs, and gives them a moment to record it.
func (s *Service) Serve(ctx context.Context) error {
	const grace = 500 * time.Millisecond
	<-ctx.Done()
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	ended := make(chan struct{})
	go func() {
		s.running.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(grace):
	}
	return nil
}
