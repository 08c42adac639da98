package reactor

import (
	"fmt"
	"slices"
	"time"

	"brine/internal/bind"
	"brine/internal/journal"
)

const (
	slotsBucket = "reactor_policies"
	// maxKeys bounds the slots, and the loops that are watched for.
	maxKeys = 200_000
)

type slotID struct {
	File string `salt:"file"`
	Key  string `salt:"key"`
}

func (id slotID) row() string { return id.File + "\n" + id.Key }

// slot is what a file's policy knows of one key. Times are microseconds of Unix time.
type slot struct {
	slotID
	LastRun int64   `salt:"last_run"`
	Hits    []int64 `salt:"hits"`
	Runs    []int64 `salt:"runs"`
	Open    bool    `salt:"open"`
	// Running are the jobs and runs that serial waits for.
	Running []string `salt:"running"`
	// Until is when the counts cease to matter.
	Until int64 `salt:"until"`
	// Owner is the sender whose event first needed the slot.
	Owner string `salt:"owner,omitempty"`

	// held wait for a time, and queue for Running to empty. Each has a row of its own.
	held, queue []*waiting
	timer       *time.Timer
}

// slotFor returns nil if the sender has no room for another key.
func (r *Reactor) slotFor(id slotID, sender string) *slot {
	if r.slots[id] == nil && r.keys.allows(sender) {
		r.addSlot(&slot{slotID: id, Owner: sender})
	}
	return r.slots[id]
}

func (r *Reactor) addSlot(s *slot) {
	r.slots[s.slotID] = s
	r.keys.take(s.Owner)
}

func (s *slot) lasting() bool { return s.Open || len(s.Running) > 0 }

func (s *slot) save(b *batch, p policy) {
	until := time.Now().Add(p.memory())
	if s.Until = until.UnixMicro(); s.lasting() {
		until = time.Time{}
	}
	b.Put(slotsBucket, s.row(), bind.From(s), until)
}

// sweep forgets the keys that no longer matter. Their rows expire by themselves.
func (r *Reactor) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for id, e := range r.echoes {
		if held := r.slots[id]; e.silent(now) && (held == nil || len(held.held) == 0) {
			delete(r.echoes, id)
		}
	}
	for id, s := range r.slots {
		if !s.lasting() && len(s.held)+len(s.queue) == 0 && s.Until < now.UnixMicro() {
			delete(r.slots, id)
			r.keys.give(s.Owner)
		}
	}
}

func (r *Reactor) stopTimers() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.slots {
		if s.timer != nil {
			s.timer.Stop()
		}
	}
}

// each reads every row of a bucket into a new T.
func each[T any](store *journal.Journal, bucket string, use func(*T)) error {
	for row, err := range store.Rows(journal.Range{Bucket: bucket}) {
		item := new(T)
		if err == nil {
			err = bind.Into(row.Value, item)
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", bucket, err)
		}
		use(item)
	}
	return nil
}

// recoverSlots takes up the policies where the last master left them.
func (r *Reactor) recoverSlots() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := each(r.opts.Store, slotsBucket, func(s *slot) {
		r.addSlot(s)
		for _, jid := range slices.Clone(s.Running) {
			if r.awaitSerial(s, jid); !r.underWay(jid) {
				r.ended(jid)
			}
		}
	})
	if err != nil {
		return err
	}
	now := time.Now()
	err = each(r.opts.Store, waitingBucket, func(w *waiting) {
		if r.slots[w.Slot] == nil {
			r.addSlot(&slot{slotID: w.Slot, Owner: w.Record.Sender})
		}
		w.resume(now)
		r.slots[w.Slot].add(w)
	})
	for _, s := range r.slots {
		r.schedule(s)
	}
	return err
}

// underWay reports whether the end of a job or run from before this reactor is yet to be heard.
func (r *Reactor) underWay(jid string) bool {
	return r.opts.Jobs.Following(jid) || r.opts.AwaitRun != nil && r.opts.AwaitRun(jid, func() { r.ended(jid) })
}
