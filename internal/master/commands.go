package master

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"brine/internal/auth"
	"brine/internal/client"
	"brine/internal/fn"
	"brine/internal/inventory"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/pattern"
	"brine/internal/proto"
	"brine/internal/runner"
)

// commandSide answers local commands, each within its caller's rights.
type commandSide struct {
	*Master
	caller *caller
}

func (m *Master) serveCommand(ctx context.Context, in io.Reader, out io.Writer, from origin) {
	defer func() {
		if problem := recover(); problem != nil {
			m.log.Error("A local command's request panicked", "err", problem, "stack", string(debug.Stack()))
		}
	}()
	gate := func(ctx context.Context, user string, credentials *auth.Credentials) (client.Backend, error) {
		admitted, err := m.admit(ctx, from, user, credentials)
		return commandSide{m, admitted}, err
	}
	if err := client.Serve(ctx, in, out, gate); err != nil {
		m.log.Debug("A local command left", "err", err)
	}
}

func (c commandSide) Publish(ctx context.Context, r client.PublishRequest, reply *client.Replies) (err error) {
	spec, err := c.caller.jobSpec(r)
	if err != nil {
		return err
	}
	plan := job.Plan{Timeout: r.Timeout, GatherTimeout: r.GatherTimeout, Batch: r.Batch, BatchWait: r.BatchWait, Subset: r.Subset}
	halting := func(ret job.Return) error {
		if r.Failhard && ret.Failed() && !ret.Absent {
			return job.ErrHalt
		}
		return nil
	}
	switch {
	case r.Async && (r.Batch != "" || r.Subset != 0):
		var first client.Published
		if first, err = c.runDetached(spec, plan, halting); err == nil {
			err = reply.Published(first)
		}
	case r.Async:
		var started *job.Job
		if started, err = c.jobs.Publish(ctx, spec); err == nil {
			err = reply.Published(publishedOf(started, len(started.Minions)))
		}
	default:
		_, err = c.jobs.Run(ctx, spec, plan, job.Observer{
			Idle:      reply.Flush,
			Published: func(j *job.Job, total int) error { return reply.Published(publishedOf(j, total)) },
			Returned:  func(ret job.Return) error { return cmp.Or(reply.Returned(returnOf(ret)), halting(ret)) },
		})
	}
	if errors.Is(err, job.ErrNoMinions) {
		return client.ErrNoMinions
	}
	return err
}

func publishedOf(j *job.Job, total int) client.Published {
	return client.Published{JID: j.JID, Minions: j.Minions, Missing: j.Missing, Total: total}
}

func returnOf(ret job.Return) client.Return {
	return client.Return{ID: ret.ID, JID: ret.JID, Value: ret.Value, Retcode: ret.Retcode, Success: ret.Success, Out: ret.Out, Silent: ret.Silent}
}

// runDetached starts a batch that goes on until it ends or the master stops, and returns its first wave.
func (m *Master) runDetached(spec job.Spec, plan job.Plan, returned func(job.Return) error) (client.Published, error) {
	first, ended := make(chan client.Published, 1), make(chan error, 1)
	go func() {
		defer close(first)
		waves := 0
		_, err := m.jobs.Run(context.Background(), spec, plan, job.Observer{Returned: returned, Published: func(j *job.Job, total int) error {
			if waves++; waves == 1 {
				first <- publishedOf(j, total)
			}
			return nil
		}})
		if err != nil && waves > 0 {
			m.log.Warn("A batch ended early", "fun", spec.Fun, "err", err)
		}
		ended <- cmp.Or(err, errors.New("no minion answered the ping before the batch"))
	}()
	if wave, started := <-first; started {
		return wave, nil
	}
	return client.Published{}, <-ended
}

func (c commandSide) Match(t client.Target) ([]string, error) {
	selected, err := c.inventory.Select(inventory.Query{Tgt: t.Tgt, TgtType: t.TgtType, Delimiter: t.Delimiter})
	return slices.DeleteFunc(selected.Minions, func(id string) bool { return !c.caller.reaches(id) }), err
}

