package codec

import (
	"strings"

	"gopkg.in/yaml.v3"

	"brine/internal/value"
)

// Nearly all states, pillar and configuration keep to a small part of YAML:
// blocks, literal text, and scalars and brackets that end on their line. That
// part is read here in one pass, several times faster than through yaml.v3's
// tokens, events and nodes. At anything else, errors included, it gives up and
// yaml.v3 reads the whole text.

// quickYAML is a reader at one line of a text.
type quickYAML struct {
	plain func(string) string
	// line is what is left of the current line, and indent the column where that began. It is -1 at the end of the text.
	line   string
	indent int
	// below is the text after the current line.
	below  string
	depth  int
	gaveUp bool
}

// longestQuickKey is below YAML's limit of 1,024 characters.
const longestQuickKey = 1000

func loadQuickly(text string, plain func(string) string) (v any, ok bool) {
	if strings.ContainsFunc(text, isUnusual) {
		return nil, false
	}
	q := &quickYAML{plain: plain, below: strings.TrimPrefix(text, "---\n")}
	if q.advance(); q.indent < 0 {
		return nil, false
	}
	v = q.block()
	return v, !q.gaveUp && q.indent < 0
}

// isUnusual covers tabs, other line ends, and what YAML forbids or UTF-8 cannot say.
func isUnusual(r rune) bool {
	if r < 0xa0 {
		return r < ' ' && r != '\n' || r >= 0x7f
	}
	return r == 0x2028 || r == 0x2029 || r == 0xfeff || r >= 0xfffd && r <= 0xffff
}

// giveUp also ends the text, and so every loop.
func (q *quickYAML) giveUp() any {
	q.gaveUp, q.line, q.below, q.indent = true, "", "", -1
	return nil
}

// advance goes to the next line that holds more than a comment.
func (q *quickYAML) advance() {
	for q.below != "" {
		var whole string
		whole, q.below, _ = strings.Cut(q.below, "\n")
		if strings.HasPrefix(whole, "---") || strings.HasPrefix(whole, "...") {
			q.giveUp()
			return
		}
		if q.line = skipSpaces(whole); q.line != "" && q.line[0] != '#' {
			q.indent = len(whole) - len(q.line)
			return
		}
	}
	q.line, q.indent = "", -1
}

func skipSpaces(text string) string {
	for text != "" && text[0] == ' ' {
		text = text[1:]
	}
	return text
}

func (q *quickYAML) atLineEnd() bool {
	rest := skipSpaces(q.line)
	return rest == "" || rest[0] == '#' && len(rest) < len(q.line)
}

// at reports whether the line goes on with an indicator and then a space or nothing.
func (q *quickYAML) at(indicator byte) bool {
	return q.line != "" && q.line[0] == indicator && (len(q.line) == 1 || q.line[1] == ' ')
}

func (q *quickYAML) enter() {
	if q.depth++; q.depth >= MaxDepth {
		q.giveUp()
	}
}

// block reads the node that begins at the current column. A line that is
// indented to no open block stops each of them in turn, and so the whole text.
func (q *quickYAML) block() any {
	if q.at('-') {
		return q.sequence()
	}
	start := len(q.line)
	first := q.inline(false)
	if q.at(':') {
		return q.mapping(first, start)
	}
	return q.endLine(first)
}

func (q *quickYAML) endLine(v any) any {
	if !q.atLineEnd() {
		return q.giveUp()
	}
	q.advance()
	return v
}

func (q *quickYAML) sequence() any {
	q.enter()
	list, indent := value.NewList(4), q.indent
	for q.indent == indent && q.at('-') {
		if q.line = q.line[1:]; q.atLineEnd() {
			list.Append(q.indented(indent, false))
			continue
		}
		item := skipSpaces(q.line)
		q.indent, q.line = indent+1+len(q.line)-len(item), item
		list.Append(q.block())
	}
	q.depth--
	return list
}

// mapping is called at the colon after its first key, which began start bytes before the line's end.
func (q *quickYAML) mapping(key any, start int) any {
	q.enter()
	dict, indent := value.NewDict(1), q.indent
	for q.at(':') && start-len(q.line) < longestQuickKey {
		var item any
		if q.line = q.line[1:]; q.atLineEnd() {
			item = q.indented(indent, true)
		} else if q.line = skipSpaces(q.line); q.line == "|" || q.line == "|-" {
			item = q.literal(indent)
		} else {
			item = q.endLine(q.inline(false))
		}
		if q.add(dict, key, item); q.indent != indent {
			q.depth--
			return dict
		}
		start = len(q.line)
		key = q.inline(false)
	}
	return q.giveUp()
}

func (q *quickYAML) add(dict *value.Dict, key, item any) {
	size := dict.Len()
	if value.Hashable(key) && key != "<<" && key != "=" {
		dict.Set(key, item)
	}
	if dict.Len() == size {
		q.giveUp()
	}
}

