// Package pkg manages packages and their repositories, through apt or dnf.
package pkg

import (
	"context"
	"maps"
	"slices"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/pkgmgr"
	"brine/internal/pattern"
	"brine/internal/state"
	"brine/internal/value"
)

// Module is the pkg execution module, with the pkg and pkgrepo states.
type Module struct {
	manager pkgmgr.Manager
	files   *fileserver.Client
	// etc holds apt's or dnf's configuration.
	etc string
	apt bool
}

// New returns the module.
func New(manager pkgmgr.Manager, files *fileserver.Client) *Module {
	_, dnf := manager.(*pkgmgr.Dnf)
	return &Module{manager: manager, files: files, etc: "/etc", apt: !dnf}
}

// Funcs lists the execution functions.
func (m *Module) Funcs() []fn.Func {
	latest := fn.Def("pkg.latest_version", "Return the version that an install or upgrade would bring, or '' if there is none.", m.latestVersion)
	return []fn.Func{
		fn.Def("pkg.list_pkgs", "Return the installed packages and their versions.", m.listPkgs),
		fn.Def("pkg.version", "Return a package's installed version, or ''. Several names or a glob give a mapping.", m.version),
		latest, latest.Alias("pkg.available_version"),
		fn.Def("pkg.upgrade_available", "Tell whether a newer version is on offer.", m.upgradeAvailable),
		fn.Def("pkg.list_upgrades", "Return the upgrades on offer.", m.listUpgrades),
		fn.Def("pkg.list_repo_pkgs", "Return the versions on offer for packages, the newest first.", m.listRepoPkgs),
		fn.Def("pkg.version_cmp", "Compare two versions: -1, 0 or 1.", m.versionCmp),
		fn.Def("pkg.normalize_name", "Drop the machine's own architecture from a package's name.", func(ctx context.Context, _ fn.Call, a nameArgs) (string, error) {
			return m.manager.Normalize(ctx, a.Name), nil
		}),
		fn.Def("pkg.refresh_db", "Fetch the repositories' indexes.", m.refreshDB),
		fn.Def("pkg.install", "Install packages, and return the versions that changed.", m.install),
		fn.Def("pkg.remove", "Remove packages.", m.removing(false)),
		fn.Def("pkg.purge", "Remove packages and their configuration.", m.removing(true)),
		fn.Def("pkg.upgrade", "Upgrade the system.", m.upgrade),
		fn.Def("pkg.autoremove", "Remove the dependencies that nothing needs any more.", m.autoremove),
		fn.Def("pkg.hold", "Keep packages at their versions.", m.holding(true)),
		fn.Def("pkg.unhold", "Let packages be upgraded again.", m.holding(false)),
		fn.Def("pkg.list_holds", "List the held packages.", func(ctx context.Context, _ fn.Call, _ fn.None) ([]string, error) {
			return m.manager.Held(ctx)
		}),
		fn.Def("pkg.list_repos", "Return the configured repositories.", m.listRepos),
		fn.Def("pkg.get_repo", "Return one repository's settings, or an empty mapping.", m.getRepo),
		fn.Def("pkg.mod_repo", "Add or change a repository. It takes the arguments of pkgrepo.managed.", m.modRepo),
		fn.Def("pkg.del_repo", "Remove a repository.", m.delRepo),
	}
}

// States lists the state functions.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("pkg.installed", "Keep packages installed, at a version if one is given.", m.installed),
		state.Def("pkg.latest", "Keep packages at the newest version on offer.", m.latest),
		state.Def("pkg.removed", "Keep packages off the machine.", m.absent(false)),
		state.Def("pkg.purged", "Keep packages and their configuration off the machine.", m.absent(true)),
		state.Def("pkg.uptodate", "Apply every upgrade on offer.", m.uptodate),
		state.Def("pkg.held", "Keep packages held at their versions.", m.held),
		state.Def("pkg.unheld", "Keep packages free of holds.", m.unheld),
		state.Def("pkgrepo.managed", "Keep a repository configured.", m.repoManaged),
		state.Def("pkgrepo.absent", "Keep a repository out of the configuration.", m.repoAbsent),
	}
}

type nameArgs struct {
	Name string `salt:"name,required"`
	queryOptions
}

type listArgs struct {
	VersionsAsList bool        `salt:"versions_as_list" default:"False"`
	Removed        bool        `salt:"removed" default:"False" doc:"List the packages that left their configuration behind instead."`
	Ignored        *value.Dict `salt:",kwargs"`
}

func (m *Module) listPkgs(ctx context.Context, _ fn.Call, a listArgs) (*value.Dict, error) {
	read := m.manager.Installed
	if a.Removed {
		read = m.manager.Leftovers
	}
	versions, err := read(ctx)
	return versionTable(versions, slices.Sorted(maps.Keys(versions)), a.VersionsAsList), err
}

