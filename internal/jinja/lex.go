package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenText
	tokenPrintStart
	tokenPrintEnd
	tokenBlockStart
	tokenBlockEnd
	tokenName
	tokenString
	tokenNumber
	tokenOperator
)

type token struct {
	kind tokenKind
	line int
	text string
}

func (t token) String() string {
	if t.kind == tokenName || t.kind == tokenOperator {
		return t.text
	}
	return [...]string{
		"end of template", "template data / text", "begin of print statement", "end of print statement",
		"begin of statement block", "end of statement block", "", "string", "integer",
	}[t.kind]
}

// opening is a kind of delimiter that ends plain text.
type opening uint8

const (
	openNothing opening = iota
	openPrint
	openBlock
	openComment
	openLineStatement
	openLineComment
)

// lexer yields tokens on demand, so that a hopeless file is refused early.
type lexer struct {
	Syntax
	src      string
	pos      int
	line     int
	inside   opening // the tag being read
	pending  opening // the tag whose start token is due
	brackets []byte
	starters string // the bytes with which a delimiter can begin
}

func newLexer(text string, syntax Syntax) *lexer {
	if strings.Contains(text, "\r") {
		text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	}
	if !syntax.KeepTrailingNewline {
		text = strings.TrimSuffix(text, "\n")
	}
	l := &lexer{Syntax: syntax, src: text, line: 1}
	for _, delimiter := range []string{l.BlockStart, l.BlockEnd, l.VariableStart, l.VariableEnd, l.CommentStart, l.CommentEnd} {
		if delimiter == "" {
			panic(syntaxError(1, "a delimiter cannot be empty"))
		}
	}
	for _, start := range []string{l.BlockStart, l.VariableStart, l.CommentStart, l.LineStatement, l.LineComment} {
		if first, size := utf8.DecodeRuneInString(start); size > 0 && !strings.ContainsRune(l.starters, first) {
			l.starters += string(first)
		}
	}
	return l
}

func (l *lexer) rest() string { return l.src[l.pos:] }

func (l *lexer) advance(n int) string {
	taken := l.src[l.pos : l.pos+n]
	l.pos += n
	l.line += strings.Count(taken, "\n")
	return taken
}

func (l *lexer) accept(prefix string) bool {
	found := strings.HasPrefix(l.rest(), prefix)
	if found {
		l.advance(len(prefix))
	}
	return found
}

func isSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }

func (l *lexer) skipSpace() {
	l.advance(len(l.rest()) - len(strings.TrimLeftFunc(l.rest(), isSpace)))
}

func (l *lexer) next() token {
	for {
		switch {
		case l.inside != openNothing:
			return l.tagToken()
		case l.pending != openNothing:
			if t := l.enterTag(); t.kind != tokenText || t.text != "" {
				return t
			}
		case l.pos == len(l.src):
			return token{kind: tokenEnd, line: l.line}
		default:
			if t := l.plainText(); t.text != "" {
				return t
			}
		}
	}
}

func (l *lexer) textToken(line int, text string) token {
	if l.Newline != "\n" {
		text = strings.ReplaceAll(text, "\n", l.Newline)
	}
	return token{kind: tokenText, line: line, text: text}
}

// plainText reads up to and through the next opening delimiter.
func (l *lexer) plainText() token {
	line, start := l.line, l.pos
	at, kind, size := l.findOpening()
	text := l.advance(at - start)
	l.advance(size)
	switch l.pending = kind; kind {
	case openLineStatement, openLineComment:
		text = strings.TrimRight(text, " \t\v")
	case openPrint, openBlock, openComment:
		text = l.trimBefore(text, start, kind != openPrint)
	}
	return l.textToken(line, text)
}

