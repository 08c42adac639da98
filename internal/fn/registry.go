package fn

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"brine/internal/value"
)

// Registry finds functions by the names that users write. The zero value is empty and ready.
type Registry struct {
	mu    sync.RWMutex
	funcs map[string]Func
}

// Add registers functions. A later one replaces an earlier one of its name.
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

// Remove unregisters functions.
func (r *Registry) Remove(names ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		delete(r.funcs, name)
	}
}

// Lookup returns the named function and whether there is one.
func (r *Registry) Lookup(name string) (Func, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	f, ok := r.funcs[name]
	return f, ok
}

// All returns every function, by name.
func (r *Registry) All() []Func {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Values(r.funcs), func(a, b Func) int { return strings.Compare(a.Name, b.Name) })
}

// Call runs the named function. An unknown name gives a *NotAvailableError.
func (r *Registry) Call(ctx context.Context, call Call, name string, args []any, kwargs *value.Dict) (Result, error) {
	f, ok := r.Lookup(name)
	if !ok {
		return Result{}, &NotAvailableError{Name: name}
	}
	return f.Call(ctx, call, args, kwargs)
}

// NotAvailableError is a call to a function that does not exist.
type NotAvailableError struct {
	Name string
}

func (e *NotAvailableError) Error() string { return "'" + e.Name + "' is not available." }

// HasModule reports whether any function's name starts with module and a dot.
func (r *Registry) HasModule(module string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for name := range r.funcs {
		if rest, ok := strings.CutPrefix(name, module); ok && strings.HasPrefix(rest, ".") {
			return true
		}
	}
	return false
}
