package compat

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"brine/internal/codec"
	"brine/internal/value"
)

// entry is a line of YAML, with the lines below it. An outline needs no valid
// YAML, so it holds every branch of a template at once.
type entry struct {
	line int
	// key is all of the text if the line has no colon, and then bare is set.
	key, value string
	bare       bool
	// item is set after a dash.
	item     bool
	children []*entry

	depth int
}

// computed stands for what a template prints.
const computed = "__jinja__"

func isLiteral(text string) bool { return !strings.Contains(text, computed) }

var syntax = sync.OnceValue(func() (s struct{ silent, printed, pair, imported, slot *regexp.Regexp }) {
	const captured = `\{%[-+]?\s*(?:load_\w+\s[^%]*|set\s+\w+\s*(?:\|[^%]*)?[-+]?)%\}.*?\{%[-+]?\s*end(?:load|set)\s*[-+]?%\}`
	s.silent = regexp.MustCompile(`(?s)` + captured + `|\{%.*?%\}|\{#.*?#\}`)
	s.printed = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	s.pair = regexp.MustCompile(`^("[^"]*"|'[^']*'|[^"'\[{].*?)\s*:(?:\s+(.*))?$`)
	s.imported = regexp.MustCompile(`\{%[-+]?\s*(?:from|import|import_yaml|import_json|import_text|include|extends)\s+["']([^"']+)["']`)
	s.slot = regexp.MustCompile(`__slot__:salt:(\w+\.\w+)\(`)
	return s
})

// withoutJinja keeps every line where it was.
func withoutJinja(text string) string {
	newlines := func(tag string) string { return strings.Repeat("\n", strings.Count(tag, "\n")) }
	text = syntax().silent.ReplaceAllStringFunc(text, newlines)
	return syntax().printed.ReplaceAllStringFunc(text, func(tag string) string { return computed + newlines(tag) })
}

// outline returns an entry whose children are the top-level lines of YAML or JSON.
func outline(text string) *entry {
	text = strings.TrimPrefix(text, "\ufeff")
	root := &entry{depth: -1}
	open := []*entry{root}
	number, blockFrom := 0, -1
	for line := range strings.Lines(text) {
		number++
		content := strings.TrimSpace(line)
		column := len(line) - len(strings.TrimLeft(line, " \t"))
		if content == "" || content[0] == '#' || content == computed || content == "---" || blockFrom >= 0 && column > blockFrom {
			continue
		}
		if len(root.children) == 0 && content[0] == '{' {
			whole, _ := codec.LoadYAML(text) // what does not parse has no outline
			root.children = entriesOf(whole, func(word string) int { return lineOf(text, word) })
			break
		}
		e := parseLine(content, number, column)
		for open[len(open)-1].depth >= e.depth {
			open = open[:len(open)-1]
		}
		parent := open[len(open)-1]
		parent.children, open, blockFrom = append(parent.children, e), append(open, e), -1
		if rest := e.text(); strings.HasPrefix(rest, "|") || strings.HasPrefix(rest, ">") {
			blockFrom = column
		}
	}
	return root
}

func parseLine(content string, number, column int) *entry {
	e := &entry{line: number, depth: 2 * column}
	if content == "-" || strings.HasPrefix(content, "- ") {
		// A list may stand in the column of its key.
		content, e.item, e.depth = strings.TrimSpace(content[1:]), true, e.depth+1
	}
	content, _, _ = strings.Cut(content, " #")
	content = strings.TrimSpace(content)
	if pair := syntax().pair.FindStringSubmatch(content); pair != nil {
		e.key, e.value = unquote(pair[1]), pair[2]
	} else {
		e.key, e.bare = content, true
	}
	if rest := e.text(); strings.HasPrefix(rest, "[") || strings.HasPrefix(rest, "{") {
		flow, _ := codec.LoadYAML(rest) // it may go on in the next line
		e.children = entriesOf(flow, func(string) int { return number })
	}
	if e.value = unquote(e.value); !e.bare {
		return e
	}
	if e.key = unquote(e.key); e.item && len(e.children) == 1 && !e.children[0].item { // - {key: value}
		only := e.children[0]
		only.item, only.depth = true, e.depth
		return only
	}
	return e
}

func unquote(text string) string {
	if len(text) > 1 && strings.Contains(`"'`, text[:1]) && text[len(text)-1] == text[0] {
		return text[1 : len(text)-1]
	}
	return text
}

// entriesOf outlines data that is parsed already.
func entriesOf(data any, lineOf func(word string) int) (entries []*entry) {
	switch data := data.(type) {
	case *value.Dict:
		for key, item := range data.Named() {
			e := &entry{line: lineOf(key), key: key, children: entriesOf(item, lineOf)}
			if e.children == nil && value.Truth(item) {
				e.value = value.Str(item)
			}
			entries = append(entries, e)
		}
	case *value.List:
		for _, item := range data.Items() {
			inner := entriesOf(item, lineOf)
			if inner == nil {
				inner = []*entry{{line: lineOf(value.Str(item)), key: value.Str(item), bare: true}}
			}
			for _, e := range inner {
				e.item = true
			}
			entries = append(entries, inner...)
		}
	}
	return entries
}

func lineOf(text, word string) int {
	before, _, _ := strings.Cut(text, `"`+word+`"`)
	if len(before) == len(text) {
		return 0
	}
	return strings.Count(before, "\n") + 1
}

// text is what the line says, less any key.
func (e *entry) text() string {
	if e.bare {
		return e.key
	}
	return e.value
}

// isSet reports whether a key has a value that would have an effect.
func (e *entry) isSet() bool {
	return len(e.children) > 0 || value.Truth(codec.ParseArg(e.value))
}

// named returns the children that have a key.
func (e *entry) named(key string) []*entry {
	return slices.DeleteFunc(slices.Clone(e.children), func(child *entry) bool { return child.key != key })
}

// walk visits all that lies below e.
func (e *entry) walk(visit func(*entry)) {
	for _, child := range e.children {
		visit(child)
		child.walk(visit)
	}
}

// find returns the first entry with a key at any depth below e, or nil.
func (e *entry) find(key string) (found *entry) {
	e.walk(func(below *entry) {
		if found == nil && below.key == key {
			found = below
		}
	})
	return found
}
