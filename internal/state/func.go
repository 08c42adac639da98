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
	// Failed fails the state with Comment and Changes. Apply is not called.
	Failed bool
	// Undecided gives a result of None although Apply is nil.
	Undecided bool
	// Warnings and Extra (further top-level keys of the result) are kept whether or not Apply runs.
	Warnings []string
	Extra    *value.Dict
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
	// Undecided gives a result of None.
	Undecided bool
	Warnings  []string
	// Extra holds further top-level keys of the result, such as an orchestration
	// step's __jid__. With force_mod_watch, a state answers watch although it changed.
	Extra *value.Dict
}

// Unchanged is the plan of a state that is already as it should be.
func Unchanged(format string, args ...any) Plan { return Plan{Comment: fmt.Sprintf(format, args...)} }

// Func is a declared state function.
type Func struct {
	Name string
	Doc  string

	args   reflect.Type
	plan   func(ctx context.Context, call fn.Call, kwargs *value.Dict) (Plan, error)
	watch  *Func
	strict bool
}

// Def declares a state function. The struct A is its signature (see package
// bind). An error fails the state, with its text as the comment. Arguments
// that A neither names nor collects are ignored with a warning.
//
// The engine's keywords (requisites, onlyif, order, saltenv, runas, __id__,
// __sls__ ...) reach A only through a field of that name, never through
// ",kwargs". A field named check_cmd, runas or umask takes that keyword's work
// over from the engine.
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
// The handler gets those of the state's arguments that its signature takes,
// and can name two more: sfun, the state's function ("running"), and
// __changed__, the watched states that changed, each as "type: id".
func (f Func) OnWatch(handler Func) Func {
	f.watch = &handler
	return f
}

// Strict makes an unknown argument fail the state, as it does in Salt for a
// function without **kwargs.
func (f Func) Strict() Func {
	f.strict = true
	return f
}

// Alias returns the state function under another name.
func (f Func) Alias(name string) Func {
	f.Doc, f.Name = "Another name for "+f.Name+".", name
	return f
}

// Signature describes the state's arguments.
func (f Func) Signature() *bind.Signature { return bind.SignatureOf(f.args) }

// Plan binds the arguments and inspects the system.
func (f Func) Plan(ctx context.Context, call fn.Call, kwargs *value.Dict) (Plan, error) {
	return f.plan(ctx, call, kwargs)
}
