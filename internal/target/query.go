package target

import (
	"slices"
	"strings"
	"time"

	"brine/internal/pattern"
	"brine/internal/value"
)

// comparison is how a grain or pillar value is held against a pattern. Case never counts.
type comparison uint8

// The comparisons of the plain, _pcre and _exact target kinds.
const (
	byGlob comparison = iota
	byRegexp
	byEquality
)

func comparisonOf(kind string) comparison {
	switch {
	case strings.HasSuffix(kind, "_pcre"):
		return byRegexp
	case strings.HasSuffix(kind, "_exact"):
		return byEquality
	}
	return byGlob
}

// query is Salt's subdict_match: whether "key:subkey:pattern" holds in some data.
type query struct {
	expression, delimiter string
	how                   comparison
}

func newQuery(expression, delimiter string, how comparison) query {
	if delimiter == "" {
		delimiter = ":"
	}
	return query{expression, delimiter, how}
}

// visit is one dict held against the last bytes of the expression.
type visit struct {
	dict *value.Dict
	rest int
}

// search is one run of a query. Any delimiter may end the path, so the same
// place is reached in many ways; seen keeps that from growing exponentially.
type search struct {
	query
	seen     map[visit]bool
	deadline time.Time
	// gaveUp is set once a regular expression has taken too long.
	gaveUp bool
}

func (q query) answer(data *value.Dict, deadline time.Time) Answer {
	s := search{query: q, deadline: deadline}
	matched := s.paths(data, q.expression, q.delimiter)
	if !matched && s.gaveUp {
		return Unknown
	}
	return answer(matched)
}

// paths tries each split of expression into a path and a pattern.
func (s *search) paths(data *value.Dict, expression, delimiter string) bool {
	if strings.HasPrefix(expression, "*"+delimiter) && s.holds(data, expression) {
		return true
	}
	var current any = data
	for {
		step, rest, found := strings.Cut(expression, delimiter)
		if !found {
			return false
		}
		if current, found = value.Traverse(current, step, delimiter); !found {
			return false
		}
		if expression = rest; s.holds(current, rest) {
			return true
		}
	}
}

func (s *search) holds(found any, want string) bool {
	switch t := found.(type) {
	case *value.Dict:
		return t.Len() > 0 && s.inDict(t, want)
	case *value.List:
		return slices.ContainsFunc(t.Items(), func(member any) bool {
			dict, isDict := member.(*value.Dict)
			return isDict && s.inDict(dict, want) || s.compare(member, want)
		})
	}
	return s.compare(found, want)
}

func (s *search) inDict(dict *value.Dict, want string) bool {
	here := visit{dict, len(want)}
	if s.seen[here] {
		return false
	}
	if s.seen == nil {
		s.seen = map[visit]bool{}
	}
	s.seen[here] = true

	want, anyKey := strings.CutPrefix(want, "*:")
	if want == "*" || dict.Has(want) {
		return true
	}
	for key := range dict.All() {
		if s.compare(key, want) {
			return true
		}
	}
	return s.paths(dict, want, ":") || anyKey && s.inValues(dict, want)
}

func (s *search) inValues(dict *value.Dict, want string) bool {
	for _, child := range dict.All() {
		var found bool
		switch t := child.(type) {
		case *value.Dict:
			found = s.inDict(t, want)
		case *value.List:
			found = slices.ContainsFunc(t.Items(), func(item any) bool { return s.compare(item, want) })
		default:
			found = s.compare(child, want)
		}
		if found {
			return true
		}
	}
	return false
}

func (s *search) compare(found any, want string) bool {
	text := strings.ToLower(value.Str(found))
	switch s.how {
	case byRegexp:
		if s.gaveUp = s.gaveUp || late(s.deadline); s.gaveUp {
			return false
		}
		// Salt lowers the pattern instead, which turns \D into \d.
		re, err := pattern.Compile(want, pattern.IgnoreCase)
		if err != nil {
			return false // another split of the expression may be the valid one
		}
		m, err := re.Match(text)
		s.gaveUp = err != nil
		return m != nil
	case byEquality:
		return text == strings.ToLower(want)
	}
	return pattern.MatchGlob(strings.ToLower(want), text)
}
