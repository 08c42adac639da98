package pattern

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// group translates what follows an opening parenthesis.
func (t *translator) group() (nullable, repeatable bool) {
	at := t.pos - 1
	switch {
	case !t.take("?"):
		t.names = append(t.names, "")
		return t.body(at, "("), true
	case t.take("P<"):
		t.nameGroup()
		return t.body(at, "("), true
	case t.take("P="):
		t.backreference(t.pos, t.groupNumber(t.pos, t.name(")")))
		return true, true
	case t.take(":"):
		return t.body(at, "(?:"), true
	case t.take(">"):
		t.backtracks = true
		return t.body(at, "(?>"), true
	case t.take("="), t.take("!"), t.take("<="), t.take("<!"):
		t.backtracks = true
		t.body(at, t.source[at:t.pos])
		return true, true
	case t.take("("):
		t.backtracks = true
		t.body(at, "(?("+strconv.Itoa(t.groupNumber(t.pos, t.name(")")))+")")
		return true, true
	}
	return t.inlineFlags(at)
}

func (t *translator) body(at int, opening string) (nullable bool) {
	if t.depth++; t.depth > maxNesting {
		t.fail(at, "more than %d nested groups", maxNesting)
	}
	t.write(opening)
	nullable = t.alternatives()
	if !t.take(")") {
		t.fail(at, "missing ), unterminated subpattern")
	}
	t.write(")")
	t.depth--
	return nullable
}

func (t *translator) name(end string) string {
	at := t.pos
	if !t.skipPast(end) {
		t.fail(at, "missing %s, unterminated name", end)
		return ""
	}
	name := t.source[at : t.pos-len(end)]
	if name == "" {
		t.fail(at, "missing group name")
	}
	return name
}

func (t *translator) nameGroup() {
	at := t.pos
	name := t.name(">")
	for i, r := range name {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			t.fail(at, "bad character in group name '%s'", name)
		}
	}
	if earlier := slices.Index(t.names, name); earlier > 0 {
		t.fail(at, "redefinition of group name '%s' as group %d; was group %d", name, len(t.names), earlier)
	}
	t.names = append(t.names, name)
}

// groupNumber resolves a group's name or number.
func (t *translator) groupNumber(at int, name string) int {
	if number, err := strconv.Atoi(name); err == nil && number >= 0 {
		return number
	}
	number := slices.Index(t.names, name)
	if number < 0 {
		t.fail(at, "unknown group name '%s'", name)
	}
	return number
}

func (t *translator) backreference(at, number int) {
	if number >= len(t.names) {
		t.fail(at, "invalid group reference %d", number)
	}
	t.backtracks = true
	t.writeCased(`\k<` + strconv.Itoa(number) + ">")
}

// inlineFlags translates (?i) and (?i-s:...). As before Python 3.11, the first
// form may stand anywhere; it holds from there on.
func (t *translator) inlineFlags(at int) (nullable, repeatable bool) {
	outer := t.flags
	t.flags |= t.flagLetters()
	if t.take("-") {
		t.flags &^= t.flagLetters()
	}
	switch {
	case t.pos == at+2:
		t.fail(at+1, "unknown extension ?%c", t.next())
	case t.take(":"):
		nullable = t.body(at, "(?:")
		t.flags = outer
		return nullable, true
	case !t.take(")"):
		t.fail(t.pos, "missing -, : or )")
	}
	return true, false
}

func (t *translator) flagLetters() (flags Flags) {
	for letter := range strings.SplitSeq(t.takeRun("aimsux", len(t.source)), "") {
		flags |= namedFlag(letter)
	}
	return flags
}
