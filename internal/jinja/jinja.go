// Package jinja is the Jinja2 template language with Python's semantics, on
// the values of package value.
//
// A render is bounded in steps, depth and size, never changes frozen data, and
// can follow untrusted text from its variables into its output.
package jinja

import (
	"context"
	"maps"
	"strings"

	"brine/internal/value"
)

// Syntax holds the options of a Jinja environment that change how text is read.
// The zero value is not usable: start from DefaultSyntax.
type Syntax struct {
	BlockStart, BlockEnd       string
	VariableStart, VariableEnd string
	CommentStart, CommentEnd   string
	LineStatement, LineComment string
	Newline                    string
	TrimBlocks, LstripBlocks   bool
	KeepTrailingNewline        bool
}

// DefaultSyntax is that of Jinja2.
func DefaultSyntax() Syntax {
	return Syntax{
		BlockStart: "{%", BlockEnd: "%}", VariableStart: "{{", VariableEnd: "}}",
		CommentStart: "{#", CommentEnd: "#}", Newline: "\n",
	}
}

// Env is the filters, tests and functions that templates may name. It must not
// change once it has compiled a template.
//
// Each filter named load_X also gives the tags load_X and import_X.
type Env struct {
	Filters, Tests, Globals Library
	// Display, if set, gives the text of a list or dict in {{ }}.
	Display func(container any) string
}

// NewEnv returns an environment with all that Jinja2 has built in.
func NewEnv() *Env {
	env := &Env{Filters: textFilters(), Tests: predicates(), Globals: globals()}
	maps.Copy(env.Filters, sequenceFilters())
	maps.Copy(env.Filters, valueFilters())
	maps.Copy(env.Filters, htmlFilters())
	return env
}

// Template is compiled text. It is safe for concurrent use.
type Template struct {
	env    *Env
	text   string
	body   []*statement
	blocks map[string]*statement
}

// Text returns the source of the template.
func (t *Template) Text() string { return t.text }

// Compile reads a template. Every error is an *Error.
func (env *Env) Compile(text string, syntax Syntax) (t *Template, err error) {
	defer catch(&err)
	p := newParser(env, text, syntax)
	body := p.statements()
	return &Template{env: env, text: text, body: body, blocks: p.blocks}, nil
}

// File is a template under the name by which it was found.
type File struct {
	*Template
	Name string
	// Vars win over the render's variables when the file is imported without context.
	Vars *value.Dict
}

// Options describe one render.
type Options struct {
	// Vars are seen by the template and by all that it imports.
	Vars *value.Dict
	// Load finds what a file imports, includes or extends. The error for a
	// missing file matches fs.ErrNotExist. A name is loaded once per importing file.
	Load func(name string, from *File) (*File, error)
	// Untrusted names the variables whose text the output holds as placeholders.
	Untrusted []string
	// Lenient lets an undefined value print, test and iterate as empty.
	Lenient bool
	// MaxSteps bounds the work; zero means DefaultMaxSteps.
	MaxSteps int64
	// Host is for the functions that the caller added to the environment.
	Host any
}

// Output is a rendered template.
type Output struct {
	// Text holds a placeholder in the place of each piece of untrusted text.
	Text  string
	Spans Spans

	origins []origin
}

// origin says where the output from an offset on was written.
type origin struct {
	file    *File
	offset  int32
	line    int32
	literal bool
}

// Render runs a template. Every error is an *Error.
func Render(ctx context.Context, file *File, opts Options) (out *Output, err error) {
	defer catch(&err)
	s := newState(ctx, file, opts)
	s.runFile(file, s.base)
	return &Output{Text: s.out.String(), Spans: s.spans, origins: s.origins}, nil
}

// Source returns the place that wrote a line of the output, if there is one.
func (o *Output) Source(line int) (Place, bool) {
	offset := 0
	for row := range strings.Lines(o.Text) {
		if line--; line == 0 {
			offset += len(row) - len(strings.TrimLeft(row, " \t"))
			break
		}
		offset += len(row)
	}
	offset = min(offset, len(o.Text)-1)
	for i := len(o.origins) - 1; i >= 0; i-- {
		if from := o.origins[i]; int(from.offset) <= offset {
			place := Place{File: from.file, Line: int(from.line)}
			if from.literal {
				place.Line += strings.Count(o.Text[from.offset:offset], "\n")
			}
			return place, true
		}
	}
	return Place{}, false
}
