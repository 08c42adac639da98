package pkg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"brine/internal/bind"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/pkgmgr"
	"brine/internal/host/run"
	"brine/internal/output"
	"brine/internal/value"
)

// refusal is a change that the package manager turned down, in Salt's words.
type refusal struct {
	doing, complaint string
}

func (r *refusal) Error() string {
	return output.Explain("Problem encountered "+r.doing, value.DictOf("errors", value.ListOf(r.complaint)))
}

// changing makes a change and returns how the installed versions, and those of further lists, differ. It does so after a failure too.
func (m *Module) changing(ctx context.Context, doing string, change func() error, also ...listing) (*value.Dict, error) {
	lists := append(also, m.manager.Installed)
	before, err := union(ctx, lists...)
	if err != nil {
		return nil, err
	}
	err = change()
	if exit, ok := errors.AsType[*run.ExitError](err); ok {
		err = &refusal{doing, exit.Result.Complaint()}
	}
	after, readErr := union(context.WithoutCancel(ctx), lists...)
	if readErr != nil {
		return nil, cmp.Or(err, readErr)
	}
	return difference(before, after), err
}

func difference(before, after pkgmgr.Versions) *value.Dict {
	changes := value.NewDict(0)
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		if !slices.Equal(before[name], after[name]) {
			changes.Set(name, oldNew(strings.Join(before[name], ","), strings.Join(after[name], ",")))
		}
	}
	return changes.Sorted()
}

func oldNew(before, after any) *value.Dict { return value.DictOf("old", before, "new", after) }

type freshKey struct{}

// fresh is whether this job has fetched the indexes.
func fresh(call fn.Call) *atomic.Bool {
	flag, _ := fn.Remember(call.Memo, freshKey{}, func() (*atomic.Bool, error) { return new(atomic.Bool), nil })
	return flag
}

// refreshOnce is a state's refresh: when asked for, and by default the first time in a run.
func (m *Module) refreshOnce(ctx context.Context, call fn.Call, q queryOptions) error {
	return m.refreshIf(ctx, call, q.refreshOr(!fresh(call).Load()), q)
}

func (m *Module) refreshIf(ctx context.Context, call fn.Call, due bool, q queryOptions) (err error) {
	if due {
		_, err = m.refresh(ctx, call, q)
	}
	return err
}

func (m *Module) refresh(ctx context.Context, call fn.Call, q queryOptions) (string, error) {
	if lists, err := os.Stat("/var/lib/apt/lists"); m.apt && err == nil && time.Since(lists.ModTime()) < q.CacheValidTime {
		return "", nil
	}
	printed, err := m.manager.Refresh(ctx, q.repos())
	fresh(call).Store(err == nil)
	return printed, run.Plain(err)
}

type refreshArgs struct {
	queryOptions
	Failhard bool        `salt:"failhard" default:"False" doc:"Fail if any repository could not be read."`
	Ignored  *value.Dict `salt:",kwargs"`
}

// refreshDB says of each of apt's indexes: True if fetched, None if unchanged, False if not had.
func (m *Module) refreshDB(ctx context.Context, call fn.Call, a refreshArgs) (any, error) {
	printed, err := m.refresh(ctx, call, a.queryOptions)
	if err != nil || !m.apt {
		return true, err
	}
	indexes := value.NewDict(0)
	var failed []string
	for line := range strings.Lines(printed) {
		label, index, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch verb, _, _ := strings.Cut(label, ":"); verb {
		case "Get":
			index, _, _ = strings.Cut(index, " [")
			indexes.Set(index, true)
		case "Hit":
			indexes.Set(index, nil)
		case "Err":
			failed = append(failed, index)
			fallthrough
		case "Ign":
			indexes.Set(index, false)
		}
	}
	if a.Failhard && len(failed) > 0 {
		return nil, fmt.Errorf("Error getting repos: %s", strings.Join(failed, ", "))
	}
	return indexes, nil
}

type installArgs struct {
	selection
	changeOptions
	Reinstall bool        `salt:"reinstall" default:"False"`
	Saltenv   string      `salt:"saltenv"`
	Ignored   *value.Dict `salt:",kwargs"`
}

func (m *Module) install(ctx context.Context, call fn.Call, a installArgs) (*value.Dict, error) {
	items, err := m.wanted(ctx, a.selection)
	if err != nil || len(items) == 0 {
		return value.NewDict(0), err
	}
	if err := m.refreshIf(ctx, call, a.refreshOr(false), a.queryOptions); err != nil {
		return nil, err
	}
	call.Saltenv = cmp.Or(a.Saltenv, call.Saltenv)
	return m.installItems(ctx, call, items, a.selection, a.changeOptions, a.Reinstall)
}

func (m *Module) installItems(ctx context.Context, call fn.Call, items []item, s selection, c changeOptions, reinstall bool) (*value.Dict, error) {
	targets := make([]pkgmgr.Target, len(items))
	for i, next := range items {
		var err error
		if targets[i].Name = next.name; s.fromFiles() {
			targets[i].File, err = m.packageFile(ctx, call, next)
		} else {
			targets[i].Version, err = m.exactVersion(ctx, next, s.IgnoreEpoch, c.repos())
		}
		if err != nil {
			return nil, err
		}
	}
	opts := c.options()
	opts.Reinstall = reinstall
	changes, err := m.changing(ctx, "installing package(s)", func() error { return m.manager.Install(ctx, targets, opts) })
	if err != nil || !reinstall {
		return changes, err
	}
	installed, err := m.manager.Installed(ctx)
	for _, next := range items {
		if version := strings.Join(installed[next.name], ","); version != "" && !changes.Has(next.name) {
			changes.Set(next.name, oldNew(version, version))
		}
	}
	return changes, err
}

