package jinja

import (
	"slices"
	"strconv"
	"strings"
)

func (p *parser) node(kind exprKind, line int, name string, operands ...*expr) *expr {
	e := &expr{kind: kind, line: line, name: name, operands: operands}
	if kind == exprName || kind == exprAttr {
		e.constant = name
	}
	for _, operand := range operands {
		e.height = max(e.height, operand.height+1)
	}
	if e.height > maxHeight {
		p.fail("an expression chains more than %d operations", maxHeight)
	}
	return e
}

func constant(line int, v any) *expr { return &expr{kind: exprConstant, line: line, constant: v} }

// tuple reads one item, or several with commas between them.
func (p *parser) tuple(item func() *expr) *expr {
	atEnd := func() bool {
		return p.this.kind == tokenPrintEnd || p.this.kind == tokenBlockEnd || p.this.is(")")
	}
	if atEnd() {
		p.fail("Expected an expression, got '%s'", p.this)
	}
	first := item()
	if !p.this.is(",") {
		return first
	}
	items := []*expr{first}
	for p.accept(",") && !atEnd() && !p.this.is("in") {
		items = append(items, item())
	}
	return p.node(exprTuple, first.line, "", items...)
}

// listUntil reads items through a closing bracket. A last comma is allowed.
func (p *parser) listUntil(closer string, item func()) {
	for !p.accept(closer) {
		if item(); !p.this.is(closer) {
			p.expect(",")
		}
	}
}

func (p *parser) expression() *expr {
	p.descend()
	defer p.ascend()
	unknown := len(p.unknown)
	e := p.or()
	for p.accept("if") {
		operands := []*expr{e, p.or()}
		if p.accept("else") {
			operands = append(operands, p.expression())
		}
		e, p.unknown = p.node(exprConditional, e.line, "", operands...), p.unknown[:unknown]
	}
	return e
}

// leftToRight reads operands joined by any of the operators.
func (p *parser) leftToRight(kind exprKind, operand func() *expr, operators ...string) *expr {
	e := operand()
	for slices.ContainsFunc(operators, p.this.is) {
		operator := p.take()
		e = p.node(kind, operator.line, operator.text, e, operand())
	}
	return e
}

func (p *parser) or() *expr { return p.leftToRight(exprOr, p.and, "or") }

func (p *parser) and() *expr { return p.leftToRight(exprAnd, p.not, "and") }

func (p *parser) not() *expr {
	if !p.this.is("not") {
		return p.comparison()
	}
	p.descend()
	defer p.ascend()
	return p.node(exprNot, p.take().line, "", p.not())
}

func (p *parser) comparison() *expr {
	first := p.sum()
	var rest []*expr
	for {
		operator := p.this
		if operator.is("not") && p.peek().is("in") {
			p.take()
			operator.text = "not in"
		} else if !slices.ContainsFunc([]string{"==", "!=", "<", "<=", ">", ">=", "in"}, operator.is) {
			break
		}
		p.take()
		rest = append(rest, p.node(exprComparand, operator.line, operator.text, p.sum()))
	}
	if rest == nil {
		return first
	}
	return p.node(exprCompare, first.line, "", slices.Insert(rest, 0, first)...)
}

func (p *parser) sum() *expr { return p.leftToRight(exprArithmetic, p.concatenation, "+", "-") }

func (p *parser) concatenation() *expr {
	first := p.product()
	if !p.this.is("~") {
		return first
	}
	parts := []*expr{first}
	for p.accept("~") {
		parts = append(parts, p.product())
	}
	return p.node(exprConcat, first.line, "", parts...)
}

func (p *parser) product() *expr { return p.leftToRight(exprArithmetic, p.power, "*", "/", "//", "%") }

func (p *parser) power() *expr { return p.leftToRight(exprArithmetic, p.filtered, "**") }

func (p *parser) filtered() *expr {
	for e := p.signed(); ; {
		switch {
		case p.accept("|"):
			e = p.filter(e)
		case p.accept("is"):
			e = p.test(e)
		case p.this.is("("):
			e = p.node(exprCall, p.this.line, "", p.arguments(e)...)
		default:
			return e
		}
	}
}

func (p *parser) signed() *expr {
	if !p.this.is("-") && !p.this.is("+") {
		return p.postfix(p.primary())
	}
	p.descend()
	defer p.ascend()
	sign := p.take()
	return p.node(exprSign, sign.line, sign.text, p.signed())
}

func (p *parser) primary() *expr {
	var items []*expr
	switch t := p.take(); {
	case t.kind == tokenName:
		return p.word(t)
	case t.kind == tokenString:
		parts := []string{t.text}
		for p.this.kind == tokenString {
			parts = append(parts, p.take().text)
		}
		return constant(t.line, strings.Join(parts, ""))
	case t.kind == tokenNumber:
		return constant(t.line, numberOf(t))
	case t.is("("):
		if p.accept(")") {
			return p.node(exprTuple, t.line, "")
		}
		e := p.tuple(p.expression)
		p.expect(")")
		return e
	case t.is("["):
		p.listUntil("]", func() { items = append(items, p.expression()) })
		return p.node(exprList, t.line, "", items...)
	case t.is("{"):
		p.listUntil("}", func() {
			key := p.expression()
			p.expect(":")
			items = append(items, key, p.expression())
		})
		return p.node(exprDict, t.line, "", items...)
	default:
		panic(syntaxError(t.line, "unexpected '%s'", t))
	}
}

