package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"brine/internal/bind"
	"brine/internal/pattern"
	"brine/internal/target"
	"brine/internal/value"
)

const (
	defaultMaxAge    = time.Hour
	defaultLoopLimit = 10
	// maxCount bounds the times that a threshold or a breaker remembers.
	maxCount = 10_000
)

// policy shapes the reactions of one file.
type policy struct {
	Key       string        `salt:"key"`
	Throttle  time.Duration `salt:"throttle"`
	Debounce  time.Duration `salt:"debounce"`
	Threshold *threshold    `salt:"threshold"`
	Gather    time.Duration `salt:"gather"`
	Serial    bool          `salt:"serial"`
	Breaker   *breaker      `salt:"breaker"`
	Senders   any           `salt:"senders"`
	MaxAge    time.Duration `salt:"max_age"`
	LoopLimit int           `salt:"loop_limit"`
}

type threshold struct {
	Count  int           `salt:"count,required"`
	Within time.Duration `salt:"within,required"`
}

type breaker struct {
	Runs   int           `salt:"runs,required"`
	Within time.Duration `salt:"within,required"`
}

// counts reports whether the policy keeps anything per key.
func (p policy) counts() bool {
	return p.Throttle > 0 || p.Debounce > 0 || p.Gather > 0 || p.Serial || p.Threshold != nil || p.Breaker != nil
}

// memory is how long after its last event a key's counts still matter.
func (p policy) memory() time.Duration {
	return max(p.Throttle, cmp.Or(p.Threshold, &threshold{}).Within, cmp.Or(p.Breaker, &breaker{}).Within)
}

func (p policy) validate(nodegroups *value.Dict) error {
	inRange := func(count int, within time.Duration) bool { return count >= 1 && count <= maxCount && within > 0 }
	switch {
	case min(p.Throttle, p.Debounce, p.Gather, p.MaxAge) < 0 || p.LoopLimit < 0:
		return errors.New("no option can be negative")
	case p.Debounce > 0 && p.Gather > 0:
		return errors.New("debounce and gather exclude each other")
	case p.Threshold != nil && !inRange(p.Threshold.Count, p.Threshold.Within):
		return fmt.Errorf("threshold needs a count from 1 to %d and a time", maxCount)
	case p.Breaker != nil && !inRange(p.Breaker.Runs, p.Breaker.Within):
		return fmt.Errorf("breaker needs runs from 1 to %d and a time", maxCount)
	case p.Senders != nil:
		_, err := target.Parse(p.Senders, p.sendersKind(), target.Options{Nodegroups: nodegroups})
		return err
	}
	return nil
}

func (p policy) sendersKind() string {
	if _, ok := p.Senders.(*value.List); ok {
		return "list"
	}
	return "compound"
}

// policies is reactor_policies: options by a glob on the reaction file.
type policies = bind.Map[*value.Dict]

func parsePolicies(option, nodegroups *value.Dict) (all policies, err error) {
	if err := bind.Into(option, &all); err != nil {
		return nil, fmt.Errorf("reactor_policies: %w", err)
	}
	for _, entry := range all {
		var p policy
		if err = bind.Strict(entry.Value, &p); err == nil {
			err = p.validate(nodegroups)
		}
		if err != nil {
			return nil, fmt.Errorf("reactor_policies: %s: %w", entry.Key, err)
		}
	}
	return all, nil
}

// policyOf combines the entries that match a file. Where they set the same option, the later one wins.
func policyOf(all policies, file string) (p policy) {
	options := value.NewDict(0)
	for _, entry := range all {
		if pattern.MatchGlob(entry.Key, file) {
			options.Update(entry.Value)
		}
	}
	if options.Len() > 0 {
		_ = bind.Into(options, &p) // each entry has bound before
	}
	p.MaxAge, p.LoopLimit = cmp.Or(p.MaxAge, defaultMaxAge), cmp.Or(p.LoopLimit, defaultLoopLimit)
	return p
}
