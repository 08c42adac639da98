package pattern

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	maxSource = 1 << 20
	cacheSize = 512
	// Longer expressions are not cached, which bounds the cache's memory.
	maxCachedSource = 4096
)

// Regexp is a Python regular expression, safe for concurrent use. Positions
// are byte offsets. It runs in linear time on Go's regexp wherever that means
// the same, and otherwise on a backtracking engine under TimeLimit.
type Regexp struct {
	traits
	source    string
	linear    [anchorings]func() *regexp.Regexp // each gives nil if Go's regexp cannot run it
	backtrack backtracker
}

// anchoring says where a match must lie.
type anchoring int

const (
	anywhere anchoring = iota
	atStart
	wholeText
	anchorings
)

func (a anchoring) wrap(expr string) string {
	return [...]string{"(?:", `\A(?:`, `\A(?:`}[a] + expr + [...]string{")", ")", `)\z`}[a]
}

type cacheKey struct {
	source string
	flags  Flags
}

var cache struct {
	sync.RWMutex
	entries map[cacheKey]*Regexp
}

// Compile is re.compile. Results are cached, so call it wherever the pattern is used.
func Compile(source string, flags Flags) (*Regexp, error) {
	key := cacheKey{source, flags}
	cache.RLock()
	re := cache.entries[key]
	cache.RUnlock()
	if re != nil {
		return re, nil
	}
	re, err := compile(strings.Clone(source), flags)
	if err != nil || len(source) > maxCachedSource {
		return re, err
	}
	cache.Lock()
	defer cache.Unlock()
	if cache.entries == nil || len(cache.entries) >= cacheSize {
		cache.entries = map[cacheKey]*Regexp{}
	}
	cache.entries[cacheKey{re.source, flags}] = re
	return re, nil
}

func compile(source string, flags Flags) (*Regexp, error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("regular expression of %d bytes is over the limit of %d", len(source), maxSource)
	}
	expr, found, err := translate(source, flags, true)
	if err != nil {
		return nil, err
	}
	re := &Regexp{traits: found, source: source, backtrack: newBacktracker(source, flags)}
	for anchor := range anchorings {
		re.linear[anchor] = sync.OnceValue(func() *regexp.Regexp {
			// What Go refuses, such as a{2000}, is left to the other engine.
			linear, _ := regexp.Compile(anchor.wrap(expr))
			return linear
		})
	}
	return re, nil
}

// String returns the pattern as it was written.
func (re *Regexp) String() string { return re.source }

// NumGroups is the number of capturing groups.
func (re *Regexp) NumGroups() int { return len(re.names) - 1 }

// Search is re.search. No match is nil, and the only errors are the limits on backtracking.
func (re *Regexp) Search(text string) (*Match, error) { return re.find(text, anywhere) }

// Match is re.match: the match starts where text starts.
func (re *Regexp) Match(text string) (*Match, error) { return re.find(text, atStart) }

// FullMatch is re.fullmatch.
func (re *Regexp) FullMatch(text string) (*Match, error) { return re.find(text, wholeText) }

// linearFor returns Go's engine if it gives Python's answer on text.
func (re *Regexp) linearFor(text string, anchor anchoring) *regexp.Regexp {
	if re.backtracks || re.usesDollar && strings.HasSuffix(text, "\n") || re.usesUnicode && !isASCII(text) {
		return nil
	}
	return re.linear[anchor]()
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func (re *Regexp) find(text string, anchor anchoring) (*Match, error) {
	var spans []int
	var err error
	if linear := re.linearFor(text, anchor); linear != nil {
		spans = linear.FindStringSubmatchIndex(text)
	} else {
		spans, err = re.backtrack.find(text, anchor)
	}
	if spans == nil {
		return nil, err
	}
	return &Match{re, text, spans}, nil
}

// Matches is re.finditer, cut off after limit matches if limit is positive.
func (re *Regexp) Matches(text string, limit int) ([]*Match, error) {
	if limit <= 0 {
		limit = -1
	}
	var all [][]int
	var err error
	// Go's regexp skips an empty match that touches the previous one; Python does not.
	if linear := re.linearFor(text, anywhere); linear != nil && !re.nullable {
		all = linear.FindAllStringSubmatchIndex(text, limit)
	} else if all, err = re.backtrack.findAll(text, limit); err != nil {
		return nil, err
	}
	matches := make([]*Match, len(all))
	for i, spans := range all {
		matches[i] = &Match{re, text, spans}
	}
	return matches, nil
}

// Escape is re.escape.
func Escape(text string) string {
	var out strings.Builder
	for i := range len(text) {
		if strings.IndexByte("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", text[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(text[i])
	}
	return out.String()
}
