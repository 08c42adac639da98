package journal

import (
	"fmt"
	"time"

	"brine/internal/codec"
	"brine/internal/value"
)

// Cause is what brought an event, job or run about. It is zero for the act of a person or a beacon.
type Cause struct {
	// JID is the job or run. A job's own new and ret events have it as their cause.
	JID string
	// Event is the sequence number of the event that was reacted to.
	Event int64
}

// Event is a fact on the bus. Nobody changes one that has been handed to the journal.
type Event struct {
	// Seq numbers events from 1, and only retention leaves gaps. It is set by the commit.
	Seq int64
	// Stamp is the time in the data's _stamp. It is set when the event is queued.
	Stamp time.Time
	Tag   string
	// Sender is the authenticated minion, or empty for the master and its commands.
	Sender string
	// Age is how long the event waited in its sender's spool.
	Age   time.Duration
	Cause Cause
	// Request identifies the request that brought the event, for a sender that may repeat one.
	Request int64
	// Packed is the data as msgpack.
	Packed []byte

	data *value.Dict
	// queued is Stamp with its reading of the monotonic clock.
	queued time.Time
}

// Arrival is Stamp for measuring: unless the event was read back from disk, a jump of the clock does not move it.
func (e *Event) Arrival() time.Time {
	if e.queued.IsZero() {
		return e.Stamp
	}
	return e.queued
}

// NewEvent returns an event of the master's. It freezes what data holds.
func NewEvent(tag string, data *value.Dict, cause Cause) *Event {
	data = data.Copy()
	data.Delete(stampKey)
	data.Set(stampKey, stampRoom)
	for _, v := range data.All() {
		value.Freeze(v)
	}
	return &Event{Tag: tag, Cause: cause, Packed: codec.Pack(data), data: data}
}

// Data returns the frozen data. An event read back from disk is decoded on each call.
func (e *Event) Data() *value.Dict {
	if e.data != nil {
		return e.data
	}
	return unpackDict(e.Packed)
}

const (
	stampKey    = "_stamp"
	stampLayout = "2006-01-02T15:04:05.000000-07:00"
	// stampRoom keeps the stamp's place, the end of the packed data, so that packing needs no lock.
	stampRoom = stampLayout
)

func (e *Event) stamp(now time.Time) {
	e.Stamp, e.queued = now, time.Now()
	text := now.Format(stampLayout)
	copy(e.Packed[len(e.Packed)-len(stampRoom):], text)
	e.data.Set(stampKey, text)
	value.Freeze(e.data)
}

// unpackDict reads what this package packed, and may keep it. Damaged bytes read as empty.
func unpackDict(packed []byte) *value.Dict {
	decoded, _ := codec.Adopt(packed).Unpack()
	if dict, ok := decoded.(*value.Dict); ok {
		return value.Freeze(dict)
	}
	return value.Freeze(value.NewDict(0))
}

// Job is the record of a job on minions, or of a run on the master.
type Job struct {
	JID string
	// Stamp is set when the job is queued.
	Stamp time.Time
	Cause Cause
	// Load is the publish load: fun, arg, tgt, tgt_type, user and so on.
	Load *value.Dict
	// Minions are those expected to return.
	Minions []string
	// Closed says that no other minion can have matched.
	Closed bool
}

// Row is a value under a key in a named bucket.
type Row struct {
	Bucket, Key string
	// Value is nil to delete the row.
	Value []byte
	// Expires is when retention may remove the row. Zero keeps it for good.
	// A full store removes rows that expire sooner, along with the events of their time.
	Expires time.Time
}

// Group is what one commit stores, wholly or not at all. It is plain data.
type Group struct {
	Events []*Event
	Jobs   []*Job
	Rows   []Row
	// Guards and Notes matter only in a cluster. The group is void unless each guard's
	// row has the guard's value. That row must not expire, as each store prunes in its own time.
	Guards []Row
	Notes  []Note
}

// Fire adds an event of the master's and returns it.
func (g *Group) Fire(tag string, data *value.Dict, cause Cause) *Event {
	event := NewEvent(tag, data, cause)
	g.Events = append(g.Events, event)
	return event
}

// Put stores a value as msgpack.
func (g *Group) Put(bucket, key string, v any, expires time.Time) {
	g.Rows = append(g.Rows, Row{Bucket: bucket, Key: key, Value: codec.Pack(v), Expires: expires})
}

// Delete removes a row, if there is one.
func (g *Group) Delete(bucket, key string) {
	g.Rows = append(g.Rows, Row{Bucket: bucket, Key: key})
}

// HistoryBucket holds what was done about events, under keys that begin with HistoryPrefix.
const HistoryBucket = "reactions"

// HistoryPrefix begins the keys of the rows that belong to an event.
func HistoryPrefix(seq int64) string { return fmt.Sprintf("%012x/", seq) }

const cursorBucket = "cursors"

// SetCursor records that the named consumer is done with the events up to seq.
func (g *Group) SetCursor(name string, seq int64) { g.Put(cursorBucket, name, seq, time.Time{}) }

// weight is roughly the memory that the group holds.
func (g *Group) weight() int {
	const overhead = 512
	total := overhead * (1 + len(g.Events) + len(g.Jobs))
	for _, event := range g.Events {
		total += len(event.Packed)
	}
	for _, row := range g.Rows {
		total += len(row.Key) + len(row.Value)
	}
	for _, note := range g.Notes {
		total += len(note.Data)
	}
	return total
}
