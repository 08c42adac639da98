// Package run is the salt-run command.
package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"brine/internal/cli"
	"brine/internal/cli/remote"
	"brine/internal/client"
	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/proto"
	"brine/internal/value"
)

type command struct {
	*cli.Command
	request    client.RunRequest
	doc, quiet bool
}

// Command returns the salt-run command.
func Command() *cobra.Command {
	r := new(command)
	r.Command = cli.New("salt-run [options] <function> [arguments]", "Run a runner function on the master.", r.run)
	flags := r.Flags()
	flags.BoolVarP(&r.doc, "doc", "d", false, "Show the documentation of all runners, or of one module or function")
	flags.BoolVar(&r.request.Async, "async", false, "Start the run and do not wait")
	flags.BoolVar(&r.quiet, "quiet", false, "Do not print the result")
	flags.StringVar(&r.request.JID, "jid", "", "Give the run this `id`")
	flags.Bool("show-jid", false, "Print the run's id")
	r.Overrides("show-jid", "show_jid")
	remote.DurationFlag(r.Command, new(time.Duration), "timeout", "t", "Accepted and unused: give a runner timeout=`seconds`")
	r.Accept("skip-grains")
	r.AddArgumentFlags()
	r.AddOutputFlags()
	remote.AddLoginFlags(r.Command)
	return r.Command.Command
}

func (r *command) run(_ *cli.Command, args []string) error {
	if r.doc && len(args) > 1 {
		return cli.Usagef("You can only get documentation for one method at one time")
	}
	if r.request.JID != "" && !proto.ValidJID(r.request.JID) {
		return cli.Usagef("'%s' is not a valid JID", r.request.JID)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	master := filepath.Join(filepath.Dir(self), "salt-master")
	if !r.doc && len(args) > 0 && args[0] == compatFunction {
		return r.checkCompat(master, args[1:])
	}
	return remote.Open(r.Command, func(ctx context.Context, s remote.Session) error {
		s.Master.Standalone = []string{master, "-c", s.Config.Dir, "--standalone"}
		switch {
		case r.doc || len(args) == 0:
			return printDocs(ctx, s, strings.Join(args, ""))
		case args[0] == eventFunction:
			return r.followEvents(ctx, s, args[1:])
		}
		r.request.Fun, r.request.Arg = args[0], fn.JoinArgs(r.ParseArgs(args[1:]))
		return r.call(ctx, s)
	})
}

func (r *command) call(ctx context.Context, s remote.Session) error {
	var started client.Started
	observer := client.RunObserver{Started: func(run client.Started) error {
		if started = run; s.ShowJID {
			s.Linef("jid: %s", run.JID)
		}
		return s.Flush()
	}}
	if !r.quiet && cli.IsTerminal(r.ErrOrStderr()) {
		observer.Progress = func(event client.Event) error {
			r.PrintErr(progressLine(&s.Options, strings.TrimPrefix(event.Tag, started.Tag+"/"), event.Data))
			return nil
		}
	}
	result, err := s.Master.Run(ctx, r.request, observer)
	switch {
	case errors.Is(err, context.Canceled) && started.JID != "":
		return cli.Exit{Code: cli.ExitFailure, Message: fmt.Sprintf("\nExiting gracefully on Ctrl-c\n"+
			"A run on a running master goes on. To see its result later: salt-run jobs.lookup_jid %s\n"+
			"To stop an orchestration before its next step: salt-run state.soft_kill %[1]s", started.JID)}
	case err != nil:
		return err
	case r.request.Async:
		r.PrintErrln("[WARNING ] Running in asynchronous mode. Results of this execution may be collected by attaching to " +
			"the master event bus or by examining the master job cache, if configured. " +
			"This execution is running under tag salt/run/" + result.JID)
		return nil
	}
	if !r.quiet {
		data, outputter := presentation(result)
		if outputter == "" && s.Output == "highstate" {
			outputter = s.Output
		}
		s.Print(data, outputter, 0)
	}
	return cli.ExitWith(exitCode(result))
}

// presentation honours a return that names its own outputter.
func presentation(result client.RunResult) (data any, outputter string) {
	dict, _ := result.Value.(*value.Dict)
	switch {
	case dict.Text("outputter") == "":
		return result.Value, result.Outputter
	case dict.Len() == 2 && dict.Has("data"):
		return dict.Get("data"), dict.Text("outputter")
	}
	return dict, dict.Text("outputter")
}

func exitCode(result client.RunResult) int {
	dict, _ := result.Value.(*value.Dict)
	switch {
	case result.Retcode != 0:
		return result.Retcode
	case dict.Has("retcode"):
		return int(dict.Int("retcode"))
	}
	return int(dict.Dict("data").Int("retcode"))
}

// printDocs shows the functions that a module, a name or a glob selects.
func printDocs(ctx context.Context, s remote.Session, wanted string) error {
	result, err := s.Master.Run(ctx, client.RunRequest{Fun: "doc.runner", Arg: value.NewList(0)}, client.RunObserver{})
	if err != nil {
		return err
	}
	docs, ok := result.Value.(*value.Dict)
	if !ok {
		return errors.New(value.Str(result.Value))
	}
	docs.Set(eventFunction, eventHelp())
	for name, text := range docs.Sorted().Named() {
		if wanted == "" || pattern.MatchGlob(wanted, name) || strings.HasPrefix(name, strings.TrimSuffix(wanted, ".")+".") {
			s.Linef("%s:\n%s", name, value.Str(text))
		}
	}
	return nil
}
