package beacon

import (
	"context"
	"fmt"
	"time"

	"brine/internal/value"
)

// shortestRefresh keeps a beacon that polls each second from asking the mirrors as often.
const shortestRefresh = 5 * time.Minute

type pkgConfig struct {
	Names   []any `salt:"pkgs"`
	Refresh bool  `salt:"refresh"`
}

// Packages fires when a package is installed or removed, or gains or loses an upgrade.
func Packages(funcs Functions) Kind {
	run := func(ctx context.Context, config pkgConfig, out *Sink) error {
		before := map[string]string{}
		var refreshed time.Time
		return out.Poll(ctx, func() error {
			installed, err := config.versions(ctx, funcs, "pkg.version", nil)
			if err != nil {
				return err
			}
			refresh := config.Refresh && time.Since(refreshed) >= shortestRefresh
			if refresh {
				refreshed = time.Now()
			}
			latest, err := config.versions(ctx, funcs, "pkg.latest_version", value.DictOf("refresh", refresh))
			if err != nil {
				return err
			}
			for _, item := range config.Names {
				name := value.Str(item)
				status, version := "installed", installed.Get(name)
				if !value.Truth(version) {
					status, version = "not-installed", nil
				} else if value.Truth(latest.Get(name)) {
					status, version = "upgrade", latest.Get(name)
				}
				if was, seen := before[name]; seen && was != status {
					out.Emit("", value.DictOf("pkg", name, "version", version, "status", status))
				}
				before[name] = status
			}
			return nil
		})
	}
	return Def("pkg", run, func(options *value.Dict) error {
		if options.List("pkgs").Len() == 0 {
			return invalid("Configuration for pkg beacon requires list of pkgs.")
		}
		return nil
	})
}

// versions asks about all the packages in one call.
func (c pkgConfig) versions(ctx context.Context, funcs Functions, fun string, kwargs *value.Dict) (*value.Dict, error) {
	result, err := funcs.Call(ctx, fun, c.Names, kwargs)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", fun, err)
	}
	if several, ok := result.(*value.Dict); ok {
		return several, nil
	}
	return value.DictOf(value.Str(c.Names[0]), result), nil
}
