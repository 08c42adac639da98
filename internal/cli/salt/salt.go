// Package salt is the command that runs functions on minions.
package salt

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"brine/internal/cli"
	"brine/internal/cli/remote"
	"brine/internal/client"
	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/value"
)

type command struct {
	*cli.Command
	request client.PublishRequest
	target  *remote.TargetFlags

	static, progress, verbose, hideTimeout bool
	doc, preview, dumpConfig, startEvent   bool
	safeLimit                              int
	safeSize, separator                    string
}

// Command returns the salt command.
func Command() *cobra.Command {
	s := new(command)
	s.Command = cli.New("salt [options] '<target>' <function> [arguments]",
		"Run a function on the minions that a target selects, and print their returns.", s.run)
	s.target = remote.AddTargetFlags(s.Command, "ELGPNCIJS")
	flags, request := s.Flags(), &s.request
	remote.DurationFlag(s.Command, &request.Timeout, "timeout", "t", "Ask whether a minion is still working after this many `seconds` (default 5)")
	flags.BoolVarP(&s.static, "static", "s", false, "Print all returns as one document at the end")
	flags.BoolVar(&request.Async, "async", false, "Print the job's id and do not wait")
	flags.BoolVarP(&s.progress, "progress", "p", false, "Show a progress bar and a summary instead of the returns")
	flags.BoolVarP(&s.verbose, "verbose", "v", false, "Print the job's id, and name minions in the summary")
	flags.Bool("show-jid", false, "Print the job's id")
	flags.BoolVar(&s.hideTimeout, "hide-timeout", false, "Name silent minions on standard error, not among the returns")
	flags.Bool("summary", false, "Count the returns at the end")
	flags.IntVar(&request.Subset, "subset", 0, "Run on this `number` of the answering minions, drawn at random")
	flags.StringVarP(&request.Batch, "batch", "b", "", "Run on this `number` or percentage of minions at a time")
	remote.DurationFlag(s.Command, &request.BatchWait, "batch-wait", "", "Wait this many `seconds` after a return before the next minion starts")
	flags.IntVar(&s.safeLimit, "batch-safe-limit", 0, "Run in batches if the target has at least this `number` of minions")
	flags.StringVar(&s.safeSize, "batch-safe-size", "8", "The `size` of those batches")
	flags.BoolVar(&request.Failhard, "failhard", false, "Start no more minions of a batch after a failure")
	flags.BoolVar(&s.preview, "preview-target", false, "List the minions that the target selects, and run nothing")
	flags.BoolVarP(&s.doc, "doc", "d", false, "Show the documentation of a module or function")
	flags.BoolVar(&s.dumpConfig, "config-dump", false, "Print the master's options, without secrets")
	flags.StringVar(&s.separator, "args-separator", ",", "The `text` between the arguments of several functions")
	flags.String("metadata", "", "`YAML` to carry with the job and its returns")
	flags.BoolVar(&s.startEvent, "start-event", false, "Have each minion fire an event when it starts the job")
	flags.StringVar(&request.Ret, "return", "", "The `returners` that Python minions also send their returns to")
	for _, name := range []string{"return_config", "return_kwargs", "module-executors", "executor-opts"} {
		flags.String(name, "", "Passed on to Python minions")
	}
	s.Overrides("show-jid", "show_jid", "summary", "cli_summary")
	s.AddArgumentFlags()
	s.AddOutputFlags()
	remote.AddLoginFlags(s.Command)
	return s.Command.Command
}

func (s *command) run(_ *cli.Command, args []string) error {
	if s.dumpConfig {
		return remote.Open(s.Command, dumpConfig)
	}
	if err := s.compose(args); err != nil {
		return err
	}
	return remote.Open(s.Command, func(ctx context.Context, session remote.Session) error {
		if s.preview {
			return s.previewTarget(ctx, session)
		}
		if s.safeLimit > 1 && s.request.Batch == "" {
			ids, err := session.Master.Match(ctx, s.request.Target)
			if err != nil {
				return err
			}
			if len(ids) >= s.safeLimit {
				session.Linef("\nNOTICE: Too many minions targeted, switching to batch execution.")
				s.request.Batch = s.safeSize
			}
		}
		return s.publish(ctx, session)
	})
}

