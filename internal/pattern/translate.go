package pattern

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxNesting = 200

// SyntaxError is a regular expression or replacement that Python would refuse.
type SyntaxError struct {
	Problem  string
	Position int
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("%s at position %d", e.Problem, e.Position)
}

// traits is what a translation learns about an expression.
type traits struct {
	names       []string // of each group, the whole match included
	backtracks  bool     // Go's regexp cannot express it
	nullable    bool     // it may match the empty string
	usesDollar  bool     // Go's regexp differs on text that ends in a newline
	usesUnicode bool     // Go's regexp differs on text that is not ASCII
}

// translator rewrites Python's syntax for Go's regexp or for regexp2. It spells
// out every flag and escape, so that neither engine's own defaults matter.
type translator struct {
	traits
	source    string
	pos       int
	flags     Flags
	depth     int
	forRegexp bool // write for Go's regexp, not for regexp2
	out       []byte
	err       error
}

func translate(source string, flags Flags, forRegexp bool) (string, traits, error) {
	t := translator{source: source, flags: flags, forRegexp: forRegexp}
	t.names = []string{""}
	t.nullable = t.alternatives()
	if t.more() {
		t.fail(t.pos, "unbalanced parenthesis")
	}
	return string(t.out), t.traits, t.err
}

// fail keeps the first error and ends the scan.
func (t *translator) fail(at int, format string, args ...any) {
	if t.err == nil {
		t.err = &SyntaxError{fmt.Sprintf(format, args...), utf8.RuneCountInString(t.source[:at])}
	}
	t.pos = len(t.source)
}

func (t *translator) more() bool        { return t.pos < len(t.source) }
func (t *translator) write(text string) { t.out = append(t.out, text...) }

func (t *translator) take(prefix string) bool {
	found := strings.HasPrefix(t.source[t.pos:], prefix)
	if found {
		t.pos += len(prefix)
	}
	return found
}

// takeRun takes up to limit bytes that are in set.
func (t *translator) takeRun(set string, limit int) string {
	start := t.pos
	for t.more() && t.pos-start < limit && strings.IndexByte(set, t.source[t.pos]) >= 0 {
		t.pos++
	}
	return t.source[start:t.pos]
}

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.source[t.pos:])
	t.pos += size
	return r
}

// alternatives, like each step below it, reports whether its part may match nothing.
func (t *translator) alternatives() (nullable bool) {
	nullable = t.sequence()
	for t.take("|") {
		t.write("|")
		nullable = t.sequence() || nullable
	}
	return nullable
}

func (t *translator) sequence() (nullable bool) {
	nullable = true
	for t.skipIgnored(); t.more() && t.source[t.pos] != '|' && t.source[t.pos] != ')'; t.skipIgnored() {
		at, start := t.pos, len(t.out)
		if _, _, ok := t.quantifier(); ok {
			t.fail(at, "nothing to repeat")
			break
		}
		empty, repeatable := t.atom()
		if repeatable {
			empty = t.repeat(start, empty)
		}
		nullable = nullable && empty
	}
	return nullable
}

// skipIgnored passes comments, and blanks in verbose mode.
func (t *translator) skipIgnored() {
	for at := -1; at != t.pos; {
		at = t.pos
		if t.take("(?#") && !t.skipPast(")") {
			t.fail(at, "missing ), unterminated comment")
		}
		if t.flags&Verbose != 0 {
			t.takeRun(" \t\n\r\v\f", len(t.source))
			if t.take("#") {
				t.skipPast("\n")
			}
		}
	}
}

func (t *translator) skipPast(end string) bool {
	_, rest, found := strings.Cut(t.source[t.pos:], end)
	t.pos = len(t.source) - len(rest)
	return found
}

// quantifier takes *, +, ? or {m,n} and returns its spelling for both engines.
func (t *translator) quantifier() (text string, least int, ok bool) {
	at := t.pos
	switch {
	case t.take("*"), t.take("?"):
		return t.source[at:t.pos], 0, true
	case t.take("+"):
		return "+", 1, true
	case !t.take("{"):
		return "", 0, false
	}
	low := t.takeRun(digits, 9)
	high, ranged := low, t.take(",")
	if ranged {
		high = t.takeRun(digits, 9)
	}
	if !t.take("}") || low == "" && !ranged {
		t.pos = at
		return "", 0, false
	}
	least, _ = strconv.Atoi(low) // no digits means zero
	most, err := strconv.Atoi(high)
	if err != nil {
		return fmt.Sprintf("{%d,}", least), least, true
	}
	if most < least {
		t.fail(at+1, "min repeat greater than max repeat")
	}
	return fmt.Sprintf("{%d,%d}", least, most), least, true
}

// repeat applies a quantifier, if one follows, to the output from start on.
func (t *translator) repeat(start int, nullable bool) bool {
	t.skipIgnored()
	text, least, ok := t.quantifier()
	if !ok {
		return nullable
	}
	t.write(text)
	// The engines disagree on what a loop captures in an empty round.
	t.backtracks = t.backtracks || nullable
	if t.take("?") {
		t.write("?")
	} else if t.take("+") {
		t.backtracks = true
		t.out = append(t.out[:start], "(?>"+string(t.out[start:])+")"...)
	}
	t.skipIgnored()
	at := t.pos
	if _, _, again := t.quantifier(); again {
		t.fail(at, "multiple repeat")
	}
	return nullable || least == 0
}

func (t *translator) atom() (nullable, repeatable bool) {
	switch r := t.next(); r {
	case '(':
		return t.group()
	case '\\':
		return t.escape()
	case '[':
		t.class()
	case '.':
		t.write(t.either(DotAll, `(?s:.)`, `[^\n]`))
	case '^':
		t.write(t.either(Multiline, `(?m:^)`, `\A`))
		return true, false
	case '$':
		t.usesDollar = t.usesDollar || t.flags&Multiline == 0
		t.write(t.either(Multiline, `(?m:$)`, `$`))
		return true, false
	default:
		t.literal(r)
	}
	return false, true
}

func (t *translator) either(flag Flags, set, unset string) string {
	if t.flags&flag != 0 {
		return set
	}
	return unset
}

func (t *translator) literal(r rune) {
	if unicode.SimpleFold(r) == r {
		t.write(quoteRune(r))
		return
	}
	t.writeCased(quoteRune(r))
}

// writeCased writes an atom that IgnoreCase affects.
func (t *translator) writeCased(atom string) {
	t.write(t.either(IgnoreCase, "(?i:"+atom+")", atom))
}

func quoteRune(r rune) string {
	if r >= utf8.RuneSelf || unicode.IsLetter(r) || unicode.IsDigit(r) {
		return string(r)
	}
	return fmt.Sprintf(`\x%02x`, r)
}
