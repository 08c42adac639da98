package journal

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// queueLimit is the weight of queued groups at which senders wait.
	queueLimit = 8 << 20
	// MaxGroupSize is the most bytes in one group.
	MaxGroupSize = 512 << 20
	// deferLimit is the longest that a deferred group waits for company.
	deferLimit = time.Second
	// clockSlack is how far the clock may step back before stamps follow it.
	clockSlack = time.Minute
)

type entry struct {
	group *Group
	done  func(error)
	// fallible entries hear of a failed commit. The others are tried again.
	fallible bool
}

type queue struct {
	mu        sync.Mutex
	entries   []entry
	weight    int
	lastStamp time.Time
	closed    bool
	failure   error         // of the last commit
	drained   chan struct{} // closed when weight is released
	wake      chan struct{}
	lazy      *time.Timer
}

func (q *queue) init() {
	q.drained = make(chan struct{})
	q.wake = make(chan struct{}, 1)
}

// Commit returns once g is on disk and its events are on the bus. If it fails,
// nothing was stored. ctx bounds only the wait for room in the queue.
func (j *Journal) Commit(ctx context.Context, g *Group) error {
	result := make(chan error, 1)
	if err := j.queue.add(ctx, entry{g, func(err error) { result <- err }, true}); err != nil {
		return err
	}
	return <-result
}

// Submit queues g, waiting while the queue is full. Groups are committed in
// the order of queuing, and one that fails, as on a full disk, is tried again
// until the journal stops. done, unless nil, is then called by the writer: it
// must be quick, and may use only Post and Defer. Its error is nil or ErrClosed.
func (j *Journal) Submit(ctx context.Context, g *Group, done func(error)) error {
	return j.queue.add(ctx, entry{group: g, done: done})
}

// Post is Submit without the wait for room, for small groups from code that cannot block.
func (j *Journal) Post(g *Group) {
	j.queue.mu.Lock()
	defer j.queue.mu.Unlock()
	j.queue.push(entry{group: g})
	j.queue.signal()
}

// Defer is Post for bookkeeping that needs no sync of its own: g goes with the next commit, or within a second.
func (j *Journal) Defer(g *Group) {
	q := &j.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.push(entry{group: g})
	if q.weight >= queueLimit {
		q.signal()
	} else if q.lazy == nil {
		q.lazy = time.AfterFunc(deferLimit, q.signal)
	}
}

// PostSoon is Post for a group that another usually follows at once. It waits a moment to share that one's sync.
func (j *Journal) PostSoon(g *Group) {
	const moment = 2 * time.Millisecond
	j.Defer(g)
	time.AfterFunc(moment, j.queue.signal)
}

// Queued is how many groups wait for the writer.
func (j *Journal) Queued() int {
	j.queue.mu.Lock()
	defer j.queue.mu.Unlock()
	return len(j.queue.entries)
}

func (q *queue) add(ctx context.Context, e entry) error {
	if size := e.group.weight(); size > MaxGroupSize {
		return fmt.Errorf("%d bytes are more than the store takes at once (%d)", size, MaxGroupSize)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.closed && q.weight >= queueLimit {
		if e.fallible && q.failure != nil {
			return q.failure
		}
		drained := q.drained
		q.mu.Unlock()
		select {
		case <-drained:
		case <-ctx.Done():
		}
		q.mu.Lock()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	if q.closed {
		return ErrClosed
	}
	q.push(e)
	q.signal()
	return nil
}

func (q *queue) push(e entry) {
	if q.closed {
		return
	}
	now := time.Now().UTC().Truncate(time.Microsecond)
	if now.Before(q.lastStamp) && q.lastStamp.Sub(now) < clockSlack {
		now = q.lastStamp
	}
	q.lastStamp = now
	for _, event := range e.group.Events {
		event.stamp(now)
	}
	for _, job := range e.group.Jobs {
		job.Stamp = now
	}
	q.entries = append(q.entries, e)
	q.weight += e.group.weight()
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// take empties the queue. With last set, nothing more can be added.
func (q *queue) take(last bool) []entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lazy != nil {
		q.lazy.Stop()
		q.lazy = nil
	}
	entries := q.entries
	q.entries, q.closed = nil, last
	return entries
}

// settle releases the weight of finished entries, and puts those to try again back in front.
func (q *queue) settle(released int, again []entry, failure error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(again) > 0 {
		q.entries = slices.Concat(again, q.entries)
	}
	q.weight -= released
	q.failure = failure
	close(q.drained)
	q.drained = make(chan struct{})
}