// compose fills in the request from the positional arguments.
func (s *command) compose(args []string) (err error) {
	if s.doc {
		if len(args) == 0 {
			args = []string{"*"}
		}
		if len(args) < 2 || args[1] != "sys.doc" {
			args = slices.Insert(args, 1, "sys.doc")
		}
		if len(args) > 3 {
			return cli.Usagef("You can only get documentation for one method at one time.")
		}
	}
	if len(args) == 0 || len(args) == 1 && !s.preview {
		if err := s.Help(); err != nil {
			return err
		}
		if len(args) == 0 {
			return cli.Exit{Code: cli.ExitBadInput, Message: "\nCannot execute command without defining a target."}
		}
		return cli.Exit{Code: cli.ExitBadInput, Message: "\nIncomplete options passed."}
	}
	if s.request.Target, err = s.target.Target(args[0]); err != nil || s.preview {
		return err
	}
	s.request.Extra = s.extras()
	names := strings.Split(args[1], ",")
	if len(names) == 1 {
		s.request.Fun, s.request.Arg = args[1], fn.JoinArgs(s.ParseArgs(args[2:]))
		return nil
	}
	groups, err := splitArguments(args[2:], s.separator, len(names))
	s.request.Fun, s.request.Arg = value.ListFrom(names), value.NewList(len(names))
	for _, words := range groups {
		s.request.Arg.Append(fn.JoinArgs(s.ParseArgs(words)))
	}
	return err
}

// extras returns the optional fields of the publish.
func (s *command) extras() *value.Dict {
	extra := value.NewDict(0)
	for _, flag := range []string{"metadata", "return_config", "return_kwargs", "module-executors", "executor-opts"} {
		if text := s.Flags().Lookup(flag).Value.String(); text != "" {
			extra.Set(strings.Replace(strings.ReplaceAll(flag, "-", "_"), "return", "ret", 1), codec.ParseArg(text))
		}
	}
	if s.startEvent {
		extra.Set("start_event", true)
	}
	return extra
}

// splitArguments deals words out to several functions. Separators that stand
// alone do that if there are just enough; otherwise those inside words count too.
func splitArguments(words []string, separator string, functions int) ([][]string, error) {
	alone := 0
	for _, word := range words {
		if word == separator {
			alone++
		}
	}
	groups := [][]string{nil}
	for _, word := range words {
		parts := []string{word}
		if word == separator || alone != functions-1 {
			parts = strings.Split(word, separator)
		}
		for i, part := range parts {
			if i > 0 {
				groups = append(groups, nil)
			}
			if part != "" || word == "" {
				groups[len(groups)-1] = append(groups[len(groups)-1], part)
			}
		}
	}
	switch {
	case len(groups) < functions:
		return nil, cli.Exit{Code: cli.ExitBadInput, Message: "Cannot execute compound command without defining all arguments."}
	case len(groups) > functions:
		return nil, cli.Exit{Code: cli.ExitBadInput, Message: "Cannot execute compound command with more arguments than commands."}
	}
	return groups, nil
}

func (s *command) previewTarget(ctx context.Context, session remote.Session) error {
	ids, err := session.Master.Match(ctx, s.request.Target)
	if err != nil {
		return err
	}
	session.Print(value.ListFrom(ids), "", 0)
	if len(ids) == 0 {
		return remote.ErrNoReturn
	}
	return nil
}

func dumpConfig(_ context.Context, session remote.Session) error {
	session.Print(withoutSecrets(session.Config.Opts), "yaml", 0)
	return nil
}

// withoutSecrets masks each option whose name suggests a secret.
func withoutSecrets(option any) any {
	switch t := option.(type) {
	case *value.List:
		masked := value.NewList(t.Len())
		for _, item := range t.Items() {
			masked.Append(withoutSecrets(item))
		}
		return masked
	case *value.Dict:
		masked := value.NewDict(t.Len())
		for key, item := range t.All() {
			name := strings.ToLower(value.Str(key))
			secret := strings.HasSuffix(name, "key") ||
				slices.ContainsFunc([]string{"pass", "secret", "token"}, func(word string) bool { return strings.Contains(name, word) })
			if _, isSwitch := item.(bool); secret && !isSwitch && value.Truth(item) {
				item = "**********"
			}
			masked.Set(key, withoutSecrets(item))
		}
		return masked
	}
	return option
}
