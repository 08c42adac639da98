package salt

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

type masterSteps struct {
	master Master
}

type callArgs struct {
	Name  string      `salt:"name,required" doc:"The function."`
	Arg   []any       `salt:"arg"`
	Kwarg *value.Dict `salt:"kwarg"`
	Rest  *value.Dict `salt:",kwargs"`
}

type caller func(ctx context.Context, call fn.Call, name string, args []any, kwargs *value.Dict) (Outcome, error)

func (a callArgs) through(ctx context.Context, call fn.Call, f caller) (Outcome, error) {
	kwargs := a.Kwarg.Copy()
	kwargs.Update(a.Rest)
	out, err := f(ctx, call, a.Name, a.Arg, kwargs)
	returned, _ := out.Value.(*value.Dict)
	out.Failed = out.Failed || returned.Has("Error")
	return out, err
}

func (a callArgs) plan(call fn.Call, kind string, f caller) state.Plan {
	subject := fmt.Sprintf("%s function '%s' ", kind, a.Name)
	return state.Plan{Comment: subject + "would be executed.", Apply: func(ctx context.Context) (state.Done, error) {
		out, err := a.through(ctx, call, f)
		if err != nil {
			return state.Done{}, err
		}
		done := state.Done{Comment: subject + "executed.", Changes: value.DictOf("return", out.Value), Extra: value.DictOf("__jid__", out.JID)}
		if out.Failed {
			done.Failed, done.Comment = true, subject+"failed."
		}
		return done, nil
	}}
}

// callRunner reads the text in arg as salt-run reads its command line.
func (s masterSteps) callRunner(ctx context.Context, call fn.Call, name string, written []any, given *value.Dict) (Outcome, error) {
	args, kwargs := codec.ParseItems(written)
	kwargs.Update(given)
	return s.master.Runner(ctx, call, name, args, kwargs)
}

func (s masterSteps) runner(_ context.Context, call fn.Call, a callArgs) (state.Plan, error) {
	return a.plan(call, "Runner", s.callRunner), nil
}

func (s masterSteps) wheel(_ context.Context, call fn.Call, a callArgs) (state.Plan, error) {
	return a.plan(call, "Wheel", s.master.Wheel), nil
}

// runnerSet maps ids to calls, each written as a list of one-key mappings. A lone name is a set of one.
type runnerSet bind.Map[callArgs]

// UnmarshalValue implements bind.Unmarshaler.
func (set *runnerSet) UnmarshalValue(v any) error {
	if name, ok := v.(string); ok {
		v = value.DictOf(name, nil)
	}
	written, ok := v.(*value.Dict)
	if !ok {
		return bind.Mismatch("a name or a mapping", v)
	}
	for id, body := range written.Named() {
		var parts []*value.Dict
		if err := bind.Into(body, &parts); err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
		options := value.DictOf("name", id)
		for _, part := range parts {
			options.Update(part)
		}
		entry := bind.Entry[callArgs]{Key: id}
		if err := bind.Into(options, &entry.Value); err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
		*set = append(*set, entry)
	}
	return nil
}

func (s masterSteps) parallelRunners(_ context.Context, call fn.Call, a struct {
	Name    string    `salt:"name,required"`
	Runners runnerSet `salt:"runners,required" doc:"For each id, a list with name, arg and kwarg."`
}) (state.Plan, error) {
	return state.Plan{Comment: fmt.Sprintf("%d runner functions would be executed.", len(a.Runners)), Apply: func(ctx context.Context) (state.Done, error) {
		outcomes := make(bind.Map[Outcome], len(a.Runners))
		var group sync.WaitGroup
		for i, runner := range a.Runners {
			group.Go(func() {
				out, err := runner.Value.through(ctx, call, s.callRunner)
				if err != nil {
					out = Outcome{Value: err.Error(), Failed: true}
				}
				outcomes[i] = bind.Entry[Outcome]{Key: runner.Key, Value: out}
			})
		}
		group.Wait()
		return summarizeRunners(outcomes), nil
	}}, nil
}

func summarizeRunners(outcomes bind.Map[Outcome]) state.Done {
	var failed []string
	returns, nested := value.NewDict(len(outcomes)), true
	for id, out := range outcomes.All() {
		returned, _ := out.Value.(*value.Dict)
		if out.Failed || value.Truth(returned.Get("exit_code")) {
			failed = append(failed, id)
		}
		nested = nested && returned.Text("outputter") == "highstate" && returned.Has("data")
		returns.Set(id, out.Value)
	}
	done := state.Done{Failed: len(failed) > 0, Comment: "All runner functions executed successfully.", Changes: value.DictOf("ret", returns)}
	switch {
	case len(failed) == 1:
		done.Comment = "Runner " + failed[0] + " failed."
	case len(failed) > 1:
		done.Comment = "Runners " + join(failed) + " failed."
	case nested:
		for id := range returns.All() {
			returns.Set(id, returns.Dict(id).Get("data"))
		}
		done.Changes = changesWithin(returns)
	}
	return done
}

// changesWithin keeps of nested orchestrations' results only what changed.
func changesWithin(results *value.Dict) *value.Dict {
	if results.Has("changes") {
		changes := results.Dict("changes")
		if changes.Text("out") == "highstate" {
			return changes.Dict("ret")
		}
		return changes
	}
	found := value.NewDict(0)
	for key := range results.All() {
		if changes := changesWithin(results.Dict(key)); changes.Len() > 0 {
			found.Set(key, changes)
		}
	}
	return found
}

type waitArgs struct {
	Name    string        `salt:"name,required" doc:"A glob on the event's tag."`
	IDs     []string      `salt:"id_list,required" doc:"Whom to wait for."`
	EventID string        `salt:"event_id" default:"id" doc:"The key of the event's data that holds the id."`
	Timeout time.Duration `salt:"timeout" default:"300"`
	Node    string        `salt:"node" default:"master" doc:"Only master is supported."`
}

func (a waitArgs) named(data *value.Dict) []string {
	found := data.Get(a.EventID)
	if found == nil {
		found = data.Dict("data").Get(a.EventID)
	}
	var ids []string
	if bind.Into(found, &ids) != nil {
		return nil
	}
	return ids
}

func (s masterSteps) waitForEvent(_ context.Context, _ fn.Call, a waitArgs) (state.Plan, error) {
	if a.Node != "master" {
		return state.Plan{}, errors.New("node: Brine waits only on the master's bus")
	}
	return state.Plan{Comment: "Orchestration would wait for event '" + a.Name + "'", Apply: func(ctx context.Context) (done state.Done, err error) {
		start := time.Now()
		limited, cancel := context.WithTimeout(ctx, a.Timeout)
		defer cancel()
		seen, err := s.master.Await(limited, a.Name, a.IDs, a.named)
		if len(seen) > 0 {
			done.Changes = value.DictOf("minions_seen", value.ListFrom(seen))
		}
		done.Comment = fmt.Sprintf("All events seen in %.3f seconds.", time.Since(start).Seconds())
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			done.Failed, done.Comment, err = true, "Timeout value reached.", nil
		}
		return done, err
	}}, nil
}
