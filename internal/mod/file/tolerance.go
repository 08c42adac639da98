package file

import (
	"slices"
	"strings"
)

// tolerance holds the arguments that make some changes not worth a restart.
type tolerance struct {
	IgnoreOrdering   bool     `salt:"ignore_ordering" doc:"Reordered lines do not trigger watch or onchanges."`
	IgnoreWhitespace bool     `salt:"ignore_whitespace" doc:"Nor does white space around lines."`
	IgnoreComments   []string `salt:"ignore_comment_characters" doc:"Nor do comments that start with these."`
}

// cosmetic reports whether the change to an existing file is one that the user said to overlook.
func (w *write) cosmetic() bool {
	if !w.IgnoreOrdering && !w.IgnoreWhitespace && len(w.IgnoreComments) == 0 || w.old == nil || !w.stale {
		return false
	}
	before, beforeWhole, beforeErr := fileContent(w.path).head(maxDiffSize)
	after, afterWhole, afterErr := w.content.head(maxDiffSize)
	return beforeWhole && afterWhole && beforeErr == nil && afterErr == nil && slices.Equal(w.essence(before), w.essence(after))
}

func (t tolerance) essence(text string) (lines []string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		whole := line
		for _, mark := range t.IgnoreComments {
			line, _, _ = strings.Cut(line, mark)
		}
		if t.IgnoreWhitespace {
			line = strings.TrimSpace(line)
		}
		if line != "" || whole == "" && !t.IgnoreWhitespace {
			lines = append(lines, line)
		}
	}
	if t.IgnoreOrdering {
		slices.Sort(lines)
	}
	return lines
}
