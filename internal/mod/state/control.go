package state

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// disabledGrain lists what state.disable forbids.
const disabledGrain = "state_runs_disabled"

func disabledFiles(call fn.Call, mods []string) (problems state.Problems) {
	for _, sls := range mods {
		for _, entry := range call.Grains.List(disabledGrain).Strings() {
			pkg, _, _ := strings.Cut(entry, ".")
			if entry == sls {
				problems = append(problems, fmt.Sprintf(`The state file "%s" is currently disabled, to re-enable, run state.enable %[1]s.`, sls))
			} else if strings.Contains(entry, ".*") && strings.HasPrefix(sls, pkg+".") {
				problems = append(problems, fmt.Sprintf(`The state file "%s" is currently disabled by "%s", to re-enable, run state.enable %[2]s.`, sls, entry))
			}
		}
	}
	return problems
}

func listDisabled(_ context.Context, call fn.Call, _ fn.None) (any, error) {
	if listed, ok := call.Grains.Lookup(disabledGrain); ok {
		return listed, nil
	}
	return "", nil
}

type switchArgs struct {
	States bind.Names `salt:"states,required" doc:"SLS names, state functions or highstate."`
}

func (m *Module) disable(ctx context.Context, call fn.Call, a switchArgs) (*value.Dict, error) {
	return m.setDisabled(ctx, call, a.States, true, "disabled")
}

func (m *Module) enable(ctx context.Context, call fn.Call, a switchArgs) (*value.Dict, error) {
	return m.setDisabled(ctx, call, a.States, false, "enabled")
}

func (m *Module) setDisabled(ctx context.Context, call fn.Call, names []string, disable bool, word string) (*value.Dict, error) {
	before := call.Grains.List(disabledGrain).Strings()
	after, messages := slices.Clone(before), make([]string, len(names))
	for i, name := range names {
		messages[i] = "Info: " + name + " state " + word + "."
		switch at := slices.Index(after, name); {
		case disable == (at >= 0):
			messages[i] = "Info: " + name + " state already " + word + "."
		case disable:
			after = append(after, name)
		default:
			after = slices.Delete(after, at, at+1)
		}
	}
	if !slices.Equal(before, after) {
		if _, err := m.Engine.Funcs.Call(ctx, call, "grains.setval", []any{disabledGrain, value.ListFrom(after)}, nil); err != nil {
			return nil, err
		}
	}
	return value.DictOf("res", true, "msg", strings.Join(messages, "\n")), nil
}

func (m *Module) running(_ context.Context, call fn.Call, a struct {
	Concurrent bool `salt:"concurrent" default:"False"`
}) ([]string, error) {
	holder, busy := m.Gate.Holder()
	if !busy || a.Concurrent || holder.JID != "" && holder.JID == call.JID {
		return nil, nil
	}
	return []string{(&state.BusyError{Holder: holder}).Error()}, nil
}

// ControlArgs name a run, and a place in it.
type ControlArgs struct {
	JID     string `salt:"jid,required"`
	StateID string `salt:"state_id" doc:"The ID before which to act; the next one if left out."`
}

func (m *Module) softKill(_ context.Context, _ fn.Call, a ControlArgs) (any, error) {
	return nil, m.Controls.Set(a.JID, a.StateID, state.Control{Kill: true})
}

func (m *Module) pause(_ context.Context, _ fn.Call, a struct {
	ControlArgs
	Duration time.Duration `salt:"duration" doc:"Seconds after which the run goes on by itself."`
}) (any, error) {
	return nil, m.Controls.Set(a.JID, a.StateID, state.Control{Duration: a.Duration})
}

func (m *Module) resume(_ context.Context, _ fn.Call, a ControlArgs) (any, error) {
	return nil, m.Controls.Lift(a.JID, a.StateID)
}

func (m *Module) pauses(_ context.Context, _ fn.Call, a struct {
	JIDs []string `salt:"jid"`
}) (map[string]map[string]state.Control, error) {
	if len(a.JIDs) == 0 {
		a.JIDs = m.Controls.Jobs()
	}
	found := map[string]map[string]state.Control{}
	for _, jid := range a.JIDs {
		if controls := m.Controls.Of(jid); len(controls) > 0 {
			found[jid] = controls
		}
	}
	return found, nil
}
