package pkg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

type installedArgs struct {
	selection
	changeOptions
	Hold            *bool            `salt:"hold" doc:"Whether to hold the packages at their versions. None leaves that alone."`
	AllowUpdates    bool             `salt:"allow_updates" default:"False" doc:"Accept a newer version than the one given."`
	Reinstall       bool             `salt:"reinstall" default:"False"`
	SkipSuggestions bool             `salt:"skip_suggestions" default:"False" doc:"Has no effect: no suggestions are looked for."`
	PkgVerify       bind.Unsupported `salt:"pkg_verify"`
}

// installation is a pkg.installed state, sorted into what there is to do.
type installation struct {
	*Module
	installedArgs
	call                    fn.Call
	all, targets, reinstall []item
	// versioned is set when an installed package's version had to be checked.
	versioned, refreshed bool
}

func (m *Module) installed(ctx context.Context, call fn.Call, a installedArgs) (state.Plan, error) {
	if a.Pkgs.empty() {
		return state.Unchanged("No packages to install provided"), nil
	}
	in := &installation{Module: m, installedArgs: a, call: call}
	if err := in.survey(ctx); err != nil {
		return state.Plan{}, err
	}
	if len(in.targets)+len(in.reinstall) == 0 {
		return in.satisfied(ctx)
	}
	plan := state.Plan{Apply: in.apply}
	if call.Test {
		return in.forecast(ctx, plan)
	}
	return plan, nil
}

func (in *installation) refreshFirst(ctx context.Context) error {
	if in.refreshed {
		return nil
	}
	in.refreshed = true
	return in.refreshOnce(ctx, in.call, in.queryOptions)
}

func (in *installation) survey(ctx context.Context) (err error) {
	if in.all, err = in.wanted(ctx, in.selection); err != nil {
		return err
	}
	installed, err := in.manager.Installed(ctx)
	if err != nil {
		return err
	}
	for i := range in.all {
		next := &in.all[i]
		versions := installed[in.installedName(ctx, *next)]
		if next.detail == "latest" && !in.fromFiles() {
			if next.detail, err = in.latestOf(ctx, next.name, versions); err != nil {
				return err
			}
		}
		if len(versions) > 0 && in.Reinstall {
			in.reinstall = append(in.reinstall, *next)
		} else if met, err := in.met(ctx, *next, versions); err != nil {
			return err
		} else if !met {
			in.targets = append(in.targets, *next)
		}
	}
	return nil
}

// installedName is the name under which the package manager lists an item.
func (in *installation) installedName(ctx context.Context, wanted item) string {
	name, _, _ := strings.Cut(wanted.name, "=")
	return in.manager.Normalize(ctx, name)
}

func (in *installation) latestOf(ctx context.Context, name string, installed []string) (string, error) {
	if err := in.refreshFirst(ctx); err != nil {
		return "", err
	}
	newer, err := in.newer(ctx, []string{name}, in.repos())
	if newer[name] == "" && len(installed) > 0 {
		return installed[len(installed)-1], err
	}
	return newer[name], err
}

// met reports whether one of the installed versions will do.
func (in *installation) met(ctx context.Context, wanted item, versions []string) (bool, error) {
	spec := wanted.detail
	if len(versions) == 0 || spec == "" {
		return len(versions) > 0, nil
	}
	if in.fromFiles() {
		path, err := in.packageFile(ctx, in.call, wanted)
		if err == nil {
			spec, err = in.manager.FileVersion(ctx, path)
		}
		if err != nil {
			return false, err
		}
	} else if in.versioned = true; in.AllowUpdates && !strings.ContainsAny(spec, "<>!,") {
		spec = ">=" + strings.TrimLeft(spec, "=")
	}
	fitting, err := in.fulfilling(versions, spec, in.IgnoreEpoch)
	return len(fitting) > 0, err
}

// satisfied is the plan when everything is installed, and at most the holds are wrong.
func (in *installation) satisfied(ctx context.Context) (state.Plan, error) {
	comment := "All specified packages are already installed"
	if in.versioned {
		comment += " and are at the desired version"
	}
	if in.Hold == nil {
		return state.Plan{Comment: comment}, nil
	}
	settle := func(ctx context.Context, dryRun bool) (state.Done, bool, error) {
		results, err := in.setHolds(ctx, names(in.all), *in.Hold, dryRun)
		done, pending := state.Done{Comment: comment, Changes: value.NewDict(0)}, false
		for _, result := range results {
			done.Comment += ".\n" + result.Comment
			if pending = pending || result.Result == nil; result.Changes.Len() > 0 {
				done.Changes.Set(result.Name, result.Changes)
			}
		}
		return done, pending, err
	}
	forecast, pending, err := settle(ctx, true)
	plan := state.Plan{Comment: forecast.Comment}
	if pending {
		plan.Apply = func(ctx context.Context) (state.Done, error) {
			done, _, err := settle(ctx, false)
			return done, err
		}
	}
	return plan, err
}

