package jinja

import "brine/internal/value"

// Frozen data is read where it is. Only when a template first changes some
// does the render copy its variables, and from then on it sees the copies.

// Current returns the render's own copy of a frozen container, if it has one, and else v.
func (s *State) Current(v any) any {
	if s.thawed != nil && isContainer(v) {
		if own, ok := s.thawed[v]; ok {
			return own
		}
	}
	return v
}

// Mutable returns the container to change in v's place.
func (s *State) Mutable(v any) any {
	if container, ok := v.(interface{ Frozen() bool }); !ok || !container.Frozen() {
		return v
	}
	if s.thawed == nil {
		s.thawed = map[any]any{}
		for _, root := range s.opts.Vars.All() {
			s.thaw(root)
		}
	}
	return s.thaw(v)
}

func (s *State) thaw(v any) any {
	if !isContainer(v) {
		return v
	}
	own, done := s.thawed[v]
	if done {
		return own
	}
	switch t := v.(type) {
	case *value.List:
		if !t.Frozen() {
			return v
		}
		list := t.Copy()
		for i, item := range t.Items() {
			list.Set(i, s.thaw(item))
		}
		own = list
	case *value.Dict:
		if !t.Frozen() {
			return v
		}
		dict := t.Copy()
		for key, item := range t.All() {
			if isContainer(item) {
				dict.Set(key, s.thaw(item))
			}
		}
		own = dict
	default:
		return v
	}
	if s.thawed[v] = own; s.tainted[v] {
		s.tainted[own] = true
	}
	return own
}
