package pattern

import "brine/internal/value"

// Match is one match. Group 0 is all of it.
type Match struct {
	re    *Regexp
	text  string
	spans []int
}

// Span returns a group's byte offsets, or -1 twice if it took no part.
func (m *Match) Span(group int) (start, end int) { return m.spans[2*group], m.spans[2*group+1] }

// Group returns a group's text, which is empty if it took no part.
func (m *Match) Group(group int) string {
	if start, end := m.Span(group); start >= 0 {
		return m.text[start:end]
	}
	return ""
}

// Value is Python's group(): the text, or nil if the group took no part.
func (m *Match) Value(group int) any {
	if start, _ := m.Span(group); start < 0 {
		return nil
	}
	return m.Group(group)
}

// Groups is Python's groups(), a tuple.
func (m *Match) Groups() *value.List {
	items := make([]any, m.re.NumGroups())
	for i := range items {
		items[i] = m.Value(i + 1)
	}
	return value.TupleOf(items...)
}
