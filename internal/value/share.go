package value

func mustBeMutable(frozen bool) {
	if frozen {
		panic("value: change to frozen data; Clone or Copy it first")
	}
}

// Freeze makes v and all that it holds immutable, so that goroutines can share it.
func Freeze[T any](v T) T {
	switch t := any(v).(type) {
	case *List:
		if t != nil && !t.frozen {
			t.frozen = true
			for _, item := range t.items {
				Freeze(item)
			}
		}
	case *Dict:
		if t != nil && !t.frozen {
			t.frozen = true
			for _, e := range t.entries {
				Freeze(e.val)
			}
		}
	}
	return v
}

// Clone returns a deep, mutable copy. The clone of a nil container is an empty one.
func Clone[T any](v T) T {
	switch t := any(v).(type) {
	case *List:
		clone := t.Copy()
		for i, item := range clone.items {
			clone.items[i] = Clone(item)
		}
		return any(clone).(T)
	case *Dict:
		clone := t.Copy()
		for i, e := range clone.entries {
			clone.entries[i].val = Clone(e.val)
		}
		return any(clone).(T)
	}
	return v
}

// Thaw returns v itself if it is mutable, and a Clone if it is frozen.
func Thaw[T any](v T) T {
	if container, ok := any(v).(interface{ Frozen() bool }); ok && container.Frozen() {
		return Clone(v)
	}
	return v
}

// MapLeaves returns a copy of v with f applied to all that is not a container.
func MapLeaves(v any, f func(any) any) any {
	switch t := v.(type) {
	case *Dict:
		mapped := NewDict(t.Len())
		for key, item := range t.All() {
			mapped.Set(key, MapLeaves(item, f))
		}
		return mapped
	case *List:
		mapped := NewList(t.Len())
		for _, item := range t.Items() {
			mapped.Append(MapLeaves(item, f))
		}
		return mapped
	}
	return f(v)
}
