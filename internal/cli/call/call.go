// Package call is the salt-call command.
package call

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"brine/internal/bind"
	"brine/internal/cli"
	"brine/internal/codec"
	"brine/internal/compat"
	"brine/internal/config"
	"brine/internal/daemon"
	"brine/internal/fn"
	"brine/internal/proto"
	"brine/internal/value"
)

// exitUnknownFunction is Python's sys.exit(-1).
const exitUnknownFunction = 255

type flags struct {
	local, grains, doc, skipGrains       bool
	passthrough, metadata, noReturnEvent bool
	fileRoots, pillarRoots               []string
	setMetadata                          string
}

// New returns the command.
func New() *cobra.Command {
	var f flags
	c := cli.New("salt-call [options] <function> [arguments]", "Run an execution function on this minion.", f.run)
	c.AddOutputFlags()
	c.AddArgumentFlags()
	set := c.Flags()
	set.BoolVar(&f.local, "local", false, "Run without a master, from this machine's file and pillar roots.")
	set.BoolVarP(&f.grains, "grains", "g", false, "Print the grains.")
	set.BoolVarP(&f.doc, "doc", "d", false, "Describe a function, a module or all of them.")
	set.BoolVar(&f.doc, "documentation", false, "The same as --doc.")
	set.BoolVar(&f.skipGrains, "skip-grains", false, "Do not collect grains.")
	set.BoolVar(&f.passthrough, "retcode-passthrough", false, "Exit with the function's own return code.")
	set.BoolVar(&f.metadata, "metadata", false, "Print the job's id and return code along with its result.")
	set.StringVar(&f.setMetadata, "set-metadata", "", "Data to keep with the job.")
	set.BoolVar(&f.noReturnEvent, "no-return-event", false, "Do not send the result to the master.")
	set.StringArrayVar(&f.fileRoots, "file-root", nil, "With --local, a directory of the base file root.")
	set.StringArrayVar(&f.pillarRoots, "pillar-root", nil, "With --local, a directory of the base pillar root.")
	set.String("master", "", "The master to use.")
	set.String("id", "", "The minion's id.")
	set.String("cachedir", "", "The cache directory.")
	set.IntP("timeout", "t", 60, "Seconds to wait for the master.")
	set.String("priv", "", "The user to run as.")
	c.Overrides("priv", "user", "master", "master", "id", "id", "cachedir", "cachedir", "timeout", "auth_timeout")
	c.Accept("refresh-grains-cache")
	c.Refuse("return", "", "returners")
	c.Refuse("module-dirs", "m", "Python modules")
	c.Refuse("states-dir", "", "Python state modules")
	c.Refuse("proxyid", "", "proxy minions")
	return c.Command
}

