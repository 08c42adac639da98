package jinja

import (
	"context"
	"fmt"
	"runtime"

	"brine/internal/value"
)

// The limits of a template.
const (
	// DefaultMaxSteps is a few seconds of work.
	DefaultMaxSteps = 50_000_000
	// MaxText bounds a template, its output and each string, in bytes.
	MaxText = 64 << 20
	// MaxItems bounds each list and dict.
	MaxItems = 2_000_000
	// MaxCallDepth bounds the nesting of macros, includes, imports and recursive loops.
	MaxCallDepth = 256

	maxNesting    = 100 // of brackets and blocks in the source
	maxHeight     = 500
	maxTokens     = 2_000_000
	maxParameters = 255
	maxDataDepth  = 500
	maxRange      = 100_000 // as in Jinja2's sandbox
	maxDigits     = 4300    // as in Python
	maxIntBits    = 1 << 16
	maxKept       = 256 << 20
	maxOrigins    = 1 << 20
)

// What work costs in steps, besides one for each expression and statement.
const (
	callCost     = 8
	bytesPerStep = 64
	// longRender is the steps after which a render lets others go first.
	longRender = 1 << 20
	// slotSize is the memory that an item is taken to need in a container.
	slotSize = 48
)

func (s *State) exceed(format string, args ...any) { s.Abort(KindLimit, fmt.Errorf(format, args...)) }

// Spend charges work to the render.
func (s *State) Spend(steps int) {
	if s.steps += int64(steps); s.steps > s.nextCheck {
		s.checkBudget()
	}
}

func (s *State) checkBudget() {
	if s.steps > s.opts.MaxSteps {
		s.exceed("the template takes more than %d steps (see render_max_steps)", s.opts.MaxSteps)
	}
	if s.ctx.Err() != nil {
		s.Abort(KindLimit, context.Cause(s.ctx))
	}
	if s.steps > longRender {
		runtime.Gosched() // or each runaway would hold a processor for 10 ms at a time
	}
	s.nextCheck = min(s.steps+4096, s.opts.MaxSteps)
}

// Reserve must come before making a string of this many bytes. Large ones cost
// more, so that the steps also bound the memory that they hold.
func (s *State) Reserve(size int) {
	switch {
	case size > MaxText || size < 0:
		s.exceed("a string is larger than %d MiB", MaxText>>20)
	case size > 1<<20:
		s.Spend(size / 8)
	default:
		s.Spend(size / bytesPerStep)
	}
}

// ReserveItems must come before making a list of this many items.
func (s *State) ReserveItems(count int) {
	if count > MaxItems || count < 0 {
		s.exceed("a list has more than %d items", MaxItems)
	}
	if count < 1<<16 {
		count /= 4
	}
	s.Spend(count)
}

// times multiplies sizes, and gives one past every limit in place of overflowing.
func times(a, b int) int {
	if a <= 0 || b <= 0 {
		return 0
	}
	if a > MaxText/b {
		return MaxText + 1
	}
	return a * b
}

// keep charges for a value that a container now holds on to.
func (s *State) keep(v any) {
	switch t := v.(type) {
	case string:
		s.kept += len(t)
	case value.Bytes:
		s.kept += len(t)
	case *value.List:
		s.kept += slotSize * t.Len()
	case *value.Dict:
		s.kept += slotSize * t.Len()
	}
	if s.kept += slotSize; s.kept > maxKept {
		s.exceed("the template builds more than %d MiB of data", maxKept>>20)
	}
}

// survey is what a walk over a value found.
type survey struct {
	tainted   bool
	undefined *Undefined
	size      int
	// forbidden is a container that the value must not hold.
	forbidden any
}

// inspect must come before anything reads a value to its full depth. It
// charges for that, refuses what is too deep or large to finish, and brings
// the parts of shared data that the template has changed up to date.
func (s *State) inspect(v any) survey {
	var found survey
	s.surveyValue(v, &found, 0)
	return found
}

func (s *State) surveyValue(v any, found *survey, depth int) {
	switch t := v.(type) {
	case nil, bool, int64, float64:
		found.size += 4
	case string:
		found.size += len(t) + 1
	case value.Bytes:
		found.size += len(t) + 1
	case *Undefined:
		if found.undefined == nil && !t.lenient {
			found.undefined = t
		}
	case *value.List:
		s.surveyContainer(v, t.Len(), found, depth)
		for i, item := range t.Items() {
			if current := s.Current(item); s.thawed != nil && !t.Frozen() {
				t.Set(i, current)
				item = current
			}
			s.surveyValue(item, found, depth+1)
		}
	case *value.Dict:
		s.surveyContainer(v, 2*t.Len(), found, depth)
		for key, item := range t.All() {
			if current := s.Current(item); s.thawed != nil && !t.Frozen() {
				t.Set(key, current)
				item = current
			}
			s.surveyValue(key, found, depth+1)
			s.surveyValue(item, found, depth+1)
		}
	case *Set:
		found.tainted = found.tainted || s.tainted[v]
		s.surveyValue(t.members, found, depth+1)
	case *view:
		s.surveyValue(t.list, found, depth)
	case *namespace:
		s.surveyValue(t.fields, found, depth+1)
	case value.Foreign: // marked text, and objects that may lead to some
		found.tainted = found.tainted || s.tainted != nil
	}
	if found.size > 2*MaxText {
		s.exceed("a value is larger than %d MiB", 2*MaxText>>20)
	}
}

func (s *State) surveyContainer(container any, size int, found *survey, depth int) {
	if container == found.forbidden {
		s.Fail("a list or dict cannot contain itself")
	}
	if depth > maxDataDepth {
		s.exceed("data is nested more than %d levels deep", maxDataDepth)
	}
	s.Spend(1 + size/2)
	found.size += 16
	found.tainted = found.tainted || s.tainted[container]
}

// Admit must come before v is put into a container that already exists.
func (s *State) Admit(container, v any) {
	s.keep(v)
	if isContainer(v) {
		s.surveyValue(v, &survey{forbidden: container}, 0)
	}
}

func isContainer(v any) bool {
	switch v.(type) {
	case *value.List, *value.Dict, *Set:
		return true
	}
	return false
}

// RequireFinite ends the render if v is too deep or large to be walked.
func (s *State) RequireFinite(v any) { s.inspect(v) }
