package fn

import (
	"context"

	"brine/internal/value"
)

// Registry is the table of functions. The zero value is empty and ready.
type Registry struct {
	Table[Func]
}

// Key is the function's name, for a Table.
func (f Func) Key() string { return f.Name }

// Call runs the named function. An unknown name gives a *NotAvailableError.
func (r *Registry) Call(ctx context.Context, call Call, name string, args []any, kwargs *value.Dict) (Result, error) {
	f, ok := r.Lookup(name)
	if !ok {
		return Result{}, &NotAvailableError{Name: name}
	}
	return f.Call(ctx, call, args, kwargs)
}

// NotAvailableError is a call to a function that does not exist.
type NotAvailableError struct {
	Name string
}

func (e *NotAvailableError) Error() string { return "'" + e.Name + "' is not available." }
