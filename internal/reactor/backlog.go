package reactor

import (
	"context"
	"sync"

	"brine/internal/journal"
)

// backlogChunk is how many events a backlog reads in one turn of its lane.
const backlogChunk = 32

// backlogs holds the numbers of the events that had no room in memory, by sender.
// They wait in the store, so that the events of other senders can pass them.
type backlogs struct {
	mu   sync.Mutex
	seqs map[string][]int64
}

// extend adds an event to its sender's backlog, if that has one.
func (b *backlogs) extend(e *journal.Event) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	seqs, behind := b.seqs[e.Sender]
	if behind {
		b.seqs[e.Sender] = append(seqs, e.Seq)
	}
	return behind
}

func (b *backlogs) begin(e *journal.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seqs[e.Sender] = []int64{e.Seq}
}

// take returns the oldest few, and the number after them. That is zero when the backlog has ended.
func (b *backlogs) take(sender string) (chunk []int64, next int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	seqs := b.seqs[sender]
	if len(seqs) <= backlogChunk {
		delete(b.seqs, sender)
		return seqs, 0
	}
	b.seqs[sender] = seqs[backlogChunk:]
	return seqs[:backlogChunk], seqs[backlogChunk]
}

// workOff queues the next turn of a sender's backlog. t is at its first event.
func (r *Reactor) workOff(sender string, t *ticket) {
	r.pool.add(sender, func(ctx context.Context) {
		chunk, next := r.backlogs.take(sender)
		lost := int64(len(chunk))
		for e, err := range r.opts.Store.EventsNumbered(chunk) {
			if err != nil {
				r.abort(err)
				return
			}
			rules := r.rulebook.current.Load()
			if lost--; !r.react(ctx, rules, e, rules.index.Match(e.Tag)) {
				return
			}
		}
		if lost > 0 {
			r.opts.Bus.Drop("retention", sender, lost)
		}
		if next == 0 {
			r.progress.finish(t)
			return
		}
		r.progress.move(t, next)
		r.workOff(sender, t)
	})
}
