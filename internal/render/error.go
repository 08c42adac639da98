package render

import (
	"fmt"
	"strings"
)

// Place is a line of a file as it was written.
type Place struct {
	File string
	Line int
}

// Error is a failed render.
type Error struct {
	// File and Line are where it failed. Line is zero if no line is to blame.
	File string
	Line int
	// Cause says in Salt's words what went wrong, without the place.
	Cause string
	// Excerpt holds the lines around Line. It may show secrets of a pillar file.
	Excerpt string
	// Chain lists the imports, includes and macro calls that led to File, innermost first.
	Chain []Place

	err      error
	imported bool
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Cause
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s; line %d", e.Cause, e.Line)
	if e.imported {
		fmt.Fprintf(&text, " of %s", e.File)
	}
	for _, place := range e.Chain {
		fmt.Fprintf(&text, "\n  reached from %s, line %d", place.File, place.Line)
	}
	if e.Excerpt != "" {
		text.WriteString("\n\n" + e.Excerpt)
	}
	return text.String()
}

func (e *Error) Unwrap() error { return e.err }

// excerpt shows the lines around one, as Salt does.
func excerpt(text string, line int) string {
	const around, widest = 5, 400
	var out strings.Builder
	out.WriteString("---\n")
	if line > around+1 {
		out.WriteString("[...]\n")
	}
	number := 0
	for row := range strings.Lines(text) {
		if number++; number < line-around {
			continue
		}
		if number > line+around {
			out.WriteString("[...]\n")
			break
		}
		if row = strings.TrimRight(row, "\r\n"); len(row) > widest {
			row = strings.ToValidUTF8(row[:widest], "") + "[...]"
		}
		if number == line {
			row += "    <======================"
		}
		out.WriteString(row + "\n")
	}
	return out.String() + "---"
}
