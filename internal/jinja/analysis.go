package jinja

import "slices"

// Use is a name at a line.
type Use struct {
	Name string
	Line int
}

// Unknown returns an error for the first filter or test that does not exist,
// even in a branch where it fails only if it is reached.
func (t *Template) Unknown() (err error) {
	walkExprs(t.body, func(e *expr) {
		if (e.kind == exprFilter || e.kind == exprTest) && e.fn == nil && err == nil {
			err = syntaxError(e.line, "%s", e.unknownMessage())
		}
	})
	return err
}

// Calls lists the literal names called as variable['a.b']() or variable.a.b().
func (t *Template) Calls(variable string) (uses []Use) {
	walkExprs(t.body, func(e *expr) {
		if e.kind != exprCall {
			return
		}
		name, part := "", e.operands[0]
		for ; part.kind == exprAttr || part.kind == exprItem; part = part.operands[0] {
			step := part.constant
			if part.kind == exprItem && part.operands[1].kind == exprConstant {
				step = part.operands[1].constant
			}
			text, literal := step.(string)
			if !literal {
				return
			}
			name = "." + text + name
		}
		if part.kind == exprName && part.name == variable && name != "" {
			uses = append(uses, Use{name[1:], e.line})
		}
	})
	return uses
}

// Exposed lists the lines that print text made from the untrusted variables,
// unless it passes through one of the safe filters. It goes by names alone.
func (t *Template) Exposed(untrusted, safe []string) (lines []int) {
	f := flow{names: map[string]bool{}, safe: safe}
	for _, name := range untrusted {
		f.names[name] = true
	}
	for known := -1; known != len(f.names); {
		known = len(f.names)
		walkStatements(t.body, f.spread)
	}
	walkStatements(t.body, func(st *statement) {
		if st.kind == stmtPrint && f.carries(st.expr) {
			lines = append(lines, st.line)
		}
	})
	return slices.Compact(lines)
}

type flow struct {
	names map[string]bool
	safe  []string
}

func (f flow) carries(e *expr) bool {
	switch {
	case e == nil, e.kind == exprCompare, e.kind == exprTest, e.kind == exprNot, e.kind == exprFilter && slices.Contains(f.safe, e.name):
		return false
	case e.kind == exprName:
		return f.names[e.name]
	case e.kind == exprConditional:
		return f.carries(e.operands[0]) || slices.ContainsFunc(e.operands[2:], f.carries)
	}
	return slices.ContainsFunc(e.operands, f.carries)
}

// spread adds the names that a statement assigns untrusted text to, or whose method it passes some.
func (f flow) spread(st *statement) {
	carries, target := f.carries(st.expr), st.target
	if st.kind == stmtSetBlock {
		walkStatements(st.body, func(inner *statement) { carries = carries || inner.kind == stmtPrint && f.carries(inner.expr) })
	}
	if st.kind == stmtDo && st.expr.kind == exprCall && st.expr.operands[0].kind == exprAttr {
		target = st.expr.operands[0]
	}
	if carries {
		target.walk(func(e *expr) {
			if e.kind == exprName && e.name != "salt" {
				f.names[e.name] = true
			}
		})
	}
}
