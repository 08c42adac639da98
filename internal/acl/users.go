package acl

import (
	"slices"
	"strings"

	"brine/internal/pattern"
	"brine/internal/value"
)

// NameMatches reports whether a user's or function's name fits an expression:
// a glob, or a regular expression on the whole name.
func NameMatches(expression, name string) bool {
	if pattern.MatchGlob(expression, name) {
		return true
	}
	// The dot in jane.doe is a dot, and the star in ops* does not let in "op".
	if !strings.ContainsAny(expression, `\^$+|({`) && !strings.Contains(expression, ".*") && !strings.Contains(expression, "]*") {
		return false
	}
	return pattern.MatchLoosely(expression, name)
}

// Resembles is NameMatches regardless of case, for rules that restrict: a directory lets ANN log in as ann.
func Resembles(expression, name string) bool {
	return strings.EqualFold(expression, name) || NameMatches(expression, name) || NameMatches(expression, strings.ToLower(name))
}

// Subject is someone whom rules may name.
type Subject struct {
	Name   string
	Groups []string
	// Named says that the user has permissions of their own elsewhere.
	Named bool
}

// ForUser gathers the permissions under a user's name and under each "group%" of theirs. Those
// under * count for a user without a key of their own, or with permissive for all.
// listed says that some key applies, even if it permits nothing.
func ForUser(rules *value.Dict, who Subject, permissive bool) (list List, listed bool) {
	named, resembled := who.Named, false
	for key := range rules.Named() {
		group, isGroup := strings.CutSuffix(key, "%")
		switch {
		case key == "*" || strings.HasPrefix(key, "^"):
			continue
		case isGroup && slices.Contains(who.Groups, group):
			listed = true
		case !isGroup && NameMatches(key, who.Name):
			named = true
		default:
			resembled = resembled || !isGroup && Resembles(key, who.Name)
			continue
		}
		list = append(list, rules.List(key).Items()...)
	}
	if rules.Has("*") && (permissive || !named && !resembled) {
		list, listed = append(list, rules.List("*").Items()...), true
	}
	return list, listed || named
}
