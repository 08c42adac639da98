package top

import (
	"cmp"
	"log/slog"
	"slices"

	"brine/internal/target"
	"brine/internal/value"
)

// Assignment lists the SLS names, which may be globs, that a minion gets from one environment.
// A name that several rules give is there several times.
type Assignment struct {
	Env   string
	Names []string
}

// Matcher applies rules to one minion.
type Matcher struct {
	Facts      target.Facts
	Nodegroups *value.Dict
	// OtherEnv reports whether a line {name: sls} names an environment. It may be nil.
	OtherEnv func(name string) bool
	// Subfilters makes "subfilter" nest targets, as it does in a state top file only.
	Subfilters bool
	Log        *slog.Logger
}

// Assign returns what the rules give the minion, with environments in the order first matched.
func (m Matcher) Assign(rules []Rule) []Assignment {
	var assigned []Assignment
	add := func(env string, names ...string) {
		at := slices.IndexFunc(assigned, func(a Assignment) bool { return a.Env == env })
		if at < 0 {
			at, assigned = len(assigned), append(assigned, Assignment{Env: env})
		}
		assigned[at].Names = append(assigned[at].Names, names...)
	}
	for _, rule := range rules {
		m.apply(rule, add)
	}
	return assigned
}

func (m Matcher) apply(rule Rule, add func(env string, names ...string)) {
	if !m.matches(rule) {
		return
	}
	add(rule.Env)
	for _, item := range rule.Items {
		line, isMapping := item.(*value.Dict)
		if !isMapping && item != nil {
			add(rule.Env, value.Str(item))
		}
		for key, val := range line.Named() {
			if key == "subfilter" && m.Subfilters {
				for tgt := range line.Dict(key).Named() {
					m.apply(Rule{Env: rule.Env, Target: tgt, Items: line.Dict(key).List(tgt).Items()}, add)
				}
			} else if key != "match" && m.OtherEnv != nil && m.OtherEnv(key) {
				add(key, value.Str(val))
			}
		}
	}
}

// matches counts a malformed target as no match, as Salt does: one bad line must not stop every minion.
func (m Matcher) matches(rule Rule) bool {
	kind, _ := rule.Option("match").(string)
	expr, err := target.Parse(rule.Target, cmp.Or(kind, "compound"), target.Options{Nodegroups: m.Nodegroups})
	if err != nil {
		m.Log.Error("A target in the top file is invalid", "target", rule.Target, "err", err)
		return false
	}
	return expr.Match(m.Facts) == target.Yes
}