func (c commandSide) Run(ctx context.Context, r client.RunRequest, reply *client.Replies) (client.RunResult, error) {
	spec, err := c.caller.runSpec(r)
	if err != nil {
		return client.RunResult{}, err
	}
	// Otherwise a dashboard that polls the job cache would fill the store with copies of it.
	spec.Brief = !r.Async && (strings.HasPrefix(r.Fun, "jobs.") || strings.HasPrefix(r.Fun, "cache."))
	if r.Async && c.wire == nil {
		return client.RunResult{}, errNoDaemon
	}
	before := c.bus.Head()
	run, err := c.runs.Launch(ctx, spec)
	if _, unknown := errors.AsType[*fn.NotAvailableError](err); unknown {
		return client.RunResult{Value: err.Error(), Retcode: 1}, nil
	}
	if err != nil {
		return client.RunResult{}, err
	}
	if err := reply.Started(client.Started{JID: run.JID, Tag: run.Tag, User: run.User, Args: run.RecordedArgs()}); err != nil || r.Async {
		return client.RunResult{JID: run.JID}, err
	}
	if err := c.relayProgress(ctx, run, before, reply); err != nil {
		return client.RunResult{}, err
	}
	return client.RunResult{JID: run.JID, Value: run.Result.Value, Retcode: run.Result.Retcode, Outputter: run.Result.Outputter}, nil
}

// relayProgress passes on the events under a run's tag until it has ended.
func (c commandSide) relayProgress(ctx context.Context, run *runner.Run, after int64, reply *client.Replies) error {
	following, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-run.Done():
			stop()
		case <-following.Done():
		}
	}()
	prefix := run.Tag + "/"
	relay := func(event *journal.Event) error {
		after = event.Seq
		stage, ours := strings.CutPrefix(event.Tag, prefix)
		if ours && stage == "ret" {
			return io.EOF
		}
		if ours && stage != "new" {
			return reply.Event(event.Seq, event.Tag, event.Packed)
		}
		return nil
	}
	err := c.follow(following, after, relay, reply.Flush)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil { // the run ended before its last events were read
		err = c.relayStored(run.JID, after, relay)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	<-run.Done()
	return nil
}

func (c commandSide) relayStored(jid string, after int64, relay func(*journal.Event) error) error {
	for event, err := range c.store.EventsCausedBy(journal.Cause{JID: jid}) {
		if err == nil && event.Seq > after {
			err = relay(event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c commandSide) Follow(ctx context.Context, r client.FollowRequest, reply *client.Replies) (err error) {
	after, err := c.position(r)
	if err != nil {
		return err
	}
	if err := reply.Position(after); err != nil {
		return err
	}
	view := c.caller.newView()
	return c.follow(ctx, after, func(event *journal.Event) error {
		if r.Match != "" && !pattern.MatchGlob(r.Match, event.Tag) {
			return nil
		}
		if shown, err := view.shows(event); !shown {
			return err
		}
		return reply.Event(event.Seq, event.Tag, event.Packed)
	}, func() error {
		view.rest()
		return reply.Flush()
	})
}

// position is the event after which a listener goes on. Its number may be of a store that has been replaced since.
func (c commandSide) position(r client.FollowRequest) (int64, error) {
	head := c.bus.Head()
	if stamp, ok := proto.ParseStamp(r.AfterStamp); ok {
		if last, err := c.store.Event(r.After); err != nil || last != nil && last.Stamp.Equal(stamp) {
			return r.After, err
		} else if last != nil || r.After > head {
			return c.store.Before(stamp.Add(time.Microsecond))
		}
	}
	switch {
	case r.After > 0 && r.After <= head:
		return r.After, nil
	case !r.Since.IsZero():
		return c.store.Before(r.Since)
	}
	return head, nil
}

func (c commandSide) KeysChanged(ctx context.Context, change client.KeyChange) error {
	if c.caller.limited {
		return c.caller.forbid("a change of keys")
	}
	return c.keysChanged(ctx, change, journal.Cause{})
}
