// Package cmd runs the commands and scripts that users write.
package cmd

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/render"
	"brine/internal/value"
)

// Module is the cmd execution and state module.
type Module struct {
	files    *fileserver.Client
	renderer *render.Renderer
	policy   Policy
}

// New returns the module.
func New(files *fileserver.Client, renderer *render.Renderer, policy Policy) *Module {
	return &Module{files: files, renderer: renderer, policy: policy}
}

// Funcs lists the execution functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("cmd.run", "Run a command and return its output, standard error included.", m.run),
		fn.Def("cmd.shell", "Run a command in a shell and return its output.", m.shell),
		fn.Def("cmd.run_all", "Run a command and return its PID, exit status and both outputs.", m.returning(func(o outcome) any { return o })),
		fn.Def("cmd.run_stdout", "Run a command and return its standard output.", m.returning(func(o outcome) any { return o.Stdout })),
		fn.Def("cmd.run_stderr", "Run a command and return its standard error.", m.returning(func(o outcome) any { return o.Stderr })),
		fn.Def("cmd.retcode", "Run a command and return its exit status.", m.retcode),
		fn.Def("cmd.run_bg", "Start a command in the background and return its PID.", m.runBackground),
		fn.Def("cmd.script", "Fetch a script, run it and return what cmd.run_all does.", m.script),
		fn.Def("cmd.script_retcode", "Fetch a script, render it with Jinja, run it and return its exit status.", m.scriptRetcode),
		fn.Def("cmd.exec_code", "Run code with an interpreter and return its standard output.", m.execCode(func(o outcome) any { return o.Stdout })),
		fn.Def("cmd.exec_code_all", "Run code with an interpreter and return what cmd.run_all does.", m.execCode(func(o outcome) any { return o })),
		fn.Def("cmd.which", "Return the path of a program, or None.", which),
		fn.Def("cmd.which_bin", "Return the path of the first of several programs that exists, or None.", whichBin),
		fn.Def("cmd.has_exec", "Tell whether a program exists.", hasExec),
		fn.Def("cmd.shells", "List the login shells in /etc/shells.", shells),
	}
}

type runArgs struct {
	Cmd line `salt:"cmd,required" doc:"A command line, or a list of its words."`
	options
	RaiseErr bool        `salt:"raise_err" default:"False" doc:"Make a non-zero status an error of cmd.run."`
	Ignored  *value.Dict `salt:",kwargs"`
}

func (m *Module) run(ctx context.Context, call fn.Call, a runArgs) (fn.Result, error) {
	if a.RedirectStderr == nil {
		a.RedirectStderr = new(true)
	}
	o, err := m.runLine(ctx, call, a.Cmd, a.options)
	if err == nil && a.RaiseErr && !a.IgnoreRetcode && o.failed() {
		err = errors.New(o.Stdout)
	}
	return a.result(o, o.Stdout), err
}

func (m *Module) shell(ctx context.Context, call fn.Call, a runArgs) (fn.Result, error) {
	if a.PythonShell == nil {
		a.PythonShell = new(true)
	}
	return m.run(ctx, call, a)
}

func (m *Module) returning(part func(outcome) any) func(context.Context, fn.Call, runArgs) (fn.Result, error) {
	return func(ctx context.Context, call fn.Call, a runArgs) (fn.Result, error) {
		o, err := m.runLine(ctx, call, a.Cmd, a.options)
		return a.result(o, part(o)), err
	}
}

func (m *Module) retcode(ctx context.Context, call fn.Call, a runArgs) (fn.Result, error) {
	a.RedirectStderr = new(true)
	o, err := m.runLine(ctx, call, a.Cmd, a.options)
	return a.result(o, o.status()), err
}

// backgroundArgs shadow three options, which Salt's cmd.run_bg takes in another order.
type backgroundArgs struct {
	Cmd   line   `salt:"cmd,required" doc:"A command line, or a list of its words."`
	Cwd   string `salt:"cwd" doc:"The working directory. By default, the user's home."`
	Runas string `salt:"runas" doc:"The user to run as, with that user's login environment."`
	Group string `salt:"group,last" doc:"The group to run as."`
	options
	Ignored *value.Dict `salt:",kwargs"`
}

func (m *Module) runBackground(ctx context.Context, call fn.Call, a backgroundArgs) (*value.Dict, error) {
	a.options.Cwd, a.options.Runas, a.options.Group, a.Background = a.Cwd, a.Runas, a.Group, true
	o, err := m.runLine(ctx, call, a.Cmd, a.options)
	return value.DictOf("pid", o.PID), err
}

type programArgs struct {
	Cmd string `salt:"cmd,required"`
}

func which(ctx context.Context, call fn.Call, a programArgs) (*string, error) {
	return whichBin(ctx, call, programsArgs{Cmds: []string{a.Cmd}})
}

type programsArgs struct {
	Cmds []string `salt:"cmds,required"`
}

func whichBin(_ context.Context, _ fn.Call, a programsArgs) (*string, error) {
	for _, name := range a.Cmds {
		if path := run.Which(name); path != "" {
			return &path, nil
		}
	}
	return nil, nil
}

func hasExec(_ context.Context, _ fn.Call, a programArgs) (bool, error) {
	return run.Which(a.Cmd) != "", nil
}

func shells(context.Context, fn.Call, fn.None) (paths []string, err error) {
	text, err := os.ReadFile("/etc/shells")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for entry := range strings.Lines(string(text)) {
		if entry = strings.TrimSpace(entry); entry != "" && entry[0] != '#' {
			paths = append(paths, entry)
		}
	}
	return paths, nil
}
