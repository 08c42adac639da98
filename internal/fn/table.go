package fn

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// Table finds declarations by the names that users write. The zero value is empty and ready.
type Table[F interface{ Key() string }] struct {
	mu    sync.RWMutex
	funcs map[string]F
}

// Add registers declarations. A later one replaces an earlier one of its name.
func (t *Table[F]) Add(funcs ...F) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.funcs == nil {
		t.funcs = map[string]F{}
	}
	for _, f := range funcs {
		t.funcs[f.Key()] = f
	}
}

// Remove unregisters declarations.
func (t *Table[F]) Remove(names ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range names {
		delete(t.funcs, name)
	}
}

// Lookup returns the named declaration and whether there is one.
func (t *Table[F]) Lookup(name string) (F, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	f, ok := t.funcs[name]
	return f, ok
}

// All returns every declaration, by name.
func (t *Table[F]) All() []F {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.SortedFunc(maps.Values(t.funcs), func(a, b F) int { return strings.Compare(a.Key(), b.Key()) })
}

// HasModule reports whether any name starts with module and a dot.
func (t *Table[F]) HasModule(module string) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for name := range t.funcs {
		if rest, ok := strings.CutPrefix(name, module); ok && strings.HasPrefix(rest, ".") {
			return true
		}
	}
	return false
}
