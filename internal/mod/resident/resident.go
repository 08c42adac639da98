// Package resident declares functions that act on the running minion's memory,
// so that salt-call passes them on to the daemon.
package resident

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/state"
	"brine/internal/value"
)

// Daemon runs a function in the running minion. It is nil in the minion itself.
// When none runs, its error wraps that of the socket.
type Daemon func(ctx context.Context, fun string, args []any, kwargs *value.Dict) (any, error)

// Reach says what a function does when no minion runs.
type Reach bool

// A function either fails then, or works on the configuration files.
const (
	NeedsDaemon Reach = true
	AlsoAlone   Reach = false
)

// Def is fn.Def for a function that runs in the daemon. If A has a method
// Stays() bool that is true, the call is not passed on.
func Def[A, R any](daemon Daemon, reach Reach, name, doc string, f func(context.Context, fn.Call, A) (R, error)) fn.Func {
	return fn.Def(name, doc, func(ctx context.Context, call fn.Call, a A) (any, error) {
		if choice, ok := any(a).(interface{ Stays() bool }); daemon == nil || ok && choice.Stays() {
			return f(ctx, call, a)
		}
		result, err := daemon(ctx, name, nil, bind.Dict(a))
		switch {
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ECONNREFUSED):
			return result, err
		case reach == NeedsDaemon:
			return nil, errors.New("salt-minion is not running")
		}
		return f(ctx, call, a)
	})
}

// Answer is the result of a function that changes something.
type Answer struct {
	Comment any         `salt:"comment"`
	Result  bool        `salt:"result"`
	Changes *value.Dict `salt:"changes,omitempty"`
}

// Done is the answer of a function that has succeeded.
func Done(format string, args ...any) (Answer, error) {
	return Answer{Result: true, Comment: fmt.Sprintf(format, args...)}, nil
}

// Refuse is the answer of a function that will not do what it was asked.
func Refuse(format string, args ...any) (Answer, error) {
	return Answer{Comment: fmt.Sprintf(format, args...)}, nil
}

// Ask calls a function by name on behalf of a state. A refusal is an error.
func Ask(ctx context.Context, funcs *fn.Registry, call fn.Call, fun string, kwargs *value.Dict) (Answer, error) {
	var answer Answer
	result, err := funcs.Call(ctx, call, fun, nil, kwargs)
	if err == nil {
		err = bind.Into(result.Value, &answer)
	}
	if err == nil && !answer.Result {
		err = errors.New(value.Str(answer.Comment))
	}
	return answer, err
}

// Plan is the plan of a state that calls one function, which is first tried with test=True.
func Plan(ctx context.Context, funcs *fn.Registry, call fn.Call, fun string, kwargs *value.Dict, done string) (state.Plan, error) {
	trial := kwargs.Copy()
	trial.Set("test", true)
	forecast, err := Ask(ctx, funcs, call, fun, trial)
	return state.Plan{Comment: value.Str(forecast.Comment), Changes: forecast.Changes, Apply: func(ctx context.Context) (state.Done, error) {
		answer, err := Ask(ctx, funcs, call, fun, kwargs)
		return state.Done{Comment: done, Changes: answer.Changes}, err
	}}, err
}

// Dump is the YAML in which beacons and schedules are listed and saved.
func Dump(option string, entries any) string {
	return codec.DumpYAML(value.DictOf(option, entries), codec.YAMLOptions{SortKeys: true})
}

// Save writes a file of minion.d. A new one is private, since arguments may hold secrets.
func Save(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(text), atomicfile.Options{Perm: 0o600})
}
