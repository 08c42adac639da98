package jinja

import "fmt"

// Kind sorts errors as Jinja2's exception classes do.
type Kind uint8

// The kinds of error.
const (
	KindSyntax    Kind = iota // the template cannot be read, or misuses Jinja
	KindUndefined             // an undefined value was used
	KindValue                 // an operation failed, as it would in Python
	KindLimit                 // a budget ran out, or the render was cancelled
	KindHost                  // a function of the caller failed
)

// Place is a line of a file. File is nil in an error from Compile.
type Place struct {
	File *File
	Line int
}

// Error is a failed compilation or render.
type Error struct {
	Kind Kind
	Err  error
	Place
	// Chain lists the imports, includes and calls that led here, innermost first.
	Chain []Place
}

func (e *Error) Error() string { return fmt.Sprintf("%v; line %d", e.Err, e.Line) }

func (e *Error) Unwrap() error { return e.Err }

// catch turns the panic by which the engine unwinds into an error.
func catch(err *error) {
	switch failure := recover().(type) {
	case nil:
	case *Error:
		*err = failure
	default:
		panic(failure)
	}
}

func syntaxError(line int, format string, args ...any) *Error {
	return &Error{Kind: KindSyntax, Err: fmt.Errorf(format, args...), Place: Place{Line: line}}
}

// Abort ends the render with err, at the place being evaluated.
func (s *State) Abort(kind Kind, err error) { panic(s.errorHere(kind, err)) }

// Fail ends the render because an operation cannot be done.
func (s *State) Fail(format string, args ...any) { panic(s.errorf(format, args...)) }

// Check ends the render if err is not nil.
func (s *State) Check(err error) {
	if err != nil {
		s.Abort(KindValue, err)
	}
}

func (s *State) errorf(format string, args ...any) *Error {
	return s.errorHere(KindValue, fmt.Errorf(format, args...))
}

func (s *State) errorHere(kind Kind, err error) *Error {
	const longestChain = 20
	e := &Error{Kind: kind, Err: err, Place: s.here}
	for i := len(s.callers) - 1; i >= 0 && len(e.Chain) < longestChain; i-- {
		if n := len(e.Chain); n == 0 || e.Chain[n-1] != s.callers[i] {
			e.Chain = append(e.Chain, s.callers[i])
		}
	}
	return e
}
