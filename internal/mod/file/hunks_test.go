package file

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pmezard/go-difflib/difflib"
)

func edited(random *rand.Rand, lines int, line func(n int) string) (before, after []string) {
	for n := range lines {
		before = append(before, line(n))
		switch random.IntN(12) {
		case 0:
		case 1:
			after = append(after, line(lines+n), before[n])
		default:
			after = append(after, before[n])
		}
	}
	return before, after
}

func TestManyChangesInALongFileTurnItIntoTheNewOne(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 1))
		kinds := []int{50, 2000, 1 << 30}[seed%3]
		before, after := edited(random, 2000, func(int) string { return fmt.Sprintln(random.IntN(kinds)) })
		var patched []string
		done := 0
		for _, op := range slices.Concat(hunks(before, after)...) {
			if op.Tag == 'e' && !slices.Equal(before[op.I1:op.I2], after[op.J1:op.J2]) {
				t.Fatalf("seed %d: the context %v differs", seed, op)
			}
			patched, done = slices.Concat(patched, before[done:op.I1], after[op.J1:op.J2]), op.I2
		}
		if !slices.Equal(append(patched, before[done:]...), after) {
			t.Errorf("seed %d: the patch gives another text", seed)
		}
	}
}

func TestManyChangesAmongDistinctLinesReadAsPythonsAlgorithmHasThem(t *testing.T) {
	before, after := edited(rand.New(rand.NewPCG(1, 1)), 2000, func(n int) string { return fmt.Sprintln("line", n) })
	want, err := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: before, B: after, FromFile: "a", ToFile: "b", Context: contextLines})
	if got := strings.Join(diffLines(before, after, "a", "b"), ""); err != nil || got != want {
		t.Errorf("got %.500s\nwant %.500s, %v", got, want, err)
	}
}
