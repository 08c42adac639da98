// Package api is the salt-api command.
package api

import (
	"context"

	"github.com/spf13/cobra"

	"brine/internal/api"
	"brine/internal/cli"
	"brine/internal/config"
	"brine/internal/daemon"
)

// New returns salt-api.
func New() *cobra.Command {
	var detach bool
	c := cli.New("salt-api [options]", "The HTTP interface to the Salt master on this machine.", func(c *cli.Command, args []string) error {
		if len(args) > 0 {
			return cli.Usagef("salt-api takes no arguments")
		}
		cfg, err := c.Master()
		if err != nil {
			return err
		}
		if !c.Flags().Changed("log-file") {
			cfg.LogFile = cfg.Rooted(cfg.APILogFile)
		}
		return serve(cfg, detach)
	})
	c.Flags().BoolVarP(&detach, "daemon", "d", false, "Run in the background.")
	c.Flags().StringP("user", "u", "", "The user to run as.")
	c.Flags().String("pid-file", "", "Where to write the process id.")
	c.Overrides("user", "user", "pid-file", "api_pidfile")
	return c.Command
}

func serve(cfg *config.Master, detach bool) error {
	log, err := cfg.Logger(nil)
	if err != nil {
		return err
	}
	server, err := api.New(cfg, log)
	if err != nil {
		return err
	}
	opts := daemon.Options{
		Name: "salt-api", PidFile: cfg.Rooted(cfg.APIPidFile), User: cfg.User, LockDir: cfg.CacheDir, Files: []string{cfg.LogFile}, Detach: detach,
	}
	return daemon.Run(opts, func(ctx context.Context, control *daemon.Control) error {
		return server.Run(ctx, control.Ready, control.Reloads)
	})
}
