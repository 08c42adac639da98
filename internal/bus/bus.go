// Package bus hands committed events to subscribers, in order. A subscriber
// that keeps up shares the events in memory; one that falls behind reads them
// from the journal, so it misses nothing and holds nobody up.
package bus

import (
	"context"
	"sync"

	"brine/internal/journal"
	"brine/internal/value"
)

// Bus is the master's event bus.
type Bus struct {
	journal *journal.Journal
	drops   drops

	mu          sync.Mutex
	head        int64
	subscribers map[*Subscription]struct{}
}

// New returns the bus of a journal that is not yet running.
func New(j *journal.Journal) *Bus {
	b := &Bus{journal: j, head: j.Head(), subscribers: map[*Subscription]struct{}{}}
	j.Observe(b.fanOut)
	return b
}

// Publish fires an event of the master's and returns its sequence number once it is on disk.
func (b *Bus) Publish(ctx context.Context, tag string, data *value.Dict, cause journal.Cause) (int64, error) {
	var g journal.Group
	event := g.Fire(tag, data, cause)
	if err := b.journal.Commit(ctx, &g); err != nil {
		return 0, err
	}
	return event.Seq, nil
}

// Post fires an event of the master's without waiting for anything.
func (b *Bus) Post(tag string, data *value.Dict, cause journal.Cause) {
	var g journal.Group
	g.Fire(tag, data, cause)
	b.journal.Post(&g)
}

// Head is the sequence number of the last event.
func (b *Bus) Head() int64 { return b.journal.Head() }

// Subscribe follows the events after a sequence number. Close the subscription after use.
func (b *Bus) Subscribe(after int64) *Subscription {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := &Subscription{bus: b, position: after, behind: after < b.head, ready: make(chan struct{}, 1)}
	b.subscribers[s] = struct{}{}
	return s
}

func (b *Bus) fanOut(events []*journal.Event) {
	size := 0
	for _, event := range events {
		size += len(event.Packed) + eventOverhead
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	skipped := events[0].Seq != b.head+1 // another process wrote the events between
	b.head = events[len(events)-1].Seq
	for s := range b.subscribers {
		s.offer(events, size, skipped)
	}
}
