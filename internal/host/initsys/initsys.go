// Package initsys controls services through the machine's init system.
package initsys

import (
	"context"
	"fmt"
	"os"
	"strings"

	"brine/internal/host/run"
)

// Status is whether a service runs.
type Status int

// The statuses of a service.
const (
	Down Status = iota
	Up
	// Changing is a service that was told to start, stop or restart and has not finished.
	Changing
)

// Action is something that a service can be told to do.
type Action string

// The actions that every Manager takes.
const (
	Start       Action = "start"
	Stop        Action = "stop"
	Restart     Action = "restart"
	Reload      Action = "reload"
	ForceReload Action = "force-reload"
	Enable      Action = "enable"
	Disable     Action = "disable"
)

// Options adjust an action. SysV ignores them.
type Options struct {
	// NoBlock returns once the action is queued.
	NoBlock bool
}

// Manager is an init system. A service that does not exist is Down, not an error.
type Manager interface {
	Status(ctx context.Context, name string) (Status, error)
	// Available reports whether the service exists.
	Available(ctx context.Context, name string) (bool, error)
	// Enabled reports whether the service starts at boot.
	Enabled(ctx context.Context, name string) (bool, error)
	// Do carries out an action. A refusal is a *run.ExitError.
	Do(ctx context.Context, action Action, name string, opts Options) error
	// List gives each service and how it boots: "enabled", "disabled", "static" or another of systemd's words.
	List(ctx context.Context) (map[string]string, error)
}

// Watcher is a Manager that can announce changes, so that nobody need wait for the next poll.
type Watcher interface {
	// Watch calls changed with one of names whenever that service's Status may
	// have changed, and once for each when the watch is in place. It returns
	// when ctx ends or the connection is lost.
	Watch(ctx context.Context, names []string, changed func(name string)) error
}

// Open returns the Manager that `providers: service:` names, or with an empty
// name the one that runs the machine. It connects to nothing until it is used.
func Open(provider string) (Manager, error) {
	switch provider {
	case "":
		if Booted() {
			return &Systemd{}, nil
		}
		return SysV{Etc: "/etc"}, nil
	case "systemd", "systemd_service":
		return &Systemd{}, nil
	case "sysv", "debian_service", "rh_service", "linux_service", "service":
		return SysV{Etc: "/etc"}, nil
	}
	return nil, fmt.Errorf("the service provider %q is not supported: use systemd or sysv", provider)
}

// Booted reports whether systemd runs the machine, by the test of sd_booted(3).
func Booted() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// checkName keeps a name from becoming an option, a path or one of systemctl's patterns.
func checkName(name string) error {
	if strings.ContainsAny(name, "/*?[") {
		return fmt.Errorf("%q is not a valid service name", name)
	}
	return run.Operands("service name", name)
}
