// Package spool keeps a minion's events and returns on disk until the master
// has them, and remembers which jobs have started so that none runs twice.
//
// It is one append-only file, rewritten when it is mostly spent. Whatever has
// been added survives the death of the process, and Sync makes it survive that
// of the machine. While the disk is full, entries wait in memory.
package spool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sort"
	"sync"
	"time"
)

// Class says what happens to an entry when the spool is full.
type Class byte

const (
	// Beacon events make room for anything newer, oldest first.
	Beacon Class = iota + 1
	// Event is refused with ErrFull.
	Event
	// Return waits. It also ends the job that is its cause.
	Return
	// Notice is the spool's own small news, which always fits.
	Notice
)

const (
	// entryOverhead counts toward the limit, so that small entries bound memory too.
	entryOverhead = 128
	// rememberedJobs is how many jobs are known after their returns were delivered.
	rememberedJobs = 2048
	batchEntries   = 1024
	batchBytes     = 1 << 20
)

// ErrFull is an event for which there is no room.
var ErrFull = errors.New("the minion's spool is full")

// Entry is a spooled load.
type Entry struct {
	Seq   int64
	Added time.Time
	// Cause is a jid, or empty.
	Cause string
	Load  []byte
}

// slot is an entry's place. Its Load is nil while the file holds it.
type slot struct {
	Entry
	class        Class
	offset, size int64
}

func (s *slot) weight() int64 { return s.size + entryOverhead }

// Spool is safe for concurrent use, with one goroutine calling Next and Delivered.
type Spool struct {
	path  string
	limit int64
	log   *slog.Logger
	id    string

	// syncing is taken before mu. It lets one wait for the disk serve many callers.
	syncing sync.Mutex
	synced  int64

	mu      sync.Mutex
	file    *os.File
	end     int64
	writes  int64
	diskErr error
	failed  time.Time
	closed  bool
	// base is how much of the file the last rewrite gave to other things than entries.
	base int64

	// inherited is above the numbers of the entries that Open found, and below all later ones.
	inherited int64
	// offered holds the last number of each batch that the master has not confirmed.
	offered []int64

	seq, delivered  int64
	beacons, others []slot
	weight          int64
	dropped         int64
	changed         chan struct{}
	// sending ends the batch that Next gave out. overtaken of its events have been dropped since, and may yet arrive.
	sending, overtaken int64

	running  map[string][]byte
	returned map[string]struct{}
	// finished is those of returned that have been delivered, oldest first.
	finished []string
}

// ID names the spool to the master.
func (s *Spool) ID() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.id
}

// Add appends an entry and returns its sequence number.
func (s *Spool) Add(ctx context.Context, class Class, cause string, load []byte) (int64, error) {
	if len(cause) > maxName {
		return 0, fmt.Errorf("a job id of %d bytes is too long", len(cause))
	}
	defer s.compactIfSpent()
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.makeRoom(class, int64(len(load))+entryOverhead) {
		if class == Beacon {
			s.dropped++
			s.write(record{kind: kindDropped, number: s.dropped})
		}
		if class != Return {
			return 0, ErrFull
		}
		if err := s.wait(ctx); err != nil {
			return 0, err
		}
	}
	now := time.Now()
	s.seq += step(now)
	added := slot{Entry: Entry{Seq: s.seq, Added: now, Cause: cause}, class: class, size: int64(len(load))}
	if s.write(added.record(load)) {
		added.offset = s.end - added.size
	} else {
		added.Load = load
	}
	s.push(added)
	s.announce()
	return added.Seq, nil
}

func (s *slot) record(load []byte) record {
	return record{kind: byte(s.class), seq: s.Seq, number: s.Added.UnixNano(), name: s.Cause, payload: load}
}

// makeRoom drops beacon events if that is enough. An entry larger than the
// whole spool is let in alone.
func (s *Spool) makeRoom(class Class, weight int64) bool {
	excess := s.weight + weight - s.limit
	if class == Notice || excess <= 0 {
		return true
	}
	count := 0
	for ; count < len(s.beacons) && excess > 0; count++ {
		excess -= s.beacons[count].weight()
	}
	if excess > 0 && len(s.others) > 0 {
		return false
	}
	if count > 0 {
		last := s.beacons[count-1].Seq
		s.dropped += int64(count)
		s.overtaken += int64(sort.Search(count, func(i int) bool { return s.beacons[i].Seq > s.sending }))
		s.beacons = s.release(s.beacons, last)
		s.write(record{kind: kindDropped, seq: last, number: s.dropped})
	}
	return true
}

