package journal

import (
	"context"
	"fmt"
	"time"
)

const (
	retryPause    = 250 * time.Millisecond
	pruneInterval = time.Minute
	// pruneShare says after what part of MaxSize, once written, the size is checked.
	pruneShare = 64
)

// Run commits until ctx ends, and then commits what is still queued.
func (j *Journal) Run(ctx context.Context) error {
	interval := pruneInterval
	if j.opts.JobAge > 0 {
		interval = max(min(interval, j.opts.JobAge), time.Second)
	}
	prune := time.NewTimer(time.Second)
	defer prune.Stop()
	var written int64
	for failing := false; ; {
		select {
		case <-ctx.Done():
			_, err := j.flush(true)
			return err
		case <-prune.C:
			written = 0
			if prune.Reset(interval); j.prune() {
				prune.Reset(0)
			}
		case <-j.queue.wake:
			size, err := j.flush(false)
			if written += int64(size); j.opts.MaxSize > 0 && written > j.opts.MaxSize/pruneShare {
				prune.Reset(0)
			}
			if err != nil {
				if !failing {
					j.opts.Log.Error("Nothing is acknowledged until the store can be written", "err", err)
				}
				time.Sleep(retryPause)
				j.queue.signal()
			}
			failing = err != nil
		}
	}
}

// flush commits all that is queued and returns its weight.
func (j *Journal) flush(last bool) (int, error) {
	entries := j.queue.take(last)
	events, err := j.writer.commit(entries)
	if err != nil {
		err = fmt.Errorf("writing the store %s: %w", j.opts.Path, explain(err))
	} else if len(events) > 0 {
		j.head.Store(events[len(events)-1].Seq)
		for _, observe := range j.observers {
			observe(events)
		}
	}
	var again []entry
	released := 0
	for _, e := range entries {
		outcome := err
		if err != nil && !e.fallible {
			if !last {
				again = append(again, e)
				continue
			}
			outcome = ErrClosed
		}
		released += e.group.weight()
		if e.done != nil {
			e.done(outcome)
		}
	}
	j.queue.settle(released, again, err)
	return released, err
}
