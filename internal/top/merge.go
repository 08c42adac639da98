package top

import (
	"cmp"
	"slices"
)

// The values of top_file_merging_strategy.
const (
	// MergeDefault takes every section of base's top file, and from another
	// environment's only its own section, if base has none for it.
	MergeDefault = "merge"
	// MergeSame takes from each top file its own section; an environment
	// without a top file uses its section of the default one.
	MergeSame = "same"
	// MergeAll takes everything, and joins the lists of a repeated target.
	MergeAll = "merge_all"
)

// Merge combines the state top files of several environments, which were read in the order of envs.
func Merge(rules []Rule, envs []string, strategy, defaultTop string) []Rule {
	hasTop, inBase := map[string]bool{}, map[string]bool{}
	for _, rule := range rules {
		hasTop[rule.From] = true
		if rule.From == "base" {
			inBase[rule.Env] = true
		}
	}
	rules = slices.DeleteFunc(slices.Clone(rules), func(rule Rule) bool {
		switch strategy {
		case MergeAll:
			return false
		case MergeSame:
			return rule.From != rule.Env && (hasTop[rule.Env] || rule.From != defaultTop || !slices.Contains(envs, rule.Env))
		}
		return rule.From != "base" && (rule.From != rule.Env || inBase[rule.Env])
	})
	// The order of the rules is that in which their states run.
	place := func(rule Rule) int {
		switch {
		case strategy == MergeSame:
			return slices.Index(envs, rule.Env)
		case strategy != MergeAll && rule.From != "base":
			return 1
		}
		return 0
	}
	slices.SortStableFunc(rules, func(a, b Rule) int { return cmp.Compare(place(a), place(b)) })
	return Distinct(rules, strategy == MergeAll)
}

// Distinct leaves one rule for each environment and target, in the place of
// the first. It has the items of the last, or with join those of all.
func Distinct(rules []Rule, join bool) []Rule {
	var merged []Rule
	place := make(map[[2]string]int, len(rules))
	for _, rule := range rules {
		key := [2]string{rule.Env, rule.Target}
		at, seen := place[key]
		switch {
		case !seen:
			place[key] = len(merged)
			merged = append(merged, rule)
		case join:
			earlier := merged[at].Items
			repeated := func(item any) bool {
				name, isName := item.(string)
				return isName && slices.Contains(earlier, any(name))
			}
			merged[at].Items = slices.Concat(earlier, slices.DeleteFunc(slices.Clone(rule.Items), repeated))
		default:
			merged[at].Items = rule.Items
		}
	}
	return merged
}
