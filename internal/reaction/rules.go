// Package reaction finds the reaction files for an event and turns them into
// calls. The master's reactor and the minion's both stand on it.
package reaction

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/pattern"
	"brine/internal/proto"
	"brine/internal/value"
)

// Rule sends the events whose tags match a glob to some reaction files.
type Rule struct {
	Pattern string
	Files   []string
}

// MarshalValue gives the form that the reactor option has.
func (r Rule) MarshalValue() any { return value.DictOf(r.Pattern, value.ListFrom(r.Files)) }

// ParseRules reads the reactor option: a list of rules, or the path of a file that holds one.
func ParseRules(option any) ([]Rule, error) {
	if path, ok := option.(string); ok {
		text, err := os.ReadFile(path)
		if err == nil {
			option, err = codec.LoadYAML(string(text))
		}
		if err != nil {
			return nil, fmt.Errorf("reactor map %s: %w", path, err)
		}
	}
	var entries []bind.Map[[]string]
	if err := bind.Into(option, &entries); err != nil {
		return nil, fmt.Errorf("reactor: %w; each entry maps a tag to a list of files", err)
	}
	var rules []Rule
	for _, entry := range entries {
		for tag, files := range entry.All() {
			if slices.Contains(files, "") {
				return nil, errors.New("reactor: " + tag + ": a file has no name")
			}
			rules = append(rules, Rule{tag, files})
		}
	}
	return rules, nil
}

// Index finds the rules for a tag at a cost that does not grow with their
// number. Each rule is filed under a piece of text that a matching tag must contain.
type Index struct {
	rules []Rule
	root  trie
}

type trie struct {
	next  map[byte]*trie
	rules []int
}

// NewIndex returns the index of rules, which it keeps.
func NewIndex(rules []Rule) *Index {
	uses := map[string]int{}
	for _, rule := range rules {
		for _, run := range literalRuns(rule.Pattern) {
			uses[run]++
		}
	}
	x := &Index{rules: rules}
	for i, rule := range rules {
		rarest := ""
		for _, run := range literalRuns(rule.Pattern) {
			if rarest == "" || uses[run] < uses[rarest] || uses[run] == uses[rarest] && len(run) > len(rarest) {
				rarest = run
			}
		}
		x.root.add(rarest, i)
	}
	return x
}

// literalRuns are the stretches of a glob without wildcards, up to its first character class.
func literalRuns(glob string) []string {
	plain, _, _ := strings.Cut(glob, "[")
	return strings.FieldsFunc(plain, func(r rune) bool { return r == '*' || r == '?' })
}

func (t *trie) add(text string, rule int) {
	for _, b := range []byte(text) {
		if t.next == nil {
			t.next = map[byte]*trie{}
		}
		if t.next[b] == nil {
			t.next[b] = new(trie)
		}
		t = t.next[b]
	}
	t.rules = append(t.rules, rule)
}

// Rules returns the rules in order, for reading only.
func (x *Index) Rules() []Rule { return x.rules }

// Match returns the files of the rules that cover a tag, in order and each once.
func (x *Index) Match(tag string) (files []string) {
	candidates := slices.Clone(x.root.rules)
	for start := range len(tag) {
		at := &x.root
		for i := start; i < len(tag); i++ {
			if at = at.next[tag[i]]; at == nil {
				break
			}
			candidates = append(candidates, at.rules...)
		}
	}
	slices.Sort(candidates)
	for _, i := range slices.Compact(candidates) {
		if !Covers(x.rules[i].Pattern, tag) {
			continue
		}
		for _, file := range x.rules[i].Files {
			if !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// Covers reports whether a rule's pattern applies to a tag. One that ends with
// a beacon's name and a slash covers all of that beacon's events.
func Covers(glob, tag string) bool {
	if pattern.MatchGlob(glob, tag) {
		return true
	}
	if !proto.IsBeacon(tag) {
		return false
	}
	parts := strings.SplitAfterN(tag, "/", 5) // salt/ beacon/ id/ name/ rest
	return len(parts) == 5 && strings.HasSuffix(glob, "/"+parts[3]) && pattern.MatchGlob(glob, strings.TrimSuffix(tag, parts[4]))
}
