package jinja

import (
	"crypto/rand"
	"math/big"
	"strconv"
	"strings"
	"sync"
	"time"

	"brine/internal/value"
)

// Untrusted text is followed in two ways. Outside containers it is wrapped in
// a marked. Inside them it is plain, and the container is listed in
// State.tainted, so that whatever is read from it is untrusted in turn.
// Functions see plain values; what they make from untrusted ones is untrusted.

// marked is an untrusted value other than a container.
type marked struct {
	plain any
	// form is set for text of which only parts are untrusted, or that stands
	// for a value. It has a placeholder for each such part.
	form string
}

func (m *marked) Repr() string { return value.Repr(m.plain) }

// Span is a piece of untrusted output.
type Span struct {
	Text string
	// Encoded is set if Text spells Value: a printed list or dict, JSON or YAML.
	Encoded bool
	Value   any
}

// Spans are what a render's placeholders stand for. A placeholder is made of
// letters and digits, so that no data format gives it a meaning.
type Spans []Span

// placeholderStart is unpredictable, so that no trusted text contains it.
var placeholderStart = sync.OnceValue(func() string { return "Z" + rand.Text()[:14] })

const placeholderEnd = "z"

// cut finds the first placeholder in form.
func (spans Spans) cut(form string) (before string, span *Span, after string) {
	before, rest, found := strings.Cut(form, placeholderStart())
	if !found {
		return form, nil, ""
	}
	number, after, _ := strings.Cut(rest, placeholderEnd)
	i, err := strconv.Atoi(number)
	if err != nil || i < 0 || i >= len(spans) {
		return form, nil, ""
	}
	return before, &spans[i], after
}

// In reports whether form has a placeholder.
func (spans Spans) In(form string) bool {
	return len(spans) > 0 && strings.Contains(form, placeholderStart())
}

// Only returns the span whose placeholder is the whole of form, or nil.
func (spans Spans) Only(form string) *Span {
	if before, span, after := spans.cut(form); before == "" && after == "" {
		return span
	}
	return nil
}

// Expand puts each span's text in the place of its placeholder.
func (spans Spans) Expand(form string) string {
	if !spans.In(form) {
		return form
	}
	var out strings.Builder
	for form != "" {
		before, span, after := spans.cut(form)
		if out.WriteString(before); span != nil {
			out.WriteString(span.Text)
		}
		form = after
	}
	return out.String()
}

// size is the length of what Expand gives.
func (spans Spans) size(form string) (size int) {
	for form != "" {
		before, span, after := spans.cut(form)
		if size += len(before); span != nil {
			size += len(span.Text)
		}
		form = after
	}
	return size
}

func (s *State) placeholder(span Span) string {
	s.keep(span.Text)
	s.spans = append(s.spans, span)
	return placeholderStart() + strconv.Itoa(len(s.spans)-1) + placeholderEnd
}

// textOf returns the value for text that may have placeholders.
func (s *State) textOf(form string) any {
	if !s.spans.In(form) {
		return form
	}
	s.Reserve(s.spans.size(form))
	return &marked{plain: s.spans.Expand(form), form: form}
}

// formOf returns v's text, with placeholders for what is untrusted. show spells containers.
func (s *State) formOf(v any, show func(any) string) string {
	switch t := v.(type) {
	case string:
		return t
	case *module:
		return s.formOf(t.text, show)
	case *marked:
		if t.form != "" {
			return t.form
		}
		return s.placeholder(Span{Text: s.Str(t.plain)})
	case *value.List, *value.Dict, *Set, *namespace, *view:
		found := s.inspect(v)
		s.Reserve(min(found.size, MaxText))
		if found.tainted {
			return s.placeholder(Span{Text: show(v), Encoded: true, Value: Export(v)})
		}
		return show(v)
	}
	return s.Str(v)
}

// taint returns v as untrusted. Numbers and their like print nothing that can be syntax.
func (s *State) taint(v any) any {
	switch v.(type) {
	case nil, bool, int64, float64, *big.Int, time.Time, *Undefined, *marked, *namespace, *macro, *module, *loop:
		return v
	case *value.List, *value.Dict, *Set, *view:
		s.tainted[unmarked(v)] = true
		return v
	}
	return &marked{plain: v}
}

func (s *State) taintIf(tainted bool, v any) any {
	if tainted {
		return s.taint(v)
	}
	return v
}

// taintAll marks a container and all in it, which a function may have filled with untrusted text.
func (s *State) taintAll(v any) {
	switch t := s.Current(v).(type) {
	case *value.List:
		s.tainted[t] = true
		for _, item := range t.Items() {
			s.taintAll(item)
		}
	case *value.Dict:
		s.tainted[t] = true
		for _, item := range t.All() {
			s.taintAll(item)
		}
	}
}

// open returns v without its mark, and whether what is read from it is untrusted.
func (s *State) open(v any) (any, bool) {
	plain := unmarked(v)
	return plain, s.tainted != nil && (is[*marked](v) || isContainer(plain) && s.tainted[plain])
}

func unmarked(v any) any {
	switch t := v.(type) {
	case *marked:
		return t.plain
	case *view:
		return t.list
	}
	return v
}

// store returns what to put into a new container for v.
func (s *State) store(container, v any) any {
	if is[*marked](v) {
		s.tainted[container] = true
	}
	v = unmarked(v)
	s.keep(v)
	return v
}

// Encoded returns text, which spells v in JSON or YAML, as the result of a
// function. If it is untrusted, its span keeps the value that meaning gives.
func (c *Call) Encoded(text string, meaning func() any) any {
	if !c.untrusted {
		return text
	}
	return &marked{plain: text, form: c.placeholder(Span{Text: text, Encoded: true, Value: meaning()})}
}

// Form returns the first argument's text with its placeholders, if a template
// put it together from trusted and untrusted parts.
func (c *Call) Form() (form string, spans Spans, ok bool) {
	if c.input == nil || c.input.form == "" {
		return "", nil, false
	}
	return c.input.form, c.spans, true
}

// layOut applies a change of whitespace to the first argument's trusted parts
// alone, since it serves the surrounding file. Comparisons see the whole changed.
func (c *Call) layOut(change func(string) string) any {
	plain := change(c.Text(0))
	if c.input == nil || c.othersUntrusted {
		return plain
	}
	return &marked{plain: plain, form: change(c.formOf(c.input, value.Str))}
}

// trimmed strips whitespace from the first argument, and keeps its trusted parts trusted.
func (c *Call) trimmed() any {
	form, spans, mixed := c.Form()
	plain := strings.TrimFunc(c.Text(0), isSpace)
	if !mixed {
		return plain
	}
	form = strings.TrimFunc(form, isSpace)
	if before, span, after := spans.cut(form); before == "" && span != nil && !span.Encoded {
		form = c.placeholder(Span{Text: strings.TrimLeftFunc(span.Text, isSpace)}) + after
	}
	if last := strings.LastIndex(form, placeholderStart()); last >= 0 {
		if span := c.spans.Only(form[last:]); span != nil && !span.Encoded {
			form = form[:last] + c.placeholder(Span{Text: strings.TrimRightFunc(span.Text, isSpace)})
		}
	}
	return &marked{plain: plain, form: form}
}

// DependsOn makes the call's result untrusted if the template has put untrusted text into container.
func (c *Call) DependsOn(container any) {
	if c.spilled && c.inspect(container).tainted {
		c.untrusted = true
	}
}
