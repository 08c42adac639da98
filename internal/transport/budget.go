package transport

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"
)

// budgetSize is the memory for the large messages of all strangers together, and for those of each minion.
const budgetSize = 2 * MaxMessage

var errNoBudget = errors.New("too many large messages are arriving at once")

// budget bounds the memory that some connections hold together.
type budget struct {
	*semaphore.Weighted
	// patience is how long a reader waits for room.
	patience time.Duration
	// reclaim, unless nil, ends a connection that holds more than the given size.
	reclaim func(than int64)
}

func newBudget(patience time.Duration, reclaim func(than int64)) *budget {
	return &budget{semaphore.NewWeighted(budgetSize), patience, reclaim}
}

// hold charges the reader's budget, if it has one, until release.
func (r *frameReader) hold(size int64) error {
	if r.budget == nil || size <= 0 {
		return nil
	}
	if !r.budget.TryAcquire(size) {
		if r.budget.reclaim != nil {
			r.budget.reclaim(r.held.Load())
		}
		ctx, cancel := context.WithTimeout(context.Background(), r.budget.patience)
		defer cancel()
		if r.budget.Acquire(ctx, size) != nil {
			return errNoBudget
		}
	}
	r.held.Add(size)
	return nil
}

// release gives back what the frames so far took.
func (r *frameReader) release() { r.budget.give(r.held.Swap(0)) }

func (b *budget) give(size int64) {
	if size > 0 {
		b.Release(size)
	}
}
