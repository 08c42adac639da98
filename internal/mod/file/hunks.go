package file

import (
	"slices"
	"sort"

	"github.com/pmezard/go-difflib/difflib"
)

const (
	contextLines = 3
	// Python's algorithm passes over the text once for each change, and is worse on repeated lines.
	// It gets at most exactDiffLines at once, and a whole text only if that makes no more than exactDiffWork.
	exactDiffLines = 20_000
	exactDiffWork  = 200_000
)

// hunks returns the changes from before to after, each with its context.
func hunks(before, after []string) [][]difflib.OpCode {
	gaps := gapsBetween(before, after)
	if size := max(len(before), len(after)); size <= exactDiffLines && size*len(gaps) <= exactDiffWork {
		return difflib.NewMatcher(before, after).GetGroupedOpCodes(contextLines)
	}
	var changes []difflib.OpCode
	for _, gap := range gaps {
		if max(gap.I2-gap.I1, gap.J2-gap.J1) > exactDiffLines {
			changes = append(changes, gap)
			continue
		}
		for _, op := range difflib.NewMatcher(before[gap.I1:gap.I2], after[gap.J1:gap.J2]).GetOpCodes() {
			if op.Tag != 'e' {
				changes = append(changes, difflib.OpCode{Tag: op.Tag, I1: op.I1 + gap.I1, I2: op.I2 + gap.I1, J1: op.J1 + gap.J1, J2: op.J2 + gap.J1})
			}
		}
	}
	return withContext(changes, len(before))
}

// gapsBetween returns the stretches that differ, between the lines that surely stayed.
func gapsBetween(before, after []string) (gaps []difflib.OpCode) {
	whole := trimmed(before, after, difflib.OpCode{I2: len(before), J2: len(after)})
	i, j := whole.I1, whole.J1
	for _, stayed := range append(anchors(before, after, whole), anchor{whole.I2, whole.J2}) {
		if gap := trimmed(before, after, difflib.OpCode{I1: i, I2: stayed.i, J1: j, J2: stayed.j}); gap.I1 < gap.I2 || gap.J1 < gap.J2 {
			gaps = append(gaps, gap)
		}
		i, j = stayed.i+1, stayed.j+1
	}
	return gaps
}

// trimmed is a stretch without its common start and end, as a replacement.
func trimmed(before, after []string, op difflib.OpCode) difflib.OpCode {
	for op.I1 < op.I2 && op.J1 < op.J2 && before[op.I1] == after[op.J1] {
		op.I1, op.J1 = op.I1+1, op.J1+1
	}
	for op.I1 < op.I2 && op.J1 < op.J2 && before[op.I2-1] == after[op.J2-1] {
		op.I2, op.J2 = op.I2-1, op.J2-1
	}
	op.Tag = 'r'
	return op
}

// anchor is a line's place in both texts.
type anchor struct{ i, j int }

// anchors returns the longest sequence of lines that occur once on each side of a stretch, in the same order.
func anchors(before, after []string, within difflib.OpCode) []anchor {
	const unseen, repeated = -1, -2
	places := make(map[string]anchor, within.I2-within.I1)
	for i := within.I1; i < within.I2; i++ {
		if _, again := places[before[i]]; again {
			places[before[i]] = anchor{i, repeated}
		} else {
			places[before[i]] = anchor{i, unseen}
		}
	}
	for j := within.J1; j < within.J2; j++ {
		if place, known := places[after[j]]; known && place.j == unseen {
			places[after[j]] = anchor{place.i, j}
		} else if known {
			places[after[j]] = anchor{place.i, repeated}
		}
	}
	type link struct {
		anchor
		previous *link
	}
	var ends []*link // of the best sequence of each length
	for _, line := range before[within.I1:within.I2] {
		if place := places[line]; place.j >= 0 {
			length, next := sort.Search(len(ends), func(n int) bool { return ends[n].j > place.j }), &link{anchor: place}
			if length > 0 {
				next.previous = ends[length-1]
			}
			if length == len(ends) {
				ends = append(ends, nil)
			}
			ends[length] = next
		}
	}
	var sequence []anchor
	for at := slices.Concat([]*link{nil}, ends)[len(ends)]; at != nil; at = at.previous {
		sequence = append(sequence, at.anchor)
	}
	slices.Reverse(sequence)
	return sequence
}

// withContext groups the changes whose contexts touch.
func withContext(changes []difflib.OpCode, lines int) (groups [][]difflib.OpCode) {
	same := func(i, j, count int) difflib.OpCode {
		return difflib.OpCode{Tag: 'e', I1: i, I2: i + count, J1: j, J2: j + count}
	}
	var group []difflib.OpCode
	for n, change := range changes {
		if group == nil {
			count := min(change.I1, contextLines)
			group = append(group, same(change.I1-count, change.J1-count, count))
		}
		if n+1 < len(changes) && changes[n+1].I1-change.I2 <= 2*contextLines {
			group = append(group, change, same(change.I2, change.J2, changes[n+1].I1-change.I2))
			continue
		}
		groups, group = append(groups, append(group, change, same(change.I2, change.J2, min(lines-change.I2, contextLines)))), nil
	}
	return groups
}
