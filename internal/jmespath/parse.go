// Package jmespath runs JMESPath queries on values, and keeps their integers and the order of their keys.
//
// The Go libraries (jmespath/go-jmespath 0.4.0, jmespath-community/go-jmespath 1.1.1) work on Go maps and
// float64 alone, so values() and * come in random order and integers turn into floats. Nor can they be
// given a budget, which a template on the master needs.
package jmespath

import (
	"fmt"
	"strconv"
	"strings"

	"brine/internal/codec"
	"brine/internal/pattern"
	"brine/internal/value"
)

// maxTokens also bounds the depth of the parser and of a query.
const maxTokens = 2000

// query gives its result for the current value.
type query func(v any) any

type failure struct{ error }

func fail(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// Search runs an expression on data. It reports its work to spend, in items.
func Search(expression string, data any, spend func(items int)) (result any, err error) {
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case failure:
			err = fmt.Errorf("JMESPath: %w", problem.error)
		default:
			panic(problem)
		}
	}()
	p := &parser{tokens: tokenPattern().FindAllString(expression, maxTokens+1), spend: spend}
	if len(p.tokens) > maxTokens {
		fail("an expression has more than %d tokens", maxTokens)
	}
	q := p.expression(0)
	p.expect("")
	return q(data), nil
}

var tokenPattern = pattern.Lazy(`(?s)[A-Za-z_]\w*|-?\d+|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\x60(?:\\.|[^\x60\\])*\x60|\[[]?]|\|\||&&|[=!<>]=|\S`)

type parser struct {
	tokens []string
	spend  func(int)
}

// The binding powers of the specification's reference parser.
const (
	comparePower = 5
	flattenPower = 9
	starPower    = 20
	filterPower  = 21
	dotPower     = 40
	notPower     = 45
)

func power(token string) int {
	switch token {
	case "|":
		return 1
	case "||":
		return 2
	case "&&":
		return 3
	case "==", "!=", "<", "<=", ">", ">=":
		return comparePower
	case "[]":
		return flattenPower
	case "[?":
		return filterPower
	case ".":
		return dotPower
	case "[":
		return 55
	}
	return 0
}

func (p *parser) peek(ahead int) string {
	if ahead >= len(p.tokens) {
		return ""
	}
	return p.tokens[ahead]
}

func (p *parser) next() string {
	token := p.peek(0)
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return token
}

func (p *parser) skip(token string) bool { return p.peek(0) == token && p.next() == token }

func (p *parser) expect(token string) {
	if !p.skip(token) {
		fail("unexpected %q", p.peek(0))
	}
}

func current(v any) any { return v }

func then(first, second query) query { return func(v any) any { return second(first(v)) } }

func (p *parser) expression(weakest int) query {
	q := p.prefix(p.next())
	for weakest < power(p.peek(0)) {
		q = p.infix(q, p.next())
	}
	return q
}

func (p *parser) prefix(token string) query {
	switch token {
	case "":
		fail("the expression is incomplete")
	case "@":
		return current
	case "*":
		return p.project(values, starPower)
	case "[]", "[?":
		return p.infix(current, token)
	case "[":
		if _, err := strconv.Atoi(p.peek(0)); err == nil || p.peek(0) == ":" || p.peek(0) == "*" && p.peek(1) == "]" {
			return p.infix(current, token)
		}
		return p.selectList()
	case "{":
		return p.selectDict()
	case "(":
		q := p.expression(0)
		p.expect(")")
		return q
	case "!":
		return then(p.expression(notPower), func(v any) any { return !truth(v) })
	}
	if len(token) > 1 && (token[0] == '\'' || token[0] == '`') {
		constant := literal(token)
		return func(any) any { return constant }
	}
	key := name(token)
	if p.skip("(") {
		return p.call(key)
	}
	return func(v any) any { dict, _ := v.(*value.Dict); return dict.Get(key) }
}

