package reaction

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"brine/internal/codec"
	"brine/internal/fn"
)

// Problem is a mistake in a reaction file.
type Problem struct {
	File    string `salt:"file"`
	Line    int    `salt:"line,omitempty"`
	Problem string `salt:"problem"`
	// OnMinions marks what only Brine's minions lack, and Advice what works but is unwise.
	OnMinions, Advice bool
}

// outline finds the parts of a reaction file without rendering it, which could run commands.
var outline = sync.OnceValue(func() (o struct{ call, notCommand, tags, output, reshaping *regexp.Regexp }) {
	o.call = regexp.MustCompile(`(?:^\s+|[{,]\s*|:\s+)['"]?(local|cmd|runner|wheel|caller)\.(\w+\.\w+)['"]?\s*(?::|$)`)
	o.notCommand = regexp.MustCompile(`^\S|^\s*-?\s*(tgt|tgt_type|runas|cwd|stdin|env|timeout|ret|[A-Z_]+):`)
	o.tags = regexp.MustCompile(`(?s)\{%.*?%\}|\{#.*?#\}`)
	o.output = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	o.reshaping = regexp.MustCompile(`\{%[-+]?\s*(el|macro|endset|raw|include|load|call|filter|block|extends)|(?m)^\s*\{\{[^:\n]*$|^#!`)
	return o
})

// runsShell reports whether a function hands its argument to a shell.
func runsShell(name string) bool {
	return strings.HasPrefix(name, "cmd.run") || slices.Contains([]string{"cmd.shell", "cmd.retcode", "cmd.exec_code", "cmd.script"}, name)
}

// Check finds a file's mistakes before an event does. has says which functions exist.
func (c Compiler) Check(ctx context.Context, call fn.Call, file string, has func(Kind, string) bool) (problems []Problem) {
	add := func(line int, problem string) {
		problems = append(problems, Problem{File: file, Line: line, Problem: problem})
	}
	req, err := c.request(ctx, call, file)
	if err != nil {
		add(0, Located(file, 0, err).Cause)
		return problems
	}
	review, err := c.Renderer.Check(req)
	if err != nil {
		located := Located(file, 0, err)
		add(located.Line, located.Cause)
		return problems
	}
	if syntax := yamlMistake(req.Text); syntax != nil {
		add(syntax.Line, syntax.Problem)
	}
	for _, use := range review.Functions {
		if !has(Caller, use.Name) {
			add(use.Line, "salt['"+use.Name+"'] is not available")
		}
	}
	inShell := false
	for i, line := range strings.Split(strings.ReplaceAll(req.Text, "\r", ""), "\n") {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		if found := outline().call.FindStringSubmatch(line); found != nil {
			kind, name := Kind(strings.Replace(found[1], "cmd", string(Local), 1)), found[2]
			if inShell = runsShell(name); !has(kind, name) {
				add(i+1, unknownFunction(kind, name))
				problems[len(problems)-1].OnMinions = kind == Local || kind == Caller
			}
		}
		if inShell && slices.Contains(review.Unquoted, i+1) && !outline().notCommand.MatchString(line) {
			add(i+1, "text from the event is unquoted in a shell command; pass it through | quote")
			problems[len(problems)-1].Advice = true
		}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return problems
}

func unknownFunction(kind Kind, name string) string {
	if kind == Runner || kind == Wheel {
		return string(kind) + "." + name + " is not available"
	}
	return string(kind) + "." + name + " is not available on Brine's minions"
}

// yamlMistake parses the file with its Jinja blanked out, unless the Jinja could change its shape.
func yamlMistake(text string) *codec.SyntaxError {
	if outline().reshaping.MatchString(text) {
		return nil
	}
	newlines := func(tag string) string { return strings.Repeat("\n", strings.Count(tag, "\n")) }
	text = outline().tags.ReplaceAllStringFunc(text, newlines)
	text = outline().output.ReplaceAllStringFunc(text, func(tag string) string { return "x" + newlines(tag) })
	_, err := codec.LoadYAML(text)
	syntax, _ := errors.AsType[*codec.SyntaxError](err)
	if syntax != nil && strings.Contains(syntax.Problem, "conflicting ID") {
		return nil // the two may never be rendered together
	}
	return syntax
}
