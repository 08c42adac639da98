package jinja

import (
	"slices"
	"strings"

	"brine/internal/value"
)

// tag fills st from the rest of the named tag, and reports whether there is such a tag.
func (p *parser) tag(st *statement, name string) bool {
	switch name {
	case "if":
		p.ifTag(st)
	case "for":
		p.forTag(st)
	case "set":
		p.setTag(st)
	case "do":
		st.kind, st.expr = stmtDo, p.tuple(p.expression)
	case "print":
		st.kind = stmtGroup
		p.commaSeparated(func() { st.body = append(st.body, p.printing(st.line, p.expression())) })
	case "with":
		p.withTag(st)
	case "filter":
		st.kind, st.expr = stmtFilter, p.filters(p.filter(p.node(exprBlockText, st.line, "")))
		st.body = p.closedBody(name, "endfilter")
	case "macro":
		st.kind, st.name = stmtMacro, p.name()
		st.macro = p.signature()
		p.macroBody(st, name)
	case "call":
		p.callTag(st)
	case "block":
		p.blockTag(st)
	case "extends":
		st.kind, st.expr = stmtExtends, p.expression()
	case "include":
		p.includeTag(st)
	case "import":
		p.importTag(st)
	case "from":
		p.fromTag(st)
	case "break", "continue":
		p.jumpTag(st, name)
	case "autoescape":
		p.autoescapeTag(st)
	case "profile":
		p.expect("as")
		st.kind, st.expr = stmtGroup, p.expression()
		st.body = p.body(name, "endprofile")
		p.take()
	default:
		return p.dataTag(st, name)
	}
	return true
}

// commaSeparated reads items up to the end of the tag.
func (p *parser) commaSeparated(item func()) {
	for first := true; p.this.kind != tokenBlockEnd; first = false {
		if !first {
			p.expect(",")
		}
		item()
	}
}

func (p *parser) ifTag(st *statement) {
	st.kind = stmtIf
	outer := p.conditional
	p.conditional = true
	for more := true; more; more = p.accept("elif") {
		branch := &statement{kind: stmtGroup, line: p.this.line, expr: p.tuple(p.or)}
		branch.body = p.body("if", "elif", "else", "endif")
		st.branches = append(st.branches, branch)
	}
	if p.accept("else") {
		st.orElse = p.body("if", "endif")
	}
	p.conditional = outer
	p.take()
}

func (p *parser) forTag(st *statement) {
	st.kind, st.target = stmtFor, p.target(false)
	st.target.walk(func(e *expr) {
		if e.name == "loop" {
			p.fail("Can't assign to special loop variable in for-loop target")
		}
	})
	p.expect("in")
	st.expr = p.tuple(p.or)
	if p.accept("if") {
		st.filter = p.expression()
	}
	st.recursive = p.accept("recursive")
	outer := p.conditional
	p.conditional = false
	p.loops++
	st.body = p.body("for", "endfor", "else")
	p.loops--
	st.looksAhead = st.filter != nil && looksAhead(st.body)
	if p.accept("else") {
		st.orElse = p.body("for", "endfor")
	}
	p.conditional = outer
	p.take()
}

// looksAhead reports whether a loop's body may need to know of the items to come.
func looksAhead(body []*statement) bool {
	uses := 0
	walkExprs(body, func(e *expr) {
		if e.kind == exprName && e.name == "loop" {
			uses++
		} else if e.kind == exprAttr && e.operands[0].name == "loop" && slices.Contains([]string{"index", "index0", "first"}, e.name) {
			uses--
		}
	})
	return uses > 0
}

func (p *parser) jumpTag(st *statement, name string) {
	if p.loops == 0 {
		p.fail("'%s' outside loop", name)
	}
	if st.kind = stmtBreak; name == "continue" {
		st.kind = stmtContinue
	}
}

// target reads what can be assigned to: names, nested in tuples, and maybe attributes of namespaces.
func (p *parser) target(attributes bool) *expr {
	target := p.tuple(func() *expr {
		e := p.primary()
		if attributes && e.kind == exprName && p.accept(".") {
			return p.node(exprAttr, e.line, p.name(), e)
		}
		return e
	})
	target.walk(func(e *expr) {
		if e.kind != exprName && e.kind != exprTuple && (e.kind != exprAttr || !attributes) {
			p.fail("can't assign to 'const'")
		}
	})
	return target
}

func (p *parser) setTag(st *statement) {
	if st.target = p.target(true); p.accept("=") {
		st.kind, st.expr = stmtSet, p.tuple(p.expression)
		return
	}
	st.kind, st.expr = stmtSetBlock, p.filters(p.node(exprBlockText, st.line, ""))
	st.body = p.closedBody("set", "endset")
}

