// Package test holds test.*: functions and states that try out a minion and a state tree.
package test

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"time"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/clock"
	"brine/internal/value"
)

// Module is the test module.
type Module struct {
	funcs *fn.Registry
}

// New returns the module. funcs is what test.cross_test and test.try call into.
func New(funcs *fn.Registry) *Module { return &Module{funcs: funcs} }

// Funcs lists the execution functions.
func (m *Module) Funcs() []fn.Func {
	report := fn.Def("test.versions_report", "Describe the versions in use, as text.", versionsReport)
	hash := fn.Def("test.random_hash", "Return the digest of a random number.", randomHash)
	arg := fn.Def("test.arg", "Return the arguments as they arrived.", echoArgs)
	return []fn.Func{
		fn.Def("test.ping", "Return True, to show that the minion answers.", constant(true)),
		fn.Def("test.true", "Return True.", constant(true)),
		fn.Def("test.false", "Return False.", constant(false)),
		fn.Def("test.echo", "Return the text.", echo),
		fn.Def("test.outputter", "Return the data, to try an outputter.", outputter),
		fn.Def("test.sleep", "Wait, then return True.", sleep),
		fn.Def("test.rand_sleep", "Wait a random time, then return True.", randSleep),
		fn.Def("test.version", "Return the version of Salt whose behaviour the minion has.", version),
		fn.Def("test.versions_information", "Describe the versions in use.", versionsInformation),
		report, report.Alias("test.versions"),
		hash, hash.Alias("test.rand_str"),
		arg, arg.Alias("test.arg_clean"),
		fn.Def("test.kwarg", "Return the keyword arguments.", echoKwargs),
		fn.Def("test.arg_type", "Return the types of the arguments.", argType),
		fn.Def("test.arg_repr", "Return the arguments in Python's notation.", argRepr),
		fn.Def("test.get_opts", "Return the minion's configuration.", getOpts),
		fn.Def("test.opts_pkg", "Return the minion's configuration and grains.", optsPkg),
		fn.Def("test.attr_call", "Return the grains.", attrCall),
		fn.Def("test.conf_test", "Return the option test.foo.", confTest),
		fn.Def("test.fib", "Return a Fibonacci number and the seconds that it took.", fib),
		fn.Def("test.collatz", "Return a Collatz sequence and the seconds that it took.", collatz),
		fn.Def("test.retcode", "Return True with the given return code.", retcode),
		fn.Def("test.exception", "Fail with the message.", exception),
		fn.Def("test.raise_exception", "Fail with the name of an exception and its arguments.", raiseException),
		fn.Def("test.assertion", "Fail unless the value is true.", assertion),
		fn.Def("test.cross_test", "Call another function.", m.crossTest),
		fn.Def("test.try", "Call another function, and return None if it fails.", m.try),
	}
}

func constant(answer bool) func(context.Context, fn.Call, fn.None) (bool, error) {
	return func(context.Context, fn.Call, fn.None) (bool, error) { return answer, nil }
}

func echo(_ context.Context, _ fn.Call, a struct {
	Text any `salt:"text,required"`
}) (any, error) {
	return a.Text, nil
}

func outputter(_ context.Context, _ fn.Call, a struct {
	Data any `salt:"data,required"`
}) (any, error) {
	return a.Data, nil
}

func sleep(ctx context.Context, _ fn.Call, a struct {
	Length time.Duration `salt:"length,required" doc:"Seconds."`
}) (bool, error) {
	return true, clock.Sleep(ctx, a.Length)
}

func randSleep(ctx context.Context, _ fn.Call, a struct {
	Max uint32 `salt:"max" default:"60" doc:"The most seconds."`
}) (bool, error) {
	return true, clock.Sleep(ctx, time.Duration(rand.Int64N(int64(a.Max)+1))*time.Second)
}

func version(_ context.Context, call fn.Call, _ fn.None) (any, error) {
	return call.Grains.Get("saltversion"), nil
}

func versionsInformation(_ context.Context, call fn.Call, _ fn.None) (*value.Dict, error) {
	grain := call.Grains.Get
	return value.DictOf(
		"Salt Version", value.DictOf("Salt", grain("saltversion")),
		"Dependency Versions", value.DictOf("Go", runtime.Version()),
		"System Versions", value.DictOf("dist", grain("osfinger"), "machine", grain("cpuarch"),
			"release", grain("kernelrelease"), "system", grain("kernel")),
	), nil
}

func versionsReport(ctx context.Context, call fn.Call, _ fn.None) (string, error) {
	sections, err := versionsInformation(ctx, call, fn.None{})
	var lines []string
	for title := range sections.Named() {
		lines = append(lines, title+":")
		for name, v := range sections.Dict(title).Named() {
			lines = append(lines, fmt.Sprintf("%14s: %s", name, value.Str(v)))
		}
		lines = append(lines, "")
	}
	return strings.Join(lines, "\n"), err
}

