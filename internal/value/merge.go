package value

import "fmt"

// Strategy is how two dicts merge, by the names of Salt's options.
type Strategy string

// The merge strategies. Smart and None both mean Recurse, as they do in Salt
// for every renderer that Brine has.
const (
	Smart     Strategy = "smart"
	Recurse   Strategy = "recurse"
	Overwrite Strategy = "overwrite"
	Lists     Strategy = "list"
	None      Strategy = "none"
)

// Merge returns a new dict of base with over laid on it. Neither is changed.
func Merge(base, over *Dict, strategy Strategy, mergeLists bool) (*Dict, error) {
	merged := Clone(base)
	return merged, MergeInto(merged, Clone(over), strategy, mergeLists)
}

// MergeInto is Merge in place: dest takes over the parts of over.
func MergeInto(dest, over *Dict, strategy Strategy, mergeLists bool) error {
	switch strategy {
	case Smart, Recurse, "":
		DeepUpdate(dest, over, mergeLists)
	case None:
		DeepUpdate(dest, over, false)
	case Overwrite:
		dest.Update(over)
	case Lists:
		for key, val := range dest.All() {
			if other, ok := over.Lookup(key); ok {
				dest.Set(key, ListOf(val, other))
			}
		}
	default:
		return fmt.Errorf("merge strategy %q is not supported", strategy)
	}
	return nil
}

// DeepUpdate lays over on dest, descending where both hold a dict. With
// mergeLists, a list gains the items that it lacks instead of being replaced.
// dest must be mutable; frozen parts of it are copied before they change.
func DeepUpdate(dest, over *Dict, mergeLists bool) {
	for key, val := range over.All() {
		switch old := dest.Get(key).(type) {
		case *Dict:
			if child, ok := val.(*Dict); ok {
				old = Thaw(old)
				DeepUpdate(old, child, mergeLists)
				val = old
			}
		case *List:
			if more, ok := val.(*List); ok && mergeLists {
				val = union(old, more)
			}
		}
		dest.Set(key, val)
	}
}

func union(first, second *List) *List {
	merged, scalars := first.Copy(), NewDict(first.Len())
	for _, item := range first.Items() {
		if Hashable(item) {
			scalars.Set(item, nil)
		}
	}
	for _, item := range second.Items() {
		if hashable := Hashable(item); hashable && !scalars.Has(item) || !hashable && !first.Contains(item) {
			merged.Append(item)
		}
	}
	return merged
}
