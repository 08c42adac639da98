package journal

import (
	"database/sql"
	"encoding/json"
	"errors"
	"iter"
	"sync"
	"time"

	"brine/internal/codec"
	"brine/internal/value"
)

// Reads go page by page, because a long read keeps SQLite's log from being reused.
const (
	pageRows  = 512
	pageBytes = 1 << 20
)

// readers are the connections that only read. Each compiles a query once.
type readers struct {
	db         *sql.DB
	statements sync.Map
}

func (r *readers) query(query string, args []any) (*sql.Rows, error) {
	statement, known := r.statements.Load(query)
	if !known {
		prepared, err := r.db.Prepare(query)
		if err != nil {
			return nil, err
		}
		statement, _ = r.statements.LoadOrStore(query, prepared) // closing the store frees a loser too
	}
	return statement.(*sql.Stmt).Query(args...)
}

// scanner reads one row and says how many bytes it holds.
type scanner[T any] func(*sql.Rows) (item T, size int, err error)

// page reads up to a page of a query's rows, and reports whether it stopped for that reason.
func page[T any](db *readers, scan scanner[T], query string, args ...any) (items []T, full bool, err error) {
	rows, err := db.query(query, args)
	if err != nil && awaitDescriptors() {
		rows, err = db.query(query, args)
	}
	if err != nil {
		return nil, false, explain(err)
	}
	defer func() { err = explain(errors.Join(err, rows.Err(), rows.Close())) }()
	for total := 0; !full && rows.Next(); {
		item, size, err := scan(rows)
		if err != nil {
			return nil, false, err
		}
		items, total = append(items, item), total+size
		full = len(items) == pageRows || total >= pageBytes
	}
	return items, full, nil
}

// paged yields all rows of a query whose first argument is the position to go on from.
func paged[T any](db *readers, scan scanner[T], position func(T) any, query string, start any, rest ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for from := start; ; {
			items, full, err := page(db, scan, query, append([]any{from}, rest...)...)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if !full {
				return
			}
			from = position(items[len(items)-1])
		}
	}
}

// first returns the first row of a query, or the zero T.
func first[T any](db *readers, scan scanner[T], query string, args ...any) (item T, err error) {
	items, _, err := page(db, scan, query, args...)
	if len(items) > 0 {
		item = items[0]
	}
	return item, err
}

const selectEvents = "SELECT seq, stamp, tag, sender, age, coalesce(cause_jid, ''), coalesce(cause_event, 0), request, data FROM events "

func scanEvent(rows *sql.Rows) (*Event, int, error) {
	var e Event
	var stamp, age int64
	err := rows.Scan(&e.Seq, &stamp, &e.Tag, &e.Sender, &age, &e.Cause.JID, &e.Cause.Event, &e.Request, &e.Packed)
	e.Stamp, e.Age = time.UnixMicro(stamp).UTC(), time.Duration(age)*time.Microsecond
	return &e, len(e.Packed), err
}

func seqOf(e *Event) any { return e.Seq }

const eventsAfter = selectEvents + "WHERE seq > ? ORDER BY seq"

// Page returns some of the events after a sequence number, and none only if there are none.
func (j *Journal) Page(after int64) ([]*Event, error) {
	events, _, err := page(j.readers, scanEvent, eventsAfter, after)
	return events, err
}

// Events yields the stored events after a sequence number.
func (j *Journal) Events(after int64) iter.Seq2[*Event, error] {
	return paged(j.readers, scanEvent, seqOf, eventsAfter, after)
}

// The plus keeps SQLite from walking all later events.
const eventsNumbered = selectEvents + "WHERE +seq > ? AND seq IN (SELECT value FROM json_each(?)) ORDER BY seq"

// EventsNumbered yields, in order, those of the given events that the store holds.
func (j *Journal) EventsNumbered(seqs []int64) iter.Seq2[*Event, error] {
	list, _ := json.Marshal(seqs) // numbers cannot fail
	return paged(j.readers, scanEvent, seqOf, eventsNumbered, 0, string(list))
}

// Event returns an event, or nil if the store does not hold it.
func (j *Journal) Event(seq int64) (*Event, error) {
	return first(j.readers, scanEvent, selectEvents+"WHERE seq = ?", seq)
}

// EventsCausedBy yields the events with this cause's JID, or with its Event if it has no JID.
func (j *Journal) EventsCausedBy(cause Cause) iter.Seq2[*Event, error] {
	condition, arg := cause.condition()
	return paged(j.readers, scanEvent, seqOf, eventsWhere(condition), 0, arg)
}

func eventsWhere(condition string) string {
	return selectEvents + "WHERE seq > ? AND " + condition + " ORDER BY seq"
}

// The plus keeps SQLite from walking all jobs in order of jid.
func jobsWhere(condition string) string {
	return selectJobs + "WHERE +jid > ? AND " + condition + " ORDER BY +jid"
}

func (c Cause) condition() (string, any) {
	if c.JID != "" {
		return "cause_jid = ?", c.JID
	}
	return "cause_event = ?", c.Event
}