func literal(token string) any {
	text := strings.ReplaceAll(token[1:len(token)-1], `\`+token[:1], token[:1])
	if v, err := codec.LoadJSON(text); token[0] == '`' && err == nil {
		return v
	}
	return text
}

func name(token string) string {
	if quoted, err := codec.LoadJSON(token); err == nil && strings.HasPrefix(token, `"`) {
		return value.Str(quoted)
	}
	if strings.IndexAny(strings.ToLower(token), "_abcdefghijklmnopqrstuvwxyz") != 0 {
		fail("unexpected %q", token)
	}
	return token
}

func (p *parser) infix(left query, token string) query {
	switch token {
	case ".":
		return then(left, p.afterDot(dotPower))
	case "[]":
		return p.project(then(left, flatten), flattenPower)
	case "[?":
		condition := p.expression(0)
		p.expect("]")
		return p.project(then(left, p.filter(condition)), filterPower)
	case "[":
		return p.subscript(left)
	}
	right := p.expression(power(token))
	if token == "|" {
		return then(left, right)
	}
	return func(v any) any {
		a := left(v)
		if power(token) == comparePower {
			return compare(token, a, right(v))
		} else if truth(a) == (token == "||") {
			return a
		}
		return right(v)
	}
}

func (p *parser) afterDot(weakest int) query {
	switch {
	case p.skip("["):
		return p.selectList()
	case p.skip("{"):
		return p.selectDict()
	case p.peek(0) != "*":
		name(p.peek(0))
	}
	return p.expression(weakest)
}

func (p *parser) subscript(left query) query {
	if p.skip("*") {
		p.expect("]")
		return p.project(left, starPower)
	}
	var bounds []*int
	for more := true; more && len(bounds) < 3; more = p.skip(":") {
		bounds = append(bounds, nil)
		if n, err := strconv.Atoi(p.peek(0)); err == nil && p.next() != "" {
			bounds[len(bounds)-1] = &n
		}
	}
	if p.expect("]"); len(bounds) > 1 {
		return p.project(then(left, slice(append(bounds, nil))), starPower)
	} else if bounds[0] == nil {
		fail("an index is missing")
	}
	return then(left, index(*bounds[0]))
}

// project applies what follows to each item of a list, and drops the nulls.
func (p *parser) project(source query, weakest int) query {
	var each query = current
	if p.skip(".") {
		each = p.afterDot(weakest)
	} else if power(p.peek(0)) > flattenPower {
		each = p.expression(weakest)
	}
	return then(source, p.collect(func(item any) (any, bool) { result := each(item); return result, result != nil }))
}

func (p *parser) filter(condition query) query {
	return p.collect(func(item any) (any, bool) { return item, truth(condition(item)) })
}

func (p *parser) collect(each func(item any) (result any, keep bool)) query {
	return onList(func(items []any) any {
		p.spend(len(items))
		results := value.NewList(0)
		for _, item := range items {
			if result, keep := each(item); keep {
				results.Append(result)
			}
		}
		return results
	})
}

func (p *parser) selectList() query {
	var parts []query
	for more := true; more; more = p.skip(",") {
		parts = append(parts, p.expression(0))
	}
	p.expect("]")
	return func(v any) any {
		if p.spend(len(parts)); v == nil {
			return nil
		}
		list := value.NewList(len(parts))
		for _, part := range parts {
			list.Append(part(v))
		}
		return list
	}
}

func (p *parser) selectDict() query {
	var keys []string
	var parts []query
	for more := true; more; more = p.skip(",") {
		keys = append(keys, name(p.next()))
		p.expect(":")
		parts = append(parts, p.expression(0))
	}
	p.expect("}")
	return func(v any) any {
		if p.spend(len(parts)); v == nil {
			return nil
		}
		dict := value.NewDict(len(parts))
		for i, part := range parts {
			dict.Set(keys[i], part(v))
		}
		return dict
	}
}
