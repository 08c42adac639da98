package reactor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"brine/internal/host/descriptors"
	"brine/internal/inventory"
	"brine/internal/journal"
	"brine/internal/reaction"
	"brine/internal/render"
	"brine/internal/value"
)

// The reactor's own events.
const (
	tagPrefix  = "salt/reactor/"
	ErrorTag   = tagPrefix + "error"
	LoopTag    = tagPrefix + "loop"
	BreakerTag = tagPrefix + "breaker"
	ReloadTag  = tagPrefix + "reload"
)

// attempt is one file's reaction to an event, on its way through the policies.
type attempt struct {
	record
	event  *journal.Event
	policy policy
	// deadline is when the event becomes too old to act on.
	deadline time.Time
	calls    []reaction.Call
	resolved map[int]resolution
	// failure is set with the outcome Failed.
	failure *render.Error
	slot    *slot
	echo    *echo
}

// batch is one commit in the making.
type batch struct {
	journal.Group
	// stamp is that of the event being decided.
	stamp time.Time
	// sends run in the journal's writer once the group is on disk.
	sends []func()
}

// react reports whether the event has been dealt with, which it has unless the master is stopping.
func (r *Reactor) react(ctx context.Context, rules *edition, e *journal.Event, entries []string) bool {
	attempts := r.attempts(ctx, rules, e, entries)
	for r.starved(ctx, attempts...) {
		attempts = r.attempts(ctx, rules, e, entries)
	}
	return r.commit(ctx, func(b *batch) {
		b.stamp = e.Stamp
		for _, a := range attempts {
			r.decide(b, a, atThreshold)
		}
	})
}

func (r *Reactor) attempts(ctx context.Context, rules *edition, e *journal.Event, entries []string) (attempts []*attempt) {
	for place, file := range r.files(ctx, entries) {
		a := &attempt{record: record{Event: e.Seq, Place: place, Tag: e.Tag, Sender: e.Sender, File: file}, event: e, policy: rules.policy(file)}
		a.deadline = e.Arrival().Add(a.policy.MaxAge - e.Age)
		r.inTurn(ctx, a, func() { r.consider(ctx, a) })
		attempts = append(attempts, a)
	}
	return attempts
}

// inTurn renders an attempt, and gives up the worker if that takes long or has to wait.
// Each file has a few places, so that one which is slow for everybody takes neither all workers nor all memory.
func (r *Reactor) inTurn(ctx context.Context, a *attempt, render func()) {
	known, ok := r.places.Load(a.File)
	if !ok {
		known, _ = r.places.LoadOrStore(a.File, semaphore.NewWeighted(int64(placesPerWorker*r.pool.limit)))
	}
	places := known.(*semaphore.Weighted)
	if !places.TryAcquire(1) {
		if stepAside(ctx); places.Acquire(ctx, 1) != nil {
			return // the master is stopping, and commits nothing more
		}
	}
	impatient := time.AfterFunc(patience, func() { stepAside(ctx) })
	render()
	impatient.Stop()
	places.Release(1)
	r.awaitRoomToRun(ctx, a)
}

// starved reports whether an attempt failed while descriptors had run out, once there are some again.
// That is no fault of the file, so the event is taken anew.
func (r *Reactor) starved(ctx context.Context, attempts ...*attempt) bool {
	if !slices.ContainsFunc(attempts, func(a *attempt) bool { return a.Outcome == Failed }) || !descriptors.Scarce() {
		return false
	}
	r.opts.Log.Error("Reactions wait: the master has too many open files")
	descriptors.Await(ctx)
	return ctx.Err() == nil
}

