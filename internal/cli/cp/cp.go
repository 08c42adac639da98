// Package cp is the salt-cp command, which copies files to minions.
package cp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"brine/internal/cli"
	"brine/internal/cli/remote"
	"brine/internal/client"
	"brine/internal/fn"
	"brine/internal/value"
)

type command struct {
	*cli.Command
	remote.Session
	target                 *remote.TargetFlags
	request                client.PublishRequest
	chunked, noCompression bool

	results *value.Dict
	failed  bool
}

// Command returns the salt-cp command.
func Command() *cobra.Command {
	c := &command{results: value.NewDict(0)}
	c.Command = cli.New("salt-cp [options] '<target>' SOURCE... DEST", "Copy files from this machine to minions.", c.run)
	c.target = remote.AddTargetFlags(c.Command, "ELGPN")
	remote.DurationFlag(c.Command, &c.request.Timeout, "timeout", "t", "Ask whether a minion is still working after this many `seconds` (default 5)")
	c.Flags().BoolVarP(&c.chunked, "chunked", "C", false, "Send in pieces, which allows directories, and binary and large files")
	c.Flags().BoolVarP(&c.noCompression, "no-compression", "n", false, "Do not compress the pieces")
	c.AddOutputFlags()
	return c.Command.Command
}

func (c *command) run(_ *cli.Command, args []string) (err error) {
	if len(args) < 3 {
		return cli.Usagef("Insufficient arguments")
	}
	if c.request.Target, err = c.target.Target(args[0]); err != nil {
		return err
	}
	sources, dest := args[1:len(args)-1], args[len(args)-1]
	for i, source := range sources {
		if _, err := os.Stat(source); err != nil {
			return cli.Exit{Code: cli.ExitBadInput, Message: fmt.Sprintf("%s cannot be copied: %v", source, errors.Unwrap(err))}
		}
		if sources[i], err = filepath.Abs(source); err != nil {
			return err
		}
	}
	return remote.Open(c.Command, func(ctx context.Context, session remote.Session) error {
		c.Session = session
		send := c.sendWhole
		if c.chunked {
			send = c.sendChunked
		}
		err := send(ctx, sources, dest)
		if errors.Is(err, client.ErrNoMinions) {
			c.Linef(remote.NoMinions)
			return remote.ErrNoReturn
		}
		if c.results.Len() > 0 {
			c.Session.Print(c.results, "", 0)
		}
		if err == nil && c.failed {
			return cli.Exit{Code: cli.ExitFailure, Message: "ERROR: Not every file reached every minion"}
		}
		return err
	})
}

// call passes its arguments by keyword, so that no minion reads a path or data as name=value.
func (c *command) call(ctx context.Context, target client.Target, fun string, kwargs *value.Dict, returned func(client.Return)) error {
	request := c.request
	request.Target, request.Fun, request.Arg = target, fun, fn.JoinArgs(nil, kwargs)
	return c.Session.Master.Publish(ctx, request, client.JobObserver{Returned: func(ret client.Return) error {
		returned(ret)
		return nil
	}})
}

// sendWhole sends text files in one job.
func (c *command) sendWhole(ctx context.Context, sources []string, dest string) error {
	const maxSize = 32 << 20
	files := value.NewDict(len(sources))
	for _, source := range sources {
		info, err := os.Stat(source)
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() || info.Size() > maxSize {
			return fmt.Errorf("%s is not a file of at most %d MiB; use --chunked for directories and large files", source, maxSize>>20)
		}
		text, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		if !utf8.Valid(text) {
			return fmt.Errorf("%s is not UTF-8 text; use --chunked for binary files", source)
		}
		files.Set(source, string(text))
	}
	return c.call(ctx, c.request.Target, "cp.recv", value.DictOf("files", files, "dest", dest), func(ret client.Return) {
		c.results.Set(ret.ID, ret.Value)
		written, _ := ret.Value.(*value.Dict)
		c.failed = c.failed || written.Len() != files.Len()
		for _, ok := range written.All() {
			c.failed = c.failed || ok != true
		}
	})
}