// indented reads a value that begins on a later line. That of a key may be a sequence at the key's own column.
func (q *quickYAML) indented(indent int, ofKey bool) any {
	if q.advance(); q.indent > indent || ofKey && q.indent == indent && q.at('-') {
		return q.block()
	}
	return q.resolve("")
}

// literal reads the text below a key's | or |-.
func (q *quickYAML) literal(indent int) any {
	margin := len(q.below) - len(skipSpaces(q.below))
	if margin <= indent || strings.HasPrefix(q.below[margin:], "\n") || margin == len(q.below) {
		return q.giveUp()
	}
	var text strings.Builder
	for line := range strings.Lines(q.below) {
		rest := skipSpaces(line)
		if len(line)-len(rest) >= margin {
			rest = line[margin:]
		} else if rest != "\n" {
			break
		}
		text.WriteString(rest)
		q.below = q.below[len(line):]
	}
	body := strings.TrimRight(text.String(), "\n")
	if q.line == "|" && len(body) < text.Len() {
		body = text.String()[:len(body)+1]
	}
	q.advance()
	return body
}

// inline reads a scalar or brackets, and leaves the line just after them.
func (q *quickYAML) inline(inBrackets bool) any {
	if q.line == "" {
		return q.giveUp()
	}
	switch q.line[0] {
	case '"', '\'':
		return q.quoted()
	case '[', '{':
		return q.brackets()
	case '?', ':', ',', ']', '}', '#', '&', '*', '!', '|', '>', '%', '@', '`':
		return q.giveUp()
	}
	if q.at('-') {
		return q.giveUp()
	}
	end := 0
	for line := q.line; end < len(line); end++ {
		c := line[end]
		if c == ':' && (end+1 == len(line) || line[end+1] == ' ') || c == '#' && line[end-1] == ' ' ||
			inBrackets && strings.IndexByte(",?[]{}", c) >= 0 {
			break
		}
	}
	text := strings.TrimRight(q.line[:end], " ")
	if q.line = q.line[len(text):]; inBrackets && (text == "-" || strings.HasSuffix(text, ":")) {
		return q.giveUp()
	}
	return q.resolve(text)
}

func (q *quickYAML) resolve(text string) any {
	if q.plain != nil {
		text = q.plain(text)
	}
	tag := plainTag(text)
	if tag == tagStr {
		return text
	}
	v, err := buildScalar(&yaml.Node{Value: text}, tag)
	if err != nil {
		return q.giveUp()
	}
	return v
}

func (q *quickYAML) quoted() any {
	quote, rest, text := q.line[0], q.line[1:], []byte(nil)
	for i := 0; i < len(rest); i++ {
		escape := -1
		switch {
		case i+1 < len(rest) && quote == '\'' && rest[i:i+2] == "''":
			escape = 0
		case rest[i] == quote && text == nil:
			q.line = rest[i+1:]
			return rest[:i]
		case rest[i] == quote:
			q.line = rest[i+1:]
			return string(append(text, rest[:i]...))
		case i+1 < len(rest) && quote == '"' && rest[i] == '\\':
			if escape = 1 + strings.IndexByte(`"\nt`, rest[i+1]); escape == 0 {
				return q.giveUp()
			}
		}
		if escape >= 0 {
			text = append(append(text, rest[:i]...), "'\"\\\n\t"[escape])
			rest, i = rest[i+2:], -1
		}
	}
	return q.giveUp()
}

func (q *quickYAML) brackets() any {
	var list *value.List
	var dict *value.Dict
	var whole any
	closer := "]"
	if q.line[0] == '[' {
		list = value.NewList(2)
		whole = list
	} else {
		dict, closer = value.NewDict(2), "}"
		whole = dict
	}
	q.line = skipSpaces(q.line[1:])
	q.enter()
	for more := true; !q.take(closer); more = q.take(",") {
		if !more {
			return q.giveUp()
		}
		q.line = skipSpaces(q.line)
		q.entry(list, dict)
		q.line = skipSpaces(q.line)
	}
	q.depth--
	return whole
}

// entry adds the next item within brackets to the list, or else the next pair to the dict.
func (q *quickYAML) entry(list *value.List, dict *value.Dict) {
	start := len(q.line)
	first := q.inline(true)
	if list != nil && !q.at(':') {
		list.Append(first)
		return
	}
	if start-len(q.line) >= longestQuickKey || !q.take(": ") {
		q.giveUp()
		return
	}
	if list != nil {
		dict = value.NewDict(1)
		list.Append(dict)
	}
	q.line = skipSpaces(q.line)
	q.enter()
	q.add(dict, first, q.inline(true))
	q.depth--
}

func (q *quickYAML) take(prefix string) (found bool) {
	q.line, found = strings.CutPrefix(q.line, prefix)
	return found
}