// files expands the globs among a rule's entries.
func (r *Reactor) files(ctx context.Context, entries []string) (files []string) {
	call := r.opts.NewCall()
	for _, entry := range entries {
		for _, file := range r.opts.Compiler.Expand(ctx, call, entry) {
			if !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// consider does what needs no lock. It leaves the outcome empty if there are calls to make.
func (r *Reactor) consider(ctx context.Context, a *attempt) {
	if !r.hears(a.policy, a.Sender) {
		a.Outcome, a.Reason = Refused, "the sender does not match "+value.Str(a.policy.Senders)
		return
	}
	events := []reaction.Event{seen(a.event)}
	if r.compile(ctx, a, events); a.Outcome != "" || !a.policy.counts() {
		return
	}
	a.Key = a.Sender
	if a.policy.Key == "" {
		return
	}
	key, err := r.opts.Compiler.Renderer.Text(ctx, r.opts.NewCall(), "jinja",
		render.Request{Name: "the key of its policy", Text: a.policy.Key, Saltenv: "base", Context: reaction.Variables(events)})
	const longestKey = 256
	if a.Key = strings.TrimSpace(key); err != nil {
		a.fail(reaction.Located(a.File, 0, fmt.Errorf("%v", err)))
	} else if len(a.Key) > longestKey {
		a.Key = strings.ToValidUTF8(a.Key[:longestKey], "") + strconv.FormatInt(digest(a.Key), 16)
	}
}

func seen(e *journal.Event) reaction.Event {
	return reaction.Event{Tag: e.Tag, Sender: e.Sender, Data: e.Data()}
}

// hears applies the senders option. The master's own events have no sender, and match no target.
func (r *Reactor) hears(p policy, sender string) bool {
	if p.Senders == nil {
		return true
	}
	matches, err := r.opts.Inventory.Matches(inventory.Query{Tgt: p.Senders, TgtType: p.sendersKind()}, sender)
	return sender != "" && matches && err == nil
}

func (r *Reactor) compile(ctx context.Context, a *attempt, events []reaction.Event) {
	if time.Now().After(a.deadline) {
		a.Outcome, a.Reason = Expired, fmt.Sprintf("the event is older than %v", a.policy.MaxAge)
		return
	}
	defer func() {
		if problem := recover(); problem != nil {
			a.fail(reaction.Located(a.File, 0, fmt.Errorf("internal error: %v", problem)))
		}
	}()
	compiled, err := r.opts.Compile(ctx, r.opts.NewCall(), a.File, events)
	a.calls, a.Calls = compiled.Calls, summarise(compiled.Calls, a.Sender)
	a.resolved = r.resolve(a.calls)
	if err != nil {
		a.fail(reaction.Located(a.File, 0, err))
	} else if len(a.calls) == 0 {
		a.Outcome = Nothing
	}
}

func (a *attempt) fail(err *render.Error) { a.Outcome, a.failure = Failed, err }

// commit runs decide under the lock and queues what it decided.
func (r *Reactor) commit(ctx context.Context, decide func(*batch)) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A render that the stop cut short is no failure: the next master takes the event again.
	if r.halted = r.halted || ctx.Err() != nil; r.halted {
		return false
	}
	b := new(batch)
	decide(b)
	if len(b.Events) == 0 && len(b.sends) == 0 {
		r.opts.Store.Defer(&b.Group)
		return true
	}
	r.halted = r.opts.Store.Submit(ctx, &b.Group, func(err error) {
		for i := 0; i < len(b.sends) && err == nil; i++ {
			b.sends[i]()
		}
	}) != nil
	return !r.halted
}

// report logs a failure and announces it. A failed reaction to one of the
// reactor's own events is not announced, as that could go on for ever.
func (r *Reactor) report(g *journal.Group, rec *record, failure *render.Error, cause journal.Cause) {
	r.opts.Log.Error("A reaction failed", "file", rec.File, "tag", rec.Tag, "err", failure)
	if strings.HasPrefix(rec.Tag, tagPrefix) {
		return
	}
	data := rec.announcement("line", failure.Line, "cause", failure.Cause)
	if failure.File != rec.File {
		data.Update(value.DictOf("file", failure.File, "reaction", rec.File))
	}
	g.Fire(ErrorTag, data, cause)
}

// announcement is the data of one of the reactor's events.
func (rec *record) announcement(pairs ...any) *value.Dict {
	data := value.DictOf("file", rec.File, "tag", rec.Tag, "sender", rec.Sender, "event", rec.Event)
	data.Update(value.DictOf(pairs...))
	return data
}

func (rec *record) cause() journal.Cause { return journal.Cause{Event: rec.Event} }
