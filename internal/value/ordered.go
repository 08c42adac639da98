package value

// MarkOrdered makes each dict in v stand for an OrderedDict, as those of an SLS
// file do in Salt: YAML output keeps its order and sorts that of any other.
// Copies keep the mark.
func MarkOrdered(v any) {
	switch t := v.(type) {
	case *List:
		for _, item := range t.Items() {
			MarkOrdered(item)
		}
	case *Dict:
		t.MarkOrdered()
		for _, item := range t.All() {
			MarkOrdered(item)
		}
	}
}

// MarkOrdered marks this dict alone, and returns it.
func (d *Dict) MarkOrdered() *Dict {
	mustBeMutable(d.frozen)
	d.ordered = true
	return d
}

// Ordered reports whether the dict stands for an OrderedDict.
func (d *Dict) Ordered() bool { return d != nil && d.ordered }
