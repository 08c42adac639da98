package reactor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/pattern"
	"brine/internal/proto"
	"brine/internal/value"
)

// entry is a record as users see it, with what became of its jobs.
type entry struct {
	Time    string  `salt:"time"`
	Event   int64   `salt:"event"`
	Tag     string  `salt:"tag"`
	Sender  string  `salt:"sender"`
	File    string  `salt:"file"`
	Outcome Outcome `salt:"outcome"`
	Reason  string  `salt:"reason,omitempty"`
	Line    int     `salt:"line,omitempty"`
	Key     string  `salt:"key,omitempty"`
	// JID is the first call's, and Result the worst of all calls'.
	JID    *string     `salt:"jid"`
	Result *result     `salt:"result"`
	Calls  []callEntry `salt:"calls"`
}

type callEntry struct {
	Function string `salt:"function"`
	Target   string `salt:"target"`
	JID      string `salt:"jid,omitempty"`
	Result   result `salt:"result,omitempty"`
}

// result is how a job or run went.
type result string

const (
	succeeded   result = "succeeded"
	pending     result = "pending"
	undelivered result = "expired"
	interrupted result = "interrupted"
	unsucceeded result = "failed"
)

// worse returns the result that matters more.
func worse(a, b result) result {
	order := []result{succeeded, pending, undelivered, interrupted, unsucceeded}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

type historyArgs struct {
	Limit   int         `salt:"limit,alias=count" default:"50" doc:"The most to list; 0 means all."`
	Since   bind.Moment `salt:"since" doc:"A duration such as 10m, or a time."`
	Tag     string      `salt:"tag" default:"*" doc:"A glob on the event's tag."`
	File    string      `salt:"file" default:"*" doc:"A reaction file, its name alone, or a glob."`
	Sender  string      `salt:"sender,alias=minion" default:"*" doc:"A glob on the sending minion."`
	Outcome Outcome     `salt:"outcome" doc:"Only this outcome."`
	Result  result      `salt:"result" doc:"Only this result."`
	JID     string      `salt:"jid" doc:"Only the reaction that made this job or run."`
	All     bool        `salt:"all" doc:"Also list the files that rendered no call."`
}

func (a historyArgs) selects(rec *record) bool {
	return pattern.MatchGlob(a.Tag, rec.Tag) && namesFile(a.File, rec.File) && pattern.MatchGlob(a.Sender, rec.Sender) &&
		(a.JID == "" || slices.ContainsFunc(rec.Calls, func(c recordedCall) bool { return c.JID == a.JID })) &&
		(rec.Outcome != Nothing || a.All || a.Outcome == Nothing) &&
		// A reaction that ran may turn out to have expired.
		(a.Outcome == "" || rec.Outcome == a.Outcome || rec.Outcome == Ran && a.Outcome == Expired)
}

func (r *Reactor) history(ctx context.Context, _ fn.Call, a historyArgs) (entries []entry, err error) {
	if a.Outcome != "" && !slices.Contains(outcomes, a.Outcome) {
		return nil, fn.Invalidf("outcome must be one of %v", outcomes)
	}
	rows := journal.Range{Bucket: journal.HistoryBucket, Descending: true}
	if !a.Since.IsZero() {
		before, err := r.opts.Store.Before(a.Since.Time)
		if err != nil {
			return nil, err
		}
		rows.From = journal.HistoryPrefix(before + 1)
	}
	for row, err := range r.opts.Store.Rows(rows) {
		var rec record
		if err = cmp.Or(err, ctx.Err(), bind.Into(row.Value, &rec)); err != nil {
			return nil, err
		}
		if !a.selects(&rec) {
			continue
		}
		e, err := r.explain(&rec)
		if err != nil {
			return nil, err
		}
		if a.Outcome != "" && e.Outcome != a.Outcome || a.Result != "" && (e.Result == nil || *e.Result != a.Result) {
			continue
		}
		if entries = append(entries, e); len(entries) == a.Limit {
			break
		}
	}
	slices.Reverse(entries)
	return entries, nil
}

func (r *Reactor) explain(rec *record) (entry, error) {
	e := entry{
		Time: proto.Stamp(time.UnixMicro(rec.Time)), Event: rec.Event, Tag: rec.Tag, Sender: rec.Sender, File: rec.File,
		Outcome: rec.Outcome, Reason: rec.Reason, Line: rec.Line, Key: rec.Key,
	}
	for _, call := range rec.Calls {
		shown := callEntry{Function: call.Function, Target: call.Target, JID: call.JID}
		if call.JID != "" {
			var err error
			if shown.Result, err = r.resultOf(call.JID); err != nil {
				return e, fmt.Errorf("reading job %s: %w", call.JID, err)
			}
			e.JID, e.Result = cmp.Or(e.JID, &call.JID), new(worse(*cmp.Or(e.Result, new(succeeded)), shown.Result))
		}
		e.Calls = append(e.Calls, shown)
	}
	if e.Outcome == Ran && e.Result != nil && *e.Result == undelivered {
		e.Outcome, e.Reason = Expired, "a minion was away for longer than max_age"
	}
	return e, nil
}

// resultOf reads a job's or run's result from the events that it caused.
func (r *Reactor) resultOf(jid string) (result, error) {
	overall, ended := succeeded, false
	for e, err := range r.opts.Store.EventsCausedBy(journal.Cause{JID: jid}) {
		if err != nil {
			return "", err
		}
		if outcome, ok := ending(jid, e); ok {
			overall, ended = worse(overall, outcome), true
		}
	}
	if !ended || r.opts.Jobs.Unfinished(jid) {
		overall = worse(overall, pending)
	}
	return overall, nil
}

// ending reads an event that ends a job on some minion, or a run.
func ending(jid string, e *journal.Event) (result, bool) {
	_, rest, _ := strings.Cut(e.Tag, "/"+jid+"/")
	if rest == "expired" && e.Sender == "" {
		return undelivered, true
	}
	if rest != "ret" && rest != "ret/"+e.Sender {
		return "", false
	}
	switch data := e.Data(); {
	case value.Truth(data.Get("interrupted")):
		return interrupted, true
	case data.Get("success") == false || data.Int("retcode") != 0:
		return unsucceeded, true
	}
	return succeeded, true
}
