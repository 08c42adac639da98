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
	"brine/internal/host/atomicfile"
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
	save := func(context.Context) error { return m.save(fstab, wanted) }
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
	if err != nil || current == nil {
		return a.firstMount(), err
	}
	// An automount point has options of its own, and gives way to the real thing when it is used.
	if !a.Mount || current.fstype == "autofs" {
		return settled("Target was already mounted"), nil
	}
	if other, err := a.otherDevice(*current); err != nil || other {
		why := fmt.Sprintf("Forced unmount because devices don't match. Wanted: %s, current: %s", a.Device, current.device)
		forecast := "An umount would have been forced because devices do not match.  Watched: " + a.Device
		return step{forecast, "Target was successfully mounted", "umount", why, request.mountAfresh}, err
	}
	hidden := slices.Concat(a.HiddenOpts, a.InvisibleOpts, a.HiddenKeys)
	changed := current.lacks(a.Opts, hidden)
	if len(changed) == 0 && listed != nil && a.Persist {
		changed = current.drift(*listed, a.Opts, hidden)
	}
	if len(changed) == 0 {
		return settled("Target was already mounted"), nil
	}
	why := "because options (" + strings.Join(changed, ",") + ") changed"
	s := step{"Remount would be forced " + why, "Target was already mounted", "umount", "Forced remount " + why, request.remount}
	if strings.HasPrefix(current.fstype, "nfs") || strings.HasPrefix(current.fstype, "fuse") { // a remount cannot change their options
		s.detail, s.do = "Forced unmount and mount "+why, request.mountAfresh
	}
	return s, nil
}

// firstMount is the step for a path on which nothing is mounted.
func (a mountedArgs) firstMount() step {
	request := a.request()
	_, missing := os.Stat(request.Name)
	s := step{a.Name + " would be mounted", "Target was successfully mounted", "mount", true, request.mount}
	switch {
	case !a.Mount && missing != nil && a.Mkmnt:
		return step{a.Name + " would be created, but not mounted", a.Name + " was created, not mounted", "mkmnt", true, request.makePoint}
	case !a.Mount:
		return settled(a.Name + " not mounted")
	case missing != nil && a.Mkmnt:
		s.forecast = a.Name + " would be created and mounted"
	case missing != nil:
		s.forecast = a.Name + " does not exist and would not be created"
		s.do = func(context.Context) error { return errors.New("Mount directory is not present") }
	}
	return s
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
	wanted, have := a.entry().device, current.device
	// Ceph shows its servers' addresses, not their names.
	if strings.Contains(wanted, ":/") && strings.Contains(have, ":/") && current.fstype != "ceph" {
		return filepath.Clean(wanted) != filepath.Clean(have), nil
	}
	return a.Fstype != "btrfs" && blockDevice(wanted) != 0 && blockDevice(have) != 0 && !sameDevice(wanted, have), nil
}

func remounted(_ context.Context, _ fn.Call, a mountedArgs) (state.Plan, error) {
	if current, err := active(a.Name); current == nil {
		return state.Unchanged("%s not mounted", a.Name), err
	}
	return planOf(step{a.Name + " would be remounted", a.Name + " remounted", "remount", true, a.request().remount}), nil
}

type unmountedArgs struct {
	nameArgs
	Device string `salt:"device" doc:"Act only if this is the device."`
	fstabArgs
	Persist bool `salt:"persist" default:"False" doc:"Also remove the entry from fstab."`
}

func (a unmountedArgs) hasDevice(e entry) bool {
	return a.Device == "" || sameDevice(unescape(a.Device), e.device)
}

func (a unmountedArgs) isOn(line string) bool {
	e, ok := parseEntry(line)
	return ok && e.dir == filepath.Clean(unescape(a.Name)) && a.hasDevice(e)
}

func (m *Module) unmounted(_ context.Context, _ fn.Call, a unmountedArgs) (state.Plan, error) {
	current, err := active(a.Name)
	first := settled("Target was already unmounted")
	if current != nil && a.hasDevice(*current) {
		first = step{"Mount point " + a.Name + " is mounted but should not be", "Target was successfully unmounted", "umount", true,
			func(ctx context.Context) error { return tool(ctx, []string{"umount"}, a.Name) }}
	}
	if err != nil || !a.Persist {
		return planOf(first), err
	}
	lines, err := atomicfile.ReadLines(a.Config)
	if !slices.ContainsFunc(lines, a.isOn) {
		return planOf(first, settled("fstab entry not found")), err
	}
	return planOf(first, step{a.Name + " needs to be purged from " + a.Config + " to be made persistent", "Removed target from fstab", "persist", "purged",
		func(context.Context) error { return m.forget(a) }}), nil
}
