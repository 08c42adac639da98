package jinja

import (
	"slices"
	"strings"
)

type parser struct {
	env         *Env
	lexer       *lexer
	this, ahead token
	hasAhead    bool
	blocks      map[string]*statement
	nesting     int
	nodes       int
	loops       int
	// conditional is set where an unknown filter fails only if it is reached.
	conditional bool
	escape      bool
	unknown     []*expr // filters and tests that fail the compilation
}

func newParser(env *Env, text string, syntax Syntax) *parser {
	if len(text) > MaxText {
		panic(syntaxError(1, "the template is larger than %d MiB", MaxText>>20))
	}
	p := &parser{env: env, lexer: newLexer(text, syntax)}
	p.take()
	return p
}

func (p *parser) fail(format string, args ...any) { panic(syntaxError(p.this.line, format, args...)) }

func (p *parser) take() token {
	taken := p.this
	p.this, p.hasAhead = p.peek(), false
	if p.nodes++; p.nodes > maxTokens {
		p.fail("the template has more than %d tokens", maxTokens)
	}
	return taken
}

func (p *parser) peek() token {
	if !p.hasAhead {
		p.ahead, p.hasAhead = p.lexer.next(), true
	}
	return p.ahead
}

func (t token) is(word string) bool {
	return t.text == word && (t.kind == tokenName || t.kind == tokenOperator)
}

func (p *parser) accept(word string) bool {
	found := p.this.is(word)
	if found {
		p.take()
	}
	return found
}

func (p *parser) unexpected(want string) {
	if p.this.kind == tokenEnd {
		p.fail("unexpected end of template, expected '%s'.", want)
	}
	p.fail("expected token '%s', got '%s'", want, p.this)
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		p.unexpected(word)
	}
}

func (p *parser) expectKind(kind tokenKind) token {
	if p.this.kind != kind {
		p.unexpected(token{kind: kind, text: "name"}.String())
	}
	return p.take()
}

func (p *parser) name() string { return p.expectKind(tokenName).text }

// descend counts one level of recursion, until ascend.
func (p *parser) descend() {
	if p.nesting++; p.nesting > maxNesting {
		p.fail("nested more than %d levels deep", maxNesting)
	}
}

func (p *parser) ascend() { p.nesting-- }

// statements reads the whole template.
func (p *parser) statements() []*statement {
	body := p.until("")
	if len(p.unknown) > 0 {
		panic(syntaxError(p.unknown[0].line, "%s", p.unknown[0].unknownMessage()))
	}
	return body
}

// body reads the end of the tag that opens a block, and the block up to the name of one of the ending tags.
func (p *parser) body(opener string, enders ...string) []*statement {
	p.accept(":")
	p.expectKind(tokenBlockEnd)
	p.descend()
	defer p.ascend()
	return p.until(opener, enders...)
}

// closedBody reads a block that has a scope of its own, through its ending tag's name.
func (p *parser) closedBody(opener, ender string) []*statement {
	outer := p.conditional
	p.conditional = false
	body := p.body(opener, ender)
	p.conditional = outer
	p.take()
	return body
}

// functionBody reads a block that break and continue cannot leave.
func (p *parser) functionBody(opener, ender string) []*statement {
	outer := p.loops
	p.loops = 0
	body := p.closedBody(opener, ender)
	p.loops = outer
	return body
}

func (p *parser) until(opener string, enders ...string) []*statement {
	var body []*statement
	for {
		switch t := p.take(); t.kind {
		case tokenText:
			body = append(body, &statement{kind: stmtText, line: t.line, name: t.text})
		case tokenPrintStart:
			body = append(body, p.printing(t.line, p.tuple(p.expression)))
			p.expectKind(tokenPrintEnd)
		case tokenBlockStart:
			if p.this.kind != tokenName {
				p.fail("tag name expected")
			}
			if slices.Contains(enders, p.this.text) {
				return body
			}
			tag := p.take()
			st := &statement{line: tag.line}
			if !p.tag(st, tag.text) {
				panic(syntaxError(tag.line, "Encountered unknown tag '%s'.%s", tag.text, expectation(opener, enders)))
			}
			body = append(body, st)
			p.expectKind(tokenBlockEnd)
		default:
			if opener != "" {
				p.fail("Unexpected end of template.%s", expectation(opener, enders))
			}
			return body
		}
	}
}

func expectation(opener string, enders []string) string {
	if opener == "" {
		return ""
	}
	return " Jinja was looking for the following tags: '" + strings.Join(enders, "' or '") +
		"'. The innermost block that needs to be closed is '" + opener + "'."
}

func (p *parser) printing(line int, e *expr) *statement {
	return &statement{kind: stmtPrint, line: line, expr: e, escape: p.escape && !e.isMarkup()}
}

// isMarkup reports whether e is known to give HTML, which autoescape leaves alone.
func (e *expr) isMarkup() bool {
	return e.kind == exprCall && e.operands[0].kind == exprName ||
		e.kind == exprFilter && slices.Contains([]string{"safe", "e", "escape", "forceescape", "xmlattr", "urlize"}, e.name)
}
