package file

import (
	"slices"
	"strings"
	"unicode/utf8"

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

// TextOrBytes is data as a value: text if it is UTF-8.
func TextOrBytes(data string) any {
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
