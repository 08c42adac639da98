package state

import "brine/internal/fn"

// Registry finds state functions by the names that SLS files use. The zero value is empty and ready.
type Registry struct {
	fn.Table[Func]
}

// Key is the function's name, for a Registry.
func (f Func) Key() string { return f.Name }
