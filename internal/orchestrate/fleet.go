package orchestrate

import (
	"context"
	"errors"
	"slices"
	"time"

	"brine/internal/fn"
	"brine/internal/inventory"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/mod/salt"
	"brine/internal/pattern"
	"brine/internal/value"
)

// progress is what a run remembers within its steps. The ledger's lock guards it.
type progress struct {
	// cutShort holds, by step, the jobs from before a resume.
	cutShort map[string][]string
	// waited holds, by tag glob and id, the event that last ended a wait for them.
	waited *value.Dict
}

func (r *run) recallProgress() {
	r.cutShort, r.waited = map[string][]string{}, r.ledger.recall(waitRows)
	for jid, step := range r.ledger.recall(jobRows).Named() {
		r.cutShort[value.Str(step)] = append(r.cutShort[value.Str(step)], jid)
	}
}

// Run implements salt.Fleet.
func (r *run) Run(ctx context.Context, call fn.Call, j salt.Job, each func(salt.Return) bool) ([]string, error) {
	spec := job.Spec{
		Tgt: j.Tgt, TgtType: j.TgtType, Fun: j.Fun, Arg: value.Clone(fn.JoinArgs(j.Args, j.Kwargs)),
		Ret: j.Returner, User: call.User, Cause: r.cause(),
	}
	if !j.Rehearsal {
		spec.Note = func(g *journal.Group, jid string) { r.ledger.note(g, jobRows, jid, j.Step) }
	}
	plan := job.Plan{Timeout: j.Timeout, Batch: j.Batch, BatchWait: j.BatchWait, Waves: true, Subset: j.Subset}
	if done, goOn, err := r.replay(j.Step, each); err != nil {
		return nil, err
	} else if len(done) > 0 {
		left, err := r.remaining(j, done)
		if err != nil || !goOn || len(left) == 0 {
			return left, err
		}
		spec.Tgt, spec.TgtType, plan.Subset = value.ListFrom(left), "list", max(j.Subset-len(done), 0)
	}
	wave := 0
	skipped, err := r.Jobs.Run(ctx, spec, plan, job.Observer{
		Published: func(published *job.Job, total int) error {
			if wave++; j.Batch != "" {
				r.Bus.Post(r.tag("wave"), value.DictOf("jid", r.jid, "id", j.ID, "job", published.JID, "wave", wave,
					"minions", value.ListFrom(published.Minions), "total", total), r.cause())
			}
			return nil
		},
		Returned: func(ret job.Return) error {
			if !each(returnOf(ret)) {
				return job.ErrHalt
			}
			return nil
		},
	})
	if errors.Is(err, job.ErrNoMinions) {
		return nil, nil
	}
	return skipped, err
}

func returnOf(ret job.Return) salt.Return {
	if ret.Failed() {
		ret.Retcode = max(ret.Retcode, 1)
	}
	return salt.Return{ID: ret.ID, JID: ret.JID, Value: ret.Value, Retcode: ret.Retcode, Silent: ret.Silent}
}

// replay passes on the returns that a step had collected when its run was interrupted.
func (r *run) replay(step string, each func(salt.Return) bool) (done map[string]bool, goOn bool, err error) {
	r.ledger.mu.Lock()
	jids := r.cutShort[step]
	delete(r.cutShort, step)
	r.ledger.mu.Unlock()
	done, goOn = map[string]bool{}, true
	for _, jid := range slices.Backward(jids) {
		returns, err := r.Jobs.Returns(jid)
		if err != nil {
			return nil, false, err
		}
		for _, ret := range returns {
			if !done[ret.ID] {
				done[ret.ID], goOn = true, each(returnOf(ret))
			}
		}
	}
	return done, goOn, nil
}

// remaining lists the minions of a step that have not yet returned.
func (r *run) remaining(j salt.Job, done map[string]bool) ([]string, error) {
	if j.Subset > 0 && len(done) >= j.Subset {
		return nil, nil
	}
	selected, err := r.Inventory.Select(inventory.Query{Tgt: j.Tgt, TgtType: j.TgtType})
	return slices.DeleteFunc(slices.Concat(selected.Minions, selected.Missing), func(id string) bool { return done[id] }), err
}

// Runner implements salt.Master.
func (r *run) Runner(ctx context.Context, call fn.Call, name string, args []any, kwargs *value.Dict) (salt.Outcome, error) {
	ctx = context.WithValue(ctx, parent{}, place{r, name + value.Repr(fn.JoinArgs(args, kwargs))})
	return r.Service.Runner(ctx, call, name, args, kwargs)
}

// Wheel implements salt.Master.
func (r *run) Wheel(ctx context.Context, call fn.Call, name string, args []any, kwargs *value.Dict) (salt.Outcome, error) {
	return r.Service.Wheel(ctx, call, name, args, kwargs)
}

// Await implements salt.Master. It reads the bus from the run's start, so that it
// sees what an earlier step caused, but not what ended an earlier wait of the same kind.
func (r *run) Await(ctx context.Context, glob string, ids []string, named func(*value.Dict) []string) (seen []string, err error) {
	after := make(map[string]int64, len(ids))
	r.ledger.mu.Lock()
	for _, id := range ids {
		after[id] = r.waited.Int(glob + "\n" + id)
	}
	r.ledger.mu.Unlock()
	tags, started := pattern.Glob(glob), time.Unix(0, r.Started)
	events := r.Bus.Subscribe(r.Head)
	defer events.Close()
	for len(after) > 0 {
		batch, err := events.Next(ctx)
		if err != nil {
			return seen, errors.Join(err, ctx.Err())
		}
		for _, event := range batch {
			if !tags.Match(event.Tag) || event.Age > 0 && event.Stamp.Add(-event.Age).Before(started) {
				continue
			}
			for _, id := range named(event.Data()) {
				if floor, wanted := after[id]; wanted && event.Seq > floor {
					delete(after, id)
					seen = append(seen, id)
				}
			}
		}
	}
	r.noteWait(glob, seen)
	return seen, nil
}

func (r *run) noteWait(glob string, ids []string) {
	g, head := new(journal.Group), r.Bus.Head()
	for _, id := range ids {
		r.ledger.note(g, waitRows, glob+"\n"+id, head)
		r.ledger.mu.Lock()
		r.waited.Set(glob+"\n"+id, head)
		r.ledger.mu.Unlock()
	}
	r.Store.Defer(g)
}
