package pattern

import (
	"fmt"
	"strings"
)

// maxGrowth is how much longer replacements may make a text.
const maxGrowth = 256 << 20

// piece is literal text, then a group's text unless group is negative.
type piece struct {
	text  string
	group int
}

// Sub is re.subn: it returns the new text and the number of matches replaced.
// The replacement may hold \1, \g<name> and escapes. A limit of zero means every match.
func (re *Regexp) Sub(text, replacement string, limit int) (string, int, error) {
	pieces, err := re.parseReplacement(replacement)
	if err != nil {
		return "", 0, err
	}
	return re.SubFunc(text, func(m *Match) string { return m.expand(pieces) }, limit)
}

// SubFunc is Sub with each replacement computed, and taken literally.
func (re *Regexp) SubFunc(text string, replace func(*Match) string, limit int) (string, int, error) {
	matches, err := re.Matches(text, limit)
	if len(matches) == 0 {
		return text, 0, err
	}
	var out strings.Builder
	out.Grow(len(text))
	from := 0
	for _, m := range matches {
		start, end := m.Span(0)
		out.WriteString(text[from:start])
		out.WriteString(replace(m))
		if from = end; out.Len() > len(text)+maxGrowth {
			return "", 0, fmt.Errorf("replacing %.200q adds more than %d MiB", re.source, maxGrowth>>20)
		}
	}
	out.WriteString(text[from:])
	return out.String(), len(matches), nil
}

// Expand is Python's expand(): the replacement with this match's groups filled in.
func (m *Match) Expand(replacement string) (string, error) {
	pieces, err := m.re.parseReplacement(replacement)
	return m.expand(pieces), err
}

func (m *Match) expand(pieces []piece) string {
	var out strings.Builder
	for _, p := range pieces {
		out.WriteString(p.text)
		if p.group >= 0 && out.Len() <= len(m.text)+maxGrowth {
			out.WriteString(m.Group(p.group))
		}
	}
	return out.String()
}

func (re *Regexp) parseReplacement(replacement string) ([]piece, error) {
	t := translator{source: replacement, traits: re.traits}
	var pieces []piece
	for t.more() {
		at := t.pos
		if !t.skipPast(`\`) {
			pieces = append(pieces, piece{replacement[at:], -1})
			break
		}
		text := replacement[at : t.pos-1]
		escaped := t.replacementEscape()
		pieces = append(pieces, piece{text + escaped.text, escaped.group})
	}
	if t.err != nil {
		return nil, t.err
	}
	return pieces, nil
}

// replacementEscape reads what follows a backslash in a replacement.
func (t *translator) replacementEscape() piece {
	at := t.pos
	group, isGroup := t.groupEscape()
	if !isGroup && t.take("g") {
		if !t.take("<") {
			t.fail(t.pos, "missing <")
		}
		at = t.pos
		group, isGroup = t.groupNumber(at, t.name(">")), true
	}
	if isGroup {
		if group >= len(t.names) {
			t.fail(at, "invalid group reference %d", group)
		}
		return piece{"", group}
	}
	if !t.more() {
		t.fail(at-1, "bad escape (end of pattern)")
	}
	if r, ok := t.octal(); ok {
		return piece{string(r), -1}
	}
	r, ok := controlEscape(t.next())
	if ok {
		return piece{string(r), -1}
	}
	if isASCIIAlnum(r) {
		t.fail(at-1, `bad escape \%c`, r)
	}
	return piece{t.source[at-1 : t.pos], -1}
}
