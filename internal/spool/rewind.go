package spool

import (
	"crypto/rand"
	"slices"
	"time"
)

// A machine that is reverted to a snapshot goes on from an old sequence number,
// and the master would skip its new entries as repeats. So numbers rise by
// uneven steps: the master's mark then shows whether this spool ever sent it.

// longestStep is prime, so that a coarse clock gives every step.
const longestStep = 65521

func step(now time.Time) int64 { return 1 + int64(now.Nanosecond()%longestStep) }

// noteOffer remembers the end of a batch, which becomes the master's mark if it arrives.
func (s *Spool) noteOffer(seq int64) {
	if !slices.Contains(s.offered, seq) {
		s.offered = append(s.offered, seq)
	}
}

// Reconcile takes the highest number that the master has stored under ID. If
// another history of this machine sent that, the spool takes a new ID, under
// which the master has nothing, and reports true.
func (s *Spool) Reconcile(mark int64) bool {
	s.mu.Lock()
	forked := mark > max(s.inherited, s.delivered) && !slices.Contains(s.offered, mark)
	if forked {
		// What was on disk at the start is common to both histories.
		s.write(record{kind: kindDelivered, seq: s.inherited})
		s.deliverThrough(max(s.inherited, s.delivered))
		id := rand.Text()
		s.write(record{kind: kindOrigin, seq: s.seq, name: id}) // still under the old id's checksum
		s.id = id
		s.announce()
	}
	s.mu.Unlock()
	if forked {
		_ = s.Sync() // a failure is logged, and the entries are sent all the same
	}
	return forked
}
