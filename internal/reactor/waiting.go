package reactor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"brine/internal/bind"
	"brine/internal/reaction"
)

const waitingBucket = "reactor_waiting"

// waiting is a reaction that a gate keeps back. It is rendered again when it is let go.
type waiting struct {
	Record record `salt:"record"`
	Slot   slotID `salt:"slot"`
	Stage  stage  `salt:"stage"`
	// Due is when it may go, and Deadline when it is too old, in microseconds of Unix time.
	Due      int64 `salt:"due"`
	Deadline int64 `salt:"deadline"`
	// Wait is how long before Due it was kept back.
	Wait int64 `salt:"wait"`

	// due and deadline go by the monotonic clock.
	due, deadline time.Time
}

// resume takes up a stored reaction. If the clock was set back meanwhile, its wait begins again and lasts no longer.
func (w *waiting) resume(now time.Time) {
	w.due = now.Add(min(time.UnixMicro(w.Due).Sub(now), time.Duration(w.Wait)*time.Microsecond))
	w.deadline = w.due.Add(time.Duration(w.Deadline-w.Due) * time.Microsecond)
}

func (s *slot) add(w *waiting) {
	if w.Stage == atSerial {
		s.queue = append(s.queue, w)
	} else {
		s.held = append(s.held, w)
	}
}

// detain keeps an attempt back. A wait that a policy asked for does not age the event.
func (r *Reactor) detain(b *batch, s *slot, a *attempt, at stage, due time.Time, reason string) {
	r.conclude(b, &a.record, Waiting, reason)
	wait := time.Until(due)
	w := &waiting{Record: a.record, Slot: s.slotID, Stage: at, Due: due.UnixMicro(), Wait: wait.Microseconds(), due: due, deadline: a.deadline.Add(wait)}
	w.Deadline = w.Due + w.deadline.Sub(due).Microseconds()
	b.Put(waitingBucket, a.key(), bind.From(w), time.Time{})
	s.add(w)
	r.schedule(s)
}

// supersede lets a newer attempt take the place of those that are held.
func (r *Reactor) supersede(b *batch, s *slot, outcome Outcome, by *attempt) {
	for _, w := range s.held {
		b.Delete(waitingBucket, w.Record.key())
		rec := w.Record
		r.conclude(b, &rec, outcome, fmt.Sprintf("event %d took its place", by.Event))
	}
	s.held = nil
}

// next returns the reactions that may go now, as one: several only under gather.
func (s *slot) next() []*waiting {
	if len(s.queue) > 0 && len(s.Running) == 0 {
		return slices.Clone(s.queue[:1])
	}
	if len(s.held) == 0 || time.Now().Before(s.held[0].due) && len(s.held) < maxGathered {
		return nil
	}
	period := 1
	for period < min(len(s.held), maxGathered) && s.held[period].Due == s.held[0].Due {
		period++
	}
	return slices.Clone(s.held[:period])
}

// schedule has release called when the slot next has something to let go.
func (r *Reactor) schedule(s *slot) {
	var first *waiting
	var wait time.Duration
	switch {
	case len(s.queue) > 0 && len(s.Running) == 0:
		first = s.queue[0]
	case len(s.held) >= maxGathered:
		first = s.held[0]
	case len(s.held) > 0:
		first, wait = s.held[0], time.Until(s.held[0].due)
	default:
		return
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	lane := releasesLane + first.Record.Sender
	s.timer = time.AfterFunc(wait, func() { r.pool.add(lane, func(ctx context.Context) { r.release(ctx, s) }) })
}

func (r *Reactor) release(ctx context.Context, s *slot) {
	r.mu.Lock()
	going := s.next()
	if len(going) == 0 {
		r.schedule(s)
	}
	r.mu.Unlock()
	if len(going) == 0 {
		return
	}
	last := going[len(going)-1]
	a := r.revive(ctx, going)
	for r.starved(ctx, a) {
		a = r.revive(ctx, going)
	}
	r.commit(ctx, func(b *batch) {
		defer r.schedule(s)
		line := &s.held
		if last.Stage == atSerial {
			line = &s.queue
		}
		if len(*line) == 0 || (*line)[0] != going[0] {
			return // superseded while it was rendered
		}
		*line, b.stamp = (*line)[len(going):], last.due
		for _, w := range going {
			b.Delete(waitingBucket, w.Record.key())
			if rec := w.Record; w != last {
				r.conclude(b, &rec, Gathered, fmt.Sprintf("into the reaction to event %d", a.Event))
			}
		}
		if last.Stage >= atEcho {
			a.echo = r.echoes[a.echoID()]
		}
		r.decide(b, a, last.Stage+1)
	})
}

// revive renders held events again, by the file and the policy as they are now.
func (r *Reactor) revive(ctx context.Context, going []*waiting) *attempt {
	last := going[len(going)-1]
	a := &attempt{record: last.Record, policy: r.rulebook.current.Load().policy(last.Record.File), deadline: last.deadline}
	a.Outcome, a.Reason, a.With = "", "", slices.Clone(a.With)
	for _, w := range going[:len(going)-1] {
		a.With = append(a.With, w.Record.Event)
	}
	var events []reaction.Event
	for _, seq := range append(slices.Clone(a.With), a.Event) {
		e, err := r.opts.Store.Event(seq)
		if err != nil {
			a.fail(reaction.Located(a.File, 0, err))
			return a
		}
		if a.event = e; e != nil {
			events = append(events, seen(e))
		}
	}
	if a.event == nil {
		a.Outcome, a.Reason = Expired, "the store no longer holds the event"
		return a
	}
	r.inTurn(ctx, a, func() { r.compile(ctx, a, events) })
	return a
}
