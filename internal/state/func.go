package state

import (
	"context"
	"fmt"
	"reflect"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/value"
)

// Plan is what a state function found. Only the engine calls Apply, so
// test=True and prereq need no second code path.
type Plan struct {
	// Comment and Changes are the result when Apply is nil, and the forecast
	// (with a result of None) when Apply is set but the run is a test.
	Comment string
	Changes *value.Dict
	// Warnings are kept whether or not Apply runs.
	Warnings []string
	// Name replaces the state's name in the result, when set.
	Name string
	// Apply makes the change. It is nil when nothing needs doing.
	Apply func(ctx context.Context) (Done, error)
}

// Done is what Apply did. When Apply also returns an error, the state fails
// with the error as its comment, and Changes says how far it got.
type Done struct {
	Comment string
	Changes *value.Dict
	// Failed fails the state with Comment.
	Failed bool
	// Extra holds further top-level keys of the result, such as an orchestration step's __jid__.
	Extra *value.Dict
}

// Unchanged is the plan of a state that is already as it should be.
func Unchanged(format string, args ...any) Plan { return Plan{Comment: fmt.Sprintf(format, args...)} }

// Func is a declared state function.
type Func struct {
	Name string
	Doc  string

	args  reflect.Type
	plan  func(ctx context.Context, call fn.Call, kwargs *value.Dict) (Plan, error)
	watch *Func
}

// Def declares a state function. The struct A is its signature (see package
// bind). An error fails the state, with its text as the comment. Arguments
// that A neither names nor collects are ignored with a warning.
func Def[A any](name, doc string, f func(context.Context, fn.Call, A) (Plan, error)) Func {
	return Func{
		Name: name,
		Doc:  doc,
		args: reflect.TypeFor[A](),
		plan: func(ctx context.Context, call fn.Call, kwargs *value.Dict) (Plan, error) {
			var a A
			if err := bind.Args(&a, nil, kwargs); err != nil {
				return Plan{}, err
			}
			return f(ctx, call, a)
		},
	}
}

// OnWatch gives the state its answer to watch and listen: Salt's mod_watch.
// The handler gets those of the state's arguments that its signature takes.
func (f Func) OnWatch(handler Func) Func {
	f.watch = &handler
	return f
}

// Signature describes the state's arguments.
func (f Func) Signature() *bind.Signature { return bind.SignatureOf(f.args) }

// Plan binds the arguments and inspects the system.
func (f Func) Plan(ctx context.Context, call fn.Call, kwargs *value.Dict) (Plan, error) {
	return f.plan(ctx, call, kwargs)
}