func (p *parser) withTag(st *statement) {
	st.kind = stmtWith
	p.commaSeparated(func() {
		binding := &statement{kind: stmtSet, line: p.this.line, target: p.target(false)}
		p.expect("=")
		binding.expr = p.expression()
		st.branches = append(st.branches, binding)
	})
	st.body = p.closedBody("with", "endwith")
}

func (p *parser) signature() *macroSignature {
	m := &macroSignature{}
	p.expect("(")
	p.listUntil(")", func() {
		name := p.name()
		if slices.Contains(m.params, name) || len(m.params) == maxParameters {
			p.fail("duplicate argument '%s' in macro definition, or more than %d arguments", name, maxParameters)
		}
		var fallback *expr
		if p.accept("=") {
			fallback = p.expression()
		} else if n := len(m.defaults); n > 0 && m.defaults[n-1] != nil {
			p.fail("non-default argument follows default argument")
		}
		m.params, m.defaults = append(m.params, name), append(m.defaults, fallback)
	})
	return m
}

func (p *parser) macroBody(st *statement, tag string) {
	st.body = p.functionBody(tag, "end"+tag)
	m := st.macro
	special := map[string]*bool{"varargs": &m.varargs, "kwargs": &m.kwargs, "caller": &m.caller}
	walkExprs(st.body, func(e *expr) {
		if used := special[e.name]; used != nil && e.kind == exprName && !slices.Contains(m.params, e.name) {
			*used = true
		}
	})
}

func (p *parser) callTag(st *statement) {
	st.kind, st.name, st.macro = stmtCall, "caller", &macroSignature{}
	if p.this.is("(") {
		st.macro = p.signature()
	}
	if st.expr = p.expression(); st.expr.kind != exprCall {
		p.fail("expected call")
	}
	p.macroBody(st, "call")
}

func (p *parser) blockTag(st *statement) {
	st.kind, st.name = stmtBlock, p.name()
	st.scoped = p.accept("scoped")
	st.required = p.accept("required")
	if p.blocks[st.name] != nil {
		p.fail("block '%s' defined twice", st.name)
	}
	if p.blocks == nil {
		p.blocks = map[string]*statement{}
	}
	p.blocks[st.name] = st
	st.body = p.functionBody("block", "endblock")
	p.accept(st.name)
}

// context reads "with context" or "without context", if it is there.
func (p *parser) context(st *statement) bool {
	if !p.this.is("with") && !p.this.is("without") || !p.peek().is("context") {
		return false
	}
	st.withContext = p.take().text == "with"
	p.take()
	return true
}

func (p *parser) includeTag(st *statement) {
	st.kind, st.expr, st.withContext = stmtInclude, p.expression(), true
	if st.ignoreMissing = p.accept("ignore"); st.ignoreMissing {
		p.expect("missing")
	}
	p.context(st)
}

func (p *parser) importTag(st *statement) {
	st.kind, st.expr = stmtImport, p.expression()
	p.expect("as")
	st.name = p.name()
	p.context(st)
}

func (p *parser) fromTag(st *statement) {
	st.kind, st.expr = stmtFrom, p.expression()
	p.expect("import")
	for !p.context(st) {
		wanted := &statement{kind: stmtGroup, name: p.name()}
		if strings.HasPrefix(wanted.name, "_") {
			p.fail("names starting with an underline can not be imported")
		}
		if wanted.target = p.node(exprName, st.line, wanted.name); p.accept("as") {
			wanted.target.name = p.name()
		}
		st.branches = append(st.branches, wanted)
		if p.context(st) || !p.accept(",") {
			return
		}
	}
}

func (p *parser) autoescapeTag(st *statement) {
	setting, outer := p.expression(), p.escape
	if setting.kind != exprConstant {
		p.fail("autoescape with a computed value is not supported")
	}
	p.escape = value.Truth(setting.constant)
	st.kind, st.body = stmtWith, p.closedBody("autoescape", "endautoescape")
	p.escape = outer
}

// dataTag reads load_X and import_X, which pass a block or a file through the filter load_X.
func (p *parser) dataTag(st *statement, name string) bool {
	verb, format, _ := strings.Cut(name, "_")
	load := p.node(exprFilter, st.line, "load_"+format, p.node(exprBlockText, st.line, ""))
	switch load.fn = p.env.Filters[load.name]; {
	case load.fn != nil && verb == "import":
		p.importTag(st)
		st.filter = load
	case load.fn != nil && verb == "load":
		p.expect("as")
		st.kind, st.target, st.expr = stmtSetBlock, p.target(false), load
		st.body = p.functionBody(name, "endload")
	default:
		return false
	}
	return true
}
