package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"brine/internal/fn"
	"brine/internal/inventory"
	"brine/internal/journal"
	"brine/internal/mod/event"
	"brine/internal/node"
	"brine/internal/runner"
	"brine/internal/value"
)

// newNode builds the node whose functions pillar, reactions and orchestrations call.
func (m *Master) newNode() (*node.Node, error) {
	cfg, err := m.cfg.AsMinion()
	if err != nil {
		return nil, err
	}
	n := node.New(node.Options{Config: cfg, Log: m.log})
	n.Add(ownFunctions{m}, &event.Module{ID: cfg.ID, Log: m.log, Outbox: ownFunctions{m}, LocalSocket: m.pullSocket()})
	if err := n.RefreshGrains(context.Background()); err != nil {
		return nil, fmt.Errorf("collecting the master's grains: %w", err)
	}
	return n, nil
}

func (m *Master) pullSocket() string { return filepath.Join(m.cfg.SockDir, "master_event_pull.ipc") }

// execute calls an execution function on the master's own node, for a run.
func (m *Master) execute(ctx context.Context, run fn.Call, withPillar bool, name string, args []any, kwargs *value.Dict) (fn.Result, error) {
	own, err := m.node()
	if err != nil {
		return fn.Result{}, err
	}
	call := own.NewCall(run.JID, run.User)
	call.Opts = value.Freeze(runner.PublicOptions(call.Opts))
	if withPillar {
		if call.Pillar, err = own.CompilePillar(ctx, call, node.PillarRequest{}); err != nil {
			return fn.Result{}, err
		}
	}
	return own.Funcs.Call(ctx, call, name, args, kwargs)
}

// ownFunctions are the execution functions that reach into the master when they run on it.
type ownFunctions struct{ *Master }

func (o ownFunctions) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("saltutil.runner", "Call a runner.", o.caller(false)),
		fn.Def("saltutil.wheel", "Call a wheel function.", o.caller(true)),
		fn.Def("mine.get", "Return mine data.", o.mineGet),
	}
}

// Send fires an event's data alone, as Salt's event.send does on a master.
func (o ownFunctions) Send(ctx context.Context, cause string, load *value.Dict) (spooled bool, err error) {
	data := load.Dict("data")
	if data == nil {
		data = value.DictOf("data", load.Get("data"))
	}
	_, err = o.bus.Publish(ctx, load.Text("tag"), value.Clone(data), journal.Cause{JID: cause})
	return false, err
}

type callArgs struct {
	Name       string      `salt:"name,required"`
	Args       []any       `salt:",args"`
	Arg        *value.List `salt:"arg"`
	Kwarg      *value.Dict `salt:"kwarg"`
	FullReturn bool        `salt:"full_return" doc:"Return the jid and success too."`
	Kwargs     *value.Dict `salt:",kwargs"`
}

func (o ownFunctions) caller(wheel bool) func(context.Context, fn.Call, callArgs) (any, error) {
	return func(ctx context.Context, call fn.Call, a callArgs) (any, error) {
		kwargs := a.Kwarg.Copy()
		kwargs.Update(a.Kwargs)
		run, err := o.runs.Call(ctx, runner.Spec{
			Wheel: wheel, Fun: a.Name, Args: append(a.Args, a.Arg.Items()...), Kwargs: kwargs,
			User: cmp.Or(call.User, o.cfg.User), Cause: journal.Cause{JID: call.JID},
		})
		if err != nil {
			return nil, err
		}
		returned, succeeded := value.Clone(run.Result.Value), run.Result.Retcode == 0
		if wheel || a.FullReturn {
			return value.DictOf("fun", run.Name(), "jid", run.JID, "user", run.User, "return", returned, "success", succeeded), nil
		}
		if text, isText := returned.(string); isText && !succeeded { // or a template would take it for data
			return nil, errors.New(text)
		}
		return returned, nil
	}
}

type mineArgs struct {
	Tgt     any    `salt:"tgt,required"`
	Fun     any    `salt:"fun,required"`
	TgtType string `salt:"tgt_type" default:"glob"`
}

// mineGet leaves out what allow_tgt guards, because the result may end up in any minion's pillar.
func (o ownFunctions) mineGet(_ context.Context, _ fn.Call, a mineArgs) (*value.Dict, error) {
	found, err := o.inventory.MineGet(inventory.Query{Tgt: a.Tgt, TgtType: a.TgtType}, a.Fun, inventory.Reader{ID: o.cfg.ID + "_master"})
	return value.Clone(found), err
}
