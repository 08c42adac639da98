package target

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"brine/internal/value"
)

const (
	maxDepth = 100
	maxWords = 100_000
)

type parser struct {
	Options
	*Target
	words []string
}

type (
	allOf    []node
	anyOf    []node
	negation struct{ node }
)

func (operands allOf) match(f Facts) Answer {
	result := Yes
	for _, operand := range operands {
		if result = min(result, operand.match(f)); result == No {
			break
		}
	}
	return result
}

func (operands anyOf) match(f Facts) Answer {
	result := No
	for _, operand := range operands {
		if result = max(result, operand.match(f)); result == Yes {
			break
		}
	}
	return result
}

func (n negation) match(f Facts) Answer { return -n.node.match(f) }

func isOperator(word string) bool {
	return word == "and" || word == "or" || word == "not" || word == "(" || word == ")"
}

func (p *parser) compound(words []string) (node, error) {
	expanded, err := p.expand(words, nil)
	if err != nil {
		return nil, err
	}
	if expanded {
		p.Expression = value.ListFrom(p.words)
	}
	root, err := p.disjunction(0)
	if err == nil && len(p.words) > 0 {
		err = fmt.Errorf("expected \"and\" or \"or\" before %q", p.words[0])
	}
	return root, err
}

func (p *parser) peek(word string) bool { return len(p.words) > 0 && p.words[0] == word }

func (p *parser) take(word string) bool {
	found := p.peek(word)
	if found {
		p.words = p.words[1:]
	}
	return found
}

func (p *parser) disjunction(depth int) (node, error) {
	var operands anyOf
	for more := true; more; more = p.take("or") {
		operand, err := p.conjunction(depth)
		if err != nil {
			return nil, err
		}
		operands = append(operands, operand)
	}
	return operands, nil
}

// conjunction reads "a not b" as "a and not b", as Salt does.
func (p *parser) conjunction(depth int) (node, error) {
	var operands allOf
	for more := true; more; more = p.take("and") || p.peek("not") {
		operand, err := p.operand(depth)
		if err != nil {
			return nil, err
		}
		operands = append(operands, operand)
	}
	return operands, nil
}

func (p *parser) operand(depth int) (node, error) {
	switch {
	case depth > maxDepth:
		return nil, fmt.Errorf("nested more than %d deep", maxDepth)
	case len(p.words) == 0:
		return nil, errors.New("it ends where a term should follow")
	case p.take("not"):
		inner, err := p.operand(depth + 1)
		return negation{inner}, err
	case p.take("("):
		inner, err := p.disjunction(depth + 1)
		if err == nil && !p.take(")") {
			err = errors.New(`missing ")"; parentheses need spaces around them`)
		}
		return inner, err
	case isOperator(p.words[0]):
		return nil, fmt.Errorf("expected a term before %q", p.words[0])
	}
	kind, delimiter, text := splitTerm(p.words[0])
	p.words = p.words[1:]
	return p.term(kind, text, delimiter)
}

// splitTerm reads a word such as G@os:Debian, or G|@os|Debian with a delimiter of its own.
func splitTerm(word string) (kind, delimiter, text string) {
	kinds := [...]string{
		"grain", "grain_pcre", "pillar", "pillar_pcre",
		"list", "ipcidr", "pcre", "range", "resource", "managing_minion",
	}
	if len(word) < 3 {
		return "glob", "", word
	}
	letter := strings.IndexByte("GPIJLSERTM", word[0])
	_, size := utf8.DecodeRuneInString(word[1:])
	switch after := word[1+size:]; {
	case letter < 0:
	case letter < 4 && len(after) > 1 && after[0] == '@':
		return kinds[letter], word[1 : 1+size], after[1:]
	case word[1] == '@':
		return kinds[letter], ":", after
	}
	return "glob", "", word
}
