// Package target parses Salt's target expressions and matches minions against them.
package target

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"brine/internal/pattern"
	"brine/internal/value"
)

// Answer is the result of a match. Unknown means that a fact which the target
// needs is missing; it survives "not", and must never grant access.
type Answer int8

// The answers, ordered so that "and" is min, "or" is max and "not" is negation.
const (
	No Answer = iota - 1
	Unknown
	Yes
)

func (a Answer) String() string { return [...]string{"no", "unknown", "yes"}[a+1] }

func answer(matched bool) Answer {
	if matched {
		return Yes
	}
	return No
}

// Facts is what is known of one minion. A nil dict is unknown; an empty one is known to be empty.
type Facts struct {
	ID             string
	Grains, Pillar *value.Dict

	// deadline is when regular expressions are no longer tried. Zero means never.
	deadline time.Time
}

func late(deadline time.Time) bool { return !deadline.IsZero() && time.Now().After(deadline) }

// Options changes how an expression is read.
type Options struct {
	Delimiter  string // between the keys of a grain or pillar; empty means ":"
	Nodegroups *value.Dict
	// ExactPillar takes every pillar term literally, so that a minion which
	// targets others (mine, peer publishing) cannot guess their pillar by pattern.
	ExactPillar bool
}

// Target is a parsed expression, safe for concurrent use.
type Target struct {
	root node
	// Expression and Kind are the target to publish. Nodegroups are expanded
	// in them, as minions do not know the master's.
	Expression any
	Kind       string

	listed                             []string
	usesGrains, usesPillar, usesRegexp bool
}

// node is one term or operator.
type node interface{ match(Facts) Answer }

// Parse reads a target of the given kind (Salt's tgt_type; empty means glob).
func Parse(expression any, kind string, opts Options) (*Target, error) {
	opts.Delimiter = cmp.Or(opts.Delimiter, ":")
	p := parser{Options: opts, Target: &Target{Expression: expression, Kind: cmp.Or(kind, "glob")}}
	var err error
	switch p.Kind {
	case "nodegroup":
		p.Kind, p.Expression = "compound", "N@"+value.Str(expression)
		p.root, err = p.compound([]string{"N@" + value.Str(expression)})
	case "compound", "compound_pillar_exact":
		p.ExactPillar = p.ExactPillar || kind != "compound"
		p.root, err = p.compound(wordsOf(expression))
	default:
		p.root, err = p.term(p.Kind, expression, p.Delimiter)
	}
	if err != nil {
		return nil, fmt.Errorf("invalid %s target %.200q: %w", cmp.Or(kind, "glob"), value.Str(expression), err)
	}
	return p.Target, nil
}

// Match says whether the minion is targeted. A regular expression that takes too long gives Unknown.
func (t *Target) Match(facts Facts) Answer {
	if t.usesRegexp {
		facts.deadline = time.Now().Add(pattern.TimeLimit)
	}
	return t.root.match(facts)
}

// UsesRegexp reports whether Match may be slow.
func (t *Target) UsesRegexp() bool { return t.usesRegexp }

// UsesGrains reports whether Match may read Facts.Grains.
func (t *Target) UsesGrains() bool { return t.usesGrains }

// UsesPillar reports whether Match may read Facts.Pillar.
func (t *Target) UsesPillar() bool { return t.usesPillar }

// IDs returns the only minions that can match, sorted, if the target names
// them. Each must still pass Match, as in "web1 and G@os:Debian".
func (t *Target) IDs() ([]string, bool) {
	ids, ok := candidates(t.root)
	slices.Sort(ids)
	return slices.Compact(ids), ok
}

// Listed returns the ids that list terms ask for. Salt reports those that have no key as missing.
func (t *Target) Listed() []string {
	deadline := time.Now().Add(pattern.TimeLimit)
	return slices.DeleteFunc(slices.Clone(t.listed), func(id string) bool { return t.root.match(Facts{ID: id, deadline: deadline}) == No })
}

func candidates(n node) (ids []string, ok bool) {
	switch t := n.(type) {
	case idGlob:
		if t.Literal() {
			return []string{string(t.Glob)}, true
		}
	case idList:
		return slices.Clone(t), true
	case allOf:
		for _, operand := range t {
			if ids, ok := candidates(operand); ok {
				return ids, true
			}
		}
	case anyOf:
		for _, operand := range t {
			more, ok := candidates(operand)
			if !ok {
				return nil, false
			}
			ids = append(ids, more...)
		}
		return ids, true
	}
	return nil, false
}

func wordsOf(expression any) []string {
	if list, ok := expression.(*value.List); ok {
		return list.Strings()
	}
	return strings.Fields(value.Str(expression))
}
