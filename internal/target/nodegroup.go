package target

import (
	"fmt"
	"slices"
	"strings"

	"brine/internal/value"
)

// expand adds words to the parser's input with each N@name replaced by its
// definition in parentheses, and reports whether there was one.
func (p *parser) expand(words, within []string) (expanded bool, err error) {
	for _, word := range words {
		if len(p.words) >= maxWords {
			return false, fmt.Errorf("more than %d words", maxWords)
		}
		name, isGroup := strings.CutPrefix(word, "N@")
		if !isGroup || name == "" {
			p.words = append(p.words, word)
			continue
		}
		if slices.Contains(within, name) {
			return false, fmt.Errorf("nodegroup %q includes itself", name)
		}
		definition, err := p.nodegroup(name)
		if err != nil {
			return false, err
		}
		p.words = append(p.words, "(")
		if _, err := p.expand(definition, append(within, name)); err != nil {
			return false, err
		}
		p.words, expanded = append(p.words, ")"), true
	}
	return expanded, nil
}

// nodegroup returns a group's words. Plain names, with no operator, star or
// prefix among them, are a list, or a regular expression if they look like one.
func (p *parser) nodegroup(name string) ([]string, error) {
	definition := p.Nodegroups.Get(name)
	switch definition.(type) {
	case string, *value.List:
	case nil:
		return nil, fmt.Errorf("nodegroup %q is not defined", name)
	default:
		return nil, fmt.Errorf("nodegroup %q is neither text nor a list", name)
	}
	words := wordsOf(definition)
	if slices.ContainsFunc(words, isCompoundWord) {
		return words, nil
	}
	joined := strings.Join(words, ",")
	switch {
	case joined == "":
		return []string{"L@,"}, nil
	case strings.ContainsAny(joined, `([{\?}])`):
		return []string{"E@" + strings.Join(words, "|")}, nil
	}
	return []string{"L@" + joined}, nil
}

func isCompoundWord(word string) bool {
	kind, _, _ := splitTerm(word)
	return isOperator(word) || kind != "glob" || strings.HasPrefix(word, "N@") || strings.Contains(word, "*")
}
