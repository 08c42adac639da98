package reactor

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"brine/internal/proto"
	"brine/internal/value"
)

const (
	// echoWindow is how soon after a job a beacon's event may still be that job's doing.
	echoWindow   = 2 * time.Second
	firstBackOff = time.Second
	lastBackOff  = 5 * time.Minute
	// echoMemory is how many different events of a streak are recognised when they come again.
	echoMemory = 16
)

// echo watches one call, made for one minion's beacons, for a loop that
// passes through the world and so carries no cause.
type echo struct {
	// jobs counts the call's jobs that are under way, and rested is when the last one ended.
	jobs   int
	rested time.Time
	// streak counts the events in a row that may each be the doing of an earlier job.
	streak int
	// fresh is set once a job has ended since the streak last grew. A burst of
	// different events comes faster than jobs end, and so does not make a streak.
	fresh   bool
	recent  []int64
	backOff time.Duration
}

func (e *echo) silent(now time.Time) bool { return e.jobs == 0 && now.Sub(e.rested) > echoWindow }

// echoID also names the slot that holds a slowed event. No policy's key starts with a newline.
func (a *attempt) echoID() slotID {
	digests := value.NewList(len(a.Calls))
	for _, call := range a.Calls {
		digests.Append(call.Digest)
	}
	return slotID{a.File, "\n" + a.Sender + "/" + strconv.FormatInt(digest(digests), 16)}
}

func (e *echo) hear(a *attempt) {
	data := a.event.Data().Copy()
	data.Delete("_stamp")
	print := digest(value.ListOf(a.Tag, data))
	repeated := slices.Contains(e.recent, print)
	// An event that waited in a spool from before the last job cannot be its doing.
	if e.silent(a.event.Arrival()) || a.event.Age > echoWindow {
		*e = echo{jobs: e.jobs, rested: e.rested}
	} else if repeated || e.fresh {
		e.streak, e.fresh = e.streak+1, false
	}
	if !slices.Contains(e.recent, print) {
		e.recent = append(e.recent[max(0, len(e.recent)-echoMemory+1):], print)
	}
}

// damp slows a loop through the world. Of the events that come meanwhile, the last is acted on.
func (r *Reactor) damp(b *batch, a *attempt) bool {
	if !proto.IsBeacon(a.Tag) || a.Sender == "" {
		return true
	}
	id := a.echoID()
	if s := r.slots[id]; s != nil && len(s.held) > 0 {
		due := s.held[0].due
		r.supersede(b, s, Slowed, a)
		r.detain(b, s, a, atEcho, due, "because it loops")
		return false
	}
	if r.echoes[id] == nil && len(r.echoes) < maxKeys {
		r.echoes[id] = new(echo)
	}
	e := r.echoes[id]
	if a.echo = e; e == nil {
		return true
	}
	if e.hear(a); e.streak < a.policy.LoopLimit {
		return true
	}
	s := r.slotFor(id, a.Sender)
	if s == nil {
		return true
	}
	if e.backOff == 0 {
		r.opts.Log.Warn("A reaction keeps setting off its own beacon, and is slowed", "file", a.File, "minion", a.Sender, "tag", a.Tag)
		b.Fire(LoopTag, a.announcement("action", "slowed", "target", a.Calls[0].Target, "count", e.streak, "files", value.ListOf(a.File)), a.cause())
	}
	e.backOff = min(max(2*e.backOff, firstBackOff), lastBackOff)
	r.detain(b, s, a, atEcho, time.Now().Add(e.backOff), fmt.Sprintf("%v, because it loops", e.backOff))
	return false
}

func (r *Reactor) awaitEcho(e *echo, jid string) {
	e.jobs++
	r.endings.add(jid, func(*batch) { e.jobs, e.rested, e.fresh = e.jobs-1, time.Now(), true })
}
