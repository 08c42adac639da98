package master

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"brine/internal/journal"
	"brine/internal/pki"
)

// departedEvery is the longest time between looks for ids that have no accepted key any more.
const departedEvery = 10 * time.Minute

// watchDeparted goes by the key directory, because other programs and other masters delete keys too.
func (m *Master) watchDeparted(ctx context.Context) error {
	keep := cmp.Or(m.cfg.EventAge(), 24*time.Hour)
	for tick := time.Tick(max(min(keep, departedEvery), time.Second)); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		if err := m.forgetDeparted(ctx, time.Now().Add(-keep)); err != nil && ctx.Err() == nil {
			m.log.Error("Could not forget the minions whose keys are gone", "err", err)
		}
	}
}

// forgetDeparted frees what is kept by id. A spool's mark goes only if it was last moved before the given time:
// the key may be accepted again, and the minion then repeat what the store still holds.
func (m *Master) forgetDeparted(ctx context.Context, before time.Time) error {
	listed, err := m.keys.List(pki.Accepted)
	if err != nil {
		return err
	}
	accepted := func(id string) bool {
		_, found := slices.BinarySearch(listed, id)
		return found || m.inventory.Accepted(id)
	}
	for _, bucket := range []string{markBucket, turnBucket} {
		for id, err := range m.store.KeysWrittenBefore(bucket, before) {
			if err != nil {
				return err
			}
			if !accepted(id) {
				m.forgetMark(bucket, id)
			}
		}
	}
	// A mark that is only queued must be on disk before memory forgets it.
	if err := m.store.Commit(ctx, &journal.Group{}); err != nil {
		return err
	}
	for _, byID := range []*sync.Map{&m.senders, &m.presence.signedIn, &m.presence.ours, &m.presence.arrived} {
		for id := range byID.Range {
			if !accepted(id.(string)) {
				byID.Delete(id)
			}
		}
	}
	m.wire.Retain(accepted)
	m.jobs.Retain(accepted)
	m.inventory.Retain(accepted)
	return nil
}

// forgetMark holds the sender's lock, so that the deletion cannot overtake a new mark.
func (m *Master) forgetMark(bucket, id string) {
	from := m.sender(id)
	from.mu.Lock()
	defer from.mu.Unlock()
	if !m.inventory.Accepted(id) {
		g := &journal.Group{}
		g.Delete(bucket, id)
		m.store.Defer(g)
	}
}
