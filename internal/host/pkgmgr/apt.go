package pkgmgr

import (
	"context"
	"slices"
	"strings"
	"time"

	"brine/internal/host/run"
)

// lockPatience is how long another program may hold apt's or dpkg's lock.
const lockPatience = 30 * time.Minute

// noRegexp keeps apt from reading an unknown name with a dot, such as php7.4, as a regular expression and taking all that it matches.
const noRegexp = "--option=APT::Cmd::Pattern-Only=true"

// Apt is the package manager of Debian and its kin.
type Apt struct {
	// Database is dpkg's directory.
	Database string

	cache fileCache[dpkgStatus]
}

// Installed implements Manager.
func (a *Apt) Installed(ctx context.Context) (Versions, error) {
	status, err := a.status(ctx)
	return status.installed, err
}

// Leftovers implements Manager.
func (a *Apt) Leftovers(ctx context.Context) (Versions, error) {
	status, err := a.status(ctx)
	return status.leftovers, err
}

// Unfinished implements Manager.
func (a *Apt) Unfinished(ctx context.Context) (Versions, error) {
	status, err := a.status(ctx)
	return status.unfinished, err
}

// Held implements Manager.
func (a *Apt) Held(ctx context.Context) ([]string, error) {
	status, err := a.status(ctx)
	return status.held, err
}

// Normalize implements Manager.
func (a *Apt) Normalize(ctx context.Context, name string) string {
	bare, arch, qualified := strings.Cut(name, ":")
	if !qualified {
		return name
	}
	if status, _ := a.status(ctx); arch == "all" || arch == "any" || arch == status.arch {
		return bare
	}
	return name
}

// Compare implements Manager.
func (*Apt) Compare(a, b string) int { return compareDeb(a, b) }

// Candidates implements Manager.
func (*Apt) Candidates(ctx context.Context, names []string, repos Repos) (map[string]string, error) {
	text, err := aptCache(ctx, "policy", names, repos)
	return parsePolicy(text), err
}

// Offered implements Manager.
func (*Apt) Offered(ctx context.Context, names []string, repos Repos) (Versions, error) {
	text, err := aptCache(ctx, "madison", names, repos)
	return parseMadison(text), err
}

func aptCache(ctx context.Context, verb string, names []string, repos Repos) (string, error) {
	if err := checkNames(names...); err != nil || len(names) == 0 {
		return "", err
	}
	return run.Output(ctx, slices.Concat([]string{"apt-cache", "-q", noRegexp}, release(repos), []string{verb, "--"}, names)...)
}

func release(repos Repos) []string {
	return flags(map[string]bool{"--target-release=" + repos.From: repos.From != ""})
}

func parsePolicy(text string) map[string]string {
	candidates, name := map[string]string{}, ""
	for line := range strings.Lines(text) {
		if line[0] != ' ' {
			name = strings.TrimSuffix(strings.TrimSpace(line), ":")
		} else if version, ok := strings.CutPrefix(strings.TrimSpace(line), "Candidate: "); ok && version != "(none)" {
			candidates[name] = version
		}
	}
	return candidates
}

func parseMadison(text string) Versions {
	offered := Versions{}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 4 && fields[len(fields)-1] == "Packages" {
			offered[fields[0]] = append(offered[fields[0]], fields[2])
		}
	}
	return offered.sorted(compareDeb)
}

func (v Versions) sorted(compare func(a, b string) int) Versions {
	for name, versions := range v {
		slices.SortFunc(versions, compare)
		v[name] = slices.Compact(versions)
	}
	return v
}

// Upgrades implements Manager.
func (*Apt) Upgrades(ctx context.Context, opts Options) (map[string]string, error) {
	text, err := run.Output(ctx, slices.Concat([]string{"apt-get", "--just-print"}, release(opts.Repos), []string{upgradeVerb(opts)})...)
	return parseSimulation(text), err
}

func parseSimulation(text string) map[string]string {
	upgrades := map[string]string{}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[0] == "Conf" {
			upgrades[fields[1]] = strings.TrimPrefix(fields[2], "(")
		}
	}
	return upgrades
}

func upgradeVerb(opts Options) string {
	if opts.DistUpgrade {
		return "dist-upgrade"
	}
	return "upgrade"
}

// FileVersion implements Manager.
func (*Apt) FileVersion(ctx context.Context, path string) (string, error) {
	text, err := run.Output(ctx, "dpkg-deb", "--field", "--", path, "Version")
	return strings.TrimSpace(text), err
}

