// Package pkgmgr asks and instructs the machine's package manager.
package pkgmgr

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"brine/internal/host/run"
)

// Versions maps package names to versions, the oldest first. A Manager's are shared: do not change them.
type Versions map[string][]string

// Repos narrows where packages come from.
type Repos struct {
	// From is the target release for apt, and the only repositories for dnf.
	From string
	// Enable, Disable and DisableExcludes are dnf's options of those names.
	Enable, Disable, DisableExcludes string
}

// Target is a package to install: a name with an optional version, or a file.
type Target struct {
	Name, Version, File string
}

// Options adjust a change. Each manager ignores what it has no word for.
type Options struct {
	Repos
	SkipVerify, Reinstall, DownloadOnly bool
	// Recommends overrides the manager's setting, when set.
	Recommends *bool
	// NewConfig replaces edited configuration files with the package's.
	NewConfig bool
	// Force allows downgrades and changes to held and essential packages.
	Force, AllowDowngrades bool
	OnlyUpgrade            bool
	// DistUpgrade lets an upgrade install and remove packages.
	DistUpgrade bool
	// UpdateHolds lifts dnf's locks for the change. Under apt, a named package's hold is always lifted.
	UpdateHolds bool
	Purge       bool
	// Setopt holds dnf's NAME=value settings.
	Setopt []string
	Env    []string
}

// Manager is a package manager. A change that the tool refuses is a *run.ExitError.
type Manager interface {
	Installed(ctx context.Context) (Versions, error)
	// Unfinished gives the packages whose installation or removal stopped half way.
	Unfinished(ctx context.Context) (Versions, error)
	// Leftovers gives the removed packages whose configuration is still there.
	Leftovers(ctx context.Context) (Versions, error)
	// Held lists the packages that upgrades leave alone.
	Held(ctx context.Context) ([]string, error)
	// Candidates gives the version that an install would choose, for the names that have one.
	Candidates(ctx context.Context, names []string, repos Repos) (map[string]string, error)
	// Offered gives every version in the repositories.
	Offered(ctx context.Context, names []string, repos Repos) (Versions, error)
	// Upgrades gives the versions that Upgrade would install.
	Upgrades(ctx context.Context, opts Options) (map[string]string, error)
	// FileVersion is the version of the package in a file.
	FileVersion(ctx context.Context, path string) (string, error)
	// Normalize drops an architecture that need not be said.
	Normalize(ctx context.Context, name string) string
	// Compare orders two versions by the manager's rules.
	Compare(a, b string) int

	// Refresh fetches the repositories' indexes, and returns what the tool printed.
	Refresh(ctx context.Context, repos Repos) (string, error)
	Install(ctx context.Context, targets []Target, opts Options) error
	Remove(ctx context.Context, targets []Target, opts Options) error
	// Upgrade upgrades the named packages, or all of them.
	Upgrade(ctx context.Context, names []string, opts Options) error
	Autoremove(ctx context.Context, opts Options) error
	SetHeld(ctx context.Context, names []string, held bool) error
}

// ErrNone is the error of a machine that has no supported package manager.
var ErrNone = errors.New("only apt and dnf are supported, and this machine has neither")

// Open returns the Manager that `providers: pkg:` names, or with an empty name the machine's own.
func Open(provider string) (Manager, error) {
	switch {
	case provider == "aptpkg" || provider == "apt" || provider == "" && exists("/etc/debian_version"):
		return &Apt{Database: "/var/lib/dpkg"}, nil
	case provider == "yumpkg" || provider == "dnf" || provider == "" && exists("/etc/dnf"):
		return &Dnf{}, nil
	case provider == "":
		return nil, ErrNone
	}
	return nil, fmt.Errorf("the pkg provider %q is not supported: use aptpkg or yumpkg", provider)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// checkNames also refuses a final hyphen, with which apt-get install would remove the package.
func checkNames(names ...string) error {
	for _, name := range names {
		if strings.HasSuffix(name, "-") {
			return fmt.Errorf("%q is not a valid package name", name)
		}
	}
	return run.Operands("package name", names...)
}

// aroundHolds lifts the targets' holds for the length of a change.
func aroundHolds(ctx context.Context, m Manager, targets []Target, change func() error) error {
	held, err := m.Held(ctx)
	if err != nil {
		return err
	}
	var lifted []string
	for _, target := range targets {
		if slices.Contains(held, target.Name) {
			lifted = append(lifted, target.Name)
		}
	}
	if len(lifted) == 0 {
		return change()
	}
	if err := m.SetHeld(ctx, lifted, false); err != nil {
		return err
	}
	return errors.Join(change(), m.SetHeld(context.WithoutCancel(ctx), lifted, true))
}

// fileCache keeps what was read from a database for as long as its files stay as they were.
type fileCache[T any] struct {
	mu    sync.Mutex
	stamp string
	kept  T
}

func (c *fileCache[T]) get(files []string, read func() (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var stamp strings.Builder
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			fmt.Fprintln(&stamp, file, info.Size(), info.ModTime().UnixNano())
		}
	}
	if c.stamp != "" && c.stamp == stamp.String() {
		return c.kept, nil
	}
	fresh, err := read()
	if err == nil {
		c.stamp, c.kept = stamp.String(), fresh
	}
	return fresh, err
}

// flags lists the options whose condition holds, in a stable order.
func flags(conditions map[string]bool) (set []string) {
	for flag, on := range conditions {
		if on {
			set = append(set, flag)
		}
	}
	slices.Sort(set)
	return set
}
