package reaction

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"brine/internal/fn"
	"brine/internal/render"
	"brine/internal/state"
	"brine/internal/value"
)

// untrusted names the template variables that come from events.
var untrusted = []string{"tag", "data", "events"}

// Event is what a template sees of an event.
type Event struct {
	Tag string `salt:"tag"`
	// Sender is the authenticated minion, or empty.
	Sender string      `salt:"id"`
	Data   *value.Dict `salt:"data"`
}

// Variables returns the template variables for events, of which the last is "the" event.
func Variables(events []Event) *value.Dict {
	list := value.NewList(len(events))
	for _, e := range events {
		list.Append(value.DictOf("tag", e.Tag, "data", e.Data, "id", e.Sender))
	}
	last := events[len(events)-1]
	return value.DictOf("tag", last.Tag, "data", last.Data, "events", list)
}

// Reaction is a rendered file.
type Reaction struct {
	Calls []Call
	// Text returns what the template wrote. It is nil if it did not get that far.
	Text func() string
}

// Compile renders a file for at least one event. Its error is a *render.Error.
func (c Compiler) Compile(ctx context.Context, call fn.Call, file string, events []Event) (Reaction, error) {
	req, err := c.request(ctx, call, file)
	if err != nil {
		return Reaction{}, err
	}
	req.Context = Variables(events)
	rendered, err := c.Renderer.Document(ctx, call, req)
	if err != nil {
		return Reaction{}, Located(file, 0, err)
	}
	reaction := Reaction{Text: rendered.Text}
	doc := document{Document: rendered}
	chunks, err := doc.chunks(file)
	if err != nil {
		return reaction, Located(file, 0, errors.New(doc.Expand(err.Error())))
	}
	for _, chunk := range chunks {
		line := cmp.Or(lineOf(req.Text, chunk.Function()), lineOf(req.Text, chunk.ID))
		compiled, err := doc.call(chunk)
		if err = cmp.Or(doc.err, err); err != nil {
			return Reaction{Text: rendered.Text}, Located(file, line, fmt.Errorf("%s: %w", compiled.ID, err))
		}
		compiled.Line = line
		reaction.Calls = append(reaction.Calls, compiled)
	}
	return reaction, nil
}

// Located returns err as an error with a file and a line, unless it has them.
func Located(file string, line int, err error) *render.Error {
	if located, ok := errors.AsType[*render.Error](err); ok {
		return located
	}
	return &render.Error{File: file, Line: line, Cause: err.Error()}
}

// document is a rendered file whose event text is still held apart, so that
// its structure is read before that text can play any part.
type document struct {
	*render.Document
	// mingled is set when a template printed whole calls that hold event text,
	// so that it can no longer be told from the author's.
	mingled bool
	// err is the first failure to fill something in.
	err error
}

func (d *document) fill(v any) any {
	filled, err := d.Fill(v)
	d.err = cmp.Or(d.err, err)
	return filled
}

func (d *document) chunks(file string) ([]*state.Chunk, error) {
	const levelsAboveArguments = 4 // the file, an id, a function, one of its options
	high, ok := d.unfolded(d.Data, levelsAboveArguments).(*value.Dict)
	if !ok {
		return nil, errors.New("a reaction file must render to a mapping of ids to calls")
	}
	if high.Len() == 0 {
		return nil, nil
	}
	if err := state.Normalize(high, file, "base"); err != nil {
		return nil, err
	}
	state.Number(high, state.FirstOrder)
	graph, err := state.Compile(high, state.CompileOptions{})
	if err != nil {
		return nil, err
	}
	return graph.Chunks, nil
}

// unfolded fills in the collections that a template printed whole, down to a depth.
func (d *document) unfolded(v any, depth int) any {
	if depth == 0 {
		return v
	}
	switch t := v.(type) {
	case *value.Dict:
		for key, item := range t.All() {
			t.Set(key, d.unfolded(item, depth-1))
		}
	case *value.List:
		for i, item := range t.Items() {
			t.Set(i, d.unfolded(item, depth-1))
		}
	case string:
		if filled := d.fill(t); !value.Hashable(filled) {
			d.mingled = true
			return value.Clone(filled)
		}
	}
	return v
}
