// Package reactor is the master's reactor: a durable cursor on the bus that
// turns events into jobs and runs.
//
// All that one event leads to (its jobs, its history and the state of its
// policies) is one commit, and jobs are sent only after it. So after a crash an
// event has either its whole reaction on disk or none, and is then taken again.
package reactor

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"brine/internal/bus"
	"brine/internal/fn"
	"brine/internal/inventory"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/reaction"
	"brine/internal/recent"
)

const (
	// windowSize bounds the bytes of events taken from the bus and not yet reacted to. The rest wait on disk.
	windowSize    = 16 << 20
	eventOverhead = 1024
	// maxRuns bounds the runner and wheel calls that are under way. Past it, events that ask for more wait.
	maxRuns = 10_000
	// patience is how long a render keeps its worker.
	patience = 50 * time.Millisecond
	// placesPerWorker bounds the renders of one file, with those that have given up their worker.
	placesPerWorker = 3
)

// Runs starts runner and wheel functions.
type Runs interface {
	// Lookup finds a function of the kind reaction.Runner or reaction.Wheel.
	Lookup(kind reaction.Kind, name string) (fn.Func, bool)
	// Prepare adds a run to g. Once g is committed, run carries it out and says why it failed.
	Prepare(g *journal.Group, call reaction.Call, cause journal.Cause) (jid string, run func() error, err error)
}

// Options describe a Reactor.
type Options struct {
	Store     *journal.Journal
	Bus       *bus.Bus
	Jobs      *job.Manager
	Inventory *inventory.Inventory
	Runs      Runs
	Compiler  reaction.Compiler
	// Compile, unless nil, takes the place of Compiler.Compile for events on the bus.
	Compile func(ctx context.Context, call fn.Call, file string, events []reaction.Event) (reaction.Reaction, error)
	// AwaitRun, unless nil, reports whether another master still has a run under way, and then calls ended when that ends.
	AwaitRun func(jid string, ended func()) bool
	// NewCall is the Call with which templates use salt[...].
	NewCall func() fn.Call
	// MinionFuncs are the functions that a Brine minion has.
	MinionFuncs *fn.Registry
	// Observe, unless nil, hears each outcome and how long after its event it came.
	Observe func(outcome Outcome, delay time.Duration)
	// Publisher is the user of the jobs.
	Publisher string
	Workers   int
	// Keep is how long history is kept. Zero means for good.
	Keep time.Duration
	Log  *slog.Logger
}

// Reactor is safe for concurrent use.
type Reactor struct {
	opts     Options
	rulebook rulebook
	progress progress
	pool     pool
	endings  endings
	backlogs backlogs
	// window is the bytes of the events that wait in memory.
	window  *semaphore.Weighted
	places  sync.Map // *semaphore.Weighted by file
	running *quota
	started atomic.Bool
	// abort ends Run with an error.
	abort context.CancelCauseFunc

	// mu makes a decision and the queuing of its commit one step. Rendering happens outside it.
	mu     sync.Mutex
	halted bool
	slots  map[slotID]*slot
	echoes map[slotID]*echo
	keys   *quota
	// chains holds the chain behind each recent job.
	chains *recent.Map[string, *link]
}

// New returns a reactor without rules. Call it before the job manager recovers.
func New(opts Options) *Reactor {
	if opts.Compile == nil {
		opts.Compile = opts.Compiler.Compile
	}
	r := &Reactor{
		opts: opts, slots: map[slotID]*slot{}, echoes: map[slotID]*echo{}, backlogs: backlogs{seqs: map[string][]int64{}},
		window: semaphore.NewWeighted(windowSize), running: newQuota(maxRuns), keys: newQuota(maxKeys),
		chains: recent.New[string, *link](chainsRemembered, min(cmp.Or(opts.Keep, chainsAge), chainsAge)),
	}
	r.rulebook.current.Store(&edition{index: reaction.NewIndex(nil)})
	r.progress.store, r.progress.start = opts.Store, opts.Store.Head()
	r.pool.limit = max(opts.Workers, 1)
	opts.Jobs.OnDone(func(_ *journal.Group, outcome job.Outcome) { r.ended(outcome.JID) })
	return r
}

// Run reacts until ctx ends, from where the last reactor stopped.
func (r *Reactor) Run(ctx context.Context) error {
	working, abort := context.WithCancelCause(ctx)
	r.abort = abort
	abort(r.run(working))
	if err := context.Cause(working); ctx.Err() == nil && !errors.Is(err, journal.ErrClosed) {
		return err
	}
	return nil
}

func (r *Reactor) run(ctx context.Context) error {
	cursor, err := r.progress.resume(ctx)
	if err != nil {
		return err
	}
	r.progress.start = r.opts.Store.Head() // another master may have been reacting since New
	r.pool.open(ctx)
	defer func() {
		r.pool.close()
		r.progress.save()
		r.stopTimers()
	}()
	if err := r.recoverSlots(); err != nil {
		return err
	}
	r.started.Store(true)
	r.pool.every(time.Minute, r.sweep)
	events := r.opts.Bus.Subscribe(cursor)
	defer events.Close()
	for {
		batch, err := events.Next(ctx)
		for i := 0; i < len(batch) && err == nil; i++ {
			err = r.dispatch(batch[i])
		}
		if err != nil {
			return err
		}
	}
}

// dispatch queues an event behind the earlier ones of its sender. It never waits for them.
func (r *Reactor) dispatch(e *journal.Event) error {
	rules := r.rulebook.current.Load()
	entries := rules.index.Match(e.Tag)
	if len(entries) > 0 && e.Seq <= r.progress.start {
		if earlier, err := r.recordsOf(e.Seq); err != nil {
			return err
		} else if len(earlier) > 0 {
			entries = nil
		}
	}
	if len(entries) == 0 || isOwnRun(e) || r.backlogs.extend(e) {
		r.progress.skip(e.Seq)
		return nil
	}
	ticket, size := r.progress.begin(e.Seq), int64(len(e.Packed)+eventOverhead)
	if !r.window.TryAcquire(size) {
		r.backlogs.begin(e)
		r.workOff(e.Sender, ticket)
		return nil
	}
	r.pool.add(e.Sender, func(ctx context.Context) {
		defer r.window.Release(size)
		if r.react(ctx, rules, e, entries) {
			r.progress.finish(ticket)
		}
	})
	return nil
}

// isOwnRun reports the start or end of a run that a reaction made. As in Salt, nothing reacts to those.
func isOwnRun(e *journal.Event) bool {
	isRun := strings.HasPrefix(e.Tag, "salt/run/") || strings.HasPrefix(e.Tag, "salt/wheel/")
	return isRun && e.Sender == "" && (strings.HasSuffix(e.Tag, "/new") || strings.HasSuffix(e.Tag, "/ret")) && e.Data().Text("user") == reaction.User
}

// Depths is how much work waits.
type Depths struct {
	// Events are on the bus and not yet reacted to; Held are kept back by policies.
	Events, Held int64
	// Runs are runner and wheel calls under way.
	Runs int64
}

// Depths returns the current depths.
func (r *Reactor) Depths() Depths {
	if !r.started.Load() { // another master of the cluster reacts
		return Depths{}
	}
	d := Depths{Events: max(0, r.opts.Store.Head()-r.progress.cursor()), Runs: int64(r.running.used())}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.slots {
		d.Held += int64(len(s.held) + len(s.queue))
	}
	return d
}
