package pattern

import "strings"

// MatchLoosely reports whether an entry covers all of text, as a glob or as a regular expression.
func MatchLoosely(entry, text string) bool {
	if MatchGlob(entry, text) {
		return true
	}
	if !strings.ContainsAny(entry, `.^$*+?{[\|(`) {
		return false
	}
	expression, err := Compile(entry, 0)
	if err != nil {
		return false
	}
	match, _ := expression.FullMatch(text)
	return match != nil
}
