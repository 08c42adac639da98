package orchestrate

import (
	"context"
	"fmt"
	"slices"

	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/mod/salt"
	statemod "brine/internal/mod/state"
	"brine/internal/state"
	"brine/internal/value"
)

// run is one orchestration under way.
type run struct {
	*Service
	record
	progress
	jid    string
	states *statemod.Module
	ledger *ledger
}

// execute runs an orchestration. resumed is the jid of the run whose record it takes over, if any.
func (s *Service) execute(ctx context.Context, call fn.Call, rec record, resumed string, load source) (fn.Result, error) {
	s.active.Store(call.JID, true)
	defer s.active.Delete(call.JID)
	defer s.Controls.Clear(call.JID)
	states, own, err := s.Node(call)
	if err != nil {
		return fn.Result{}, err
	}
	r := &run{Service: s, record: rec, jid: call.JID, states: states}
	result, err := r.execute(ctx, own, resumed, load)
	if problems, ok := statemod.AsResult(err); ok {
		result, err = problems, nil
	}
	return statemod.Orchestrated(own.Opts.Text("id"), result), err
}

func (r *run) execute(ctx context.Context, call fn.Call, resumed string, load source) (fn.Result, error) {
	ctx, _, err := statemod.Nest(ctx)
	if err != nil {
		return fn.Result{}, err
	}
	session, err := r.states.Open(ctx, call, r.Args.Setting())
	if err != nil {
		return fn.Result{}, err
	}
	if r.High, err = load(ctx, session); err != nil {
		return fn.Result{}, err
	}
	engine := r.states.Engine.With(slices.Concat(salt.MinionSteps(r, r.states.Engine.Funcs), salt.MasterSteps(r))...)
	graph, err := session.Compile(value.Clone(r.High), engine)
	if err != nil {
		return fn.Result{}, err
	}
	if err := r.open(ctx, resumed); err != nil {
		return fn.Result{}, fmt.Errorf("recording the orchestration: %w", err)
	}
	report := engine.Run(ctx, session.Call(), graph, r.options(ctx, session, graph))
	if ctx.Err() != nil {
		return fn.Result{}, fmt.Errorf("the orchestration was interrupted: %w", context.Cause(ctx))
	}
	r.close()
	if report.Stopped {
		report.Results.Set("salt_|-soft_kill_|-soft_kill_|-stopped", value.DictOf(
			"name", "soft_kill", "changes", value.NewDict(0), "result", false, "__id__", "soft_kill", "__run_num__", report.Results.Len(),
			"comment", "state.soft_kill stopped the orchestration before its end"))
	}
	if report.Failed || report.Stopped || report.Results.Len() == 0 {
		return fn.Result{Value: report.Results, Retcode: 1}, nil
	}
	return fn.Result{Value: report.Results}, nil
}

func (r *run) cause() journal.Cause { return journal.Cause{JID: r.jid} }

func (r *run) tag(what string) string { return "salt/run/" + r.jid + "/" + what }

func (r *run) describe(c *state.Chunk) *value.Dict {
	return value.DictOf("jid", r.jid, "id", c.ID, "fun", c.Function(), "name", c.Name)
}

func (r *run) options(ctx context.Context, session *statemod.Session, graph *state.Graph) state.RunOptions {
	opts := session.RunOptions(graph, func(tag string, data *value.Dict) { r.Bus.Post(tag, value.Clone(data), r.cause()) })
	announce := opts.Finished
	opts.Earlier = r.ledger.recall(stepRows)
	opts.Starting = func(c *state.Chunk) error {
		g := new(journal.Group)
		g.Fire(r.tag("step/start"), r.describe(c), r.cause())
		// The steps before this one must be on disk before it acts. A job's own commit sees to that.
		if c.Function() == "salt.state" || c.Function() == "salt.function" {
			r.Store.PostSoon(g)
			return nil
		}
		return r.Store.Commit(ctx, g)
	}
	opts.Finished = func(c *state.Chunk, result *value.Dict) {
		if ctx.Err() != nil && result.Get("result") != true {
			return // cut short, not finished
		}
		ended := r.describe(c)
		ended.Update(value.DictOf("result", result.Get("result"), "comment", result.Get("comment"),
			"changed", value.Truth(result.Get("changes")), "duration", result.Get("duration")))
		g := new(journal.Group)
		g.Fire(r.tag("step/end"), ended, r.cause())
		r.ledger.note(g, stepRows, c.Tag(), result)
		r.Store.PostSoon(g)
		announce(c, result)
	}
	return opts
}
