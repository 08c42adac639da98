package beacon

import "brine/internal/pattern"

type matcher func(text string) bool

// matchStart is Python's re.match.
func matchStart(source string) (matcher, error) { return compile(source, (*pattern.Regexp).Match) }

// matchAnywhere is Python's re.search.
func matchAnywhere(source string) (matcher, error) { return compile(source, (*pattern.Regexp).Search) }

func compile(source string, find func(*pattern.Regexp, string) (*pattern.Match, error)) (matcher, error) {
	re, err := pattern.Compile(source, 0)
	return func(text string) bool {
		match, _ := find(re, text) // a search that runs out of time has not matched
		return match != nil
	}, err
}
