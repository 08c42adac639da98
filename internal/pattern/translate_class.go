package pattern

import (
	"strconv"
	"strings"
	"unicode"
)

const (
	octalDigits = "01234567"
	digits      = octalDigits + "89"
	hexDigits   = digits + "abcdefABCDEF"
	asciiWord   = `0-9A-Z\x5fa-z`
)

// escape translates what follows a backslash outside a class.
func (t *translator) escape() (nullable, repeatable bool) {
	at := t.pos - 1
	switch {
	case t.take("A"):
		t.write(`\A`)
	case t.take("Z"):
		t.write(`\z`)
	case t.take("b"), t.take("B"):
		t.boundary(t.source[at:t.pos])
	default:
		if number, ok := t.groupEscape(); ok {
			t.backreference(at+1, number)
			return true, true
		}
		if set, ok := t.category(); ok {
			t.write("[" + set + "]")
		} else {
			t.literal(t.escapedRune())
		}
		return false, true
	}
	return true, false
}

func (t *translator) boundary(escape string) {
	if t.flags&ASCII == 0 || t.forRegexp {
		t.usesUnicode = t.usesUnicode || t.flags&ASCII == 0
		t.write(escape)
		return
	}
	const word = "[" + asciiWord + "]"
	const edge = "(?<=" + word + ")(?!" + word + ")|(?<!" + word + ")(?=" + word + ")"
	if escape == `\b` {
		t.write("(?:" + edge + ")")
	} else {
		t.write("(?!" + edge + ")")
	}
}

// groupEscape takes the digits of \1 to \99, unless they start an octal escape.
func (t *translator) groupEscape() (int, bool) {
	at := t.pos
	octal := len(t.takeRun(octalDigits, 3)) == 3
	t.pos = at
	if octal || strings.HasPrefix(t.source[at:], "0") {
		return 0, false
	}
	number, err := strconv.Atoi(t.takeRun(digits, 2))
	return number, err == nil
}

// category takes the letter of \d, \s, \w or their opposites, and returns the inside of a class.
func (t *translator) category() (string, bool) {
	letter := t.takeRun("dDsSwW", 1)
	ascii := t.flags&ASCII != 0
	switch {
	case letter == "":
		return "", false
	case letter == "s" && !ascii:
		return `\t-\r\x1c-\x20` + "\u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000", true
	case letter == "S" && !ascii:
		return `\x00-\x08\x0e-\x1b\x21-` + "\u0084\u0086-\u009f\u00a1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e" +
			"\u2030-\u205e\u2060-\u2fff\u3001-\U0010ffff", true
	case !ascii:
		t.usesUnicode = true
		return `\` + letter, true
	}
	sets := [...]string{
		`0-9`, `\x00-\x2f\x3a-` + "\U0010ffff",
		`\t-\r\x20`, `\x00-\x08\x0e-\x1f\x21-` + "\U0010ffff",
		asciiWord, `\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-` + "\U0010ffff",
	}
	return sets[strings.Index("dDsSwW", letter)], true
}

// controlEscape is the character that a backslash makes of r in patterns and replacements alike.
func controlEscape(r rune) (rune, bool) {
	if i := strings.IndexRune(`abfnrtv\`, r); i >= 0 {
		return rune("\a\b\f\n\r\t\v\\"[i]), true
	}
	return r, false
}

func isASCIIAlnum(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// escapedRune takes an escape that stands for one character.
func (t *translator) escapedRune() rune {
	at := t.pos - 1
	if !t.more() {
		t.fail(at, "bad escape (end of pattern)")
		return 0
	}
	if r, ok := t.octal(); ok {
		return r
	}
	r := t.next()
	if kind := strings.IndexRune("xuU", r); kind >= 0 {
		hex := t.takeRun(hexDigits, 2<<kind)
		code, _ := strconv.ParseUint(hex, 16, 32)
		if len(hex) != 2<<kind || code > unicode.MaxRune {
			t.fail(at, "incomplete escape %s", t.source[at:t.pos])
		}
		return rune(code)
	}
	control, ok := controlEscape(r)
	if !ok && isASCIIAlnum(r) {
		t.fail(at, `bad escape \%c`, r)
	}
	return control
}

func (t *translator) octal() (rune, bool) {
	at := t.pos - 1
	code, err := strconv.ParseUint(t.takeRun(octalDigits, 3), 8, 16)
	if code > 0o377 {
		t.fail(at, "octal escape value %s outside of range 0-0o377", t.source[at:t.pos])
	}
	return rune(code), err == nil
}

// class translates what follows an opening bracket.
func (t *translator) class() {
	at := t.pos - 1
	var set strings.Builder
	set.WriteByte('[')
	if t.take("^") {
		set.WriteByte('^')
	}
	for first := true; first || !t.take("]"); first = false {
		if !t.more() {
			t.fail(at, "unterminated character set")
			return
		}
		start := t.pos
		text, low := t.classMember()
		set.WriteString(text)
		if rest := t.source[t.pos:]; len(rest) > 1 && rest[0] == '-' && rest[1] != ']' {
			t.pos++
			text, high := t.classMember()
			if low < 0 || high < low {
				t.fail(start, "bad character range %s", t.source[start:t.pos])
			}
			set.WriteString("-" + text)
		}
	}
	t.writeCased(set.String() + "]")
}

// classMember returns one member's text, and its character or -1 for a category.
func (t *translator) classMember() (string, rune) {
	r := t.next()
	if r == '\\' {
		if set, ok := t.category(); ok {
			return set, -1
		}
		r = t.escapedRune()
	}
	return quoteRune(r), r
}
