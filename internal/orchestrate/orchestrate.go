// Package orchestrate runs orchestrations: state runs on the master whose steps
// act on the fleet. It records each step, so that an interrupted run can go on.
package orchestrate

import (
	"context"
	"sync"
	"time"

	"brine/internal/bind"
	"brine/internal/bus"
	"brine/internal/fn"
	"brine/internal/inventory"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/mod/salt"
	statemod "brine/internal/mod/state"
	"brine/internal/state"
	"brine/internal/value"
)

// Caller runs a runner or wheel function as a job of its own, caused by the call's.
type Caller func(ctx context.Context, call fn.Call, name string, args []any, kwargs *value.Dict) (salt.Outcome, error)

// Service holds the state.* runners.
type Service struct {
	// Node returns the state module of the master's own node, and the call with that node's facts.
	Node     func(call fn.Call) (*statemod.Module, fn.Call, error)
	Controls state.Controls

	Store     *journal.Journal
	Bus       *bus.Bus
	Jobs      *job.Manager
	Inventory *inventory.Inventory

	Runner, Wheel Caller

	// Others, unless nil, is the rest of a cluster.
	Others Others

	// active holds the jids of the runs under way, and of those being resumed.
	active sync.Map
}

// Funcs lists the runner functions.
func (s *Service) Funcs() []fn.Func {
	orchestrate := fn.Def("state.orchestrate", "Run an orchestration.", s.orchestrate)
	show := fn.Def("state.orchestrate_show_sls", "Return the high data of an orchestration.", s.show)
	return []fn.Func{
		orchestrate, orchestrate.Alias("state.orch"), orchestrate.Alias("state.sls"),
		show, show.Alias("state.orch_show_sls"),
		fn.Def("state.orchestrate_high", "Run high data as an orchestration.", s.high),
		fn.Def("state.orchestrate_single", "Run one step.", s.single),
		fn.Def("state.soft_kill", "End an orchestration before a step, or before its next one.", s.softKill),
		fn.Def("state.pause", "Hold an orchestration before a step, or before its next one.", s.pause),
		fn.Def("state.resume", "Go on with a paused orchestration, or with an interrupted one after its finished steps.", s.resume),
		fn.Def("state.interrupted", "List the orchestrations that state.resume can finish.", s.interrupted),
	}
}

type orchestrateArgs struct {
	statemod.OrchestrateArgs
	JID bind.Unsupported `salt:"orchestration_jid"`
}

// source gives a session the high data to run.
type source func(context.Context, *statemod.Session) (*value.Dict, error)

func (s *Service) orchestrate(ctx context.Context, call fn.Call, a orchestrateArgs) (fn.Result, error) {
	return s.start(ctx, call, a.OrchestrateArgs, func(ctx context.Context, session *statemod.Session) (*value.Dict, error) {
		high, err := session.Load(ctx, a.Mods)
		state.Exclude(high, a.Exclude...)
		return high, err
	})
}

func (s *Service) start(ctx context.Context, call fn.Call, args statemod.OrchestrateArgs, load source) (fn.Result, error) {
	begun := record{Version: recordVersion, Args: args, Origin: call.JID, Head: s.Bus.Head(), Started: time.Now().UnixNano()}
	return s.execute(ctx, call, begun, "", load)
}

type looseArgs struct {
	Test   *bool `salt:"test"`
	Queue  any   `salt:"queue" doc:"Has no effect: orchestrations run side by side."`
	Pillar any   `salt:"pillar"`
}

// runLoose runs high data, and returns it in the bare form that Salt gives to these two functions.
func (s *Service) runLoose(ctx context.Context, call fn.Call, high *value.Dict, a looseArgs) (fn.Result, error) {
	args := statemod.OrchestrateArgs{Test: a.Test, Pillar: a.Pillar}
	result, err := s.start(ctx, call, args, func(context.Context, *statemod.Session) (*value.Dict, error) { return value.Clone(high), nil })
	wrapped, _ := result.Value.(*value.Dict)
	return fn.Result{Value: wrapped.Get("data"), Retcode: result.Retcode, Outputter: "highstate"}, err
}

func (s *Service) high(ctx context.Context, call fn.Call, a struct {
	Data *value.Dict `salt:"data,required"`
	looseArgs
}) (fn.Result, error) {
	return s.runLoose(ctx, call, a.Data, a.looseArgs)
}

func (s *Service) single(ctx context.Context, call fn.Call, a struct {
	Fun  string `salt:"fun,required" doc:"The state function, such as salt.function."`
	Name string `salt:"name,required"`
	looseArgs
	Args *value.Dict `salt:",kwargs"`
}) (fn.Result, error) {
	high := value.DictOf(a.Name, value.DictOf(a.Fun, value.ListOf(a.Args)))
	if err := state.Normalize(high, "", "base"); err != nil {
		return fn.Result{}, err
	}
	return s.runLoose(ctx, call, high, a.looseArgs)
}

func (s *Service) show(ctx context.Context, call fn.Call, a struct {
	statemod.OrchestrateArgs
	Queue any `salt:"queue" doc:"Has no effect."`
}) (fn.Result, error) {
	states, own, err := s.Node(call)
	if err != nil {
		return fn.Result{}, err
	}
	high, err := states.Show(ctx, own, a.Mods, a.Setting())
	result := fn.Result{Value: high}
	if problems, ok := statemod.AsResult(err); ok {
		result, err = problems, nil
	}
	return fn.Result{Value: value.DictOf(own.Opts.Text("id"), result.Value), Retcode: min(result.Retcode, 1)}, err
}
