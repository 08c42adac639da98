package journal

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// In a cluster Run is not called. Batches are taken from the queue, put in one
// order with those of the other masters, and applied to every store alike.

// ErrConflict is a group that was not stored, because a row was not as its guard says.
var ErrConflict = errors.New("another master has changed the row")

// Note is a message to the masters that are up when its group is applied. It is not stored.
type Note struct {
	Kind string
	Data []byte
}

// Batch is groups that travel together.
type Batch struct {
	entries []entry
	// own is set on a batch from this store's queue.
	own bool
}

// Groups returns the batch's groups.
func (b *Batch) Groups() []*Group {
	groups := make([]*Group, len(b.entries))
	for i, e := range b.entries {
		groups[i] = e.group
	}
	return groups
}

// Own reports whether the batch came from this store's queue.
func (b *Batch) Own() bool { return b.own }

// Wanted receives when groups wait to be taken.
func (j *Journal) Wanted() <-chan struct{} { return j.queue.wake }

// Take empties the queue, and returns nil if it held nothing. With last set,
// nothing more can be queued. The batch must reach Apply or Abandon.
func (j *Journal) Take(last bool) *Batch {
	if entries := j.queue.take(last); len(entries) > 0 {
		return &Batch{entries: entries, own: true}
	}
	return nil
}

// Abandon tells those who wait for a batch that it may or may not be stored.
func (j *Journal) Abandon(b *Batch) {
	for _, e := range b.entries {
		if e.done != nil {
			e.done(fmt.Errorf("%w: this master has lost its cluster, which may or may not have stored the change", ErrClosed))
		}
	}
	j.release(b)
}

func (j *Journal) release(b *Batch) {
	weight := 0
	for _, e := range b.entries {
		weight += e.group.weight()
	}
	j.queue.settle(weight, nil, nil)
}

// Apply stores batches in one transaction, with the row that says how far the
// store has come. It then tells observers, waiters and stored of each group in
// turn. Unless always is set, batches with nothing to store cost no write.
func (j *Journal) Apply(batches []*Batch, bookmark func(head int64) Row, always bool, stored func(g *Group, own bool)) error {
	void := map[*Group]bool{}
	if always || slices.ContainsFunc(batches, (*Batch).writes) {
		if err := j.writer.transaction(func() error { return j.writer.apply(batches, bookmark, void) }); err != nil {
			return fmt.Errorf("writing the store %s: %w", j.opts.Path, explain(err))
		}
	}
	for _, b := range batches {
		if events := b.events(void); len(events) > 0 {
			j.head.Store(events[len(events)-1].Seq)
			for _, observe := range j.observers {
				observe(events)
			}
		}
		for _, e := range b.entries {
			outcome := ErrConflict
			if !void[e.group] {
				outcome = nil
				stored(e.group, b.own)
			}
			if e.done != nil {
				e.done(outcome)
			}
		}
		if b.own {
			j.release(b)
		}
	}
	return nil
}

func (b *Batch) writes() bool {
	return slices.ContainsFunc(b.entries, func(e entry) bool {
		return len(e.group.Events)+len(e.group.Jobs)+len(e.group.Rows)+len(e.group.Guards) > 0
	})
}

func (b *Batch) events(void map[*Group]bool) (events []*Event) {
	for _, e := range b.entries {
		if !void[e.group] {
			events = append(events, e.group.Events...)
		}
	}
	return events
}

func (w *writer) apply(batches []*Batch, bookmark func(head int64) Row, void map[*Group]bool) error {
	var events []*Event
	for _, b := range batches {
		for _, e := range b.entries {
			holds, err := w.holds(e.group.Guards)
			if err == nil && holds {
				err = errors.Join(w.putJobs(e.group.Jobs), w.putRows(e.group.Rows))
			}
			if err != nil {
				return err
			}
			if !holds {
				void[e.group] = true
			}
		}
		events = append(events, b.events(void)...)
	}
	if err := w.putEvents(events); err != nil {
		return err
	}
	head, _, err := w.last()
	if err != nil {
		return err
	}
	return w.putRows([]Row{bookmark(head)})
}

func (w *writer) holds(guards []Row) (bool, error) {
	for _, guard := range guards {
		statement, err := w.prepared("SELECT (SELECT value FROM rows WHERE bucket = ? AND key = ?)")
		if err != nil {
			return false, err
		}
		var stored []byte
		if err := statement.QueryRow(guard.Bucket, guard.Key).Scan(&stored); err != nil || !bytes.Equal(stored, guard.Value) {
			return false, err
		}
	}
	return true, nil
}

// Prune takes one step of retention and reports whether another is due. It must not overlap Apply.
func (j *Journal) Prune() (more bool) { return j.prune() }

// NewBatch returns a batch of rows that was never queued.
func NewBatch(rows []Row) *Batch { return &Batch{entries: []entry{{group: &Group{Rows: rows}}}} }
