// Package minion is the salt-minion command.
package minion

import (
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"brine/internal/cli"
	"brine/internal/config"
	"brine/internal/daemon"
	"brine/internal/minion"
	"brine/internal/transport"
)

// exitRejected is EX_NOPERM, Salt's exit code for a rejected key.
const exitRejected = 77

// New returns salt-minion.
func New() *cobra.Command {
	var detach bool
	c := cli.New("salt-minion [options]", "The Salt minion, which takes commands from a master.", func(c *cli.Command, args []string) error {
		if len(args) > 0 {
			return cli.Usagef("salt-minion takes no arguments")
		}
		cfg, err := c.Minion()
		if err != nil {
			return err
		}
		return serve(cfg, detach)
	})
	flags := c.Flags()
	flags.BoolVarP(&detach, "daemon", "d", false, "Run in the background.")
	flags.StringP("user", "u", "", "The user to run as.")
	flags.String("pid-file", "", "Where to write the process id.")
	c.Overrides("user", "user", "pid-file", "pidfile")
	c.Accept("disable-keepalive")
	return c.Command
}

func serve(cfg *config.Minion, detach bool) error {
	log, err := cfg.Logger(nil)
	if err != nil {
		return err
	}
	// Both are noted now: an upgrade may replace the file, and the daemon changes its environment.
	program, err := os.Executable()
	if err != nil {
		return err
	}
	environment := daemon.Environment()
	err = daemon.Run(daemon.Options{
		Name: "salt-minion", PidFile: cfg.PidFile, User: cfg.User, LockDir: cfg.CacheDir, Detach: detach,
		Dirs: []string{cfg.SockDir, cfg.PKIDir}, Files: []string{cfg.LogFile},
	}, func(ctx context.Context, control *daemon.Control) error {
		cfg.Warn(log)
		return minion.Run(ctx, cfg, log, control)
	})
	switch {
	case errors.Is(err, minion.ErrRestart):
		return syscall.Exec(program, os.Args, environment)
	case errors.Is(err, transport.ErrRejected):
		return cli.Exit{Code: exitRejected, Message: err.Error()}
	}
	return err
}
