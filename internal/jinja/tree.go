package jinja

type exprKind uint8

// The comments name the operands.
const (
	exprConstant    exprKind = iota
	exprName                 //
	exprList                 // items
	exprTuple                // items
	exprDict                 // key, value, key, value...
	exprAttr                 // object
	exprItem                 // object, key
	exprSlice                // object, start, stop, step
	exprCall                 // callee, arguments
	exprFilter               // input, arguments
	exprTest                 // input, arguments
	exprNot                  // operand
	exprSign                 // operand
	exprArithmetic           // left, right
	exprConcat               // parts
	exprAnd                  // left, right
	exprOr                   // left, right
	exprCompare              // first, then each exprComparand
	exprComparand            // right side
	exprConditional          // result, condition, and maybe the other result
	exprKeyword              // value of name=value
	exprStar                 // value of *value
	exprDoubleStar           // value of **value
	exprBlockText            // stands for the rendered body of a set or filter block
)

type expr struct {
	kind     exprKind
	height   int16
	line     int
	name     string // of a variable, attribute, keyword, filter, test or operator
	constant any    // also the name again, boxed once for dict look-ups
	operands []*expr
	fn       *Func // nil for a filter or test that does not exist
}

type statementKind uint8

// The comments name the fields in use.
const (
	stmtText     statementKind = iota // name
	stmtPrint                         // expr, escape
	stmtDo                            // expr
	stmtIf                            // branches with expr and body; orElse
	stmtFor                           // target, expr, filter, body, orElse, recursive, looksAhead
	stmtSet                           // target, expr
	stmtSetBlock                      // target, expr, body
	stmtFilter                        // expr, body
	stmtWith                          // branches with target and expr; body
	stmtGroup                         // body
	stmtMacro                         // name, macro, body
	stmtCall                          // expr, macro, body
	stmtBlock                         // name, body, scoped, required
	stmtExtends                       // expr
	stmtInclude                       // expr, withContext, ignoreMissing
	stmtImport                        // expr, name, withContext, and filter for import_X
	stmtFrom                          // expr, branches with name and target; withContext
	stmtBreak
	stmtContinue
)

type statement struct {
	kind                   statementKind
	line                   int
	name                   string
	target, expr, filter   *expr
	body, orElse, branches []*statement
	macro                  *macroSignature

	escape, recursive, looksAhead, scoped, required, withContext, ignoreMissing bool
}

type macroSignature struct {
	params   []string
	defaults []*expr // nil where a parameter has none
	// A macro accepts extra arguments only if its body names them.
	varargs, kwargs, caller bool
}

// walk visits e and all below it.
func (e *expr) walk(visit func(*expr)) {
	if e == nil {
		return
	}
	visit(e)
	for _, operand := range e.operands {
		operand.walk(visit)
	}
}

// walkStatements visits each statement and all below it, in the order written.
func walkStatements(body []*statement, visit func(*statement)) {
	for _, st := range body {
		visit(st)
		walkStatements(st.branches, visit)
		walkStatements(st.body, visit)
		walkStatements(st.orElse, visit)
	}
}

// walkExprs visits every expression in body.
func walkExprs(body []*statement, visit func(*expr)) {
	walkStatements(body, func(st *statement) {
		st.expr.walk(visit)
		st.filter.walk(visit)
		if st.macro != nil {
			for _, fallback := range st.macro.defaults {
				fallback.walk(visit)
			}
		}
	})
}
