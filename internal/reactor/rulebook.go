package reactor

import (
	"slices"
	"sync"
	"sync/atomic"

	"brine/internal/bind"
	"brine/internal/config"
	"brine/internal/reaction"
	"brine/internal/value"
)

// edition is the rules and policies in force at one time.
type edition struct {
	index    *reaction.Index
	policies policies
	// byFile remembers each file's policy.
	byFile sync.Map
}

func (e *edition) policy(file string) policy {
	if known, ok := e.byFile.Load(file); ok {
		return known.(policy)
	}
	p := policyOf(e.policies, file)
	e.byFile.Store(file, p)
	return p
}

// rulebook is the configured rules, with what reactor.add and reactor.delete did to them.
type rulebook struct {
	current atomic.Pointer[edition]

	mu                sync.Mutex
	configured, added []reaction.Rule
	policies          policies
}

func (b *rulebook) publish() {
	b.current.Store(&edition{index: reaction.NewIndex(slices.Concat(b.configured, b.added)), policies: b.policies})
}

func parse(cfg *config.Common) ([]reaction.Rule, policies, error) {
	rules, err := reaction.ParseRules(cfg.ReactorRules)
	if err != nil {
		return nil, nil, err
	}
	policies, err := parsePolicies(cfg.ReactorPolicies, cfg.Nodegroups)
	return rules, policies, err
}

// Configure puts a configuration's rules and policies in force, and reports
// whether they differ from the last ones. After an error the old ones stay.
func (r *Reactor) Configure(cfg *config.Common) (changed bool, err error) {
	rules, policies, err := parse(cfg)
	if err != nil {
		return false, err
	}
	b := &r.rulebook
	b.mu.Lock()
	defer b.mu.Unlock()
	changed = !value.Equal(bind.From(rules), bind.From(b.configured)) || !value.Equal(bind.From(policies), bind.From(b.policies))
	b.configured, b.policies = rules, policies
	b.publish()
	return changed, nil
}

// Configured returns the configured rules and policies, for comparing.
func (r *Reactor) Configured() *value.List {
	r.rulebook.mu.Lock()
	defer r.rulebook.mu.Unlock()
	return value.ListOf(bind.From(r.rulebook.configured), bind.From(r.rulebook.policies))
}

func (b *rulebook) add(rule reaction.Rule) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.ContainsFunc(b.current.Load().index.Rules(), hasPattern(rule.Pattern)) {
		return false
	}
	b.added = append(b.added, rule)
	b.publish()
	return true
}

func (b *rulebook) delete(pattern string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := len(b.configured) + len(b.added)
	b.configured, b.added = slices.DeleteFunc(b.configured, hasPattern(pattern)), slices.DeleteFunc(b.added, hasPattern(pattern))
	b.publish()
	return len(b.configured)+len(b.added) < before
}

func hasPattern(pattern string) func(reaction.Rule) bool {
	return func(rule reaction.Rule) bool { return rule.Pattern == pattern }
}
