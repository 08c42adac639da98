package mount

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/state"
	"brine/internal/value"
)

// States lists the state functions.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("mount.mounted", "Keep a device mounted, and in fstab. A watched change remounts it.", m.mounted).OnWatch(state.Def("mount.mod_watch", "", remounted)),
		state.Def("mount.unmounted", "Keep a path unmounted.", m.unmounted),
		state.Def("mount.swap", "Keep swap active, and in fstab.", m.swap),
	}
}

// step is one half of a state: the kernel's, or fstab's. Without do, it is already done.
type step struct {
	forecast, done string
	change         string
	detail         any
	do             func(ctx context.Context) error
}

func settled(comment string) step { return step{forecast: comment, done: comment} }

func planOf(steps ...step) (plan state.Plan) {
	var forecasts []string
	for _, s := range steps {
		forecasts = append(forecasts, s.forecast)
	}
	plan.Comment = strings.Join(forecasts, ". ")
	if !slices.ContainsFunc(steps, func(s step) bool { return s.do != nil }) {
		return plan
	}
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		done := state.Done{Changes: value.NewDict(0)}
		for _, s := range steps {
			if s.do != nil {
				if err := s.do(ctx); err != nil {
					return done, err
				}
				done.Changes.Set(s.change, s.detail)
			}
			done.Comment = strings.TrimPrefix(done.Comment+". "+s.done, ". ")
		}
		return done, nil
	}
	return plan
}

func (m *Module) persisting(fstab string, wanted entry, due, subject string) step {
	save := func(context.Context) error { return m.save(fstab, wanted, true) }
	switch due {
	case "new":
		return step{subject + " needs to be written to the fstab in order to be made persistent.", "Added new entry to the fstab.", "persist", "new", save}
	case "change":
		return step{"The " + subject + " fstab entry must be updated.", "Updated the entry in the fstab.", "persist", "update", save}
	}
	return settled("Entry already exists in the fstab.")
}

type mountedArgs struct {
	entryArgs
	Mkmnt           bool             `salt:"mkmnt" default:"False" doc:"Create the mount point."`
	Persist         bool             `salt:"persist" default:"True" doc:"Keep the entry in fstab."`
	Mount           bool             `salt:"mount" default:"True" doc:"False only writes fstab."`
	HiddenOpts      bind.Names       `salt:"hidden_opts" doc:"Options that never cause a remount."`
	InvisibleOpts   bind.Names       `salt:"extra_mount_invisible_options"`
	HiddenKeys      bind.Names       `salt:"extra_mount_invisible_keys"`
	DeviceNameRegex []string         `salt:"device_name_regex" doc:"Other names of the device, which cause no unmount."`
	User            bind.Unsupported `salt:"user"`
}

func (a mountedArgs) request() mountArgs {
	e := a.entry()
	return mountArgs{nameArgs: nameArgs{e.dir}, Device: e.device, Mkmnt: a.Mkmnt, Fstype: a.Fstype, Opts: a.Opts}
}

func (m *Module) mounted(_ context.Context, _ fn.Call, a mountedArgs) (state.Plan, error) {
	if a.Name == "" || a.Device == "" || a.Fstype == "" {
		return state.Plan{}, errors.New("Must provide name, device and fstype to mount.mounted")
	}
	due, listed, err := fstabDue(a.Config, a.entry())
	if err != nil {
		return state.Plan{}, err
	}
	first, err := a.mounting(listed)
	if !a.Persist {
		return planOf(first), err
	}
	return planOf(first, m.persisting(a.Config, a.entry(), due, a.Name)), err
}

