package reactor

import (
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/journal"
	"brine/internal/reaction"
	"brine/internal/value"
)

// Outcome is what became of one file's reaction to one event.
type Outcome string

// The outcomes.
const (
	Ran        Outcome = "ran"
	Failed     Outcome = "failed"
	Nothing    Outcome = "nothing" // the file rendered no call
	Refused    Outcome = "refused" // senders does not match
	Expired    Outcome = "expired"
	Counted    Outcome = "counted" // below the threshold
	Waiting    Outcome = "waiting"
	Debounced  Outcome = "debounced"
	Gathered   Outcome = "gathered"
	Throttled  Outcome = "throttled"
	Slowed     Outcome = "slowed"  // a later event of a loop took its place
	Blocked    Outcome = "blocked" // by an open breaker
	Cut        Outcome = "cut"
	Overflowed Outcome = "dropped" // at a limit
)

var outcomes = []Outcome{Ran, Failed, Nothing, Refused, Expired, Counted, Waiting, Debounced, Gathered, Throttled, Slowed, Blocked, Cut, Overflowed}

// Outcomes lists every outcome.
func Outcomes() []Outcome { return slices.Clone(outcomes) }

// record is a row of the history.
type record struct {
	Event int64 `salt:"event"`
	// Place is the file's position among the event's.
	Place  int    `salt:"place"`
	Tag    string `salt:"tag"`
	Sender string `salt:"sender,omitempty"`
	File   string `salt:"file"`
	// Time is that of the outcome, in microseconds of Unix time.
	Time    int64   `salt:"time"`
	Outcome Outcome `salt:"outcome"`
	Reason  string  `salt:"reason,omitempty"`
	Line    int     `salt:"line,omitempty"`
	// Key is what the file's policy counted it under.
	Key   string         `salt:"key,omitempty"`
	Calls []recordedCall `salt:"calls"`
	// With lists the earlier events that were gathered into this reaction.
	With []int64 `salt:"with"`
}

type recordedCall struct {
	Function string `salt:"function"`
	Target   string `salt:"target"`
	// Digest tells calls with different arguments apart.
	Digest int64  `salt:"digest"`
	JID    string `salt:"jid,omitempty"`
}

func (rec *record) key() string {
	return fmt.Sprintf("%s%04x", journal.HistoryPrefix(rec.Event), rec.Place)
}

func digest(v any) int64 {
	hash := fnv.New64a()
	hash.Write(codec.Pack(v))
	return int64(hash.Sum64())
}

// summarise names each call's target. On the master that includes the sender,
// so that a chain of runs which walks across minions is no loop.
func summarise(calls []reaction.Call, sender string) []recordedCall {
	summaries := make([]recordedCall, len(calls))
	for i, c := range calls {
		target := "the master"
		switch {
		case c.Kind == reaction.Local:
			target = value.Str(c.Tgt)
		case c.Kind == reaction.Caller:
			target = sender
		case sender != "":
			target += " for " + sender
		}
		summaries[i] = recordedCall{c.Function(), target, digest(value.ListOf(c.Function(), c.Tgt, c.TgtType, value.ListFrom(c.Args), c.Kwargs)), ""}
	}
	return summaries
}

// recordsOf returns an event's history, in the order of its files.
func (r *Reactor) recordsOf(seq int64) (records []record, err error) {
	for row, err := range r.opts.Store.Rows(journal.Prefix(journal.HistoryBucket, journal.HistoryPrefix(seq))) {
		var rec record
		if err == nil {
			err = bind.Into(row.Value, &rec)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the reactor's history: %w", err)
		}
		records = append(records, rec)
	}
	return records, nil
}

// conclude writes an outcome into the history.
func (r *Reactor) conclude(b *batch, rec *record, outcome Outcome, reason string) {
	now := time.Now()
	rec.Time, rec.Outcome, rec.Reason = now.UnixMicro(), outcome, reason
	var expires time.Time
	if r.opts.Keep > 0 {
		expires = now.Add(r.opts.Keep)
	}
	b.Put(journal.HistoryBucket, rec.key(), bind.From(rec), expires)
	if r.opts.Observe != nil {
		r.opts.Observe(outcome, now.Sub(b.stamp))
	}
}
