package output

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// align pads text to width characters: on the left for '>', around for '^', else on the right.
func align(text string, how byte, width int) string {
	pad := max(width-utf8.RuneCountInString(text), 0)
	left := 0
	switch how {
	case '>':
		left = pad
	case '^':
		left = pad/2 + pad&width&1 // where Python's str.center puts the odd blank
	}
	return strings.Repeat(" ", left) + text + strings.Repeat(" ", pad-left)
}

// wrap fills lines as Python's textwrap does: at blanks, after hyphens, and inside words that fit no line.
func wrap(text string, width int) []string {
	var wrapped []string
	rest := []rune(strings.NewReplacer("\n", " ", "\r", " ", "\t", " ").Replace(text))
	for len(rest) > 0 {
		end, next := 0, 0
		for end < len(rest) {
			if next = chunkEnd(rest, end, 2*width+1); next > width {
				break
			}
			end = next
		}
		if next-end > width {
			end = width
		}
		if line := strings.TrimRight(string(rest[:end]), " "); line != "" {
			wrapped = append(wrapped, line)
		}
		for rest = rest[end:]; len(rest) > 0 && rest[0] == ' '; {
			rest = rest[1:]
		}
	}
	return wrapped
}

// chunkEnd finds the next place after from where a line may break, looking no further than limit.
func chunkEnd(text []rune, from, limit int) int {
	letters := func(positions ...int) bool {
		return !slices.ContainsFunc(positions, func(i int) bool {
			return i < 0 || i >= len(text) || text[i] != '_' && !unicode.IsLetter(text[i])
		})
	}
	end := from + 1
	for ; end < min(len(text), limit) && (text[end] == ' ') == (text[from] == ' '); end++ {
		if text[end-1] == '-' && letters(end-3, end-2, end, end+1) {
			break
		}
	}
	return end
}
