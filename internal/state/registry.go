package state

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// Registry finds state functions by the names that SLS files use. The zero value is empty and ready.
type Registry struct {
	mu    sync.RWMutex
	funcs map[string]Func
}

// Add registers state functions. A later one replaces an earlier one of its name.
func (r *Registry) Add(funcs ...Func) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.funcs == nil {
		r.funcs = map[string]Func{}
	}
	for _, f := range funcs {
		r.funcs[f.Name] = f
	}
}

// Lookup returns the named state function and whether there is one.
func (r *Registry) Lookup(name string) (Func, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	f, ok := r.funcs[name]
	return f, ok
}

// All returns every state function, by name.
func (r *Registry) All() []Func {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Values(r.funcs), func(a, b Func) int { return strings.Compare(a.Name, b.Name) })
}
