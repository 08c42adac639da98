package hosts

import (
	"slices"
	"testing"
)

func TestRemovingANameSparesOtherLines(t *testing.T) {
	lines := table{"0.0.0.0 a # ads", "0.0.0.0 b", "0.0.0.0 c b # mixed", "::1 b"}
	if !lines.remove("0.0.0.0", "b") || !slices.Equal(lines, table{"0.0.0.0 a # ads", "0.0.0.0\t\tc\t\t# mixed", "::1 b"}) {
		t.Errorf("got %q", lines)
	}
}