func (s *Spool) push(added slot) {
	s.weight += added.weight()
	if added.class == Beacon {
		s.beacons = append(s.beacons, added)
	} else {
		s.others = append(s.others, added)
	}
	if _, ok := s.running[added.Cause]; ok && added.class == Return {
		delete(s.running, added.Cause)
		s.returned[added.Cause] = struct{}{}
	}
}

// release takes the entries up to seq off the front of a queue.
func (s *Spool) release(queue []slot, seq int64) []slot {
	for len(queue) > 0 && queue[0].Seq <= seq {
		s.weight -= queue[0].weight()
		if queue[0].class == Return && queue[0].Cause != "" {
			s.remember(queue[0].Cause)
		}
		queue[0] = slot{}
		queue = queue[1:]
	}
	if len(queue) == 0 {
		return nil
	}
	return queue
}

func (s *Spool) remember(jid string) {
	s.returned[jid] = struct{}{}
	if s.finished = append(s.finished, jid); len(s.finished) > rememberedJobs {
		delete(s.returned, s.finished[0])
		s.finished = s.finished[1:]
	}
}

// pending yields the entries in order.
func (s *Spool) pending(yield func(*slot) bool) {
	for b, o := s.beacons, s.others; len(b)+len(o) > 0; {
		queue := &o
		if len(o) == 0 || len(b) > 0 && b[0].Seq < o[0].Seq {
			queue = &b
		}
		if !yield(&(*queue)[0]) {
			return
		}
		*queue = (*queue)[1:]
	}
}

// Next waits until there are entries, and returns the oldest, at most count of
// them; zero means a full batch. They stay until Delivered.
func (s *Spool) Next(ctx context.Context, count int) ([]Entry, error) {
	if count == 0 {
		count = batchEntries
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.weight == 0 {
		if err := s.wait(ctx); err != nil {
			return nil, err
		}
	}
	var batch []Entry
	var size int64
	for next := range s.pending {
		if size += next.size; len(batch) == count || len(batch) > 0 && size > batchBytes {
			break
		}
		entry := next.Entry
		var err error
		if entry.Load, err = s.load(next); err != nil {
			return nil, err
		}
		batch = append(batch, entry)
	}
	s.noteOffer(batch[len(batch)-1].Seq)
	s.sending, s.overtaken = batch[len(batch)-1].Seq, 0
	return batch, nil
}

// Delivered forgets the entries up to seq.
func (s *Spool) Delivered(seq int64) {
	defer s.compactIfSpent()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.write(record{kind: kindDelivered, seq: seq})
	if seq >= s.sending && s.overtaken > 0 {
		s.dropped, s.overtaken = max(s.dropped-s.overtaken, 0), 0
		s.write(record{kind: kindDropped, number: s.dropped})
	}
	s.deliverThrough(seq)
	s.announce()
}

func (s *Spool) deliverThrough(seq int64) {
	s.delivered = seq
	s.offered = slices.DeleteFunc(s.offered, func(end int64) bool { return end <= seq })
	s.beacons, s.others = s.release(s.beacons, seq), s.release(s.others, seq)
}

// Await waits until the master has the entry seq.
func (s *Spool) Await(ctx context.Context, seq int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.delivered < seq && s.weight > 0 {
		if err := s.wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Last is the sequence number of the newest entry.
func (s *Spool) Last() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seq
}

// TakeDropped returns how many beacon events were dropped since the last call.
func (s *Spool) TakeDropped() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := s.dropped
	if count > 0 {
		s.dropped = 0
		s.write(record{kind: kindDropped})
	}
	return count
}

// Knows reports whether a job has been started before.
func (s *Spool) Knows(jid string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, running := s.running[jid]
	_, returned := s.returned[jid]
	return running || returned
}

// Start records that a job begins. If no Return with that cause follows, the
// next Open adds fallback as its return.
func (s *Spool) Start(jid string, fallback []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[jid] = fallback
	s.write(record{kind: kindStarted, name: jid, payload: fallback})
}

// returnUnfinished ends the jobs that were running when the spool's last user died.
func (s *Spool) returnUnfinished() {
	for _, jid := range slices.Sorted(maps.Keys(s.running)) {
		s.seq += step(time.Now())
		load := s.running[jid]
		s.push(slot{Entry: Entry{Seq: s.seq, Added: time.Now(), Cause: jid, Load: load}, class: Return, size: int64(len(load))})
	}
}

// wait lets go of mu until something changes.
func (s *Spool) wait(ctx context.Context) error {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	changed := s.changed
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Spool) announce() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}
