package mount

import (
	"context"
	"strconv"
	"strings"

	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/state"
	"brine/internal/value"
)

func swaps() (*value.Dict, error) {
	lines, err := atomicfile.ReadLines("/proc/swaps")
	table := value.NewDict(0)
	for _, line := range lines {
		if f := strings.Fields(line); len(f) == 5 && f[0] != "Filename" {
			table.Set(unescape(f[0]), value.DictOf("type", f[1], "size", f[2], "used", f[3], "priority", f[4]))
		}
	}
	return table, err
}

// activeSwap describes a device or file that is in use as swap, and is nil for any other.
func activeSwap(name string) (*value.Dict, error) {
	all, err := swaps()
	for device := range all.Named() {
		if sameDevice(device, name) {
			return all.Dict(device), nil
		}
	}
	return nil, err
}

type swaponArgs struct {
	nameArgs
	Priority *int `salt:"priority"`
}

func swapon(ctx context.Context, _ fn.Call, a swaponArgs) (*value.Dict, error) {
	if stats, err := activeSwap(a.Name); err != nil || stats != nil {
		return value.DictOf("stats", stats, "new", false), err
	}
	command := []string{"swapon"}
	if a.Priority != nil {
		command = append(command, "--priority", strconv.Itoa(*a.Priority))
	}
	if err := tool(ctx, command, a.Name); err != nil {
		return nil, err
	}
	stats, err := activeSwap(a.Name)
	return value.DictOf("stats", stats.Copy(), "new", true), err
}

func swapoff(ctx context.Context, _ fn.Call, a nameArgs) (*bool, error) {
	if stats, err := activeSwap(a.Name); stats == nil {
		return nil, err
	}
	return new(true), tool(ctx, []string{"swapoff"}, a.Name)
}

type swapArgs struct {
	nameArgs
	Persist bool `salt:"persist" default:"True"`
	fstabArgs
}

func (m *Module) swap(_ context.Context, _ fn.Call, a swapArgs) (state.Plan, error) {
	stats, err := activeSwap(a.Name)
	steps := []step{settled("Swap " + a.Name + " already active")}
	if stats == nil {
		steps[0] = step{"Swap " + a.Name + " is set to be activated", "Swap " + a.Name + " activated", "swap", true,
			func(ctx context.Context) error { return tool(ctx, []string{"swapon"}, a.Name) }}
	}
	if err != nil || !a.Persist {
		return planOf(steps...), err
	}
	wanted := entry{a.Name, "none", "swap", "defaults", "0", "0"}
	due, _, err := fstabDue(a.Config, wanted)
	if due == "new" { // an existing entry keeps its options
		steps = append(steps, m.persisting(a.Config, wanted, due, a.Name))
	}
	return planOf(steps...), err
}
