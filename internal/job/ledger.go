package job

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"brine/internal/journal"
)

// Why a return is not taken.
var (
	ErrUnknownJob  = errors.New("no such job")
	ErrNotTargeted = errors.New("the job did not target this minion")
	ErrRepeated    = errors.New("the minion has already returned")
)

// ledgerLimit is how many minions, over all jobs, one generation of the ledger holds.
const ledgerLimit = 50_000

// ledger remembers who has returned for recent jobs, so that a return needs no
// read of the store. An account in use moves to the current generation, and the one before is let go.
type ledger struct {
	store *journal.Journal

	mu            sync.Mutex
	current, last map[string]*account
	weight        int
}

type account struct {
	minions  []string
	closed   bool
	returned map[string]bool
}

// Admit takes note of a minion's return, which the caller must then commit, or says why not.
func (m *Manager) Admit(jid, id string) error {
	l := &m.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	a, err := l.find(jid)
	if err != nil {
		return err
	}
	if _, listed := slices.BinarySearch(a.minions, id); a.closed && !listed {
		return ErrNotTargeted
	}
	if a.returned[id] {
		return ErrRepeated
	}
	a.returned[id] = true
	return nil
}

// Retract undoes Admit for a return that could not be queued.
func (m *Manager) Retract(jid, id string) {
	l := &m.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := cmp.Or(l.current[jid], l.last[jid]); a != nil {
		delete(a.returned, id)
	}
}

// Witness takes note of an event that another master has stored, which may be a return.
func (m *Manager) Witness(event *journal.Event) {
	if !isReturn(event) {
		return
	}
	l := &m.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := cmp.Or(l.current[event.Cause.JID], l.last[event.Cause.JID]); a != nil {
		a.returned[event.Sender] = true
	}
}

func (l *ledger) open(job *journal.Job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current[job.JID] == nil && l.last[job.JID] == nil {
		l.keep(job.JID, accountOf(job))
	}
}

func accountOf(job *journal.Job) *account {
	return &account{minions: job.Minions, closed: job.Closed, returned: map[string]bool{}}
}

func (l *ledger) find(jid string) (a *account, err error) {
	if a = l.current[jid]; a != nil {
		return a, nil
	}
	if a = l.last[jid]; a == nil {
		if a, err = l.read(jid); err != nil {
			return nil, err
		}
	}
	l.keep(jid, a)
	return a, nil
}

func (l *ledger) read(jid string) (*account, error) {
	job, err := l.store.Job(jid)
	if err != nil {
		return nil, err
	}
	if job == nil {
		return nil, ErrUnknownJob
	}
	a := accountOf(job)
	for event, err := range l.store.EventsCausedBy(journal.Cause{JID: jid}) {
		if err != nil {
			return nil, err
		}
		if isReturn(event) {
			a.returned[event.Sender] = true
		}
	}
	return a, nil
}

func (l *ledger) keep(jid string, a *account) {
	const perJob = 16
	if l.current == nil || l.weight > ledgerLimit {
		l.last, l.current, l.weight = l.current, map[string]*account{}, 0
	}
	l.current[jid] = a
	l.weight += perJob + len(a.minions)
}