func randomHash(_ context.Context, _ fn.Call, a struct {
	Size     uint64 `salt:"size" default:"9999999999" doc:"The largest number."`
	HashType string `salt:"hash_type" default:"sha256"`
}) (string, error) {
	sum, err := fileserver.HashReader(strings.NewReader(strconv.FormatUint(rand.Uint64N(a.Size+1), 10)), a.HashType)
	return sum.Hex, err
}

type anyArgs struct {
	Args   []any       `salt:",args"`
	Kwargs *value.Dict `salt:",kwargs"`
}

func echoArgs(_ context.Context, _ fn.Call, a anyArgs) (*value.Dict, error) {
	return value.DictOf("args", value.TupleOf(a.Args...), "kwargs", a.Kwargs), nil
}

func echoKwargs(_ context.Context, _ fn.Call, a struct {
	Kwargs *value.Dict `salt:",kwargs"`
}) (*value.Dict, error) {
	return a.Kwargs, nil
}

func argType(_ context.Context, _ fn.Call, a anyArgs) (*value.Dict, error) {
	class := func(v any) string { return "<class '" + value.TypeName(v) + "'>" }
	args, kwargs := value.NewList(len(a.Args)), value.NewDict(a.Kwargs.Len())
	for _, item := range a.Args {
		args.Append(class(item))
	}
	for key, item := range a.Kwargs.All() {
		kwargs.Set(key, class(item))
	}
	return value.DictOf("args", args, "kwargs", kwargs), nil
}

func argRepr(_ context.Context, _ fn.Call, a anyArgs) (*value.Dict, error) {
	return value.DictOf("args", value.Repr(value.TupleOf(a.Args...)), "kwargs", value.Repr(a.Kwargs)), nil
}

func getOpts(_ context.Context, call fn.Call, _ fn.None) (*value.Dict, error) { return call.Opts, nil }

func optsPkg(_ context.Context, call fn.Call, _ fn.None) (*value.Dict, error) {
	opts := call.Opts.Copy()
	opts.Set("grains", call.Grains)
	return opts, nil
}

func attrCall(_ context.Context, call fn.Call, _ fn.None) (*value.Dict, error) {
	return call.Grains, nil
}

func confTest(_ context.Context, call fn.Call, _ fn.None) (any, error) {
	for _, source := range []*value.Dict{call.Opts, call.Grains, call.Pillar} {
		if found, ok := source.Lookup("test.foo"); ok {
			return found, nil
		}
	}
	return "unconfigured", nil
}

func fib(ctx context.Context, _ fn.Call, a struct {
	Num uint64 `salt:"num,required"`
}) (*value.List, error) {
	start, current, next := time.Now(), big.NewInt(0), big.NewInt(1)
	for i := uint64(0); i < a.Num && ctx.Err() == nil; i++ {
		current, next = next, current.Add(current, next)
	}
	return value.TupleOf(current, time.Since(start).Seconds()), ctx.Err()
}

func collatz(_ context.Context, _ fn.Call, a struct {
	Start uint32 `salt:"start,required"`
}) (*value.List, error) {
	if a.Start == 0 {
		return nil, fn.Invalidf("start must be positive")
	}
	start, steps := time.Now(), value.NewList(0)
	for n := uint64(a.Start); n != 1; {
		if steps.Append(n); n%2 == 0 {
			n /= 2
		} else {
			n = 3*n + 1
		}
	}
	return value.TupleOf(steps, time.Since(start).Seconds()), nil
}

func retcode(_ context.Context, _ fn.Call, a struct {
	Code int `salt:"code" default:"42"`
}) (fn.Result, error) {
	return fn.Result{Value: true, Retcode: a.Code}, nil
}

func exception(_ context.Context, _ fn.Call, a struct {
	Message string `salt:"message" default:"Test Exception"`
}) (any, error) {
	return nil, errors.New(a.Message)
}

func raiseException(_ context.Context, _ fn.Call, a struct {
	Name string `salt:"name,required"`
	anyArgs
}) (any, error) {
	return nil, fmt.Errorf("%s: %s", a.Name, strings.Join(value.ListFrom(a.Args).Strings(), ", "))
}

func assertion(_ context.Context, _ fn.Call, a struct {
	Assertion any `salt:"assertion,required"`
}) (any, error) {
	if !value.Truth(a.Assertion) {
		return nil, errors.New("AssertionError")
	}
	return nil, nil
}

func (m *Module) crossTest(ctx context.Context, call fn.Call, a struct {
	Func string `salt:"func,required"`
	Args []any  `salt:"args"`
}) (fn.Result, error) {
	return m.funcs.Call(ctx, call, a.Func, a.Args, nil)
}

func (m *Module) try(ctx context.Context, call fn.Call, a struct {
	Module    string      `salt:"module,required" doc:"The function to call."`
	WantError bool        `salt:"return_try_exception" default:"False" doc:"Return the error's text instead of None."`
	Kwargs    *value.Dict `salt:",kwargs"`
}) (any, error) {
	result, err := m.funcs.Call(ctx, call, a.Module, nil, a.Kwargs)
	if err != nil && a.WantError {
		return err.Error(), nil
	}
	return result.Value, nil
}
