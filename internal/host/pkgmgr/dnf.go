package pkgmgr

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"

	"brine/internal/host/run"
)

// rpmFormat is a row of parseRPMRows, in the notation that rpm and dnf share.
const rpmFormat = `%{name} %{epoch} %{version}-%{release} %{arch}\n`

// Dnf is the package manager of Fedora and Red Hat. The zero value is ready.
type Dnf struct {
	cache fileCache[Versions]
}

// Installed implements Manager.
func (d *Dnf) Installed(ctx context.Context) (Versions, error) {
	var database []string
	for _, dir := range []string{"/usr/lib/sysimage/rpm/", "/var/lib/rpm/"} {
		database = append(database, dir+"rpmdb.sqlite", dir+"rpmdb.sqlite-wal", dir+"Packages", dir+"Packages.db")
	}
	return d.cache.get(database, func() (Versions, error) {
		text, err := run.Output(ctx, "rpm", "--query", "--all", "--queryformat", rpmFormat)
		return parseRPMRows(text), err
	})
}

func parseRPMRows(text string) Versions {
	versions := Versions{}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) != 4 || fields[3] == "src" || fields[3] == "(none)" { // a key has no architecture
			continue
		}
		name, epoch, version := withoutNativeArch(fields[0]+"."+fields[3]), fields[1], fields[2]
		if epoch != "0" && epoch != "(none)" {
			version = epoch + ":" + version
		}
		versions[name] = append(versions[name], version)
	}
	return versions.sorted(compareRPM)
}

func withoutNativeArch(name string) string {
	native := map[string]string{"amd64": "x86_64", "arm64": "aarch64", "386": "i686", "arm": "armv7hl"}[runtime.GOARCH]
	return strings.TrimSuffix(strings.TrimSuffix(name, ".noarch"), "."+cmp.Or(native, runtime.GOARCH))
}

// Leftovers implements Manager. A removed RPM leaves no record.
func (*Dnf) Leftovers(context.Context) (Versions, error) { return nil, nil }

// Unfinished implements Manager. rpm records no such state.
func (*Dnf) Unfinished(context.Context) (Versions, error) { return nil, nil }

// Normalize implements Manager.
func (*Dnf) Normalize(_ context.Context, name string) string { return withoutNativeArch(name) }

// Compare implements Manager.
func (*Dnf) Compare(a, b string) int { return compareRPM(a, b) }

// Held implements Manager. Without dnf 4's versionlock plugin, nothing is.
func (*Dnf) Held(ctx context.Context) ([]string, error) {
	text, err := run.Output(ctx, "dnf", "-q", "versionlock", "list")
	if exit, ok := errors.AsType[*run.ExitError](err); ok && strings.Contains(exit.Result.Stderr, "No such command") {
		return nil, nil
	}
	return parseLocks(text), err
}

// parseLocks reads dnf 4's name-epoch:version-release.* and dnf 5's "Package name: name".
// An entry that only excludes a version is no hold.
func parseLocks(text string) (names []string) {
	var entry string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if name, ok := strings.CutPrefix(line, "Package name: "); ok {
			entry = name
		} else if strings.HasPrefix(line, "evr = ") && !slices.Contains(names, entry) {
			names = append(names, entry)
		} else if head, _, ok := strings.Cut(line, ":"); ok && !strings.ContainsAny(line, " !") && strings.Contains(head, "-") {
			names = append(names, head[:strings.LastIndexByte(head, '-')])
		}
	}
	return names
}

// Offered implements Manager.
func (*Dnf) Offered(ctx context.Context, names []string, repos Repos) (Versions, error) {
	if err := checkNames(names...); err != nil || len(names) == 0 {
		return nil, err
	}
	return repoquery(ctx, repos, names...)
}

// Candidates implements Manager.
func (d *Dnf) Candidates(ctx context.Context, names []string, repos Repos) (map[string]string, error) {
	offered, err := d.Offered(ctx, names, repos)
	return offered.newest(), err
}

// Upgrades implements Manager.
func (d *Dnf) Upgrades(ctx context.Context, opts Options) (map[string]string, error) {
	offered, err := repoquery(ctx, opts.Repos, "--upgrades")
	if err != nil || len(offered) == 0 {
		return offered.newest(), err
	}
	held, err := d.Held(ctx) // repoquery pays no heed to locks
	for _, name := range held {
		delete(offered, name)
	}
	return offered.newest(), err
}

func repoquery(ctx context.Context, repos Repos, args ...string) (Versions, error) {
	text, err := run.Output(ctx, slices.Concat([]string{"dnf", "-q", "-y"}, repoFlags(repos), []string{"repoquery", "--queryformat", rpmFormat}, args)...)
	return parseRPMRows(text), err
}

