package inventory

import (
	"fmt"
	"slices"
	"time"

	"brine/internal/pattern"
	"brine/internal/pki"
	"brine/internal/target"
	"brine/internal/value"
)

// Query is a target expression and how to read it.
type Query struct {
	Tgt                any
	TgtType, Delimiter string
	// Strict is for a minion's own targets: pillar terms are literal, and unknown facts select nobody.
	Strict bool
}

// Selection is whom a target selects. Each list is sorted.
type Selection struct {
	Target *target.Target
	// Minions match, or may because their facts are unknown.
	Minions []string
	// Recipients also holds those that only cached pillar rules out, since a minion's own may differ.
	Recipients []string
	// Missing are listed ids without an accepted key.
	Missing []string
	// ByID says that the target depends on ids alone.
	ByID bool
}

// ordinaryMatch is the time for each minion that does not count toward a target's limit.
const ordinaryMatch = 5 * time.Millisecond

// Select resolves a target. One that names its minions costs the same in any fleet.
func (v *Inventory) Select(q Query) (Selection, error) {
	parsed, err := v.parse(q)
	if err != nil {
		return Selection{}, err
	}
	selected := Selection{Target: parsed, ByID: !parsed.UsesGrains() && !parsed.UsesPillar()}
	candidates, err := v.candidates(parsed)
	if err != nil {
		return Selection{}, err
	}
	var excess time.Duration
	for _, id := range candidates {
		began := time.Now()
		byGrains, answer, err := v.match(parsed, id)
		if excess += max(time.Since(began)-ordinaryMatch, 0); parsed.UsesRegexp() && excess > pattern.TimeLimit-2*ordinaryMatch {
			return Selection{}, fmt.Errorf("the target %.200q, at the minion %s: %w", value.Str(q.Tgt), id, pattern.ErrTooSlow)
		}
		if err != nil {
			return Selection{}, err
		}
		if byGrains != target.No {
			selected.Recipients = append(selected.Recipients, id)
		}
		if answer == target.Yes || answer == target.Unknown && !q.Strict {
			selected.Minions = append(selected.Minions, id)
		}
	}
	for _, id := range parsed.Listed() {
		if _, accepted := slices.BinarySearch(candidates, id); !accepted && !v.Accepted(id) {
			selected.Missing = append(selected.Missing, id)
		}
	}
	return selected, nil
}

// Matches reports whether a minion is known to match.
func (v *Inventory) Matches(q Query, id string) (bool, error) {
	parsed, err := v.parse(q)
	if err != nil {
		return false, err
	}
	return v.Surely(parsed, id), nil
}

// Surely is Matches for a parsed target. Facts that cannot be read match nothing.
func (v *Inventory) Surely(parsed *target.Target, id string) bool {
	_, answer, err := v.match(parsed, id)
	return err == nil && answer == target.Yes
}

// Accepted reports whether a minion's key is accepted.
func (v *Inventory) Accepted(id string) bool { return v.opts.Keys.Has(pki.Accepted, id) }

func (v *Inventory) parse(q Query) (*target.Target, error) {
	return target.Parse(q.Tgt, q.TgtType, target.Options{Delimiter: q.Delimiter, Nodegroups: v.opts.Nodegroups, ExactPillar: q.Strict})
}

func (v *Inventory) candidates(parsed *target.Target) ([]string, error) {
	if named, ok := parsed.IDs(); ok {
		return slices.DeleteFunc(slices.Clone(named), func(id string) bool { return !v.Accepted(id) }), nil
	}
	return v.opts.Keys.List(pki.Accepted)
}

// match answers without the minion's pillar, and with it. It loads only the facts that can change the answer.
func (v *Inventory) match(parsed *target.Target, id string) (byGrains, answer target.Answer, err error) {
	facts := target.Facts{ID: id}
	answer = parsed.Match(facts)
	if answer == target.Unknown && parsed.UsesGrains() {
		facts.Grains, err = v.Get(Grains, id)
		answer = parsed.Match(facts)
	}
	byGrains = answer
	if err == nil && answer == target.Unknown && parsed.UsesPillar() {
		facts.Pillar, err = v.Get(Pillar, id)
		answer = parsed.Match(facts)
	}
	return byGrains, answer, err
}
