// Package recorded reads, for tests, the answers that Python gave.
package recorded

import (
	"os"
	"strings"
	"testing"

	"brine/internal/codec"
	"brine/internal/value"
)

// Rows reads testdata/name, which has one JSON object a line.
func Rows(t testing.TB, name string) []*value.Dict {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	var rows []*value.Dict
	for line := range strings.Lines(string(text)) {
		row, err := codec.LoadJSON(line)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		rows = append(rows, row.(*value.Dict))
	}
	return rows
}

// Repr is how a row holds a result: as Python's repr, or the word "error".
func Repr(result any, err error) string {
	if err != nil {
		return "error"
	}
	return value.Repr(result)
}
