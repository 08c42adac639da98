package value

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestReprIsPythons(t *testing.T) {
	for want, v := range map[string]any{
		"None": nil, "1.0": 1.0, "1e+16": 1e16, "1e-05": 0.00001, "-inf": math.Inf(-1), `"it's"`: "it's", `'a\n\x00é'`: "a\n\x00é",
		`b'\xff'`: Bytes("\xff"), "(1,)": TupleOf(1), "{'a': [True, ()]}": DictOf("a", ListOf(true, TupleOf())),
	} {
		if got := Repr(v); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEqualNumbersAreOneKey(t *testing.T) {
	if got := DictOf(1, "a", 1.0, "b", true, "c", "1", "d").String(); got != "{1: 'c', '1': 'd'}" {
		t.Error(got)
	}
}

func TestDictKeepsInsertionOrderAtAnySize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dict, order := NewDict(0), []any{}
		for _, step := range rapid.SliceOfN(rapid.Int64Range(-40, 40), 0, 300).Draw(t, "steps") {
			var key any = max(step, -step)
			if step%3 == 0 {
				key = Str(key)
			}
			if step < 0 {
				dict.Delete(key)
				order = slices.DeleteFunc(order, func(k any) bool { return k == key })
			} else if dict.Set(key, step); !slices.Contains(order, key) {
				order = append(order, key)
			}
			if dict.Has(key) != (step >= 0) || !slices.Equal(dict.Keys().Items(), order) {
				t.Fatalf("keys %v, want %v", dict.Keys(), order)
			}
		}
	})
}

func TestMergingLeavesFrozenDataAlone(t *testing.T) {
	shared := Freeze(DictOf("a", DictOf("list", ListOf(1, 2), "x", 1)))
	dest := shared.Copy()
	DeepUpdate(dest, DictOf("a", DictOf("list", ListOf(2, 3), "y", 2)), true)
	if got := ListOf(dest, shared).String(); got != "[{'a': {'list': [1, 2, 3], 'x': 1, 'y': 2}}, {'a': {'list': [1, 2], 'x': 1}}]" {
		t.Error(got)
	}
}

func TestTraverse(t *testing.T) {
	root := DictOf("a", ListOf("x", DictOf("b", 1)), 80, "http")
	for path, want := range map[string]any{"a:0": "x", "a:-1:b": int64(1), "a:b": int64(1), "80": "http", "a:2": nil, "a:0:x": nil} {
		if got, found := Traverse(root, path, ""); got != want || found != (want != nil) {
			t.Errorf("%s: %v, %v", path, got, found)
		}
	}
}
