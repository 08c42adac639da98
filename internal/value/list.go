package value

import "slices"

// List is a Python list or tuple. A nil *List reads as empty.
type List struct {
	items  []any
	tuple  bool
	frozen bool
}

// NewList returns an empty list with room for size items.
func NewList(size int) *List { return &List{items: make([]any, 0, size)} }

// ListOf returns a list of the given items.
func ListOf(items ...any) *List { return ListFrom(items) }

// ListFrom returns a list of the slice's items.
func ListFrom[T any](items []T) *List {
	l := &List{items: make([]any, len(items))}
	for i, item := range items {
		l.items[i] = Of(item)
	}
	return l
}

// TupleOf returns a list that prints and compares as a tuple. Every encoding
// writes it as a plain sequence.
func TupleOf(items ...any) *List {
	l := ListFrom(items)
	l.tuple = true
	return l
}

// IsTuple reports whether TupleOf made the list.
func (l *List) IsTuple() bool { return l != nil && l.tuple }

// Frozen reports whether the list is shared, so that a change would panic.
func (l *List) Frozen() bool { return l != nil && l.frozen }

// Len is the number of items.
func (l *List) Len() int { return len(l.Items()) }

// At returns the item at index i.
func (l *List) At(i int) any { return l.items[i] }

// Items returns the list's own storage, for reading only.
func (l *List) Items() []any {
	if l == nil {
		return nil
	}
	return l.items
}

// Strings returns each item's Str.
func (l *List) Strings() []string {
	texts := make([]string, l.Len())
	for i, item := range l.Items() {
		texts[i] = Str(item)
	}
	return texts
}

// Index returns the position of the first item equal to v, or -1.
func (l *List) Index(v any) int {
	v = Of(v)
	return slices.IndexFunc(l.Items(), func(item any) bool { return Equal(item, v) })
}

// Contains reports whether an item equals v.
func (l *List) Contains(v any) bool { return l.Index(v) >= 0 }

// Append adds items at the end.
func (l *List) Append(items ...any) {
	mustBeMutable(l.frozen)
	for _, item := range items {
		l.items = append(l.items, Of(item))
	}
}

// Set replaces the item at index i.
func (l *List) Set(i int, v any) {
	mustBeMutable(l.frozen)
	l.items[i] = Of(v)
}

// Splice replaces the items from index i up to j: it inserts, deletes or both.
func (l *List) Splice(i, j int, items ...any) {
	mustBeMutable(l.frozen)
	l.items = slices.Replace(l.items, i, j, ListFrom(items).items...)
}

// Copy returns a shallow, mutable copy.
func (l *List) Copy() *List { return &List{items: slices.Clone(l.Items()), tuple: l.IsTuple()} }