// Before returns the sequence number after which the events from time t on begin.
func (j *Journal) Before(t time.Time) (int64, error) {
	var low, high int64
	err := j.db.QueryRow("SELECT coalesce((SELECT min(seq) FROM events) - 1, 0), coalesce((SELECT max(seq) FROM events), 0)").Scan(&low, &high)
	for err == nil && low < high {
		middle := (low + high + 1) / 2
		var horizon int64 // stays zero for an event that retention has just removed
		err = j.db.QueryRow("SELECT coalesce((SELECT horizon FROM events WHERE seq <= ? ORDER BY seq DESC LIMIT 1), 0)", middle).Scan(&horizon)
		if horizon < t.UnixMicro() {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return low, explain(err)
}

const selectJobs = "SELECT jid, stamp, coalesce(cause_jid, ''), coalesce(cause_event, 0), closed, load, minions FROM jobs "

func scanJob(rows *sql.Rows) (*Job, int, error) {
	var job Job
	var stamp int64
	var load []byte
	var minions sql.RawBytes
	if err := rows.Scan(&job.JID, &stamp, &job.Cause.JID, &job.Cause.Event, &job.Closed, &load, &minions); err != nil {
		return nil, 0, err
	}
	decoded, err := codec.Unpack(minions)
	ids, _ := decoded.(*value.List)
	job.Stamp, job.Load, job.Minions = time.UnixMicro(stamp).UTC(), unpackDict(load), ids.Strings()
	return &job, len(load) + len(minions), err
}

func jidOf(job *Job) any { return job.JID }

// afterAllKeys sorts after all text, because SQLite puts blobs last.
var afterAllKeys = []byte{0}

// Job returns a job or run, or nil if the store does not hold it.
func (j *Journal) Job(jid string) (*Job, error) {
	return first(j.readers, scanJob, selectJobs+"WHERE jid = ?", jid)
}

// Jobs yields the jobs and runs by descending jid, which is newest first.
func (j *Journal) Jobs() iter.Seq2[*Job, error] {
	return paged(j.readers, scanJob, jidOf, selectJobs+"WHERE jid < ? ORDER BY jid DESC", afterAllKeys)
}

// JobsCausedBy yields the jobs and runs with this cause's JID, or with its Event if it has no JID.
func (j *Journal) JobsCausedBy(cause Cause) iter.Seq2[*Job, error] {
	condition, arg := cause.condition()
	return paged(j.readers, scanJob, jidOf, jobsWhere(condition), "", arg)
}

// Entry is a row that has been read, with its value decoded.
type Entry struct {
	Key   string
	Value any
}

func scanEntry(rows *sql.Rows) (entry Entry, size int, err error) {
	var packed sql.RawBytes
	if err = rows.Scan(&entry.Key, &packed); err == nil {
		entry.Value, err = codec.Unpack(packed)
	}
	return entry, len(packed), err
}

// Get returns the committed value under a key, or nil.
func (j *Journal) Get(bucket, key string) (any, error) {
	entry, err := first(j.readers, scanEntry, "SELECT key, value FROM rows WHERE bucket = ? AND key = ?", bucket, key)
	return entry.Value, err
}

// Range selects a bucket's keys from From up to, and without, To. An empty bound is open.
type Range struct {
	Bucket, From, To string
	Descending       bool
}

// Prefix is the range of the keys that begin with prefix.
func Prefix(bucket, prefix string) Range {
	return Range{Bucket: bucket, From: prefix, To: prefix + "\xff"}
}

// Rows yields the committed rows of a range in the order of their keys.
func (j *Journal) Rows(r Range) iter.Seq2[Entry, error] {
	var to any = r.To
	if r.To == "" {
		to = afterAllKeys
	}
	if r.Descending {
		return paged(j.readers, scanEntry, func(e Entry) any { return e.Key },
			"SELECT key, value FROM rows WHERE key < ? AND key >= ? AND bucket = ? ORDER BY key DESC", to, r.From, r.Bucket)
	}
	return paged(j.readers, scanEntry, func(e Entry) any { return e.Key + "\x00" },
		"SELECT key, value FROM rows WHERE key >= ? AND key < ? AND bucket = ? ORDER BY key", r.From, to, r.Bucket)
}

// KeysWrittenBefore yields those of a bucket's keys whose rows have not been written since a time.
func (j *Journal) KeysWrittenBefore(bucket string, t time.Time) iter.Seq2[string, error] {
	return paged(j.readers, func(rows *sql.Rows) (key string, _ int, err error) {
		err = rows.Scan(&key)
		return key, len(key), err
	}, func(key string) any { return key }, "SELECT key FROM rows WHERE key > ? AND bucket = ? AND stamp < ? ORDER BY key", "", bucket, t.UnixMicro())
}

// Cursor returns what Group.SetCursor last stored under a name, and whether it ever did.
func (j *Journal) Cursor(name string) (seq int64, found bool, err error) {
	stored, err := j.Get(cursorBucket, name)
	seq, found = stored.(int64)
	return seq, found, err
}
