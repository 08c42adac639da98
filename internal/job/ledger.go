package job

import (
	"errors"
	"slices"
	"sync"
	"time"

	"brine/internal/journal"
	"brine/internal/recent"
)

// Why a return is not taken.
var (
	ErrUnknownJob  = errors.New("no such job")
	ErrNotTargeted = errors.New("the job did not target this minion")
	ErrRepeated    = errors.New("the minion has already returned")
)

// A generation of the ledger ends at this many minions over all jobs, or at this age.
const (
	ledgerLimit = 50_000
	ledgerAge   = time.Minute
)

// ledger remembers who has returned for recent jobs, so that a return needs no read of the store.
type ledger struct {
	store *journal.Journal

	mu       sync.Mutex
	accounts *recent.Map[string, *account]
}

type account struct {
	minions []string
	closed  bool
	// returned holds those whose return is taken, and whether it is known to be stored.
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
	if _, taken := a.returned[id]; taken {
		return ErrRepeated
	}
	a.returned[id] = false
	return nil
}

// Retract undoes Admit for a return that could not be stored, unless another master has stored it.
func (m *Manager) Retract(jid, id string) {
	l := &m.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if a, ok := l.accounts.Get(jid); ok && !a.returned[id] {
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
	if a, ok := l.accounts.Get(event.Cause.JID); ok {
		a.returned[event.Sender] = true
	}
}

func (l *ledger) open(job *journal.Job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, ok := l.accounts.Get(job.JID); !ok {
		l.keep(job.JID, accountOf(job))
	}
}

func accountOf(job *journal.Job) *account {
	return &account{minions: job.Minions, closed: job.Closed, returned: map[string]bool{}}
}

func (l *ledger) find(jid string) (*account, error) {
	if a, ok := l.accounts.Get(jid); ok {
		return a, nil
	}
	a, err := l.read(jid)
	if err == nil {
		l.keep(jid, a)
	}
	return a, err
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
	l.accounts.Put(jid, a, perJob+len(a.minions))
}
