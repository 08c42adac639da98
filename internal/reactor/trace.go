package reactor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/value"
)

const (
	// maxTraced bounds the nodes of a trace.
	maxTraced = 5000
	// maxCauses bounds the jobs and events above the one asked for, and so the tree's depth.
	maxCauses = 60
)

// traced is an event, a reaction, a job or a return, with what it led to.
type traced struct {
	Kind string `salt:"kind"`
	Time string `salt:"time"`
	// Name is the tag, the file, the function or the minion.
	Name    string   `salt:"name"`
	Event   int64    `salt:"event,omitempty"`
	Sender  string   `salt:"sender,omitempty"`
	JID     string   `salt:"jid,omitempty"`
	Target  any      `salt:"tgt,omitempty"`
	User    string   `salt:"user,omitempty"`
	Outcome string   `salt:"outcome,omitempty"`
	Reason  string   `salt:"reason,omitempty"`
	Asked   bool     `salt:"asked,omitempty"`
	Effects []traced `salt:"effects"`
	// More says that causes or effects are left out.
	More bool `salt:"more,omitempty"`
}

type traceArgs struct {
	ID string `salt:"jid,required" doc:"A jid, or an event's number from reactor.history or a webhook's reply."`
}

// tracer walks down from the first cause. Past its budget it keeps to the path that leads to what was asked for.
type tracer struct {
	*Reactor
	asked  journal.Cause
	path   []journal.Cause
	budget int
	err    error
}

func (r *Reactor) trace(_ context.Context, _ fn.Call, a traceArgs) (traced, error) {
	t := &tracer{Reactor: r, asked: journal.Cause{JID: a.ID}, budget: maxTraced}
	if seq, err := strconv.ParseInt(a.ID, 10, 64); err == nil {
		t.asked = journal.Cause{Event: seq} // a jid has too many digits for this
	}
	var top func() traced
	cause := t.asked
	for cause != (journal.Cause{}) && len(t.path) < maxCauses {
		node, above := t.find(cause)
		if node == nil {
			break
		}
		top, t.path, cause = node, append(t.path, cause), above
	}
	if top == nil {
		return traced{}, cmp.Or(t.err, fmt.Errorf("the store holds no job, run or event %s", a.ID))
	}
	root := top()
	root.More = root.More || cause != journal.Cause{}
	return root, t.err
}

func (t *tracer) note(err error) { t.err = cmp.Or(t.err, err) }

// find returns how to draw a job or an event, and its own cause.
func (t *tracer) find(cause journal.Cause) (func() traced, journal.Cause) {
	if cause.JID != "" {
		job, err := t.opts.Store.Job(cause.JID)
		if t.note(err); job == nil {
			return nil, cause
		}
		return func() traced { return t.job(job, 0) }, job.Cause
	}
	e, err := t.opts.Store.Event(cause.Event)
	if t.note(err); e == nil {
		return nil, cause
	}
	return func() traced { return t.event(e, 0) }, e.Cause
}

// admits reports whether to draw one more effect of node.
func (t *tracer) admits(node *traced, effect journal.Cause, depth int) bool {
	if t.budget--; slices.Contains(t.path, effect) || t.budget > 0 && depth < 2*maxCauses {
		return true
	}
	node.More = true
	return false
}

func (t *tracer) event(e *journal.Event, depth int) traced {
	node := traced{Kind: "event", Time: proto.Stamp(e.Stamp), Name: e.Tag, Event: e.Seq, Sender: e.Sender, Asked: t.asked.Event == e.Seq}
	records, err := t.recordsOf(e.Seq)
	t.note(err)
	for _, rec := range records {
		reacted := traced{Kind: "reaction", Time: proto.Stamp(time.UnixMicro(rec.Time)), Name: rec.File, Outcome: string(rec.Outcome), Reason: rec.Reason}
		for _, call := range rec.Calls {
			if call.JID == "" || !t.admits(&reacted, journal.Cause{JID: call.JID}, depth) {
				continue
			}
			job, err := t.opts.Store.Job(call.JID)
			if t.note(err); job != nil {
				reacted.Effects = append(reacted.Effects, t.job(job, depth+1))
			}
		}
		node.Effects = append(node.Effects, reacted)
	}
	t.addEffects(&node, journal.Cause{Event: e.Seq}, depth)
	return node
}

func (t *tracer) job(job *journal.Job, depth int) traced {
	node := traced{
		Kind: "job", Time: proto.Stamp(job.Stamp), Name: value.Str(job.Load.Get("fun")), JID: job.JID, Target: job.Load.Get("tgt"),
		User: job.Load.Text("user"), Asked: t.asked.JID == job.JID,
	}
	if strings.HasPrefix(node.Name, "runner.") || strings.HasPrefix(node.Name, "wheel.") {
		node.Kind, node.Target = "run", nil
	}
	outcome, err := t.resultOf(job.JID)
	t.note(err)
	node.Outcome = string(outcome)
	for child, err := range t.opts.Store.JobsCausedBy(journal.Cause{JID: job.JID}) {
		if t.note(err); err == nil && t.admits(&node, journal.Cause{JID: child.JID}, depth) {
			node.Effects = append(node.Effects, t.job(child, depth+1))
		}
	}
	t.addEffects(&node, journal.Cause{JID: job.JID}, depth)
	return node
}

// addEffects adds the events that node caused, less those that only repeat it and led to nothing.
func (t *tracer) addEffects(node *traced, cause journal.Cause, depth int) {
	for e, err := range t.opts.Store.EventsCausedBy(cause) {
		if t.note(err); err != nil || !t.admits(node, journal.Cause{Event: e.Seq}, depth) {
			continue
		}
		effect := t.event(e, depth+1)
		outcome, ends := ending(cause.JID, e)
		if ends && e.Sender != "" {
			effect.Kind, effect.Outcome = "return", string(outcome)
		}
		repeats := e.Sender == "" && (ends || strings.HasSuffix(e.Tag, cause.JID+"/new") || strings.HasSuffix(e.Tag, cause.JID+"/publish"))
		if !repeats || len(effect.Effects) > 0 || effect.Asked {
			node.Effects = append(node.Effects, effect)
		}
	}
	slices.SortStableFunc(node.Effects, func(a, b traced) int { return strings.Compare(a.Time, b.Time) })
}
