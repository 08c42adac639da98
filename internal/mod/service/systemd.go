package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"brine/internal/fn"
	"brine/internal/host/initsys"
	"brine/internal/state"
	"brine/internal/value"
)

func (m *Module) systemdFuncs() []fn.Func {
	return []fn.Func{
		fn.Def("service.mask", "Make a unit impossible to start.", m.masking(true)),
		fn.Def("service.unmask", "Remove a unit's mask.", m.masking(false)),
		fn.Def("service.masked", "Tell whether a unit is masked.", func(_ context.Context, _ fn.Call, a maskArgs) (bool, error) {
			return m.systemd.Masked(a.Name, a.Runtime), nil
		}),
		fn.Def("service.systemctl_reload", "Make systemd read its unit files again.", func(ctx context.Context, _ fn.Call, _ fn.None) (bool, error) {
			return true, m.systemd.ReloadUnits(ctx)
		}),
		fn.Def("service.get_running", "List the running units.", func(ctx context.Context, _ fn.Call, _ fn.None) ([]string, error) {
			names, err := m.systemd.ListRunning(ctx)
			slices.Sort(names)
			return names, err
		}),
		fn.Def("service.get_static", "List the units that cannot be enabled.", m.listing("static")),
		fn.Def("service.show", "Return a unit's properties.", func(ctx context.Context, _ fn.Call, a nameArgs) (*value.Dict, error) {
			text, err := m.systemd.Show(ctx, a.Name)
			return parseProperties(text), err
		}),
		fn.Def("service.offline", "Tell whether systemd is installed but not running.", func(context.Context, fn.Call, fn.None) (bool, error) {
			return m.offline(), nil
		}),
	}
}

func (m *Module) offline() bool { return m.systemd != nil && !initsys.Booted() }

func parseProperties(text string) *value.Dict {
	properties := value.NewDict(0)
	for line := range strings.Lines(text) {
		name, setting, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		switch {
		case strings.HasPrefix(setting, "{"):
			fields := value.NewDict(0)
			for field := range strings.SplitSeq(strings.Trim(setting, "{}"), " ; ") {
				key, text, _ := strings.Cut(field, "=")
				fields.Set(strings.TrimSpace(key), strings.TrimSpace(text))
			}
			properties.Set(name, fields)
		case name == "Before" || name == "After" || name == "Wants":
			properties.Set(name, value.ListFrom(strings.Fields(setting)))
		default:
			properties.Set(name, setting)
		}
	}
	return properties
}

type maskArgs struct {
	Name    string `salt:"name,required"`
	Runtime bool   `salt:"runtime" default:"False" doc:"The mask that lasts until the next boot."`
}

func (m *Module) masking(masked bool) func(context.Context, fn.Call, maskArgs) (bool, error) {
	return func(ctx context.Context, _ fn.Call, a maskArgs) (bool, error) {
		return true, m.systemd.SetMasked(ctx, a.Name, masked, a.Runtime)
	}
}

// liftMasks removes the masks that the options name.
func (m *Module) liftMasks(ctx context.Context, name string, opts actionOptions) error {
	for runtime, wanted := range map[bool]bool{false: opts.Unmask, true: opts.UnmaskRuntime} {
		if wanted && m.systemd != nil && m.systemd.Masked(name, runtime) {
			if err := m.systemd.SetMasked(ctx, name, false, runtime); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Module) maskState(masked bool) func(context.Context, fn.Call, maskArgs) (state.Plan, error) {
	return func(_ context.Context, _ fn.Call, a maskArgs) (state.Plan, error) {
		if m.systemd == nil {
			return state.Plan{}, errors.New("Service masking not available on this minion")
		}
		kind, goal, already := "masked", "masked", "is already"
		if !masked {
			goal, already = "unmasked", "was already"
		}
		if a.Runtime {
			kind, goal = "runtime "+kind, "runtime "+goal
		}
		if m.systemd.Masked(a.Name, a.Runtime) == masked {
			return state.Unchanged("Service %s %s %s", a.Name, already, goal), nil
		}
		changes := value.DictOf(kind, value.DictOf("old", !masked, "new", masked))
		return state.Plan{
			Comment: fmt.Sprintf("Service %s would be %s", a.Name, goal),
			Changes: changes,
			Apply: func(ctx context.Context) (state.Done, error) {
				if err := m.systemd.SetMasked(ctx, a.Name, masked, a.Runtime); err != nil {
					return state.Done{}, err
				}
				return state.Done{Comment: fmt.Sprintf("Service %s was %s", a.Name, goal), Changes: changes}, nil
			},
		}, nil
	}
}
