package job

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"brine/internal/proto"
)

// breed is which program a minion has shown itself to be since the master started.
type breed uint8

const (
	unseen breed = iota
	stock
	brine
)

// away reports whether a minion surely cannot hear a job. One that has not
// signed in since the master started cannot read it; of other Python minions nothing is known.
func (m *Manager) away(id string) bool {
	return m.seen[id] != stock && !m.opts.Transport.IsConnected(id)
}

// SignedIn notes a sign-in by a minion that may be a Python one.
func (m *Manager) SignedIn(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen[id] = max(m.seen[id], stock)
}

// SpeaksBrine notes that a minion is not a Python one, so that it is away unless it is connected.
func (m *Manager) SpeaksBrine(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen[id] = brine
}

// Connected gives a Brine minion the jobs that it has not acknowledged.
func (m *Manager) Connected(id string) {
	for _, job := range m.owed(id, brine, acknowledged) {
		m.enqueue(func() { m.resend(id, job) })
	}
}

// resend sends nothing once the return is in. The minion, which remembers only
// so many finished jobs, thus gets each repeat before it hears that its return is stored.
func (m *Manager) resend(id string, job *Job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, owed := m.byMinion[id][m.tracked[job.JID]]; owed {
		m.opts.Transport.Send(id, job.Load)
	}
}

// Started gives a Python minion that has just started the jobs that it surely missed.
func (m *Manager) Started(id string) {
	for _, job := range m.owed(id, stock, sent) {
		// Every Python minion hears a publish, and one that has restarted since would run the job again.
		load := job.Load
		if len(job.Minions) > 1 {
			load = proto.Narrowed(load, id)
		}
		m.enqueue(func() { m.publish(load, []string{id}, true) })
	}
}

// owed marks as sent, and returns oldest first, the minion's jobs that have not come as far as enough.
func (m *Manager) owed(id string, is breed, enough delivery) (jobs []*Job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen[id] = is
	for t := range m.byMinion[id] {
		// Only the minion can tell whether it matches by grain or pillar, so that target cannot be narrowed to it.
		shared := is == stock && len(t.job.Minions) > 1 && !t.job.Closed
		if t.waiting[id] < enough && !shared && time.Now().Before(t.deadline) {
			m.advance(t, id, sent)
			jobs = append(jobs, t.job)
		}
	}
	slices.SortFunc(jobs, func(a, b *Job) int { return cmp.Or(a.Stamp.Compare(b.Stamp), cmp.Compare(a.JID, b.JID)) })
	return jobs
}

// Acknowledged notes that a Brine minion has a job. One that did not match will not return.
func (m *Manager) Acknowledged(id, jid string, matched bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.tracked[jid]; t != nil && matched {
		m.advance(t, id, acknowledged)
	} else if t != nil {
		m.release(t, id)
		m.finishIfDone(t)
	}
}

// Disconnected ends the waits for a Brine minion that was given a job, unless it soon comes back.
func (m *Manager) Disconnected(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for t := range m.byMinion[id] {
		if !t.durable && t.waiting[id] != unsent {
			m.giveUpUnlessBack(t, id)
		}
	}
}

// giveUpGone spares a poll the wait for Brine minions that have left.
func (m *Manager) giveUpGone(t *tracker) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, state := range t.waiting {
		if state == unsent && m.seen[id] == brine {
			m.giveUp(t, id)
		}
	}
}

// giveUpUnlessBack allows for a minion that a job restarts, and for a short break in the network.
func (m *Manager) giveUpUnlessBack(t *tracker, id string) {
	time.AfterFunc(t.gather, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.tracked[t.job.JID] == t && m.away(id) {
			m.giveUp(t, id)
		}
	})
}

// IsBrine reports whether a minion has connected as one of Brine's, and not since started as a Python one.
func (m *Manager) IsBrine(id string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.seen[id] == brine
}

// Retain forgets what other minions than those to keep have shown themselves to be.
func (m *Manager) Retain(keep func(id string) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.seen, func(id string, _ breed) bool { return !keep(id) })
}
