package codec

import (
	"errors"
	"fmt"
	"io"
	"sort"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// parseYAML returns the root of text's only document, or nil if it has none.
func parseYAML(text string) (*yaml.Node, error) {
	if err := CheckUTF8(text); err != nil {
		return nil, err
	}
	if len(text) > maxNodes && estimateNodes(text) > maxNodes {
		return nil, &SyntaxError{Line: 1, Problem: fmt.Sprintf("the document has more than %d values", maxNodes)}
	}
	root, failure := decodeYAML(text)
	if failure == nil {
		return root, nil
	}
	if disguised, changed := disguise(text); changed {
		if root, failure = decodeYAML(disguised); failure == nil {
			reveal(root)
			return root, nil
		}
	}
	return nil, explain(failure, text)
}

// maxNodes bounds a document before yaml.v3 sees it, since each node there takes 200 bytes.
const maxNodes = 4_000_000

// estimateNodes counts the punctuation that can begin a node, inside text too.
func estimateNodes(text string) (count int) {
	for mark, nodes := range map[string]int{",": 1, "[": 1, "{": 1, "- ": 1, "-\n": 1, "-\r": 1, ":": 2, "? ": 2} {
		count += nodes * strings.Count(text, mark)
	}
	return count
}

// CheckUTF8 returns a *SyntaxError with the place of the first byte that is not UTF-8, if there is one.
func CheckUTF8(text string) error {
	if utf8.ValidString(text) {
		return nil
	}
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return errorAt(text, 0, "the text is UTF-16; save it as UTF-8")
	}
	for at := 0; ; {
		r, size := utf8.DecodeRuneInString(text[at:])
		if r == utf8.RuneError && size == 1 {
			return errorAt(text, at, fmt.Sprintf("the text is not UTF-8 (byte 0x%02x); save it as UTF-8", text[at]))
		}
		at += size
	}
}

func decodeYAML(text string) (*yaml.Node, *SyntaxError) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var first, second yaml.Node
	err := decoder.Decode(&first)
	if err == nil {
		if err = decoder.Decode(&second); err == nil {
			return nil, &SyntaxError{second.Line, second.Column, "expected a single document in the stream, but found another document"}
		}
	}
	if !errors.Is(err, io.EOF) {
		e := &SyntaxError{Problem: strings.TrimPrefix(err.Error(), "yaml: ")}
		if _, err := fmt.Sscanf(e.Problem, "line %d:", &e.Line); err == nil {
			_, e.Problem, _ = strings.Cut(e.Problem, ": ")
		}
		return nil, e
	}
	if len(first.Content) == 0 {
		return nil, nil
	}
	return first.Content[0], nil
}

// Noncharacters stand in for two things that Salt's parser accepts and yaml.v3
// does not: a question mark within a plain scalar in brackets, and the escape \/.
const (
	questionMark = "\ufdee"
	escapedSlash = "\ufdef\ufdef"
)

func disguise(text string) (string, bool) {
	if strings.ContainsAny(text, questionMark+escapedSlash) {
		return text, false
	}
	var out strings.Builder
	previous := byte('\n') // the last byte that is not a blank
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case strings.HasPrefix(rest, `\\`):
			out.WriteString(`\\`)
			i++
		case strings.HasPrefix(rest, `\/`):
			out.WriteString(escapedSlash)
			i++
		case rest[0] == '?' && (!strings.ContainsRune("\n\r[{,-:", rune(previous)) || len(rest) > 1 && rest[1] > ' '):
			out.WriteString(questionMark)
		default:
			out.WriteByte(rest[0])
		}
		if text[i] != ' ' {
			previous = text[i]
		}
	}
	return out.String(), out.Len() != len(text)
}

func reveal(n *yaml.Node) {
	if n == nil {
		return
	}
	slash := `\/`
	if n.Style&yaml.DoubleQuotedStyle != 0 {
		slash = "/"
	}
	n.Value = strings.ReplaceAll(strings.ReplaceAll(n.Value, questionMark, "?"), escapedSlash, slash)
	for _, child := range n.Content {
		reveal(child)
	}
}

// explain adds what yaml.v3 leaves out: the cause in plain words, and the right line.
func explain(e *SyntaxError, text string) *SyntaxError {
	switch {
	case strings.Contains(e.Problem, "control characters"):
		at := strings.IndexFunc(text, func(r rune) bool {
			return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r >= 0x7f && r < 0xa0 && r != 0x85
		})
		if at >= 0 {
			return errorAt(text, at, e.Problem)
		}
	case strings.Contains(e.Problem, "tab character"), strings.Contains(e.Problem, "cannot start any token"):
		if at := indentingTab(text, e.Line, strings.Contains(e.Problem, "tab")); at >= 0 {
			return errorAt(text, at, "found character that cannot start any token: a tab in the indentation, where YAML allows only spaces")
		}
	case e.Problem == "did not find expected key", e.Problem == "did not find expected '-' indicator",
		strings.HasPrefix(e.Problem, "unknown anchor"):
		if len(text) <= maxSearched {
			e.Line = firstFailingLine(text, e.Problem)
		}
	}
	e.Line = max(e.Line, 1)
	if at := strings.Index(text, ":\u00a0"); at >= 0 {
		e.Problem += fmt.Sprintf(" (line %d has a no-break space after a colon, where YAML needs a plain one)", errorAt(text, at, "").Line)
	}
	return e
}

// indentingTab finds a tab in the indentation of the given line, or of a later one if allowed.
func indentingTab(text string, from int, later bool) int {
	offset, number := 0, 0
	for line := range strings.Lines(text) {
		if number++; number > max(from, 1) && !later {
			break
		}
		if rest := strings.TrimLeft(line, " -"); number >= from && strings.HasPrefix(rest, "\t") {
			return offset + len(line) - len(rest)
		}
		offset += len(line)
	}
	return -1
}

// maxSearched bounds the text that is parsed again and again to place an error.
const maxSearched = 1 << 20

// firstFailingLine places a problem for which yaml.v3 gives only the start of the enclosing block, or no line.
func firstFailingLine(text, problem string) int {
	var ends []int
	end := 0
	for line := range strings.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	return 1 + sort.Search(len(ends)-1, func(i int) bool {
		start, _ := disguise(text[:ends[i]])
		_, failure := decodeYAML(start)
		return failure != nil && failure.Problem == problem
	})
}
