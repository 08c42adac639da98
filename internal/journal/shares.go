package journal

import (
	"maps"
	"slices"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
)

// A full store takes its room from the sender that holds most, while that is
// more than a share. So a flood pushes out its own oldest events and nobody else's.
const (
	// shareParts is the part of MaxSize that each sender may keep.
	shareParts = 16
	// stretchParts is the part of MaxSize in which a sender's events are counted together.
	stretchParts = 128
	// eventWeight is charged besides an event's bytes, for the jobs that it may set off.
	eventWeight = 1024
	// reclaimChunk is how many sequence numbers one step covers.
	reclaimChunk = 250

	sharesBucket, sharesKey = "journal", "shares"
)

// stretch is the weight of one sender's events between two sequence numbers.
type stretch struct {
	Sender string `salt:"sender"`
	First  int64  `salt:"first"`
	Last   int64  `salt:"last"`
	Weight int64  `salt:"weight"`
}

// provoked are the tags of the master's events that minions and strangers can cause at will.
// Together they count as one sender's, whose name is empty. Its other events have no share.
var provoked = [...]string{"salt/auth", "salt/presence/", "minion/refresh/", "resource/refresh/"}

// shares belongs to the goroutine that writes.
type shares struct {
	maxSize int64
	// open holds each sender's newest events. closed holds those before, oldest first, and is stored.
	open    map[string]*stretch
	closed  []stretch
	changed bool
}

func (s *shares) load(j *Journal) error {
	s.maxSize, s.open = j.opts.MaxSize, map[string]*stretch{}
	if s.maxSize == 0 {
		return nil
	}
	j.Observe(s.count)
	var packed []byte
	err := j.writer.scan("SELECT value FROM rows WHERE bucket = '"+sharesBucket+"' AND key = '"+sharesKey+"'", &packed)
	if stored, _ := codec.Unpack(packed); stored != nil && err == nil {
		err = bind.Into(stored, &s.closed)
	}
	return err
}

func (s *shares) count(events []*Event) {
	for _, e := range events {
		if e.Sender == "" && !slices.ContainsFunc(provoked[:], func(prefix string) bool { return strings.HasPrefix(e.Tag, prefix) }) {
			continue
		}
		current := s.open[e.Sender]
		if current == nil {
			current = &stretch{Sender: e.Sender, First: e.Seq}
			s.open[e.Sender] = current
		}
		current.Last = e.Seq
		if current.Weight += int64(eventWeight + len(e.Tag) + len(e.Packed)); current.Weight > s.maxSize/stretchParts {
			s.closed, s.changed = append(s.closed, *current), true
			delete(s.open, e.Sender)
		}
	}
}

// greediest returns the sender that would keep most without its oldest stretch, if that is a whole share.
func (s *shares) greediest() (sender string, found bool) {
	kept := map[string]int64{}
	most := s.maxSize / shareParts
	for _, held := range s.closed {
		weight, later := kept[held.Sender]
		if later {
			weight += held.Weight
		}
		if kept[held.Sender] = weight; weight > most {
			sender, most, found = held.Sender, weight, true
		}
	}
	return sender, found
}

var withSent = `WITH sent AS (SELECT seq FROM events WHERE seq BETWEEN ?1 AND ?2 AND sender = ?3
	AND (sender != '' OR tag GLOB '` + strings.Join(provoked[:], "*' OR tag GLOB '") + "*')) "

// reclaiming removes a sender's events with the reactions to them, and the jobs of which nobody else has an event.
var reclaiming = [...]string{
	withSent + `DELETE FROM events WHERE seq < (SELECT max(seq) FROM events) AND seq IN (SELECT seq FROM events WHERE cause_event IN sent
		UNION ALL SELECT seq FROM events WHERE cause_jid IN (SELECT jid FROM jobs WHERE cause_event IN sent))`,
	withSent + "DELETE FROM jobs WHERE cause_event IN sent",
	withSent + `DELETE FROM jobs WHERE jid IN (SELECT cause_jid FROM events WHERE seq IN sent)
		AND NOT EXISTS (SELECT 1 FROM events WHERE cause_jid = jid AND sender != ?3)`,
	withSent + `DELETE FROM rows WHERE rowid IN (SELECT rows.rowid FROM sent CROSS JOIN rows
		ON bucket = '` + HistoryBucket + `' AND key > printf('%012x/', seq) AND key < printf('%012x0', seq))`,
	withSent + "DELETE FROM events WHERE seq < (SELECT max(seq) FROM events) AND seq IN sent",
}

// reclaim removes the beginning of a sender's oldest stretch.
func (s *shares) reclaim(w *writer, sender string) error {
	at := slices.IndexFunc(s.closed, func(held stretch) bool { return held.Sender == sender })
	oldest := &s.closed[at]
	last := min(oldest.Last, oldest.First+reclaimChunk-1)
	for _, query := range reclaiming {
		if err := w.exec(query, oldest.First, last, sender); err != nil {
			return err
		}
	}
	if oldest.First, s.changed = last+1, true; last == oldest.Last {
		s.closed = slices.Delete(s.closed, at, at+1)
	}
	return nil
}

// save leaves out what has gone from the store by age.
func (s *shares) save(w *writer) error {
	var oldest int64
	if err := w.scan("SELECT seq FROM events ORDER BY seq LIMIT 1", &oldest); err != nil {
		return err
	}
	maps.DeleteFunc(s.open, func(_ string, held *stretch) bool { return held.Last < oldest })
	s.closed = slices.DeleteFunc(s.closed, func(held stretch) bool { return held.Last < oldest })
	for i := range s.closed {
		s.closed[i].First = max(s.closed[i].First, oldest)
	}
	if !s.changed {
		return nil
	}
	var g Group
	g.Put(sharesBucket, sharesKey, bind.From(s.closed), time.Time{})
	s.changed = false
	return w.putRows(g.Rows)
}
