// Package remote holds what the commands that talk to a master share.
package remote

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"os/user"
	"strconv"
	"time"

	"brine/internal/bind"
	"brine/internal/cli"
	"brine/internal/client"
	"brine/internal/codec"
	"brine/internal/config"
)

// Session is one command's way to the master and to the user.
type Session struct {
	*cli.Printer
	Master client.Client
	Config *config.Master
}

// Open reads the configuration and runs the command's work. Its context ends at Ctrl-C.
func Open(c *cli.Command, work func(context.Context, Session) error) error {
	cfg, err := c.Master()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(c.Context(), os.Interrupt)
	defer stop()
	err = c.WithPrinter(&cfg.Common, func(p *cli.Printer) error {
		session := Session{p, client.Client{SockDir: cfg.SockDir, User: userName()}, cfg}
		if err := session.logIn(ctx, c); err != nil {
			return err
		}
		return work(ctx, session)
	})
	if errors.Is(err, context.Canceled) {
		return cli.Exit{Code: cli.ExitFailure, Message: "\nExiting gracefully on Ctrl-c"}
	}
	return err
}

// userName is the caller, as Salt records it with a job.
func userName() string {
	if name := os.Getenv("SUDO_USER"); name != "" {
		return "sudo_" + name
	}
	uid := strconv.Itoa(os.Geteuid())
	if account, err := user.LookupId(uid); err == nil {
		return account.Username
	}
	return uid
}

// DurationFlag adds a flag that takes seconds, or a duration such as 2m.
func DurationFlag(c *cli.Command, target *time.Duration, name, short, usage string) {
	c.Flags().FuncP(name, short, usage, func(text string) (err error) {
		*target, err = bind.Duration(codec.ParseArg(text))
		*target = max(*target, 0)
		return err
	})
}
