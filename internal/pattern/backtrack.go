package pattern

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// TimeLimit is how long one search may backtrack. Finding every match in a
// text may take a further second for each megabyte.
const TimeLimit = 3 * time.Second

const maxBacktrackSlots = 8 << 20

// ErrTooSlow is a search that reached a limit on backtracking.
var ErrTooSlow = errors.New("regular expression needs too much backtracking")

// backtracker runs an expression on regexp2, compiling each form when it is first needed.
type backtracker struct {
	source   string
	anchored [anchorings]func() (*regexp2.Regexp, error)
	// advancing finds only matches that end after the place where the search starts.
	advancing func() (*regexp2.Regexp, error)
}

func newBacktracker(source string, flags Flags) backtracker {
	lazily := func(anchor anchoring, suffix string) func() (*regexp2.Regexp, error) {
		return sync.OnceValues(func() (*regexp2.Regexp, error) {
			expr, _, err := translate(source, flags, false)
			if err != nil {
				return nil, err
			}
			re, err := regexp2.Compile(anchor.wrap(expr)+suffix, regexp2.OptionMaxBacktrackingStackSize(maxBacktrackSlots))
			if err != nil {
				return nil, fmt.Errorf("regular expression %q: %w", source, err)
			}
			re.MatchTimeout = TimeLimit
			return re, nil
		})
	}
	b := backtracker{source: source, advancing: lazily(anywhere, `(?!\G)`)}
	for anchor := range anchorings {
		b.anchored[anchor] = lazily(anchor, "")
	}
	return b
}

// tooSlow stands in for regexp2's error, which quotes the text and so may hold a secret.
func (b *backtracker) tooSlow() error { return fmt.Errorf("%w: %.200q", ErrTooSlow, b.source) }

// search returns the groups' spans, counted in characters.
func (b *backtracker) search(form func() (*regexp2.Regexp, error), text []rune, from int) (spans []int, err error) {
	re, err := form()
	if err != nil {
		return nil, err
	}
	err = re.FindRunesMatches(text, from, func(m regexp2.MatchView) bool {
		spans = make([]int, 0, 2*m.GroupCount())
		for group := range m.GroupCount() {
			start, length, ok := m.GroupRange(group)
			if !ok {
				start = -1
			}
			spans = append(spans, start, start+length)
		}
		return false
	})
	if err != nil {
		return nil, b.tooSlow()
	}
	return spans, nil
}

func (b *backtracker) find(text string, anchor anchoring) ([]int, error) {
	runes := []rune(text)
	spans, err := b.search(b.anchored[anchor], runes, 0)
	if spans != nil {
		countBytes(text, len(runes), spans)
	}
	return spans, err
}

func (b *backtracker) findAll(text string, limit int) ([][]int, error) {
	runes := []rune(text)
	deadline := time.Now().Add(TimeLimit + time.Duration(len(text))*time.Microsecond)
	var all [][]int
	for form, from := b.anchored[anywhere], 0; len(all) != limit; {
		spans, err := b.search(form, runes, from)
		if err != nil {
			return nil, err
		}
		if spans == nil {
			break
		}
		if time.Now().After(deadline) {
			return nil, b.tooSlow()
		}
		all = append(all, spans)
		if form, from = b.anchored[anywhere], spans[1]; spans[0] == spans[1] {
			form = b.advancing
		}
	}
	countBytes(text, len(runes), all...)
	return all, nil
}

// countBytes turns character positions into byte offsets.
func countBytes(text string, characters int, all ...[]int) {
	if characters == len(text) {
		return
	}
	offsets := make([]int, 0, characters+1)
	for offset := range text {
		offsets = append(offsets, offset)
	}
	offsets = append(offsets, len(text))
	for _, spans := range all {
		for i, position := range spans {
			if position >= 0 {
				spans[i] = offsets[position]
			}
		}
	}
}