func (f *flags) run(c *cli.Command, args []string) error {
	switch {
	case f.grains && len(args) > 0:
		return cli.Usagef("-g/--grains does not accept any arguments")
	case f.doc && len(args) > 1:
		return cli.Usagef("You can only get documentation for one method at one time")
	case f.grains:
		args, f.noReturnEvent = []string{"grains.items"}, true
	case f.doc:
		args, f.noReturnEvent = append([]string{"sys.doc"}, args...), true
	case len(args) == 0:
		return cli.Usagef("Requires function, --grains or --doc")
	}
	load := config.LoadMinion
	if args[0] == compat.Function { // it reports what would stop any other command
		load, f.noReturnEvent = config.InspectMinion, true
	}
	cfg, err := f.configure(c, load)
	if err != nil {
		return err
	}
	if err := daemon.Become(c.Context(), daemon.Options{Name: c.Name(), User: cfg.User}); err != nil {
		return err
	}
	log, err := cfg.Logger(nil)
	if err != nil {
		return err
	}
	cfg.Warn(log)
	ctx, stop := signal.NotifyContext(c.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends a function that ignores the first
	s, err := open(ctx, cfg, log, args)
	if err != nil {
		return err
	}
	defer s.close()
	if f.skipGrains {
		s.SetGrains(ctx, value.NewDict(0))
	}
	return c.WithPrinter(&cfg.Common, func(out *cli.Printer) error { return f.call(ctx, c, s, out, args[0], args[1:]) })
}

func (f *flags) configure(c *cli.Command, load func(string, *value.Dict) (*config.Minion, error)) (*config.Minion, error) {
	options := c.Options()
	options.Set("__cli", "salt-call")
	if f.local {
		options.Update(value.DictOf("file_client", "local", "local", true))
	}
	for option, dirs := range map[string][]string{"file_roots": f.fileRoots, "pillar_roots": f.pillarRoots} {
		roots := value.ListOf()
		for _, dir := range dirs {
			absolute, err := filepath.Abs(dir)
			if err != nil {
				return nil, err
			}
			roots.Append(absolute)
		}
		if roots.Len() > 0 {
			options.Set(option, value.DictOf("base", roots))
		}
	}
	cfg, err := load(c.ConfigDir, options)
	if err == nil && cfg.FileClient != "local" && len(f.fileRoots)+len(f.pillarRoots) > 0 {
		c.PrintErrln("Warning: --file-root and --pillar-root are ignored without --local")
	}
	return cfg, err
}

// report is a finished call, as --metadata prints it and the master is told of it.
type report struct {
	JID      string   `salt:"jid"`
	Return   any      `salt:"return"`
	Retcode  int      `salt:"retcode"`
	Out      string   `salt:"out,omitempty"`
	ID       string   `salt:"id"`
	Fun      string   `salt:"fun"`
	FunArgs  []string `salt:"fun_args"`
	Metadata any      `salt:"metadata,omitempty"`
}

func (f *flags) call(ctx context.Context, c *cli.Command, s *session, out *cli.Printer, name string, words []string) error {
	args, kwargs := c.ParseArgs(words)
	call := s.NewCall(proto.NewJID(), "")
	call.Published = value.DictOf("fun", name, "pid", os.Getpid(), "jid", call.JID, "tgt", proto.CallerTarget)
	result, err := s.Funcs.Call(ctx, call, name, args, kwargs)
	if err != nil {
		return explain(ctx, s, out, name, err)
	}
	if f.doc {
		for function, help := range result.Value.(*value.Dict).Named() {
			out.Linef("%s:\n%s\n", function, value.Str(help))
		}
		return nil
	}
	result = fn.Outcome(name, result, nil)
	done := report{JID: call.JID, Return: result.Value, Retcode: result.Retcode, Out: result.Outputter, ID: s.Config.ID, Fun: name, FunArgs: words}
	if f.setMetadata != "" {
		done.Metadata = codec.ParseArg(f.setMetadata)
	}
	if f.metadata {
		out.Print(value.DictOf("local", bind.From(done)), "nested", done.Retcode)
	} else {
		out.Print(value.DictOf("local", done.Return), done.Out, done.Retcode)
	}
	if !f.noReturnEvent {
		_ = out.Flush() // Close reports a failure; the user need not wait for the master to read the result
		s.report(ctx, done)
	}
	if f.passthrough || done.Retcode == 0 {
		return cli.ExitWith(done.Retcode)
	}
	return cli.ExitWith(cli.ExitFailure)
}

// explain turns a failed call into Salt's message and exit code.
func explain(ctx context.Context, s *session, out *cli.Printer, name string, err error) error {
	if missing, ok := errors.AsType[*fn.NotAvailableError](err); ok && missing.Name == name {
		similar, _ := s.Funcs.Call(ctx, s.NewCall("", ""), "sys.doc", []any{name + "*"}, nil)
		if docs, _ := similar.Value.(*value.Dict); docs.Len() > 0 {
			docs.Set(name, missing.Error())
			out.Print(value.DictOf("local", docs), "nested", 0)
			return cli.ExitWith(cli.ExitFailure)
		}
		return cli.Exit{Code: exitUnknownFunction, Message: missing.Error()}
	}
	message := fmt.Sprintf("Error running '%s': %v", name, err)
	if _, ok := errors.AsType[*bind.ArgError](err); ok {
		function, _ := s.Funcs.Lookup(name)
		message = fmt.Sprintf("\nPassed invalid arguments: %v.\n\nUsage:\n%s", err, function.Help())
	} else if _, ok := errors.AsType[*fn.InvocationError](err); ok {
		message = err.Error()
	}
	return cli.Exit{Code: cli.ExitFailure, Message: message}
}