func (p *parser) word(t token) *expr {
	switch t.text {
	case "true", "True":
		return constant(t.line, true)
	case "false", "False":
		return constant(t.line, false)
	case "none", "None":
		return constant(t.line, nil)
	}
	return p.node(exprName, t.line, t.text)
}

func numberOf(t token) any {
	if n, ok := ParseInt(t.text, 0); ok {
		return n
	}
	f, _ := strconv.ParseFloat(strings.ReplaceAll(t.text, "_", ""), 64)
	if !strings.ContainsAny(t.text, ".eE") {
		panic(syntaxError(t.line, "invalid integer %.40s; one cannot start with 0 or have more than %d digits", t.text, maxDigits))
	}
	return f
}

func (p *parser) postfix(e *expr) *expr {
	for {
		switch line := p.this.line; {
		case p.this.is("("):
			e = p.node(exprCall, line, "", p.arguments(e)...)
		case p.accept("["):
			e = p.subscript(e, line)
		case !p.accept("."):
			return e
		case p.this.kind == tokenName:
			e = p.node(exprAttr, line, p.take().text, e)
		case p.this.kind == tokenNumber:
			e = p.node(exprItem, line, "", e, p.primary())
		default:
			p.fail("expected name or number")
		}
	}
}

func (p *parser) subscript(object *expr, line int) *expr {
	bound := func() *expr {
		if p.this.is(":") || p.this.is("]") {
			return constant(line, nil)
		}
		return p.expression()
	}
	if p.accept("]") {
		return p.node(exprItem, line, "", object, p.node(exprTuple, line, ""))
	}
	bounds := []*expr{bound()}
	if p.accept(":") {
		stop := bound()
		p.accept(":")
		e := p.node(exprSlice, line, "", object, bounds[0], stop, bound())
		p.expect("]")
		return e
	}
	for p.accept(",") {
		bounds = append(bounds, p.expression())
	}
	if p.expect("]"); len(bounds) > 1 {
		return p.node(exprItem, line, "", object, p.node(exprTuple, line, "", bounds...))
	}
	return p.node(exprItem, line, "", object, bounds[0])
}

// arguments returns first, followed by the arguments in the parentheses, if there are any.
func (p *parser) arguments(first *expr) []*expr {
	operands, named := []*expr{first}, false
	if !p.accept("(") {
		return operands
	}
	p.listUntil(")", func() {
		switch t := p.this; {
		case p.accept("*"):
			operands = append(operands, p.node(exprStar, t.line, "", p.expression()))
		case p.accept("**"):
			operands, named = append(operands, p.node(exprDoubleStar, t.line, "", p.expression())), true
		case t.kind == tokenName && p.peek().is("="):
			p.take()
			p.take()
			operands, named = append(operands, p.node(exprKeyword, t.line, t.text, p.expression())), true
		case named:
			p.fail("invalid syntax for function call expression")
		default:
			operands = append(operands, p.expression())
		}
	})
	return operands
}

func (p *parser) dottedName() string {
	parts := []string{p.name()}
	for p.accept(".") {
		parts = append(parts, p.name())
	}
	return strings.Join(parts, ".")
}

func (p *parser) filters(e *expr) *expr {
	for p.accept("|") {
		e = p.filter(e)
	}
	return e
}

func (p *parser) filter(input *expr) *expr {
	line, name := p.this.line, p.dottedName()
	return p.resolve(p.node(exprFilter, line, name, p.arguments(input)...), p.env.Filters)
}

func (p *parser) test(input *expr) *expr {
	line, negated := p.this.line, p.accept("not")
	name, operands := p.dottedName(), []*expr{input}
	switch t := p.this; {
	case t.is("("):
		operands = p.arguments(input)
	case t.is("is"):
		p.fail("You cannot chain multiple tests with is")
	case t.is("else") || t.is("or") || t.is("and"):
	case t.kind == tokenName || t.kind == tokenString || t.kind == tokenNumber || t.is("[") || t.is("{"):
		operands = append(operands, p.postfix(p.primary()))
	}
	e := p.resolve(p.node(exprTest, line, name, operands...), p.env.Tests)
	if negated {
		return p.node(exprNot, line, "", e)
	}
	return e
}

func (p *parser) resolve(e *expr, library Library) *expr {
	if e.fn = library[e.name]; e.fn == nil && !p.conditional {
		p.unknown = append(p.unknown, e)
	}
	return e
}

func (e *expr) unknownMessage() string {
	if e.kind == exprTest {
		return "No test named '" + e.name + "'."
	}
	return "No filter named '" + e.name + "'."
}
