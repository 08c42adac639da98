package jmespath

import (
	"strings"
	"testing"

	"brine/internal/value"
)

// The answers of real queries are among the recorded snippets of package render.
func FuzzSearch(f *testing.F) {
	for _, seed := range []string{"a[*].b", "a[?b > `1`] | [::-1]", "sort_by(a, &b)[].{c: b}", "a[", "'", strings.Repeat("(", 5000)} {
		f.Add(seed)
	}
	data := value.Freeze(value.DictOf("a", value.ListOf(value.DictOf("b", 2), value.DictOf("b", 1))))
	f.Fuzz(func(t *testing.T, expression string) {
		work := 0
		found, err := Search(expression, data, func(items int) {
			if work += items; work > 100_000 {
				fail("too much work")
			}
		})
		if err != nil && found != nil {
			t.Errorf("%q gave both %v and %v", expression, found, err)
		}
	})
}
