package fn

import (
	"errors"
	"fmt"

	"brine/internal/bind"
	"brine/internal/value"
)

// InvocationError is a call whose arguments bind but make no sense: Salt's SaltInvocationError.
type InvocationError struct {
	Message string
}

func (e *InvocationError) Error() string { return e.Message }

// Invalidf returns an *InvocationError.
func Invalidf(format string, args ...any) error {
	return &InvocationError{Message: fmt.Sprintf(format, args...)}
}

// Outcome is what a job reports for a call: an error becomes Salt's text, and
// a mapping whose "result" or "success" is false counts as a failure.
func Outcome(name string, result Result, err error) Result {
	if err != nil {
		return Result{Value: describe(name, err), Retcode: 1, Outputter: "nested"}
	}
	if dict, ok := result.Value.(*value.Dict); ok && result.Retcode == 0 {
		for _, key := range []string{"result", "success"} {
			if verdict, present := dict.Lookup(key); present && !value.Truth(verdict) {
				result.Retcode = 1
			}
		}
	}
	return result
}

func describe(name string, err error) string {
	if missing, ok := errors.AsType[*NotAvailableError](err); ok && missing.Name == name {
		return missing.Error()
	}
	if _, ok := errors.AsType[*bind.ArgError](err); ok {
		return fmt.Sprintf("Passed invalid arguments to %s: %v", name, err)
	}
	if _, ok := errors.AsType[*InvocationError](err); ok {
		return fmt.Sprintf("ERROR executing '%s': %v", name, err)
	}
	return "ERROR: " + err.Error()
}
