package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/jinja"
	"brine/internal/value"
)

// job is one request on its way through the renderers.
type job struct {
	*Renderer
	ctx    context.Context
	call   fn.Call
	req    Request
	syntax jinja.Syntax
	// output is what Jinja last gave, and header the line that it did not see, if any.
	output *jinja.Output
	main   *jinja.File
	header int
	// dirs has the directory that each file's relative imports start from.
	dirs map[*jinja.File]string
	// files are those imported so far, by name and directory, so that each runs once without context.
	files map[[2]string]*jinja.File
}

func (r *Renderer) newJob(ctx context.Context, call fn.Call, req Request) *job {
	req.Text = strings.TrimPrefix(req.Text, byteOrderMark)
	req.Saltenv = cmp.Or(req.Saltenv, call.Saltenv, "base")
	call.Saltenv, call.Unmasked = req.Saltenv, true
	return &job{Renderer: r, ctx: context.WithValue(ctx, depthKey{}, depthOf(ctx)+1), call: call, req: req}
}

// maxDepth bounds the renders that functions such as slsutil.renderer start inside one another.
const maxDepth = 64

type depthKey struct{}

func depthOf(ctx context.Context) int {
	depth, _ := ctx.Value(depthKey{}).(int)
	return depth
}

// Names lists the renderers.
func Names() []string { return []string{"gpg", "jinja", "json", "yaml"} }

const byteOrderMark = "\ufeff"

// Data runs the pipeline that the first line names, or else the default one.
// The result is mutable. It is an empty dict for a file with nothing in it,
// and a string if the pipeline ends in text.
func (r *Renderer) Data(ctx context.Context, call fn.Call, req Request) (any, error) {
	doc, err := r.Document(ctx, call, req)
	if err != nil {
		return nil, err
	}
	return doc.Fill(doc.Data)
}

// Document is Data for a caller that must tell untrusted text from the rest.
func (r *Renderer) Document(ctx context.Context, call fn.Call, req Request) (*Document, error) {
	j := r.newJob(ctx, call, req)
	if strings.TrimSpace(j.req.Text) == "" {
		return &Document{Data: value.NewDict(0)}, nil
	}
	if !strings.Contains(j.req.Text, "\n") {
		j.req.Text = strings.ReplaceAll(j.req.Text, "\r", "\n") // or the #! line would not end
	}
	stages, err := j.stages()
	if err != nil {
		return nil, err
	}
	doc := &Document{Data: j.req.Text, text: j.req.Text}
	for _, stage := range stages {
		if err := j.runStage(stage, doc); err != nil {
			return nil, err
		}
	}
	return doc, nil
}

// Text renders a template for "template: jinja" and its like.
func (r *Renderer) Text(ctx context.Context, call fn.Call, engine string, req Request) (string, error) {
	j := r.newJob(ctx, call, req)
	if engine != "jinja" {
		return "", j.failure(0, fmt.Errorf("the template engine '%s' is not supported; only jinja is", engine))
	}
	if strings.ContainsRune(req.Text, 0) && !utf8.ValidString(req.Text) {
		return req.Text, nil // a binary file, as file.recurse meets them
	}
	text, err := j.runJinja(j.req.Text)
	if err != nil {
		return "", err
	}
	mark := req.Text[:len(req.Text)-len(j.req.Text)] // some programs need their file's byte order mark
	return mark + j.output.Spans.Expand(text), nil
}

func hasShebang(text string) bool {
	return strings.HasPrefix(text, "#!") && !strings.HasPrefix(text, "#!/")
}

func (j *job) stages() ([]string, error) {
	if err := checkEncoding(j.req.Text); err != nil {
		return nil, j.failure(0, err)
	}
	pipeline := cmp.Or(j.req.Pipeline, j.opts.Pipeline, "jinja|yaml")
	if hasShebang(j.req.Text) {
		pipeline, _, _ = strings.Cut(j.req.Text[2:], "\n")
	}
	if format, old := strings.CutSuffix(strings.TrimSpace(pipeline), "_jinja"); old {
		pipeline = "jinja|" + format
	}
	var stages []string
	for stage := range strings.SplitSeq(pipeline, "|") {
		name, option, _ := strings.Cut(strings.TrimSpace(stage), " ")
		switch option = strings.TrimSpace(option); {
		case len(j.opts.Allowed) > 0 && !slices.Contains(j.opts.Allowed, name) || slices.Contains(j.opts.Denied, name):
			j.opts.Log.Warn("the configuration disallows a renderer, so it is skipped", "renderer", name, "file", j.req.name())
		case !slices.Contains(Names(), name):
			return nil, j.failure(0, fmt.Errorf("the renderer '%s' is not supported; there are jinja, yaml, json and gpg", name))
		case name == "jinja" && option != "" && option != "-s":
			return nil, j.failure(0, fmt.Errorf("unknown renderer option: %s", option))
		default:
			stages = append(stages, name)
		}
	}
	return stages, nil
}

func checkEncoding(text string) error {
	if utf8.ValidString(text) {
		return nil
	}
	line := 1 + slices.IndexFunc(strings.Split(text, "\n"), func(row string) bool { return !utf8.ValidString(row) })
	return fmt.Errorf("the file is not UTF-8 text (line %d); save it as UTF-8", line)
}

func (j *job) runStage(name string, doc *Document) (err error) {
	if name == "gpg" {
		if doc.Data, err = j.decrypt(doc.Data); err != nil {
			return j.failure(0, err)
		}
		return nil
	}
	text, ok := doc.Data.(string)
	if !ok {
		return j.failure(0, fmt.Errorf("the renderer '%s' needs text, but is given a %s", name, value.TypeName(doc.Data)))
	}
	if name == "jinja" {
		if len(doc.spans) > 0 {
			return j.failure(0, errors.New("text from an event cannot pass through jinja twice"))
		}
		if doc.text, err = j.runJinja(text); err == nil {
			doc.Data, doc.spans = doc.text, j.output.Spans
		}
		return err
	}
	if hasShebang(text) && name == "json" {
		text = text[strings.IndexByte(text+"\n", '\n'):]
	}
	if doc.Data, err = doc.parse(name, text); err != nil {
		return j.dataError(text, doc.spans, err)
	}
	if !value.Truth(doc.Data) {
		doc.Data = value.NewDict(0)
	}
	if name == "yaml" {
		value.MarkOrdered(doc.Data)
	}
	return nil
}

// dataError blames the line of the source that wrote what cannot be parsed.
func (j *job) dataError(text string, spans jinja.Spans, err error) error {
	syntax, ok := errors.AsType[*codec.SyntaxError](err)
	if !ok {
		return j.failure(0, err)
	}
	e := j.failure(syntax.Line, err)
	if e.Cause = spans.Expand(syntax.Problem); j.output == nil || syntax.Line == 0 {
		return e
	}
	if place, ok := j.output.Source(syntax.Line); ok {
		j.locate(e, place)
	}
	if rendered := spans.Expand(excerpt(text, syntax.Line)); rendered != e.Excerpt {
		e.Excerpt += "\n\nAs rendered:\n\n" + rendered
	}
	return e
}

func (j *job) failure(line int, err error) *Error {
	e := &Error{File: j.req.name(), Line: line, Cause: err.Error(), err: err}
	if line > 0 {
		e.Excerpt = excerpt(j.req.Text, line)
	}
	return e
}
