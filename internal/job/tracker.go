package job

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"brine/internal/journal"
	"brine/internal/value"
)

// tracker follows a job until each minion has returned or been given up. The manager's lock guards it.
type tracker struct {
	job *Job
	// timeout is the time between checks, and gather how long a probe may take. Zero gather sends none.
	timeout, gather time.Duration
	// deadline is when a minion that never got the job is given up.
	deadline time.Time
	// durable keeps waiting for a minion that is away, until the deadline.
	durable bool
	// report hears of each minion, and finish of the end. Both run under the manager's lock.
	report func(ret Return, reached bool)
	finish func()

	waiting map[string]delivery
	timer   *time.Timer
}

// delivery is how far a job has come towards one minion.
type delivery uint8

const (
	unsent delivery = iota
	sent
	acknowledged
)

// track begins to follow t. sending says that the job is about to go to those who listen.
func (m *Manager) track(t *tracker, ids []string, sending bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t.waiting = make(map[string]delivery, len(ids))
	for _, id := range ids {
		t.waiting[id] = unsent
		if sending && !m.away(id) {
			t.waiting[id] = sent
		}
		if m.byMinion[id] == nil {
			m.byMinion[id] = map[*tracker]struct{}{}
		}
		m.byMinion[id][t] = struct{}{}
	}
	m.tracked[t.job.JID] = t
	t.timer = time.AfterFunc(t.nextCheck(), func() { m.check(t) })
	m.finishIfDone(t)
}

func (t *tracker) nextCheck() time.Duration {
	if left := time.Until(t.deadline); left < t.timeout && slices.Contains(slices.Collect(maps.Values(t.waiting)), unsent) {
		return max(left, 0)
	}
	return t.timeout
}

// release stops waiting for one minion.
func (m *Manager) release(t *tracker, id string) {
	delete(t.waiting, id)
	if delete(m.byMinion[id], t); len(m.byMinion[id]) == 0 {
		delete(m.byMinion, id)
	}
}

func (m *Manager) finishIfDone(t *tracker) {
	if len(t.waiting) == 0 && m.tracked[t.job.JID] == t {
		delete(m.tracked, t.job.JID)
		t.timer.Stop()
		t.finish()
	}
}

func (m *Manager) giveUp(t *tracker, id string) {
	if state, waiting := t.waiting[id]; waiting {
		m.release(t, id)
		t.report(silence(t.job.JID, id, m.away(id)), state != unsent)
		m.finishIfDone(t)
	}
}

// abandon stops following a job whose caller has left.
func (m *Manager) abandon(t *tracker) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id := range t.waiting {
		m.release(t, id)
	}
	m.finishIfDone(t)
}

func (m *Manager) stopTimers() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.tracked {
		t.timer.Stop()
	}
	clear(m.tracked)
	clear(m.byMinion)
}

// observe takes the returns out of each commit.
func (m *Manager) observe(events []*journal.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, event := range events {
		if t := m.tracked[event.Cause.JID]; t != nil && isReturn(event) {
			m.release(t, event.Sender)
			t.report(returnOf(event), true)
			m.finishIfDone(t)
		}
	}
}

// check runs when a job's timeout has passed. A minion that is still working on the job gets another.
func (m *Manager) check(t *tracker) {
	suspects := m.triage(t)
	var working map[string]bool
	if len(suspects) > 0 {
		working = m.probe(t, suspects)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tracked[t.job.JID] != t {
		return
	}
	for _, id := range suspects {
		if working[id] {
			m.advance(t, id, acknowledged)
		} else if !m.awaited(t, id) {
			m.giveUp(t, id)
		}
	}
	if len(t.waiting) > 0 {
		t.timer.Reset(t.nextCheck())
	}
}

// triage gives up the minions that cannot answer, and returns those to ask.
func (m *Manager) triage(t *tracker) (suspects []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tracked[t.job.JID] != t {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(t.waiting)) {
		switch {
		case m.awaited(t, id):
		case t.gather == 0 || m.away(id) && (t.waiting[id] == unsent || t.durable):
			m.giveUp(t, id)
		case m.away(id):
			m.giveUpUnlessBack(t, id)
		default:
			suspects = append(suspects, id)
		}
	}
	return suspects
}

// awaited reports whether a minion may yet come for the job. A Brine minion that
// has not acknowledged it may never have got it, whatever its connection looks like.
func (m *Manager) awaited(t *tracker, id string) bool {
	lacks := t.waiting[id] == unsent || t.waiting[id] == sent && m.seen[id] == brine
	return t.durable && time.Now().Before(t.deadline) && (lacks || m.away(id))
}

func (m *Manager) advance(t *tracker, id string, to delivery) {
	if state, waiting := t.waiting[id]; waiting {
		t.waiting[id] = max(state, to)
	}
}

// probe asks minions whether they are running the job. If it cannot ask, it takes them to be.
func (m *Manager) probe(t *tracker, ids []string) (working map[string]bool) {
	working = map[string]bool{}
	spec := Spec{Tgt: value.ListFrom(ids), TgtType: "list", Fun: "saltutil.find_job", Arg: value.ListOf(t.job.JID),
		User: m.opts.User, Cause: journal.Cause{JID: t.job.JID}}
	began := time.Now()
	err := m.Poll(context.Background(), spec, t.gather, func(ret Return) {
		found, _ := ret.Value.(*value.Dict)
		working[ret.ID] = found.Len() > 0
	})
	if err != nil && !errors.Is(err, ErrNoMinions) {
		for _, id := range ids {
			working[id] = true
		}
	}
	// A Python minion forgets a job just before it sends the return, which may need several tries.
	if slices.ContainsFunc(ids, func(id string) bool { return !working[id] }) {
		time.Sleep(t.gather - time.Since(began))
	}
	return working
}
