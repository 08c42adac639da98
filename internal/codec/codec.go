// Package codec turns values into msgpack, YAML and JSON and back, by the
// rules that Salt and its Python libraries follow.
//
// Every reader is safe on untrusted input: depth and size are bounded. Every
// writer accepts any value, and cuts cycles with a marker.
package codec

import (
	"fmt"
	"slices"

	"brine/internal/value"
)

const (
	// MaxDepth is how deeply containers may nest, in readers and writers alike.
	MaxDepth = 512
	// maxValues bounds what one document may hold, since a one-byte container takes fifty in memory.
	maxValues = 10_000_000
)

var tooDeep = fmt.Sprintf("nested more than %d levels deep", MaxDepth)

// SyntaxError is YAML or JSON that cannot be read. Line and Column count from
// one, and are zero when unknown.
type SyntaxError struct {
	Line, Column int
	Problem      string
}

func (e *SyntaxError) Error() string {
	switch {
	case e.Line == 0:
		return e.Problem
	case e.Column == 0:
		return fmt.Sprintf("%s; line %d", e.Problem, e.Line)
	}
	return fmt.Sprintf("%s; line %d, column %d", e.Problem, e.Line, e.Column)
}

// Trail is the chain of containers that a writer is inside. Templates can
// build cycles, so whatever walks a value enters each container through one.
type Trail []any

// Enter steps into a container. Where that would close a cycle or pass
// MaxDepth it does not, and returns the text to write instead.
func (t *Trail) Enter(container any) (marker string, ok bool) {
	if len(*t) >= MaxDepth || slices.Contains(*t, container) {
		return "<Recursion on " + value.TypeName(container) + ">", false
	}
	*t = append(*t, container)
	return "", true
}

// Leave steps out of the container last entered.
func (t *Trail) Leave() { *t = (*t)[:len(*t)-1] }
