package file

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// diffLines is Python's difflib.unified_diff, line by line.
func diffLines(before, after []string, from, to string) []string {
	if slices.Equal(before, after) {
		return nil
	}
	out := []string{"--- " + from + "\n", "+++ " + to + "\n"}
	add := func(mark string, lines []string) {
		for _, line := range lines {
			out = append(out, mark+readable(line))
		}
	}
	for _, hunk := range hunks(before, after) {
		first, last := hunk[0], hunk[len(hunk)-1]
		out = append(out, fmt.Sprintf("@@ -%s +%s @@\n", lineRange(first.I1, last.I2), lineRange(first.J1, last.J2)))
		for _, op := range hunk {
			if op.Tag == 'e' {
				add(" ", before[op.I1:op.I2])
				continue
			}
			add("-", before[op.I1:op.I2])
			add("+", after[op.J1:op.J2])
		}
	}
	return out
}

func lineRange(start, stop int) string {
	switch stop - start {
	case 0:
		return fmt.Sprintf("%d,0", start)
	case 1:
		return fmt.Sprint(start + 1)
	}
	return fmt.Sprintf("%d,%d", start+1, stop-start)
}

// readable takes a line that is not UTF-8 for Latin-1.
func readable(line string) string {
	if utf8.ValidString(line) {
		return line
	}
	runes := make([]rune, len(line))
	for i := range len(line) {
		runes[i] = rune(line[i])
	}
	return string(runes)
}

// Diff is Python's unified_diff of two lists of lines, without file names.
func Diff(before, after []string) string { return strings.Join(diffLines(before, after, "", ""), "") }

// binaryChange describes a change to or from a binary file, and is "" for two texts.
func binaryChange(before, after string) string {
	switch oldText, newText := isText(before), isText(after); {
	case !oldText && !newText:
		return "Replace binary file"
	case !oldText:
		return "Replace binary file with text file"
	case !newText:
		return "Replace text file with binary file"
	}
	return ""
}
