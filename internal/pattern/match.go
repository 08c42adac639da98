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

// Named is Python's groupdict().
func (m *Match) Named() *value.Dict {
	named := value.NewDict(0)
	for group, name := range m.re.names {
		if name != "" {
			named.Set(name, m.Value(group))
		}
	}
	return named
}

// FindAll is re.findall: a list of texts, or of tuples if there are several groups.
func (re *Regexp) FindAll(text string) (*value.List, error) {
	matches, err := re.Matches(text, 0)
	found := value.NewList(len(matches))
	for _, m := range matches {
		if re.NumGroups() <= 1 {
			found.Append(m.Group(re.NumGroups()))
			continue
		}
		items := make([]any, re.NumGroups())
		for i := range items {
			items[i] = m.Group(i + 1)
		}
		found.Append(value.TupleOf(items...))
	}
	return found, err
}

// Split is re.split. A limit of zero means every match.
func (re *Regexp) Split(text string, limit int) (*value.List, error) {
	matches, err := re.Matches(text, limit)
	parts, from := value.NewList(len(matches)+1), 0
	for _, m := range matches {
		start, end := m.Span(0)
		parts.Append(text[from:start])
		parts.Append(m.Groups().Items()...)
		from = end
	}
	parts.Append(text[from:])
	return parts, err
}
