// Package fn declares the functions that users call by name: execution
// modules, runners and wheel functions.
package fn

import (
	"context"
	"reflect"

	"brine/internal/bind"
	"brine/internal/value"
)

// Func is a declared function.
type Func struct {
	Name string
	Doc  string
	// Outputter is how the result prints unless the user chooses; empty means nested.
	Outputter string

	args reflect.Type
	run  func(ctx context.Context, call Call, args []any, kwargs *value.Dict) (any, error)
}

// Result is what a call gave. A function returns one itself only to set Retcode or Outputter.
type Result struct {
	Value     any
	Retcode   int
	Outputter string
}

// None is the signature of a function without arguments.
type None struct{}

// Def declares a function. The struct A is its signature (see package bind),
// and its result goes through bind.From.
func Def[A, R any](name, doc string, f func(context.Context, Call, A) (R, error)) Func {
	return Func{
		Name: name,
		Doc:  doc,
		args: reflect.TypeFor[A](),
		run: func(ctx context.Context, call Call, args []any, kwargs *value.Dict) (any, error) {
			var a A
			if err := bind.Args(&a, args, kwargs); err != nil {
				return nil, err
			}
			return f(ctx, call, a)
		},
	}
}

// PrintedBy returns the function with a default outputter.
func (f Func) PrintedBy(outputter string) Func {
	f.Outputter = outputter
	return f
}

// Alias returns the function under another name.
func (f Func) Alias(name string) Func {
	f.Doc, f.Name = "Another name for "+f.Name+".", name
	return f
}

// Signature describes the function's arguments.
func (f Func) Signature() *bind.Signature { return bind.SignatureOf(f.args) }

// Call binds the arguments and runs the function.
func (f Func) Call(ctx context.Context, call Call, args []any, kwargs *value.Dict) (Result, error) {
	returned, err := f.run(ctx, call, args, kwargs)
	if err != nil {
		return Result{}, err
	}
	result, explicit := returned.(Result)
	if !explicit {
		result.Value = returned
	}
	result.Value = bind.From(result.Value)
	if result.Outputter == "" {
		result.Outputter = f.Outputter
	}
	return result, nil
}