func (m *Module) packageFile(ctx context.Context, call fn.Call, source item) (string, error) {
	if fileserver.Scheme(source.detail) == "" && !filepath.IsAbs(source.detail) {
		return "", fn.Invalidf("Path %s for package %s is either not absolute or an invalid protocol", source.detail, source.name)
	}
	path, err := m.files.Fetch(ctx, call, source.detail, fileserver.FetchOptions{Saltenv: call.Saltenv})
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("Unable to cache source %s for package %s", fileserver.Redact(source.detail), source.name)
	}
	return path, err
}

// exactVersion turns a wanted version into one that the package manager takes.
func (m *Module) exactVersion(ctx context.Context, wanted item, ignoreEpoch *bool, repos pkgmgr.Repos) (string, error) {
	if wanted.detail == "latest" {
		return "", nil
	} else if !strings.ContainsAny(wanted.detail, "<>!,") {
		return strings.TrimLeft(wanted.detail, "= "), nil
	}
	offered, err := m.manager.Offered(ctx, []string{wanted.name}, repos)
	if err != nil {
		return "", err
	}
	versions := offered[wanted.name]
	fitting, err := m.fulfilling(versions, wanted.detail, ignoreEpoch)
	if err != nil {
		return "", err
	} else if len(fitting) == 0 {
		slices.Reverse(versions)
		available := cmp.Or(strings.Join(versions, ", "), "None")
		return "", &refusal{"installing package(s)", fmt.Sprintf("No version matching '%s' could be found (available: %s)", wanted, available)}
	}
	return fitting[len(fitting)-1], nil
}

type removeArgs struct {
	selection
	changeOptions
	Ignored *value.Dict `salt:",kwargs"`
}

func (m *Module) removing(purge bool) func(context.Context, fn.Call, removeArgs) (*value.Dict, error) {
	return func(ctx context.Context, _ fn.Call, a removeArgs) (*value.Dict, error) {
		items, err := m.wanted(ctx, a.selection)
		if err != nil {
			return nil, err
		}
		targets, err := m.removable(ctx, items, purge, a.IgnoreEpoch)
		if err != nil || len(targets) == 0 {
			return value.NewDict(0), err
		}
		return m.remove(ctx, targets, purge, a.changeOptions)
	}
}

// listing is one of the manager's lists of packages.
type listing func(context.Context) (pkgmgr.Versions, error)

func union(ctx context.Context, lists ...listing) (pkgmgr.Versions, error) {
	all := pkgmgr.Versions{}
	for _, list := range lists {
		versions, err := list(ctx)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, versions)
	}
	return all, nil
}

// removable finds, in order of name, what the items match on this machine.
func (m *Module) removable(ctx context.Context, items []item, purge bool, ignoreEpoch *bool) (targets []pkgmgr.Target, err error) {
	present, err := union(ctx, m.manager.Installed, m.manager.Unfinished)
	if purge {
		present, err = union(ctx, m.manager.Installed, m.manager.Unfinished, m.manager.Leftovers)
	}
	if err != nil {
		return nil, err
	}
	for _, next := range items {
		for _, name := range expand(next.name, present) {
			versions, err := m.fulfilling(present[name], next.detail, ignoreEpoch)
			if err != nil {
				return nil, err
			}
			for _, version := range versions {
				targets = append(targets, pkgmgr.Target{Name: name, Version: version})
			}
		}
	}
	slices.SortStableFunc(targets, func(a, b pkgmgr.Target) int { return strings.Compare(a.Name, b.Name) })
	return targets, nil
}

func (m *Module) remove(ctx context.Context, targets []pkgmgr.Target, purge bool, c changeOptions) (*value.Dict, error) {
	before, err := m.manager.Leftovers(ctx)
	if err != nil {
		return nil, err
	}
	opts := c.options()
	opts.Purge = purge
	changes, err := m.changing(ctx, "removing package(s)", func() error { return m.manager.Remove(ctx, targets, opts) }, m.manager.Unfinished)
	if !purge || !m.apt || changes == nil {
		return changes, err
	}
	after, readErr := m.manager.Leftovers(ctx)
	return value.DictOf("removed", difference(before, after), "installed", changes), cmp.Or(err, readErr)
}

type upgradeArgs struct {
	changeOptions
	DistUpgrade bool        `salt:"dist_upgrade" default:"False" doc:"Let apt install and remove packages to meet new dependencies."`
	Pkgs        bind.Names  `salt:"pkgs,alias=name" doc:"Upgrade only these."`
	Ignored     *value.Dict `salt:",kwargs"`
}

func (m *Module) upgrade(ctx context.Context, call fn.Call, a upgradeArgs) (*value.Dict, error) {
	if err := m.refreshIf(ctx, call, a.refreshOr(true), a.queryOptions); err != nil {
		return nil, err
	}
	opts := a.options()
	opts.DistUpgrade = a.DistUpgrade
	return m.changing(ctx, "upgrading packages", func() error { return m.manager.Upgrade(ctx, a.Pkgs, opts) })
}

type autoremoveArgs struct {
	ListOnly bind.Unsupported `salt:"list_only"`
	Purge    bool             `salt:"purge" default:"False"`
}

func (m *Module) autoremove(ctx context.Context, _ fn.Call, a autoremoveArgs) (*value.Dict, error) {
	return m.changing(ctx, "removing package(s)", func() error { return m.manager.Autoremove(ctx, pkgmgr.Options{Purge: a.Purge}) })
}
