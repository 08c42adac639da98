package bind

import (
	"errors"
	"fmt"
	"strings"

	"brine/internal/value"
)

// Error says where inside a value the binding failed.
type Error struct {
	Path []string
	Err  error
}

func (e *Error) Error() string { return strings.Join(e.Path, ":") + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// ArgError is a call whose arguments do not fit the signature: Python's TypeError.
type ArgError struct {
	Err error
}

func (e *ArgError) Error() string { return e.Err.Error() }

func (e *ArgError) Unwrap() error { return e.Err }

func under(step string, err error) error {
	if inner, ok := errors.AsType[*Error](err); ok {
		return &Error{Path: append([]string{step}, inner.Path...), Err: inner.Err}
	}
	return &Error{Path: []string{step}, Err: err}
}

// Mismatch is the error for a value of the wrong kind. It names only the type,
// because the value may be a secret.
func Mismatch(want string, got any) error {
	return fmt.Errorf("want %s, got %s", want, value.TypeName(got))
}
