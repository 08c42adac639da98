package reactor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"brine/internal/inventory"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/reaction"
	"brine/internal/value"
)

type resolution struct {
	selected *inventory.Selection
	err      error
}

// resolve works out the targets that can be slow, by the index of their call, so that this need not happen under the lock.
func (r *Reactor) resolve(calls []reaction.Call) (resolved map[int]resolution) {
	for i, call := range calls {
		if call.TgtType == "" || call.TgtType == "glob" || call.TgtType == "list" {
			continue
		}
		if resolved == nil {
			resolved = map[int]resolution{}
		}
		selected, err := r.opts.Jobs.Select(job.Spec{Tgt: call.Tgt, TgtType: call.TgtType, Delimiter: call.Delimiter})
		resolved[i] = resolution{&selected, err}
	}
	return resolved
}

// launch adds an attempt's jobs and runs to the batch. A call that cannot be made spares the others.
func (r *Reactor) launch(b *batch, a *attempt) {
	outcome, reason := Ran, ""
	links := r.extendChain(b, a)
	for i, call := range a.calls {
		link := links[a.Calls[i].Target]
		if link == nil {
			outcome, reason = Cut, fmt.Sprintf("it has fired %d times for %s in one chain of causes", a.policy.LoopLimit, a.Calls[i].Target)
			continue
		}
		jid, err := r.prepare(b, a, call, a.resolved[i])
		if err != nil {
			failure := reaction.Located(a.File, call.Line, fmt.Errorf("%s: %w", call.ID, err))
			r.report(&b.Group, &a.record, failure, a.cause())
			outcome, reason, a.Line = Failed, failure.Cause, failure.Line
			continue
		}
		a.Calls[i].JID = jid
		r.chains.Put(jid, link, 1)
		if a.policy.Serial {
			a.slot.Running = append(a.slot.Running, jid)
			r.awaitSerial(a.slot, jid)
		}
		if a.echo != nil {
			r.awaitEcho(a.echo, jid)
		}
	}
	r.conclude(b, &a.record, outcome, reason)
}

func (r *Reactor) prepare(b *batch, a *attempt, call reaction.Call, target resolution) (jid string, err error) {
	if isRun(call) {
		return r.prepareRun(b, a, call)
	}
	if target.err != nil {
		return "", target.err
	}
	spec, err := r.jobSpec(call, a.Sender, target.selected)
	if err != nil {
		return "", err
	}
	spec.Cause, spec.Deadline = a.cause(), a.deadline
	prepared, err := r.opts.Jobs.Prepare(&b.Group, spec)
	if errors.Is(err, job.ErrNoMinions) {
		return "", fmt.Errorf("no minion matches %s", value.Str(spec.Tgt))
	}
	if err != nil {
		return "", err
	}
	b.sends = append(b.sends, func() { r.opts.Jobs.Send(prepared) })
	return prepared.JID, nil
}

func (r *Reactor) jobSpec(call reaction.Call, sender string, resolved *inventory.Selection) (job.Spec, error) {
	spec := job.Spec{
		Tgt: call.Tgt, TgtType: call.TgtType, Delimiter: call.Delimiter, Fun: call.Fun, Arg: call.JobArguments(), Ret: call.Returner, User: r.opts.Publisher,
		Selected: resolved,
	}
	if call.Metadata != nil {
		spec.Extra = value.DictOf("metadata", call.Metadata)
	}
	if call.Kind == reaction.Caller {
		if sender == "" {
			return spec, errors.New("caller runs on the minion that sent the event, and no minion sent this one")
		}
		spec.Tgt = sender
	}
	if len(call.Guarded) == 0 {
		return spec, nil
	}
	selected, err := r.opts.Jobs.Select(spec)
	if at := slices.IndexFunc(selected.Recipients, func(id string) bool { return !r.opts.Jobs.IsBrine(id) }); at >= 0 {
		return spec, fmt.Errorf("argument %d comes from the event, and %s, which may be a Python minion, would read it as a keyword; pass it by name under kwarg",
			call.Guarded[0]+1, selected.Recipients[at])
	}
	return spec, err
}

func isRun(call reaction.Call) bool {
	return call.Kind == reaction.Runner || call.Kind == reaction.Wheel
}

// awaitRoomToRun holds back an attempt that asks for runs, while its sender has its share of those under way.
func (r *Reactor) awaitRoomToRun(ctx context.Context, a *attempt) {
	// Only those with many runs give up their worker, which keeps the number that poll small.
	const many = 100
	for slices.ContainsFunc(a.calls, isRun) && !r.running.allows(a.Sender) && ctx.Err() == nil {
		if r.running.of(a.Sender) >= many {
			stepAside(ctx)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (r *Reactor) prepareRun(b *batch, a *attempt, call reaction.Call) (string, error) {
	if _, ok := r.opts.Runs.Lookup(call.Kind, call.Fun); !ok {
		return "", fmt.Errorf("%s is not available", call.Function())
	}
	jid, run, err := r.opts.Runs.Prepare(&b.Group, call, a.cause())
	if err != nil {
		return "", err
	}
	r.running.take(a.Sender)
	rec := a.record
	b.sends = append(b.sends, func() {
		// The run belongs to the master, which waits for it at a stop.
		go func() {
			defer r.running.give(rec.Sender)
			defer r.ended(jid)
			if err := run(); err != nil {
				var g journal.Group
				r.report(&g, &rec, reaction.Located(rec.File, call.Line, fmt.Errorf("%s: %v", call.ID, err)), journal.Cause{JID: jid})
				r.opts.Store.Post(&g)
			}
		}()
	})
	return jid, nil
}

// endings holds what is to be done, under the reactor's lock, when a job or run ends.
type endings struct {
	mu sync.Mutex
	at map[string][]func(*batch)
}

func (e *endings) add(jid string, then func(*batch)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.at == nil {
		e.at = map[string][]func(*batch){}
	}
	e.at[jid] = append(e.at[jid], then)
}

// ended never waits, since the job manager calls it.
func (r *Reactor) ended(jid string) {
	r.endings.mu.Lock()
	due := r.endings.at[jid]
	delete(r.endings.at, jid)
	r.endings.mu.Unlock()
	for _, then := range due {
		r.pool.add(choresLane, func(ctx context.Context) { r.commit(ctx, then) })
	}
}

func (r *Reactor) awaitSerial(s *slot, jid string) {
	r.endings.add(jid, func(b *batch) {
		s.Running = slices.DeleteFunc(s.Running, func(running string) bool { return running == jid })
		s.save(b, r.rulebook.current.Load().policy(s.File))
		r.schedule(s)
	})
}
