package beacon

import (
	"context"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"brine/internal/bind"
	"brine/internal/host/fswatch"
	"brine/internal/value"
)

type watchdogConfig struct {
	Directories bind.Map[struct {
		Mask []string `salt:"mask"`
	}] `salt:"directories"`
	targets []fswatch.Target
	// wanted holds each target's changes, by their names in events.
	wanted []map[string]bool
}

func (c *watchdogConfig) Validate() error {
	changes := map[string]string{"create": "created", "modify": "modified", "delete": "deleted", "move": "moved"}
	for path, options := range c.Directories.All() {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("%s is not an absolute path", path)
		}
		if len(options.Mask) == 0 {
			options.Mask = []string{"create", "modify", "delete", "move"}
		}
		wanted := map[string]bool{}
		for _, name := range options.Mask {
			if changes[name] == "" {
				return fmt.Errorf("%s: invalid mask %s", path, name)
			}
			wanted[changes[name]] = true
		}
		const mask = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_DELETE | unix.IN_MOVE
		c.targets, c.wanted = append(c.targets, fswatch.Target{Path: path, Mask: mask}), append(c.wanted, wanted)
	}
	return nil
}

// Watchdog reports changes in directories, in the words of Python's watchdog library.
func Watchdog() Kind {
	run := func(ctx context.Context, config watchdogConfig, out *Sink) error {
		var moved fswatch.Event
		return followFiles(ctx, config.targets, false, out, func(event fswatch.Event) {
			emit := func(path, change string) {
				if config.wanted[event.Target][change] {
					out.Emit("watchdog", value.DictOf("path", path, "change", change))
				}
			}
			switch {
			case event.Mask&unix.IN_MOVED_FROM != 0:
				moved = event
				emit(event.Path, "moved")
			case event.Mask&unix.IN_MOVED_TO != 0 && event.Cookie != 0 && event.Cookie == moved.Cookie && event.Target == moved.Target:
				return
			case event.Mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0:
				emit(event.Path, "created")
			case event.Mask&unix.IN_DELETE != 0:
				emit(event.Path, "deleted")
			default:
				emit(event.Path, "modified")
				return
			}
			if event.Watched != event.Path {
				emit(event.Watched, "modified")
			}
		})
	}
	return Def("watchdog", run,
		has("directories", "Configuration for watchdog beacon must include directories."),
		is[*value.Dict]("directories", "Configuration for watchdog beacon directories must be a dictionary."),
		each("directories", "Configuration for watchdog beacon directory path must be a dictionary.",
			is[*value.List]("mask", "Configuration for watchdog beacon mask must be list.")))
}