func versionTable(versions pkgmgr.Versions, names []string, asList bool) *value.Dict {
	table := value.NewDict(len(names))
	for _, name := range names {
		if asList {
			table.Set(name, value.ListFrom(versions[name]))
		} else {
			table.Set(name, strings.Join(versions[name], ","))
		}
	}
	return table
}

type versionArgs struct {
	Names          []string    `salt:",args"`
	VersionsAsList bool        `salt:"versions_as_list" default:"False"`
	Ignored        *value.Dict `salt:",kwargs"`
}

func (m *Module) version(ctx context.Context, _ fn.Call, a versionArgs) (any, error) {
	installed, err := m.manager.Installed(ctx)
	var names []string
	for _, name := range a.Names {
		names = append(names, expand(name, installed)...)
	}
	table := versionTable(installed, names, a.VersionsAsList)
	if len(a.Names) == 1 && !strings.Contains(a.Names[0], "*") {
		return table.Get(a.Names[0]), err
	}
	return table, err
}

// expand gives the packages that a glob matches, and any other name as it is.
func expand(name string, among pkgmgr.Versions) []string {
	if !strings.Contains(name, "*") {
		return []string{name}
	}
	glob := pattern.Glob(name)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(among)), func(candidate string) bool { return !glob.Match(candidate) })
}

type latestArgs struct {
	Names []string `salt:",args"`
	queryOptions
	ShowInstalled bool        `salt:"show_installed" default:"False" doc:"Give the version even if it is already installed."`
	Ignored       *value.Dict `salt:",kwargs"`
}

func (m *Module) latestVersion(ctx context.Context, call fn.Call, a latestArgs) (any, error) {
	if len(a.Names) == 0 {
		return "", nil
	}
	if err := m.refreshIf(ctx, call, a.refreshOr(true), a.queryOptions); err != nil {
		return nil, err
	}
	find := m.newer
	if a.ShowInstalled {
		find = m.manager.Candidates
	}
	found, err := find(ctx, a.Names, a.repos())
	if len(a.Names) == 1 {
		return found[a.Names[0]], err
	}
	table := value.NewDict(len(a.Names))
	for _, name := range a.Names {
		table.Set(name, found[name])
	}
	return table, err
}

// newer gives the candidates that are not installed yet, nor older than what is.
func (m *Module) newer(ctx context.Context, names []string, repos pkgmgr.Repos) (map[string]string, error) {
	installed, err := m.manager.Installed(ctx)
	if err != nil {
		return nil, err
	}
	candidates, err := m.manager.Candidates(ctx, names, repos)
	maps.DeleteFunc(candidates, func(name, candidate string) bool {
		return slices.ContainsFunc(installed[name], func(version string) bool { return m.manager.Compare(version, candidate) >= 0 })
	})
	return candidates, err
}

func (m *Module) upgradeAvailable(ctx context.Context, call fn.Call, a nameArgs) (bool, error) {
	version, err := m.latestVersion(ctx, call, latestArgs{Names: []string{a.Name}, queryOptions: a.queryOptions})
	return value.Truth(version), err
}

type upgradesArgs struct {
	queryOptions
	DistUpgrade bool        `salt:"dist_upgrade" default:"True"`
	Ignored     *value.Dict `salt:",kwargs"`
}

func (m *Module) listUpgrades(ctx context.Context, call fn.Call, a upgradesArgs) (map[string]string, error) {
	if err := m.refreshIf(ctx, call, a.refreshOr(true), a.queryOptions); err != nil {
		return nil, err
	}
	return m.manager.Upgrades(ctx, pkgmgr.Options{Repos: a.repos(), DistUpgrade: a.DistUpgrade})
}

func (m *Module) listRepoPkgs(ctx context.Context, _ fn.Call, a latestArgs) (pkgmgr.Versions, error) {
	if len(a.Names) == 0 {
		return nil, fn.Invalidf("name the packages to list")
	}
	offered, err := m.manager.Offered(ctx, a.Names, a.repos())
	for _, versions := range offered {
		slices.Reverse(versions)
	}
	return offered, err
}

type compareArgs struct {
	First       string      `salt:"pkg1,required"`
	Second      string      `salt:"pkg2,required"`
	IgnoreEpoch bool        `salt:"ignore_epoch" default:"False"`
	Ignored     *value.Dict `salt:",kwargs"`
}

func (m *Module) versionCmp(_ context.Context, _ fn.Call, a compareArgs) (int, error) {
	if a.IgnoreEpoch {
		a.First, a.Second = withoutEpoch(a.First), withoutEpoch(a.Second)
	}
	return m.manager.Compare(a.First, a.Second), nil
}
