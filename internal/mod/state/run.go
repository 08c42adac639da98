package state

import (
	"context"
	"fmt"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// runArgs are the keywords of every function that runs states.
type runArgs struct {
	Setting
	Queue       any              `salt:"queue" doc:"Wait for a run that is under way, instead of failing."`
	Concurrent  bool             `salt:"concurrent" default:"False" doc:"Run beside a run that is under way."`
	StateEvents *bool            `salt:"state_events" doc:"Fire an event after each state."`
	Mock        bool             `salt:"mock" default:"False" doc:"Order the states, but call none."`
	Terse       bool             `salt:"terse" default:"False" doc:"Return only the states that changed or failed."`
	Cache       bind.Unsupported `salt:"cache"`
	Rest        *value.Dict      `salt:",kwargs"`

	onlyID string
}

// nesting counts the runs that a context is inside.
type nesting struct{}

// maxNesting ends states and orchestrations that start themselves.
const maxNesting = 32

// Nest returns the context for a run, and whether it is inside another.
func Nest(ctx context.Context) (inner context.Context, nested bool, err error) {
	depth, _ := ctx.Value(nesting{}).(int)
	if depth >= maxNesting {
		return nil, true, state.Problems{fmt.Sprintf("Runs are nested more than %d deep: one probably starts itself", maxNesting)}
	}
	return context.WithValue(ctx, nesting{}, depth+1), depth > 0, nil
}

func (a runArgs) admission(call fn.Call, nested bool) state.Admission {
	queue := a.Queue
	if queue == nil {
		queue = call.Opts.Get("state_queue")
	}
	switch {
	case a.Concurrent || nested:
		return state.Concurrent
	case value.Truth(queue):
		return state.Queue
	}
	return state.Refuse
}

// setting honours Test=True and TEST=True too, as Salt does: a slip of the shift key must not change the machine.
func (a runArgs) setting() Setting {
	for key, val := range a.Rest.Named() {
		if strings.EqualFold(key, "test") && value.Truth(val) && a.Test == nil {
			a.Test = new(true)
		}
	}
	return a.Setting
}

// compiler gives a session the graph to run.
type compiler func(ctx context.Context, s *Session) (*state.Graph, error)

// fromHigh makes a compiler of a source of high data.
func (m *Module) fromHigh(exclude []any, load func(context.Context, *Session) (*value.Dict, error)) compiler {
	return func(ctx context.Context, s *Session) (*state.Graph, error) {
		high, err := load(ctx, s)
		if err != nil {
			return nil, err
		}
		state.Exclude(high, exclude...)
		return s.Compile(high, m.Engine)
	}
}

// run takes the machine, compiles and runs.
func (m *Module) run(ctx context.Context, call fn.Call, name string, a runArgs, compile compiler) (fn.Result, error) {
	ctx, nested, err := Nest(ctx)
	if err != nil {
		return fn.Result{}, err
	}
	leave, err := m.Gate.Enter(ctx, name, call.JID, a.admission(call, nested))
	if err != nil {
		return fn.Result{}, err
	}
	defer leave()
	if !nested {
		defer m.Controls.Clear(call.JID)
	}
	s, err := m.Open(ctx, call, a.setting())
	if err != nil {
		return fn.Result{}, err
	}
	if a.StateEvents != nil {
		s.cfg.StateEvents = *a.StateEvents
	}
	graph, err := compile(ctx, s)
	if err == nil {
		err = m.refuseSteps(graph)
	}
	if err != nil {
		return fn.Result{}, err
	}
	opts := s.RunOptions(graph, m.announcer(ctx, call))
	opts.Mock, opts.OnlyID = a.Mock, a.onlyID
	report := m.Engine.Run(ctx, s.call, graph, opts)
	result := fn.Result{Value: report.Results}
	if report.Failed || report.Results.Len() == 0 || ctx.Err() != nil {
		result.Retcode = stateFailed
	}
	if a.Terse || s.cfg.StateData == "terse" {
		dropQuiet(report.Results)
	}
	return result, nil
}

// refuseSteps names the mistake of applying an orchestration file, before any of it has run.
func (m *Module) refuseSteps(graph *state.Graph) error {
	for _, c := range graph.Chunks {
		if c.State != "salt" {
			continue
		}
		if _, known := m.Engine.States.Lookup(c.Function()); !known {
			return state.Problems{fmt.Sprintf("SLS '%s' is an orchestration: '%s' uses %s, which runs on the master. "+
				"Run it with 'salt-run state.orchestrate %[1]s', not as a state on a minion.", c.SLS, c.ID, c.Function())}
		}
	}
	return nil
}

func (m *Module) announcer(ctx context.Context, call fn.Call) func(string, *value.Dict) {
	if m.Master == nil {
		return nil
	}
	return func(tag string, data *value.Dict) {
		if err := m.Master.Fire(ctx, call, tag, data); err != nil {
			m.Engine.Log.Warn("A state's event was not sent", "tag", tag, "err", err)
		}
	}
}

func dropQuiet(results *value.Dict) {
	for tag := range results.All() {
		if entry := results.Dict(tag); entry.Get("result") == true && !value.Truth(entry.Get("changes")) {
			results.Delete(tag)
		}
	}
}
