package bus

import (
	"maps"
	"slices"
	"sync"
	"time"

	"brine/internal/journal"
	"brine/internal/value"
)

// DroppedTag announces what was dropped at a limit or refused.
const DroppedTag = "salt/master/dropped"

const (
	// announcePause gathers a burst of drops into one event.
	announcePause = time.Second
	// maxNamed is the most minions that one announcement names.
	maxNamed = 100
)

type drops struct {
	mu     sync.Mutex
	totals map[string]int64
	fresh  map[string]*burst
}

type burst struct {
	count   int64
	minions map[string]bool
}

// Drop counts n things dropped for a reason, and announces them within a
// second. minion is whose they were, or empty. reason is one of a fixed few.
// It reports whether this drop is the minion's first of the burst, and so worth a line in the log.
func (b *Bus) Drop(reason, minion string, n int64) (first bool) {
	d := &b.drops
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.totals == nil {
		d.totals, d.fresh = map[string]int64{}, map[string]*burst{}
	}
	if d.fresh[reason] == nil {
		d.fresh[reason] = &burst{minions: map[string]bool{}}
		time.AfterFunc(announcePause, func() { b.announce(reason) })
	}
	d.totals[reason] += n
	current := d.fresh[reason]
	current.count += n
	if first = minion != "" && !current.minions[minion] && len(current.minions) < maxNamed; first {
		current.minions[minion] = true
	}
	return first
}

// Drops returns the counts since the master started, by reason.
func (b *Bus) Drops() map[string]int64 {
	b.drops.mu.Lock()
	defer b.drops.mu.Unlock()
	return maps.Clone(b.drops.totals)
}

func (b *Bus) announce(reason string) {
	b.drops.mu.Lock()
	ended, total := b.drops.fresh[reason], b.drops.totals[reason]
	delete(b.drops.fresh, reason)
	b.drops.mu.Unlock()
	minions := value.ListFrom(slices.Sorted(maps.Keys(ended.minions)))
	b.Post(DroppedTag, value.DictOf("reason", reason, "count", ended.count, "total", total, "minions", minions), journal.Cause{})
}
