// Package master is the salt-master command.
package master

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"brine/internal/cli"
	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/daemon"
	"brine/internal/master"
	"brine/internal/value"
)

// New returns salt-master.
func New() *cobra.Command {
	var detach, standalone, compatCheck bool
	c := cli.New("salt-master [options]", "The Salt master, which controls the minions.", func(c *cli.Command, args []string) error {
		if len(args) > 0 {
			return cli.Usagef("salt-master takes no arguments")
		}
		if compatCheck {
			return checkCompat(c)
		}
		cfg, err := c.Master()
		if err != nil {
			return err
		}
		if standalone {
			return serveOnce(c.Context(), cfg)
		}
		return serve(cfg, detach)
	})
	flags := c.Flags()
	flags.BoolVarP(&detach, "daemon", "d", false, "Run in the background.")
	flags.StringP("user", "u", "", "The user to run as.")
	flags.String("pid-file", "", "Where to write the process id.")
	flags.BoolVar(&standalone, "standalone", false, "Answer one request of salt-run on standard input, without a daemon.")
	flags.BoolVar(&compatCheck, "compat-check", false, "Write the result of compat.check for salt-run.")
	flags.Lookup("standalone").Hidden, flags.Lookup("compat-check").Hidden = true, true
	c.Overrides("user", "user", "pid-file", "pidfile")
	c.Accept("disable-keepalive")
	return c.Command
}

func checkCompat(c *cli.Command) error {
	result, err := master.CheckCompat(c.Context(), c.ConfigDir)
	if err == nil {
		_, err = os.Stdout.Write(codec.Pack(value.DictOf("return", result.Value, "out", result.Outputter, "retcode", result.Retcode)))
	}
	return err
}

func processOptions(cfg *config.Master) daemon.Options {
	return daemon.Options{
		Name: "salt-master", PidFile: cfg.PidFile, User: cfg.User, LockDir: cfg.CacheDir,
		Dirs: []string{cfg.CacheDir, cfg.SockDir, cfg.PKIDir}, Files: []string{cfg.LogFile},
	}
}

func serve(cfg *config.Master, detach bool) error {
	log, err := cfg.Logger(nil)
	if err != nil {
		return err
	}
	opts := processOptions(cfg)
	opts.Detach = detach
	return daemon.Run(opts, func(ctx context.Context, control *daemon.Control) error {
		cfg.Warn(log)
		return master.Run(ctx, cfg, log, control.Ready, control.Reloads)
	})
}

func serveOnce(ctx context.Context, cfg *config.Master) error {
	log, err := cfg.Logger(nil)
	if err != nil {
		return err
	}
	if _, err := os.Stat(cfg.CacheDir); err == nil { // what it writes there must stay the master's
		opts := processOptions(cfg)
		opts.Dirs, opts.Files = nil, nil
		if err := daemon.Become(ctx, opts); err != nil {
			return err
		}
	}
	return master.ServeOnce(ctx, cfg, log, os.Stdin, os.Stdout)
}
