package codec

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Scalar styles are named by their indicator.
const (
	stylePlain   = 0
	styleSingle  = '\''
	styleDouble  = '"'
	styleLiteral = '|'
	styleFolded  = '>'
)

func (e *emitter) scalar(v any, simpleKey bool) {
	text, tag := scalarText(v)
	style := e.pickStyle(text, tag, simpleKey)
	switch {
	case tag == tagBinary:
		e.indicator(tag, true)
	case tag != tagStr && style != stylePlain:
		e.indicator("!", true)
	}
	e.deepen(true)
	switch style {
	case stylePlain:
		e.indicator("", true)
		e.writeFolding(text, !simpleKey)
	case styleSingle:
		e.indicator("'", true)
		e.writeFolding(strings.ReplaceAll(text, "'", "''"), !simpleKey)
		e.indicator("'", false)
	case styleDouble:
		e.writeDoubleQuoted(text, !simpleKey)
	default:
		e.writeBlock(text, style)
	}
}

func (e *emitter) pickStyle(text, tag string, simpleKey bool) byte {
	style := e.Style
	if tag == tagBinary {
		style = styleLiteral
	}
	allowed := e.analyze(text)
	if style == stylePlain && (!allowed.plain || tag == tagStr && !readsAsText(text)) {
		style = styleSingle
	}
	isBlock := style == styleLiteral || style == styleFolded
	if style == styleSingle && !allowed.single || isBlock && (!allowed.block || e.flowDepth > 0 || simpleKey) {
		return styleDouble
	}
	return style
}

// readsAsText reports whether any YAML 1.1 reader takes text, unquoted, for a string.
func readsAsText(text string) bool {
	return plainTag(text) == tagStr && (len(text) < 10 || text[4] != '-' || !timestampForm().MatchString(text))
}

// styles are those that can hold a given text. Double quotes hold any.
type styles struct{ plain, single, block bool }

func (e *emitter) analyze(text string) styles {
	if text == "" {
		return styles{single: true}
	}
	allowed := styles{plain: !startsWithIndicator(text), single: true, block: true}
	previous := rune(0)
	for i, r := range text {
		switch {
		case !e.printable(r), previous == ' ' && isLineBreak(r):
			return styles{}
		case r == ' ' && isLineBreak(previous):
			allowed.single = false
		case isLineBreak(r), r == '#' && previous == ' ', r == ':' && blankAt(text, i+1):
			allowed.plain = false
		case e.flowDepth > 0 && strings.ContainsRune(",?[]{}:", r):
			allowed.plain = false
		}
		previous = r
	}
	if previous == ' ' {
		allowed.plain, allowed.block = false, false
	}
	return allowed
}

func startsWithIndicator(text string) bool {
	switch text[0] {
	case ' ', '#', ',', '[', ']', '{', '}', '&', '*', '!', '|', '>', '\'', '"', '%', '@', '`':
		return true
	case '-', '?':
		return blankAt(text, 1) || strings.HasPrefix(text, "---")
	}
	return strings.HasPrefix(text, "...")
}

func blankAt(text string, i int) bool { return i >= len(text) || text[i] == ' ' }

func isLineBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

// printable follows libyaml, which escapes tabs and everything beyond the basic plane.
func (e *emitter) printable(r rune) bool {
	if r < utf8.RuneSelf {
		return r == '\n' || ' ' <= r && r <= '~'
	}
	return !e.ASCII && 0xa0 <= r && r <= 0xfffd && r != 0xfeff
}

// foldsAt reports whether the space at i is alone, inside the text and past the width.
func (e *emitter) foldsAt(text string, i int) bool {
	return e.column > e.Width && text[i] == ' ' && i > 0 && text[i-1] != ' ' && i < len(text)-1
}

// writeFolding writes plain or single-quoted text.
func (e *emitter) writeFolding(text string, mayFold bool) {
	if e.column+len(text) <= e.Width && !strings.ContainsFunc(text, isLineBreak) {
		e.write(text)
		return
	}
	afterBreak := false
	for i, r := range text {
		switch {
		case mayFold && e.foldsAt(text, i) && text[i+1] != ' ':
			e.writeIndent()
		case isLineBreak(r):
			if !afterBreak && r == '\n' {
				e.lineBreak(r)
			}
			e.lineBreak(r)
		default:
			if afterBreak {
				e.writeIndent()
			}
			e.writeRune(r)
		}
		afterBreak = isLineBreak(r)
	}
	if afterBreak {
		e.writeIndent()
	}
	e.afterSpace = false
}

func (e *emitter) writeRune(r rune) {
	e.out = utf8.AppendRune(e.out, r)
	e.column++
	e.inIndent = false
}

func (e *emitter) writeDoubleQuoted(text string, mayFold bool) {
	e.indicator(`"`, true)
	for i, r := range text {
		switch {
		case !e.printable(r) || isLineBreak(r) || r == '"' || r == '\\':
			e.write(yamlEscape(r))
		case mayFold && e.foldsAt(text, i):
			e.writeIndent()
			if text[i+1] == ' ' {
				e.writeRune('\\')
			}
		default:
			e.writeRune(r)
		}
	}
	e.indicator(`"`, false)
}

func yamlEscape(r rune) string {
	for i, named := range [...]rune{0, '\a', '\b', '\t', '\n', '\v', '\f', '\r', 0x1b, '"', '\\', 0x85, 0xa0, 0x2028, 0x2029} {
		if r == named {
			return `\` + `0abtnvfre"\N_LP`[i:i+1]
		}
	}
	switch {
	case r <= 0xff:
		return fmt.Sprintf(`\x%02X`, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04X`, r)
	}
	return fmt.Sprintf(`\U%08X`, r)
}

// writeBlock writes literal or folded text.
func (e *emitter) writeBlock(text string, style byte) {
	e.indicator(string(style)+e.blockHints(text), true)
	e.lineBreak('\n')
	e.afterSpace = true
	afterBreak, indented := true, true
	for i, r := range text {
		if isLineBreak(r) {
			if style == styleFolded && r == '\n' && !afterBreak && !indented && !blankAt(strings.TrimLeftFunc(text[i:], isLineBreak), 0) {
				e.lineBreak(r)
			}
			e.lineBreak(r)
			afterBreak = true
			continue
		}
		if afterBreak {
			e.writeIndent()
			indented = r == ' '
		}
		if style == styleFolded && !afterBreak && r == ' ' && !blankAt(text, i+1) && e.column > e.Width {
			e.writeIndent()
		} else {
			e.writeRune(r)
		}
		afterBreak = false
	}
}

// blockHints returns the indentation and chomping indicators of a block scalar.
func (e *emitter) blockHints(text string) (hints string) {
	if first, _ := utf8.DecodeRuneInString(text); first == ' ' || isLineBreak(first) {
		hints = strconv.Itoa(e.Indent)
	}
	body := strings.TrimRightFunc(text, isLineBreak)
	breaks := utf8.RuneCountInString(text[len(body):])
	e.openEnded = breaks > 1 || body == ""
	switch {
	case e.openEnded:
		return hints + "+"
	case breaks == 0:
		return hints + "-"
	}
	return hints
}
