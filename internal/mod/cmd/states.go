package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// States lists the state functions.
func (m *Module) States() []state.Func {
	command := state.Def("cmd.run", "Run a command in a shell.", m.runState)
	script := state.Def("cmd.script", "Fetch a script and run it.", m.scriptState)
	return []state.Func{
		command.OnWatch(command),
		script.OnWatch(script),
		state.Def("cmd.wait", "Run a command when a watched state changes.", wait[runStateArgs]).OnWatch(command),
		state.Def("cmd.watch", "Another name for cmd.wait.", wait[runStateArgs]).OnWatch(command),
		state.Def("cmd.wait_script", "Run a script when a watched state changes.", wait[scriptStateArgs]).OnWatch(script),
	}
}

func wait[A any](context.Context, fn.Call, A) (state.Plan, error) { return state.Plan{}, nil }

type runStateArgs struct {
	Name string `salt:"name,required" doc:"The command."`
	options
	Stateful      stateful `salt:"stateful" doc:"The command says on its last line whether it changed anything. A test_name in a list names a command for test=True."`
	IgnoreTimeout bool     `salt:"ignore_timeout" default:"False" doc:"Count a timeout as success."`
}

func (m *Module) runState(ctx context.Context, call fn.Call, a runStateArgs) (state.Plan, error) {
	a.PythonShell, call.Unmasked = cmp.Or(a.PythonShell, new(true)), true
	name := a.Stateful.name(call, a.Name)
	return a.plan(ctx, call, a.Stateful, state.Plan{
		Comment: `Command "` + name + `" would have been executed`,
		Changes: value.DictOf("cmd", name),
		Apply: func(ctx context.Context) (state.Done, error) {
			o, err := m.runLine(ctx, call, line{text: name}, a.options)
			if o.timedOut && a.IgnoreTimeout {
				o.Retcode = new(0)
			}
			return report(`Command "`+name+`" run`, o, err)
		},
	})
}

type scriptStateArgs struct {
	Name     string   `salt:"name,required" doc:"The script's URL and arguments, unless source is given."`
	Source   string   `salt:"source"`
	Stateful stateful `salt:"stateful" doc:"As for cmd.run."`
	scriptOptions
}

func (m *Module) scriptState(ctx context.Context, call fn.Call, a scriptStateArgs) (state.Plan, error) {
	call.Unmasked = true
	name := a.Stateful.name(call, a.Name)
	first, rest, _ := strings.Cut(name, " ")
	if a.Args.text == "" {
		a.Args = line{text: rest}
	}
	source := cmp.Or(a.Source, first)
	return a.plan(ctx, call, a.Stateful, state.Plan{
		Comment: "Command '" + name + "' would have been executed",
		Apply: func(ctx context.Context) (state.Done, error) {
			o, err := m.runScript(ctx, call, source, a.scriptOptions)
			if o.CacheError {
				return report(fmt.Sprintf("Unable to cache script %s from saltenv '%s'", source, a.saltenv(call)), o, nil)
			}
			return report("Command '"+name+"' run", o, err)
		},
	})
}

func report(comment string, o outcome, err error) (state.Done, error) {
	if err != nil {
		return state.Done{}, err
	}
	return state.Done{Comment: comment, Changes: bind.Dict(o), Failed: o.failed()}, nil
}

// plan adds to a command's plan the checks and the stateful protocol that both states share.
func (opts options) plan(ctx context.Context, call fn.Call, protocol stateful, plan state.Plan) (state.Plan, error) {
	if opts.Env.malformed {
		return state.Plan{}, errors.New("Invalidly-formatted 'env' parameter. See documentation.")
	}
	execute := plan.Apply
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		if opts.Cwd != "" && !isDir(opts.Cwd) {
			return state.Done{}, fmt.Errorf(`Desired working directory "%s" is not available`, opts.Cwd)
		}
		done, err := execute(ctx)
		if err == nil && protocol.on {
			return reinterpret(done)
		}
		return done, err
	}
	if protocol.on {
		plan.Comment, plan.Changes = "", nil
	}
	if !call.Test || protocol.testName == "" {
		return plan, nil
	}
	// The test command is the user's own forecast, so it does run.
	done, err := plan.Apply(ctx)
	if plan.Comment, plan.Changes, plan.Failed = done.Comment, done.Changes, done.Failed; done.Changes.Len() == 0 {
		plan.Apply = nil
	}
	return plan, err
}
