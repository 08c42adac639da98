package value

import (
	"strconv"
	"strings"
)

// Traverse follows a path such as "a:0:b" through dicts and lists, as
// pillar.get does. An empty delimiter means ":".
func Traverse(root any, path, delimiter string) (any, bool) {
	if delimiter == "" {
		delimiter = ":"
	}
	current := root
	for step := range strings.SplitSeq(path, delimiter) {
		var ok bool
		if current, ok = child(current, step); !ok {
			return nil, false
		}
	}
	return current, true
}

func child(parent any, step string) (any, bool) {
	switch t := parent.(type) {
	case *Dict:
		if v, ok := t.Lookup(step); ok {
			return v, true
		}
		if key, ok := typedKey(step); ok {
			return t.Lookup(key)
		}
	case *List:
		// A dict inside the list that has the key wins over the index.
		index, err := strconv.Atoi(step)
		var key any = step
		if err == nil {
			key = int64(index)
		}
		for _, item := range t.Items() {
			if d, isDict := item.(*Dict); isDict && d.Has(key) {
				return d.Get(key), true
			}
		}
		if err == nil && index >= -t.Len() && index < t.Len() {
			return t.At((index + t.Len()) % t.Len()), true
		}
	}
	return nil, false
}

// typedKey reads a path step as the number, boolean or null that YAML made of the same text.
func typedKey(step string) (any, bool) {
	switch strings.ToLower(step) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	case "null", "none", "~":
		return nil, true
	}
	if n, err := strconv.ParseInt(step, 10, 64); err == nil {
		return n, true
	}
	f, err := strconv.ParseFloat(step, 64)
	return f, err == nil && strings.Contains(step, ".")
}