func (v Versions) newest() map[string]string {
	newest := map[string]string{}
	for name, versions := range v {
		newest[name] = versions[len(versions)-1]
	}
	return newest
}

func repoFlags(repos Repos) []string {
	if repos.From != "" {
		repos.Disable, repos.Enable = "*", repos.From
	}
	if repos.DisableExcludes == "all" {
		repos.DisableExcludes = "all,*" // dnf 4's word and dnf 5's
	}
	return flags(map[string]bool{
		"--disablerepo=" + repos.Disable:                     repos.Disable != "",
		"--enablerepo=" + repos.Enable:                       repos.Enable != "",
		"--setopt=disable_excludes=" + repos.DisableExcludes: repos.DisableExcludes != "",
	})
}

// FileVersion implements Manager.
func (*Dnf) FileVersion(ctx context.Context, path string) (string, error) {
	return run.Output(ctx, "rpm", "--query", "--package", "--queryformat", "%|epoch?{%{epoch}:}|%{version}-%{release}", "--", path)
}

// Refresh implements Manager.
func (*Dnf) Refresh(ctx context.Context, repos Repos) (string, error) {
	return run.Output(ctx, slices.Concat([]string{"dnf", "-q", "-y", "--refresh"}, repoFlags(repos), []string{"makecache"})...)
}

// Install implements Manager.
func (d *Dnf) Install(ctx context.Context, targets []Target, opts Options) error {
	installed, err := d.Installed(ctx)
	if err != nil {
		return err
	}
	specs := map[string][]string{}
	for _, target := range targets {
		verb, present := "install", installed[target.Name]
		same := func(version string) bool { return target.Version == "" || compareRPM(version, target.Version) == 0 }
		if opts.Reinstall && slices.ContainsFunc(present, same) {
			verb = "reinstall"
		} else if opts.OnlyUpgrade {
			verb = "upgrade"
		}
		specs[verb] = append(specs[verb], rpmSpec(target))
	}
	change := func() error {
		for _, verb := range []string{"install", "upgrade", "reinstall"} {
			if len(specs[verb]) > 0 {
				if err := dnf(ctx, verb, specs[verb], opts); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if opts.UpdateHolds {
		return aroundHolds(ctx, d, targets, change)
	}
	return change()
}

// rpmSpec puts the version between the name and the architecture.
func rpmSpec(target Target) string {
	if target.File != "" || target.Version == "" {
		return cmp.Or(target.File, target.Name)
	}
	for _, arch := range []string{".i386", ".i686", ".x86_64", ".aarch64", ".armv7hl", ".ppc64le", ".s390", ".s390x", ".noarch"} {
		if name, ok := strings.CutSuffix(target.Name, arch); ok {
			return name + "-" + target.Version + arch
		}
	}
	return target.Name + "-" + target.Version
}

// Remove implements Manager.
func (*Dnf) Remove(ctx context.Context, targets []Target, opts Options) error {
	var specs []string
	for _, target := range targets {
		specs = append(specs, rpmSpec(target))
	}
	return dnf(ctx, "remove", specs, opts)
}

// Upgrade implements Manager.
func (*Dnf) Upgrade(ctx context.Context, names []string, opts Options) error {
	return dnf(ctx, "upgrade", names, opts)
}

// Autoremove implements Manager.
func (*Dnf) Autoremove(ctx context.Context, opts Options) error {
	return dnf(ctx, "autoremove", nil, opts)
}

// SetHeld implements Manager.
func (*Dnf) SetHeld(ctx context.Context, names []string, held bool) error {
	if err := checkNames(names...); err != nil {
		return err
	}
	verb := map[bool]string{true: "add", false: "delete"}[held]
	_, err := run.Output(ctx, append([]string{"dnf", "-q", "versionlock", verb}, names...)...)
	return err
}

func dnf(ctx context.Context, verb string, specs []string, opts Options) error {
	if err := checkNames(specs...); err != nil {
		return err
	}
	argv := slices.Concat([]string{"dnf", "-y"}, repoFlags(opts.Repos))
	for _, setting := range opts.Setopt {
		argv = append(argv, "--setopt="+setting)
	}
	argv = slices.Concat(argv, []string{verb}, flags(map[string]bool{
		"--best":                           verb == "install",
		"--allowerasing":                   verb == "install",
		"--nogpgcheck":                     opts.SkipVerify,
		"--downloadonly":                   opts.DownloadOnly,
		"--setopt=install_weak_deps=False": opts.Recommends != nil && !*opts.Recommends,
	}), specs)
	_, err := run.Cmd{Argv: argv, Env: opts.Env, Dir: "/"}.Finish(ctx)
	return err
}