func (a mountedArgs) mounting(listed *entry) (step, error) {
	request := a.request()
	current, err := active(request.Name)
	if err != nil || current == nil && !a.Mount {
		return settled(a.Name + " not mounted"), err
	} else if current == nil {
		s := step{a.Name + " would be mounted", "Target was successfully mounted", "mount", true, request.mount}
		if _, err := os.Stat(request.Name); err != nil && a.Mkmnt {
			s.forecast = a.Name + " would be created and mounted"
		} else if err != nil {
			s.forecast = a.Name + " does not exist and would not be created"
			s.do = func(context.Context) error { return errors.New("Mount directory is not present") }
		}
		return s, nil
	}
	if other, err := a.otherDevice(*current); err != nil || other && a.Mount {
		why := fmt.Sprintf("Forced unmount because devices don't match. Wanted: %s, current: %s", a.Device, current.device)
		return step{"An umount would have been forced because devices do not match.  Watched: " + a.Device, "Target was successfully mounted", "umount", why,
			func(ctx context.Context) error {
				if err := tool(ctx, []string{"umount"}, request.Name); err != nil {
					return err
				}
				return request.mount(ctx)
			}}, err
	}
	hidden := slices.Concat(a.HiddenOpts, a.InvisibleOpts, a.HiddenKeys)
	changed := current.lacks(a.Opts, hidden)
	if len(changed) == 0 && listed != nil && a.Persist { // new to fstab, and so probably to the kernel
		changed = slices.DeleteFunc(slices.Clone(a.Opts), func(option string) bool {
			return slices.Contains(slices.Concat(listed.options(), current.options(), hidden, []string{"defaults", "nofail", "_netdev", "auto", "noauto"}), option)
		})
	}
	if len(changed) == 0 || !a.Mount {
		return settled("Target was already mounted"), nil
	}
	why := "because options (" + strings.Join(changed, ",") + ") changed"
	return step{"Remount would be forced " + why, "Target was already mounted", "umount", "Forced remount " + why, request.remount}, nil
}

// otherDevice is true only when both names can be compared, since the answer costs an unmount.
func (a mountedArgs) otherDevice(current entry) (bool, error) {
	for _, source := range a.DeviceNameRegex {
		expression, err := pattern.Compile(source, 0)
		if err != nil {
			return false, err
		}
		if match, err := expression.Match(current.device); err != nil || match != nil {
			return false, err
		}
	}
	isBlock := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode()&os.ModeDevice != 0
	}
	wanted, have := resolve(a.entry().device), resolve(current.device)
	if strings.Contains(wanted, ":/") && strings.Contains(have, ":/") {
		return filepath.Clean(wanted) != filepath.Clean(have), nil
	}
	return a.Fstype != "btrfs" && isBlock(wanted) && isBlock(have) && wanted != have, nil
}

func remounted(_ context.Context, _ fn.Call, a mountedArgs) (state.Plan, error) {
	return planOf(step{a.Name + " would be remounted", a.Name + " remounted", "remount", true, a.request().remount}), nil
}

type unmountedArgs struct {
	nameArgs
	Device string `salt:"device" doc:"Act only if this is the device."`
	fstabArgs
	Persist bool `salt:"persist" default:"False" doc:"Also remove the entry from fstab."`
}

func (m *Module) unmounted(_ context.Context, _ fn.Call, a unmountedArgs) (state.Plan, error) {
	concerned := func(e *entry) bool { return e != nil && (a.Device == "" || resolve(a.Device) == resolve(e.device)) }
	current, err := active(a.Name)
	first := settled("Target was already unmounted")
	if concerned(current) {
		first = step{"Mount point " + a.Name + " is mounted but should not be", "Target was successfully unmounted", "umount", true,
			func(ctx context.Context) error { return tool(ctx, []string{"umount"}, a.Name) }}
	}
	if err != nil || !a.Persist {
		return planOf(first), err
	}
	listed, err := entry{dir: filepath.Clean(a.Name)}.listed(a.Config)
	if !concerned(listed) {
		return planOf(first, settled("fstab entry not found")), err
	}
	return planOf(first, step{a.Name + " needs to be purged from " + a.Config + " to be made persistent", "Removed target from fstab", "persist", "purged",
		func(context.Context) error { return m.save(a.Config, *listed, false) }}), nil
}

type swapArgs struct {
	nameArgs
	Persist bool `salt:"persist" default:"True"`
	fstabArgs
}

func (m *Module) swap(_ context.Context, _ fn.Call, a swapArgs) (state.Plan, error) {
	on, err := swaps()
	steps := []step{settled("Swap " + a.Name + " already active")}
	if !on.Has(resolve(a.Name)) {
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