func (in *installation) forecast(ctx context.Context, plan state.Plan) (state.Plan, error) {
	var (
		lines      []string
		candidates map[string]string
		err        error
	)
	if len(in.targets) > 0 {
		lines = append(lines, "The following packages would be installed/updated: "+strings.Join(names(in.targets), ", "))
		if !in.fromFiles() {
			if err = in.refreshFirst(ctx); err == nil {
				candidates, err = in.manager.Candidates(ctx, names(in.targets), in.repos())
			}
		}
	}
	if len(in.reinstall) > 0 {
		lines = append(lines, "The following packages would be reinstalled: "+in.summary(in.reinstall))
	}
	plan.Comment, plan.Changes = strings.Join(lines, "\n"), value.NewDict(0)
	for _, next := range slices.Concat(in.targets, in.reinstall) {
		if next.detail != "" && next.detail != candidates[next.name] {
			delete(candidates, next.name)
		}
		plan.Changes.Set(next.name, value.DictOf("new", cmp.Or(candidates[next.name], "installed"), "old", ""))
	}
	return plan, err
}

func (in *installation) summary(items []item) string {
	if in.fromFiles() {
		return strings.Join(names(items), ", ")
	}
	shown := make([]string, len(items))
	for i, next := range items {
		shown[i] = next.String()
	}
	return strings.Join(shown, ", ")
}

func (in *installation) apply(ctx context.Context) (done state.Done, err error) {
	if len(in.targets) > 0 && !in.fromFiles() || in.refreshOr(false) {
		err = in.refreshFirst(ctx)
	}
	if err == nil {
		done.Changes, err = in.installItems(ctx, in.call, slices.Concat(in.targets, in.reinstall), in.selection, in.changeOptions, in.Reinstall)
	}
	if err != nil {
		return done, explained(err, "installing package(s)")
	}
	installed, err := in.manager.Installed(ctx)
	if err != nil {
		return done, err
	}
	var modified, failed []item
	for _, next := range in.targets {
		if met, _ := in.met(ctx, next, installed[in.installedName(ctx, next)]); met {
			modified = append(modified, next)
		} else {
			failed = append(failed, next)
		}
	}
	var lines []string
	if done.Failed = len(failed) > 0; done.Failed {
		lines = append(lines, "The following packages failed to install/update: "+in.summary(failed))
	}
	if summary := in.summary(modified); len(summary) >= 20 {
		lines = append(lines, counted(modified)+" installed/updated.")
	} else if summary != "" {
		lines = append(lines, "The following packages were installed/updated: "+summary)
	}
	newHolds, oldHolds, err := in.holdAfterInstall(ctx, done.Changes)
	done.Comment = strings.Join(slices.Concat(lines, newHolds, in.untouched(), oldHolds, in.reinstalled()), "\n")
	return done, err
}

// explained words an error as Salt's states do, unless the package manager gave the reason.
func explained(err error, doing string) error {
	if _, refused := errors.AsType[*refusal](err); refused || err == nil {
		return err
	}
	return fmt.Errorf("An error was encountered while %s: %w", doing, err)
}

func counted(items []item) string {
	if len(items) == 1 {
		return "1 targeted package was"
	}
	return fmt.Sprintf("%d targeted packages were", len(items))
}

func (in *installation) untouched() []string {
	items := slices.DeleteFunc(slices.Clone(in.all), func(i item) bool { return slices.Contains(in.targets, i) || slices.Contains(in.reinstall, i) })
	if len(items) > 20 {
		return []string{counted(items) + " already installed"}
	} else if len(items) > 0 {
		return []string{"The following packages were already installed: " + in.summary(items)}
	}
	return nil
}

func (in *installation) reinstalled() (lines []string) {
	for i := range in.reinstall {
		lines = append(lines, "Package "+in.summary(in.reinstall[i:i+1])+" was reinstalled.")
	}
	return lines
}

// holdAfterInstall sets the holds, folds them into changes, and returns the comments of those that did and did not change.
func (in *installation) holdAfterInstall(ctx context.Context, changes *value.Dict) (changed, same []string, err error) {
	if in.Hold == nil {
		return nil, nil, nil
	}
	results, err := in.setHolds(ctx, names(in.all), *in.Hold, false)
	for _, result := range results {
		if result.Changes.Len() == 0 {
			same = append(same, result.Comment)
			continue
		}
		changed = append(changed, result.Comment)
		versions := changes.Dict(result.Name)
		if versions == nil {
			changes.Set(result.Name, value.DictOf("new", result.Changes.Get("new")))
			continue
		}
		for _, side := range []string{"old", "new"} {
			versions.Set(side, strings.TrimPrefix(versions.Text(side)+"\n"+result.Changes.Text(side), "\n"))
		}
	}
	return changed, same, err
}
