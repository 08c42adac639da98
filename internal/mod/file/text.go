package file

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pmezard/go-difflib/difflib"

	"brine/internal/codec"
	"brine/internal/value"
)

const hiddenDiff = "<show_changes=False>"

// byteLines splits text after each LF, CRLF or lone CR, as Python's bytes.splitlines does, and keeps them.
func byteLines(text string) (lines []string) {
	for text != "" {
		end := strings.IndexAny(text, "\n\r") + 1
		if end == 0 {
			return append(lines, text)
		}
		if strings.HasPrefix(text[end-1:], "\r\n") {
			end++
		}
		lines, text = append(lines, text[:end]), text[end:]
	}
	return lines
}

// splitLines is Python's str.splitlines.
func splitLines(text string) (lines []string) {
	for text != "" {
		var line string
		line, text = codec.CutLine(text)
		lines = append(lines, line)
	}
	return lines
}

// fileLines splits text as reading a binary file by lines does.
func fileLines(text string) []string { return slices.Collect(strings.Lines(text)) }

func terminated(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

// texts is one value or a list of values, each as text.
func texts(v any) []string {
	switch t := v.(type) {
	case *value.List:
		return t.Strings()
	case value.Bytes:
		return []string{string(t)}
	}
	return []string{value.Str(v)}
}

// textOrBytes is data as a value: text if it is UTF-8.
func textOrBytes(data string) any {
	if utf8.ValidString(data) {
		return data
	}
	return value.Bytes(data)
}

// isText is Salt's guess from a file's first 512 bytes.
func isText(data string) bool {
	head := data[:min(len(data), 512)]
	whole := head
	for cut := 1; cut < utf8.UTFMax && cut <= len(head); cut++ {
		if tail := head[len(head)-cut:]; !utf8.FullRuneInString(tail) {
			whole = head[:len(head)-cut]
		}
	}
	unicode, odd := utf8.ValidString(whole), 0
	for _, b := range []byte(head) {
		switch {
		case b == 0:
			return false
		case b >= 32 && b < 127, strings.IndexByte("\n\r\t\f\b", b) >= 0, unicode && b >= 128:
		default:
			odd++
		}
	}
	return odd*10 <= len(head)*3
}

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

// exactDiffLines bounds the input of Python's algorithm, whose time can grow with its square.
const exactDiffLines = 20_000

// hunks matches large inputs without their common start and end, and gives
// what is still too large after that as one replacement.
func hunks(before, after []string) [][]difflib.OpCode {
	const contextLines = 3
	if max(len(before), len(after)) <= exactDiffLines {
		return difflib.NewMatcher(before, after).GetGroupedOpCodes(contextLines)
	}
	shorter, head, tail := min(len(before), len(after)), 0, 0
	for head < shorter && before[head] == after[head] {
		head++
	}
	for head+tail < shorter && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	head, tail = max(head-contextLines, 0), max(tail-contextLines, 0)
	before, after = before[head:len(before)-tail], after[head:len(after)-tail]
	groups := [][]difflib.OpCode{{{Tag: 'r', I2: len(before), J2: len(after)}}}
	if max(len(before), len(after)) <= exactDiffLines {
		groups = difflib.NewMatcher(before, after).GetGroupedOpCodes(contextLines)
	}
	for _, group := range groups {
		for i, op := range group {
			group[i] = difflib.OpCode{Tag: op.Tag, I1: op.I1 + head, I2: op.I2 + head, J1: op.J1 + head, J2: op.J2 + head}
		}
	}
	return groups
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