// Refresh implements Manager.
func (*Apt) Refresh(ctx context.Context, _ Repos) (string, error) {
	return whenUnlocked(ctx, run.Cmd{Argv: []string{"apt-get", "-q", "update"}})
}

// Install implements Manager.
func (a *Apt) Install(ctx context.Context, targets []Target, opts Options) error {
	var specs []string
	for _, target := range targets {
		switch {
		case target.File != "":
			specs, opts.AllowDowngrades, opts.From = append(specs, target.File), true, ""
		case target.Version != "":
			specs, opts.AllowDowngrades = append(specs, target.Name+"="+target.Version), true
		default:
			specs = append(specs, target.Name)
		}
	}
	return aroundHolds(ctx, a, targets, func() error { return aptGet(ctx, "install", specs, opts) })
}

// Remove implements Manager.
func (*Apt) Remove(ctx context.Context, targets []Target, opts Options) error {
	var names []string
	for _, target := range targets {
		names = append(names, target.Name)
	}
	if opts.Purge {
		return aptGet(ctx, "purge", names, opts)
	}
	return aptGet(ctx, "remove", names, opts)
}

// Upgrade implements Manager.
func (*Apt) Upgrade(ctx context.Context, names []string, opts Options) error {
	if opts.OnlyUpgrade = len(names) > 0; opts.OnlyUpgrade {
		return aptGet(ctx, "install", names, opts)
	}
	return aptGet(ctx, upgradeVerb(opts), nil, opts)
}

// Autoremove implements Manager.
func (*Apt) Autoremove(ctx context.Context, opts Options) error {
	return aptGet(ctx, "autoremove", nil, opts)
}

// SetHeld implements Manager.
func (*Apt) SetHeld(ctx context.Context, names []string, held bool) error {
	if err := checkNames(names...); err != nil {
		return err
	}
	verb := map[bool]string{true: "hold", false: "unhold"}[held]
	_, err := whenUnlocked(ctx, run.Cmd{Argv: append([]string{"apt-mark", verb, "--"}, names...)})
	return err
}

func aptGet(ctx context.Context, verb string, specs []string, opts Options) error {
	if err := checkNames(specs...); err != nil {
		return err
	}
	argv := slices.Concat([]string{"apt-get", "-q", "-y", noRegexp}, release(opts.Repos), flags(map[string]bool{
		"--option=DPkg::Options::=--force-confnew": opts.NewConfig,
		"--option=DPkg::Options::=--force-confold": !opts.NewConfig,
		"--option=DPkg::Options::=--force-confdef": !opts.NewConfig,
		"--allow-unauthenticated":                  opts.SkipVerify || opts.Force,
		"--allow-downgrades":                       opts.AllowDowngrades || opts.Force,
		"--allow-change-held-packages":             opts.Force,
		"--allow-remove-essential":                 opts.Force,
		"--install-recommends":                     opts.Recommends != nil && *opts.Recommends,
		"--no-install-recommends":                  opts.Recommends != nil && !*opts.Recommends,
		"--only-upgrade":                           opts.OnlyUpgrade,
		"--reinstall":                              opts.Reinstall,
		"--download-only":                          opts.DownloadOnly,
		"--purge":                                  opts.Purge,
	}), []string{verb, "--"}, specs)
	silence := []string{"DEBIAN_FRONTEND=noninteractive", "APT_LISTBUGS_FRONTEND=none", "APT_LISTCHANGES_FRONTEND=none", "UCF_FORCE_CONFFOLD=1"}
	_, err := whenUnlocked(ctx, run.Cmd{Argv: argv, Env: slices.Concat(opts.Env, silence)})
	return err
}

// whenUnlocked runs a tool again while another program, such as unattended-upgrades, holds its lock.
// apt's own DPkg::Lock::Timeout does not cover the lists and the archives.
func whenUnlocked(ctx context.Context, cmd run.Cmd) (string, error) {
	cmd.Dir = "/"
	deadline := time.Now().Add(lockPatience)
	for delay := 250 * time.Millisecond; ; delay = min(2*delay, 10*time.Second) {
		result, err := cmd.Finish(ctx)
		locked := strings.Contains(result.Stderr, "Could not get lock") || strings.Contains(result.Stderr, "locked by another process")
		if err == nil || !locked || time.Now().After(deadline) {
			return result.Stdout, err
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return "", err
		}
	}
}
