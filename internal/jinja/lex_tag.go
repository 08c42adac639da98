package jinja

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// tagToken reads one token inside {{ }} or {% %}.
func (l *lexer) tagToken() token {
	if l.inside == openLineStatement && len(l.brackets) == 0 {
		if t, ended := l.endLineStatement(); ended {
			return t
		}
	}
	l.skipSpace()
	t := token{line: l.line}
	switch balanced := len(l.brackets) == 0; {
	case l.pos == len(l.src):
		return t
	case balanced && l.inside == openPrint && l.closeTag(l.VariableEnd, false):
		t.kind, l.inside = tokenPrintEnd, openNothing
		return t
	case balanced && l.inside == openBlock && l.closeTag(l.BlockEnd, true):
		t.kind, l.inside = tokenBlockEnd, openNothing
		return t
	}
	switch first, _ := utf8.DecodeRuneInString(l.rest()); {
	case isDigit(first):
		t.kind, t.text = tokenNumber, l.number()
	case first == '_' || unicode.IsLetter(first):
		t.kind, t.text = tokenName, l.advance(prefixLength(l.rest(), isNameRune))
	case first == '"' || first == '\'':
		t.kind, t.text = tokenString, l.quoted()
	default:
		t.kind, t.text = tokenOperator, l.operator(first)
	}
	return t
}

// endLineStatement reads the end of the line, with the blank lines after it, if nothing else is left on it.
func (l *lexer) endLineStatement() (token, bool) {
	blank := l.rest()[:prefixLength(l.rest(), isSpace)]
	if len(blank) < len(l.rest()) {
		if blank = blank[:strings.LastIndexByte(blank, '\n')+1]; blank == "" {
			return token{}, false
		}
	}
	t := token{kind: tokenBlockEnd, line: l.line}
	l.advance(len(blank))
	l.inside = openNothing
	return t, true
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isNameRune(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.IsMark(r)
}

func prefixLength(text string, belongs func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text, belongs))
}

func (l *lexer) number() string {
	rest := l.rest()
	if len(rest) > 2 && rest[0] == '0' && strings.ContainsRune("xXoObB", rune(rest[1])) {
		return l.advance(prefixLength(rest, isNameRune))
	}
	digits := func(from int) int {
		if from >= len(rest) || !isDigit(rune(rest[from])) {
			return 0
		}
		return prefixLength(rest[from:], func(r rune) bool { return isDigit(r) || r == '_' })
	}
	end := digits(0)
	if l.pos > 0 && l.src[l.pos-1] == '.' { // an index, as in row.0.1
		return l.advance(end)
	}
	for _, marks := range [][]string{{"."}, {"e", "E", "e+", "E+", "e-", "E-"}} {
		for _, mark := range marks {
			if n := digits(end + len(mark)); n > 0 && strings.HasPrefix(rest[end:], mark) {
				end += len(mark) + n
				break
			}
		}
	}
	return l.advance(end)
}

func (l *lexer) quoted() string {
	rest, line := l.rest(), l.line
	for i := 1; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case rest[0]:
			return unescape(l.textToken(line, l.advance(i + 1)[1:i]).text, line)
		}
	}
	panic(syntaxError(line, "unexpected char %q at %d", rest[:1], l.pos))
}

// unescape reads the backslashes of a Python string. An unknown escape stays as it is.
func unescape(text string, line int) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, `\`)
		if out.WriteString(before); !found {
			return out.String()
		}
		text = after[1:]
		switch letter := after[0]; letter {
		case '\n':
		case '\\', '\'', '"':
			out.WriteByte(letter)
		case 'a', 'b', 'f', 'n', 'r', 't', 'v':
			out.WriteByte("\a\b\f\n\r\t\v"[strings.IndexByte("abfnrtv", letter)])
		case 'x', 'u', 'U':
			size := 2 << strings.IndexByte("xuU", letter)
			code, err := strconv.ParseUint(text[:min(size, len(text))], 16, 31)
			if err != nil || len(text) < size {
				panic(syntaxError(line, `truncated \%c%s escape`, letter, strings.Repeat("X", size)))
			}
			out.WriteRune(rune(code))
			text = text[size:]
		case '0', '1', '2', '3', '4', '5', '6', '7':
			size := prefixLength(after[:min(3, len(after))], func(r rune) bool { return '0' <= r && r <= '7' })
			code, _ := strconv.ParseUint(after[:size], 8, 31)
			out.WriteRune(rune(code))
			text = after[size:]
		case 'N':
			panic(syntaxError(line, `the escape \N{name} is not supported`))
		default:
			out.WriteByte('\\')
			text = after
		}
	}
}

func (l *lexer) operator(first rune) string {
	for _, double := range [...]string{"//", "**", "==", "!=", ">=", "<="} {
		if l.accept(double) {
			return double
		}
	}
	switch open := len(l.brackets); {
	case strings.ContainsRune("([{", first):
		l.brackets = append(l.brackets, ")]}"[strings.IndexRune("([{", first)])
	case strings.ContainsRune(")]}", first):
		if open == 0 {
			panic(syntaxError(l.line, "unexpected '%c'", first))
		}
		if want := l.brackets[open-1]; rune(want) != first {
			panic(syntaxError(l.line, "unexpected '%c', expected '%c'", first, want))
		}
		l.brackets = l.brackets[:open-1]
	case !strings.ContainsRune("+-/*%~><=.:|,;", first):
		panic(syntaxError(l.line, "unexpected char %q at %d", first, l.pos))
	}
	return l.advance(1)
}