func (l *lexer) findOpening() (at int, kind opening, size int) {
	for at = l.pos; ; at++ {
		skip := strings.IndexAny(l.src[at:], l.starters)
		if skip < 0 {
			return len(l.src), openNothing, 0
		}
		at += skip
		for i, delimiter := range [...]string{l.VariableStart, l.BlockStart, l.CommentStart, l.LineStatement, l.LineComment} {
			candidate := openPrint + opening(i)
			if len(delimiter) > size && strings.HasPrefix(l.src[at:], delimiter) &&
				(candidate != openLineStatement || l.startsLine(len(strings.TrimRight(l.src[:at], " \t\v")))) {
				kind, size = candidate, len(delimiter)
			}
		}
		if size > 0 {
			return at, kind, size
		}
	}
}

func (l *lexer) startsLine(at int) bool { return at == 0 || l.src[at-1] == '\n' }

// trimBefore reads a tag's whitespace sign and applies it to the text, which began at start.
func (l *lexer) trimBefore(text string, start int, isBlock bool) string {
	if l.accept("-") {
		return strings.TrimRightFunc(text, isSpace)
	}
	if !l.accept("+") && isBlock && l.LstripBlocks {
		lastLine := strings.LastIndexByte(text, '\n') + 1
		if l.startsLine(start+lastLine) && strings.TrimFunc(text[lastLine:], isSpace) == "" {
			return text[:lastLine]
		}
	}
	return text
}

// closeTag reads an ending delimiter, and the whitespace that it removes.
func (l *lexer) closeTag(end string, isBlock bool) bool {
	switch rest := l.rest(); {
	case strings.HasPrefix(rest, "-") && strings.HasPrefix(rest[1:], end):
		l.advance(1 + len(end))
		l.skipSpace()
	case isBlock && strings.HasPrefix(rest, "+") && strings.HasPrefix(rest[1:], end):
		l.advance(1 + len(end))
	case l.accept(end):
		if isBlock && l.TrimBlocks {
			l.accept("\n")
		}
	default:
		return false
	}
	return true
}

// enterTag returns the start token of the pending tag, or the text that stands for the whole of it.
func (l *lexer) enterTag() token {
	kind, line := l.pending, l.line
	l.pending = openNothing
	switch {
	case kind == openComment:
		l.skipComment()
		return token{kind: tokenText}
	case kind == openLineComment:
		comment, _, _ := strings.Cut(l.rest(), "\n")
		l.advance(len(comment))
		return token{kind: tokenText}
	case kind == openBlock && l.acceptBareTag("raw", false):
		return l.rawText()
	}
	if l.inside = kind; kind == openPrint {
		return token{kind: tokenPrintStart, line: line}
	}
	return token{kind: tokenBlockStart, line: line}
}

func (l *lexer) skipComment() {
	end := strings.Index(l.rest(), l.CommentEnd)
	if end < 0 {
		panic(syntaxError(l.line, "Missing end of comment tag"))
	}
	l.advance(max(end-1, 0))
	if !l.closeTag(l.CommentEnd, true) {
		l.advance(1)
		l.closeTag(l.CommentEnd, true)
	}
}

// acceptBareTag reads the rest of a tag that holds only name, or else nothing.
func (l *lexer) acceptBareTag(name string, trims bool) bool {
	pos, line := l.pos, l.line
	if l.skipSpace(); l.accept(name) {
		if l.skipSpace(); l.closeTag(l.BlockEnd, trims) {
			return true
		}
	}
	l.pos, l.line = pos, line
	return false
}

func (l *lexer) rawText() token {
	line, start := l.line, l.pos
	for {
		skip := strings.Index(l.rest(), l.BlockStart)
		if skip < 0 {
			panic(syntaxError(line, "Missing end of raw directive"))
		}
		text := l.src[start : l.pos+skip]
		l.advance(skip + len(l.BlockStart))
		sign := l.pos
		_ = l.accept("-") || l.accept("+")
		if l.acceptBareTag("endraw", true) {
			after := l.pos
			l.pos = sign
			text = l.trimBefore(text, start, true)
			l.pos = after
			return l.textToken(line, text)
		}
	}
}
