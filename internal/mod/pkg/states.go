package pkg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/pkgmgr"
	"brine/internal/state"
	"brine/internal/value"
)

type stateArgs struct {
	selection
	changeOptions
	SkipSuggestions bool `salt:"skip_suggestions" default:"False" doc:"Has no effect."`
}

func (m *Module) latest(ctx context.Context, call fn.Call, a stateArgs) (state.Plan, error) {
	if a.fromFiles() {
		return state.Plan{}, errors.New(`The "sources" parameter is not supported.`)
	} else if a.Pkgs.empty() {
		return state.Unchanged("No packages to install provided"), nil
	}
	items, err := m.wanted(ctx, a.selection)
	if err != nil {
		return state.Plan{}, err
	}
	var newer map[string]string
	if err = m.refreshOnce(ctx, call, a.queryOptions); err == nil {
		newer, err = m.newer(ctx, names(items), a.repos())
	}
	if err != nil {
		return state.Plan{}, explained(err, "checking the newest available version of package(s)")
	}
	installed, err := m.manager.Installed(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	var targets []item
	var current, shown, unknown []string
	changes := value.NewDict(0)
	for _, name := range slices.Sorted(slices.Values(names(items))) {
		switch version := strings.Join(installed[name], ","); {
		case newer[name] != "":
			targets = append(targets, item{name, newer[name]})
			changes.Set(name, value.DictOf("new", newer[name], "old", version))
		case version != "":
			current, shown = append(current, name), append(shown, name+" ("+version+")")
		default:
			unknown = append(unknown, "No information found for '"+name+"'.")
		}
	}
	if len(unknown) > 0 {
		return state.Plan{}, errors.New(strings.Join(unknown, " "))
	} else if len(targets) == 0 {
		return allCurrent(current), nil
	}
	return state.Plan{
		Comment: "The following packages would be installed/upgraded: " + strings.Join(names(targets), ", ") + alreadyCurrent("\n", "are", shown),
		Changes: changes,
		Apply: func(ctx context.Context) (state.Done, error) {
			changes, err := m.installItems(ctx, call, targets, selection{}, a.changeOptions, false)
			done := upgraded(names(targets), changes)
			done.Comment += alreadyCurrent(" ", "were", current)
			return done, explained(err, "installing package(s)")
		},
	}, nil
}

func allCurrent(names []string) state.Plan {
	switch {
	case len(names) > 10:
		return state.Unchanged("All %d packages are up-to-date.", len(names))
	case len(names) > 1:
		return state.Unchanged("All packages are up-to-date (%s).", strings.Join(names, ", "))
	}
	return state.Unchanged("Package %s is already up-to-date", strings.Join(names, ""))
}

func alreadyCurrent(separator, verb string, names []string) string {
	switch {
	case len(names) > 10:
		return fmt.Sprintf("%s%d packages %s already up-to-date", separator, len(names), verb)
	case len(names) > 0:
		return fmt.Sprintf("%sThe following packages %s already up-to-date: %s", separator, verb, strings.Join(names, ", "))
	}
	return ""
}

func upgraded(targets []string, changes *value.Dict) state.Done {
	var succeeded, failed, parts []string
	for _, name := range targets {
		if changes.Has(name) {
			succeeded = append(succeeded, name)
		} else {
			failed = append(failed, name)
		}
	}
	if len(targets) == 1 && changes.Len() == 0 {
		parts = append(parts, "Package "+targets[0]+" failed to update.")
	} else if len(failed) > 0 {
		parts = append(parts, "The following packages failed to update: "+strings.Join(failed, ", "))
	}
	if len(succeeded) > 0 {
		parts = append(parts, "The following packages were successfully installed/upgraded: "+strings.Join(succeeded, ", "))
	}
	return state.Done{Comment: strings.Join(parts, " "), Changes: changes, Failed: len(failed) > 0}
}

func (m *Module) absent(purge bool) func(context.Context, fn.Call, stateArgs) (state.Plan, error) {
	verb := map[bool]string{false: "remove", true: "purge"}[purge]
	return func(ctx context.Context, _ fn.Call, a stateArgs) (state.Plan, error) {
		items, err := m.wanted(ctx, a.selection)
		if err != nil {
			return state.Plan{}, err
		}
		targets, err := m.removable(ctx, items, purge, a.IgnoreEpoch)
		if err != nil {
			return state.Plan{}, err
		} else if len(targets) == 0 {
			return m.alreadyAbsent(ctx, items, purge)
		}
		going, changes := targetNames(targets), value.NewDict(0)
		for _, name := range going {
			changes.Set(name, value.DictOf("new", verb+"d", "old", ""))
		}
		return state.Plan{
			Comment: fmt.Sprintf("The following packages will be %sd: %s.", verb, strings.Join(going, ", ")),
			Changes: changes,
			Apply: func(ctx context.Context) (done state.Done, err error) {
				if done.Changes, err = m.remove(ctx, targets, purge, a.changeOptions); err != nil {
					return done, explained(err, "removing package(s)")
				}
				left, err := m.removable(ctx, items, purge, a.IgnoreEpoch)
				done.Comment, done.Failed = removalComment(verb, names(items), going, targetNames(left)), len(left) > 0
				return done, err
			},
		}, nil
	}
}

func targetNames(targets []pkgmgr.Target) (names []string) {
	for _, target := range targets {
		names = append(names, target.Name)
	}
	return slices.Compact(names)
}

func (m *Module) alreadyAbsent(ctx context.Context, items []item, purge bool) (state.Plan, error) {
	if purge {
		return state.Unchanged("None of the targeted packages are installed or partially installed"), nil
	}
	installed, err := m.manager.Installed(ctx)
	if slices.ContainsFunc(items, func(i item) bool { return len(installed[i.name]) > 0 }) {
		return state.Unchanged("All specified packages (matching specified versions) are already absent"), err
	}
	return state.Unchanged("All specified packages are already absent"), err
}

func removalComment(verb string, asked, gone, left []string) string {
	if len(left) > 0 {
		return fmt.Sprintf("The following packages failed to %s: %s.", verb, strings.Join(left, ", "))
	}
	missing := slices.DeleteFunc(asked, func(name string) bool { return slices.Contains(gone, name) || strings.Contains(name, "*") })
	if slices.Sort(missing); len(missing) > 0 {
		return fmt.Sprintf("The following packages were not installed: %s The following packages were %sd: %s.",
			strings.Join(missing, ", "), verb, strings.Join(gone, ", "))
	}
	return fmt.Sprintf("All targeted packages were %sd.", verb)
}

type uptodateArgs struct {
	Name string `salt:"name" doc:"Has no effect."`
	changeOptions
	DistUpgrade bool       `salt:"dist_upgrade" default:"False" doc:"As for pkg.upgrade."`
	Pkgs        bind.Names `salt:"pkgs" doc:"Upgrade only these."`
}

func (m *Module) uptodate(ctx context.Context, call fn.Call, a uptodateArgs) (state.Plan, error) {
	a.Refresh = new(a.refreshOr(false))
	upgrades, err := m.listUpgrades(ctx, call, upgradesArgs{queryOptions: a.queryOptions, DistUpgrade: a.DistUpgrade || len(a.Pkgs) > 0})
	if err != nil {
		return state.Plan{}, err
	}
	maps.DeleteFunc(upgrades, func(name, _ string) bool { return len(a.Pkgs) > 0 && !slices.Contains(a.Pkgs, name) })
	if len(upgrades) == 0 {
		return state.Unchanged("System is already up-to-date"), nil
	}
	installed, err := m.manager.Installed(ctx)
	due, expected := slices.Sorted(maps.Keys(upgrades)), value.NewDict(0)
	for _, name := range due {
		expected.Set(name, value.DictOf("new", upgrades[name], "old", strings.Join(installed[name], ",")))
	}
	if len(a.Pkgs) == 0 {
		due = nil
	}
	return state.Plan{Comment: "System update will be performed", Changes: expected, Apply: func(ctx context.Context) (state.Done, error) {
		a.Refresh = new(false)
		changes, err := m.upgrade(ctx, call, upgradeArgs{changeOptions: a.changeOptions, DistUpgrade: a.DistUpgrade, Pkgs: due})
		done := state.Done{Comment: "Upgrade ran successfully", Changes: changes}
		if missing := slices.DeleteFunc(due, func(name string) bool { return changes.Has(name) }); len(missing) > 0 {
			done.Comment, done.Failed = "The following package(s) failed to update: "+strings.Join(missing, ", "), true
		}
		return done, explained(err, "updating packages")
	}}, err
}
