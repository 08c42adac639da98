package reactor

import (
	"fmt"
	"slices"
	"time"
)

// stage is a place on an attempt's way, in order. Stored rows hold these numbers.
type stage int

const (
	atThreshold stage = iota
	atHold
	atThrottle
	atEcho
	atSerial
	atBreaker
)

const (
	// maxGathered ends a period early.
	maxGathered = 10_000
	// maxQueued bounds the reactions that wait behind one key under serial.
	maxQueued = 10_000
)

// decide takes an attempt through the gates from a stage on, and launches it if none stops it.
func (r *Reactor) decide(b *batch, a *attempt, from stage) {
	if a.Outcome == Failed {
		a.Line, a.Reason = a.failure.Line, a.failure.Cause
		r.report(&b.Group, &a.record, a.failure, a.cause())
	}
	if a.Outcome != "" {
		r.conclude(b, &a.record, a.Outcome, a.Reason)
		return
	}
	if a.policy.counts() {
		if a.slot = r.slotFor(slotID{a.File, a.Key}, a.Sender); a.slot == nil {
			r.overflow(b, a, fmt.Sprintf("the sender has its share of the %d keys that policies count", maxKeys))
			return
		}
		defer a.slot.save(b, a.policy)
	}
	gates := [...]func(*batch, *attempt) bool{r.threshold, r.hold, r.throttle, r.damp, r.serial, r.breaker}
	for _, passes := range gates[from:] {
		if !passes(b, a) {
			return
		}
	}
	r.launch(b, a)
}

func (r *Reactor) overflow(b *batch, a *attempt, reason string) {
	r.opts.Bus.Drop("reactor_limit", a.Sender, 1)
	r.conclude(b, &a.record, Overflowed, reason)
}

// within returns the times that lie in the window around now. Later ones are from before the clock was set back.
func within(times []int64, now time.Time, window time.Duration) []int64 {
	return slices.DeleteFunc(times, func(t int64) bool { return now.Sub(time.UnixMicro(t)).Abs() >= window })
}

func (r *Reactor) threshold(b *batch, a *attempt) bool {
	limit := a.policy.Threshold
	if limit == nil {
		return true
	}
	happened := a.event.Stamp.Add(-a.event.Age)
	a.slot.Hits = append(within(a.slot.Hits, happened, limit.Within), happened.UnixMicro())
	if count := len(a.slot.Hits); count < limit.Count {
		r.conclude(b, &a.record, Counted, fmt.Sprintf("%d of %d within %v", count, limit.Count, limit.Within))
		return false
	}
	a.slot.Hits = nil
	return true
}

// hold is debounce and gather.
func (r *Reactor) hold(b *batch, a *attempt) bool {
	s, now := a.slot, time.Now()
	switch {
	case a.policy.Debounce > 0:
		r.supersede(b, s, Debounced, a)
		r.detain(b, s, a, atHold, now.Add(a.policy.Debounce), "for a quiet "+a.policy.Debounce.String())
	case a.policy.Gather > 0:
		due := now.Add(a.policy.Gather)
		if len(s.held) > 0 && s.held[len(s.held)-1].due.After(now) {
			due = s.held[len(s.held)-1].due
		}
		r.detain(b, s, a, atHold, due, "for the period of "+a.policy.Gather.String()+" to end")
	default:
		return true
	}
	return false
}

func (r *Reactor) throttle(b *batch, a *attempt) bool {
	if a.policy.Throttle == 0 {
		return true
	}
	// A time in the future means that the clock was set back.
	if since := time.Since(time.UnixMicro(a.slot.LastRun)); since >= 0 && since < a.policy.Throttle {
		r.conclude(b, &a.record, Throttled, fmt.Sprintf("it ran %v ago", since.Round(time.Millisecond)))
		return false
	}
	a.slot.LastRun = time.Now().UnixMicro()
	return true
}

func (r *Reactor) serial(b *batch, a *attempt) bool {
	switch s := a.slot; {
	case !a.policy.Serial || len(s.Running)+len(s.queue) == 0:
		return true
	case len(s.queue) >= maxQueued:
		r.overflow(b, a, fmt.Sprintf("%d reactions already wait their turn", maxQueued))
	default:
		r.detain(b, s, a, atSerial, time.Now(), "for the previous reaction's jobs")
	}
	return false
}

func (r *Reactor) breaker(b *batch, a *attempt) bool {
	limit, s, now := a.policy.Breaker, a.slot, time.Now()
	if limit == nil {
		return true
	}
	if s.Runs = within(s.Runs, now, limit.Within); !s.Open && len(s.Runs) < limit.Runs {
		s.Runs = append(s.Runs, now.UnixMicro())
		return true
	}
	if !s.Open {
		s.Open = true
		r.opts.Log.Warn("A reaction's breaker opened", "file", a.File, "key", a.Key)
		b.Fire(BreakerTag, a.announcement("key", a.Key, "runs", limit.Runs, "within", limit.Within.Seconds()), a.cause())
	}
	r.conclude(b, &a.record, Blocked, "the breaker is open until reactor.reset")
	return false
}
