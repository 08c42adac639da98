// Package system restarts and stops the machine.
package system

import (
	"cmp"
	"context"
	"strings"

	"brine/internal/fn"
	"brine/internal/host/run"
)

// Module is the system execution module.
type Module struct{}

// New returns the module.
func New() *Module { return &Module{} }

// Funcs lists the execution functions.
func (*Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("system.reboot", "Restart the machine.", shutdown("-r")),
		fn.Def("system.shutdown", "Shut the machine down.", shutdown("-h")),
		fn.Def("system.halt", "Halt the machine.", func(ctx context.Context, _ fn.Call, _ fn.None) (string, error) { return order(ctx, "halt") }),
		fn.Def("system.poweroff", "Turn the machine off.", func(ctx context.Context, _ fn.Call, _ fn.None) (string, error) { return order(ctx, "poweroff") }),
		fn.Def("system.init", "Change the runlevel.", func(ctx context.Context, _ fn.Call, a initArgs) (string, error) {
			if err := run.Operands("runlevel", a.Runlevel); err != nil {
				return "", err
			}
			return order(ctx, "init", a.Runlevel)
		}),
	}
}

type initArgs struct {
	Runlevel string `salt:"runlevel,required"`
}

type timeArgs struct {
	AtTime string `salt:"at_time" doc:"Minutes from now, or 'hh:mm' with its quotes, since YAML reads 10:30 as 630. By default, now."`
}

func shutdown(mode string) func(context.Context, fn.Call, timeArgs) (string, error) {
	return func(ctx context.Context, _ fn.Call, a timeArgs) (string, error) {
		when := cmp.Or(a.AtTime, "now")
		if err := run.Operands("time", when); err != nil {
			return "", err
		}
		return order(ctx, "shutdown", mode, when)
	}
}

// order lets the tool finish although it is about to stop this process.
func order(ctx context.Context, argv ...string) (string, error) {
	result, err := run.Cmd{Argv: argv}.Finish(ctx)
	return strings.TrimSpace(result.Stdout + result.Stderr), err
}
