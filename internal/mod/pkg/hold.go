package pkg

import (
	"context"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/state"
	"brine/internal/value"
)

// holdResult is what pkg.hold says of one package.
type holdResult struct {
	Name    string      `salt:"name"`
	Changes *value.Dict `salt:"changes"`
	// Result is nil for a change that was only forecast.
	Result  *bool  `salt:"result"`
	Comment string `salt:"comment"`
}

// setHolds holds or frees the packages that need it, all at once.
func (m *Module) setHolds(ctx context.Context, names []string, hold, dryRun bool) ([]holdResult, error) {
	held, err := m.manager.Held(ctx)
	if err != nil {
		return nil, run.Plain(err)
	}
	already, forecast, made, changes := "is already set to be held", "is set to be held", "is now being held", [2]string{"install", "hold"}
	if !hold {
		already, forecast, made, changes = "is already set not to be held", "is set not to be held", "is no longer being held", [2]string{"hold", "install"}
	}
	var results []holdResult
	var due []string
	for _, name := range names {
		result, status := holdResult{Name: name, Changes: value.NewDict(0), Result: new(true)}, already
		switch {
		case slices.Contains(held, name) == hold:
		case dryRun:
			result.Result, status = nil, forecast
		default:
			due, status, result.Changes = append(due, name), made, oldNew(changes[0], changes[1])
		}
		result.Comment = "Package " + name + " " + status + "."
		results = append(results, result)
	}
	if len(due) > 0 {
		if err := m.manager.SetHeld(ctx, due, hold); err != nil {
			return nil, run.Plain(err)
		}
	}
	return results, nil
}

func byName(results []holdResult) *value.Dict {
	table := value.NewDict(len(results))
	for _, result := range results {
		table.Set(result.Name, bind.Dict(result))
	}
	return table
}

func (m *Module) holding(hold bool) func(context.Context, fn.Call, removeArgs) (*value.Dict, error) {
	return func(ctx context.Context, call fn.Call, a removeArgs) (*value.Dict, error) {
		items, err := m.wanted(ctx, a.selection)
		if err != nil {
			return nil, err
		} else if len(items) == 0 {
			return nil, fn.Invalidf("One of name, pkgs, or sources must be specified.")
		}
		results, err := m.setHolds(ctx, names(items), hold, call.Test)
		return byName(results), err
	}
}

type heldArgs struct {
	selection
	Replace bool `salt:"replace" default:"False" doc:"Free every other held package."`
}

func (m *Module) held(ctx context.Context, _ fn.Call, a heldArgs) (state.Plan, error) {
	if a.Pkgs.empty() && !a.Replace {
		return state.Unchanged("No packages to be held provided"), nil
	}
	wanted, held, err := m.wantedAndHeld(ctx, a.selection)
	var free []string
	if a.Replace {
		free = without(held, wanted)
	}
	return m.holdPlan(without(wanted, held), free), err
}

type unheldArgs struct {
	selection
	All bool `salt:"all" default:"False" doc:"Free every held package."`
}

func (m *Module) unheld(ctx context.Context, _ fn.Call, a unheldArgs) (state.Plan, error) {
	if a.Pkgs.empty() && !a.All {
		return state.Unchanged("No packages to be unheld provided"), nil
	}
	wanted, held, err := m.wantedAndHeld(ctx, a.selection)
	if !a.All {
		held = without(held, without(held, wanted))
	}
	return m.holdPlan(nil, held), err
}

func (m *Module) wantedAndHeld(ctx context.Context, s selection) (wanted, held []string, err error) {
	items, err := m.wanted(ctx, s)
	if err == nil {
		held, err = m.manager.Held(ctx)
	}
	return names(items), held, run.Plain(err)
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(some, name) })
}

func (m *Module) holdPlan(hold, free []string) state.Plan {
	var forecast, made []string
	for _, name := range hold {
		forecast, made = append(forecast, "The following package would be held: "+name), append(made, "Package "+name+" is now being held")
	}
	for _, name := range free {
		forecast, made = append(forecast, "The following package would be unheld: "+name), append(made, "Package "+name+" is no longer being held.")
	}
	if len(forecast) == 0 {
		return state.Unchanged("No changes made")
	}
	return state.Plan{Comment: strings.Join(forecast, "\n"), Apply: func(ctx context.Context) (state.Done, error) {
		held, err := m.setHolds(ctx, hold, true, false)
		if err != nil {
			return state.Done{}, err
		}
		freed, err := m.setHolds(ctx, free, false, false)
		return state.Done{Comment: strings.Join(made, "\n"), Changes: byName(append(held, freed...))}, err
	}}
}
