// Package pattern matches text as Python does: fnmatch globs and the regular
// expressions of the re module.
package pattern

import (
	"strings"
	"unicode/utf8"
)

// Glob is an fnmatch pattern. A star crosses slashes and newlines, case
// counts, and a backslash is an ordinary character. Every text is a valid glob.
type Glob string

// MatchGlob is fnmatch.fnmatchcase(text, glob). It allocates nothing.
func MatchGlob(glob, text string) bool { return Glob(glob).Match(text) }

// Prefix returns the literal text that every match starts with.
func (g Glob) Prefix() string {
	if i := strings.IndexAny(string(g), "*?["); i >= 0 {
		return string(g[:i])
	}
	return string(g)
}

// Literal reports whether the glob has no pattern characters.
func (g Glob) Literal() bool { return len(g.Prefix()) == len(g) }

// Match reports whether the glob covers all of text.
func (g Glob) Match(text string) bool {
	glob := string(g)
	// Only the last star ever needs another try.
	var retryGlob, retryText string
	starred := false
	for {
		if strings.HasPrefix(glob, "*") {
			if glob = glob[1:]; glob == "" {
				return true
			}
			retryGlob, retryText, starred = glob, text, true
			continue
		}
		if text == "" {
			return glob == ""
		}
		if used, taken := matchOne(glob, text); used > 0 {
			glob, text = glob[used:], text[taken:]
			continue
		}
		if !starred {
			return false
		}
		_, size := utf8.DecodeRuneInString(retryText)
		retryText = retryText[size:]
		glob, text = retryGlob, retryText
	}
}

// matchOne returns how many bytes of each the glob's first element covers, or zeros.
func matchOne(glob, text string) (used, taken int) {
	if glob == "" {
		return 0, 0
	}
	switch glob[0] {
	case '?':
		_, size := utf8.DecodeRuneInString(text)
		return 1, size
	case '[':
		if end := setEnd(glob); end > 0 {
			if r, size := utf8.DecodeRuneInString(text); inSet(glob[1:end], r) {
				return end + 1, size
			}
			return 0, 0
		}
	}
	if glob[0] == text[0] {
		return 1, 1
	}
	return 0, 0
}

// setEnd finds the bracket that closes the set at the start of glob, or returns 0.
func setEnd(glob string) int {
	first := 1
	if strings.HasPrefix(glob, "[!") {
		first = 2
	}
	if first < len(glob) {
		if i := strings.IndexByte(glob[first+1:], ']'); i >= 0 {
			return first + 1 + i
		}
	}
	return 0
}

func inSet(set string, r rune) bool {
	set, negated := strings.CutPrefix(set, "!")
	for set != "" {
		low, size := utf8.DecodeRuneInString(set)
		set = set[size:]
		high := low
		if len(set) > 1 && set[0] == '-' {
			high, size = utf8.DecodeRuneInString(set[1:])
			set = set[1+size:]
		}
		if low <= r && r <= high {
			return !negated
		}
	}
	return negated
}
