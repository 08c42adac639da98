package codec

import (
	"encoding/base64"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"brine/internal/value"
)

// Flow says which collections are written on one line, in brackets.
type Flow uint8

// The values of PyYAML's default_flow_style.
const (
	FlowNever  Flow = iota // False
	FlowAlways             // True
	FlowLeaves             // None, Salt's default: collections of scalars only
)

// YAMLOptions are the arguments of PyYAML's dump. The zero value gives block
// style with keys in their own order.
type YAMLOptions struct {
	Flow          Flow
	SortKeys      bool
	KeepOrdered   bool // exempts ordered dicts from SortKeys
	Indent        int  // 2 to 9; anything else means 2
	Width         int  // where long lines fold: zero means 80, negative never
	ASCII         bool // allow_unicode=False
	ExplicitStart bool // begin with ---
	ExplicitEnd   bool // end with ...
	Style         byte // default_style: one of ' " | >, or zero
}

// DumpYAML returns the text that Salt's dumper, PyYAML over libyaml, gives for v.
func DumpYAML(v any, opts YAMLOptions) string {
	if opts.Indent < 2 || opts.Indent > 9 {
		opts.Indent = 2
	}
	if opts.Width < 0 {
		opts.Width = math.MaxInt
	} else if opts.Width <= 2*opts.Indent {
		opts.Width = 80
	}
	e := &emitter{YAMLOptions: opts, indent: -1, afterSpace: true, inIndent: true}
	if opts.ExplicitStart {
		e.indicator("---", true)
	}
	e.node(value.Of(v), asItem)
	e.indent = 0
	e.writeIndent()
	if opts.ExplicitEnd || e.openEnded {
		e.out = append(e.out, "...\n"...)
	}
	return string(e.out)
}

// place is where a node stands in its parent.
type place uint8

const (
	asItem place = iota
	inMapping
	asSimpleKey
)

type emitter struct {
	YAMLOptions
	out        []byte
	trail      Trail
	column     int
	indent     int // of the current node; -1 at the root
	flowDepth  int
	afterSpace bool // the last thing written separates tokens
	inIndent   bool // the line holds only indentation and block indicators
	openEnded  bool // the last scalar keeps trailing line breaks
}

func (e *emitter) node(v any, at place) {
	outer := e.indent
	defer func() { e.indent = outer }()
	if !isContainer(v) {
		e.scalar(v, at == asSimpleKey)
		return
	}
	if marker, ok := e.trail.Enter(v); !ok {
		e.scalar(marker, at == asSimpleKey)
		return
	}
	defer e.trail.Leave()
	switch t := v.(type) {
	case *value.List:
		e.sequence(t.Items(), at)
	case *value.Dict:
		if e.SortKeys && (!e.KeepOrdered || !t.Ordered()) {
			t = t.Sorted()
		}
		e.mapping(t)
	}
}

func isContainer(v any) bool {
	switch v.(type) {
	case *value.List, *value.Dict:
		return true
	}
	return false
}

// needsBlock reports whether a child keeps its parent out of FlowLeaves' brackets.
func (e *emitter) needsBlock(child any) bool {
	_, binary := child.(value.Bytes)
	return binary || e.Style != 0 || isContainer(child)
}

func (e *emitter) deepen(flow bool) {
	switch {
	case e.indent >= 0:
		e.indent += e.Indent
	case flow:
		e.indent = e.Indent
	default:
		e.indent = 0
	}
}

func (e *emitter) sequence(items []any, at place) {
	if e.flowDepth > 0 || len(items) == 0 || e.Flow == FlowAlways || e.Flow == FlowLeaves && !slices.ContainsFunc(items, e.needsBlock) {
		e.openFlow("[")
		for i, item := range items {
			e.nextInFlow(i == 0)
			e.node(item, asItem)
		}
		e.closeFlow("]")
		return
	}
	if at == asItem || e.inIndent {
		e.deepen(false)
	}
	for _, item := range items {
		e.writeIndent()
		e.blockIndicator("-")
		e.node(item, asItem)
	}
}

func (e *emitter) mapping(d *value.Dict) {
	if e.flowDepth > 0 || d.Len() == 0 || e.Flow == FlowAlways || e.Flow == FlowLeaves && e.isLeaf(d) {
		e.flowMapping(d)
		return
	}
	e.deepen(false)
	for key, val := range d.All() {
		e.writeIndent()
		if isSimpleKey(key) {
			e.node(key, asSimpleKey)
			e.indicator(":", false)
		} else {
			e.blockIndicator("?")
			e.node(key, inMapping)
			e.writeIndent()
			e.blockIndicator(":")
		}
		e.node(val, inMapping)
	}
}

func (e *emitter) isLeaf(d *value.Dict) bool {
	for key, val := range d.All() {
		if e.needsBlock(key) || e.needsBlock(val) {
			return false
		}
	}
	return true
}

func (e *emitter) flowMapping(d *value.Dict) {
	e.openFlow("{")
	first := true
	for key, val := range d.All() {
		e.nextInFlow(first)
		first = false
		if isSimpleKey(key) {
			e.node(key, asSimpleKey)
			e.indicator(":", false)
		} else {
			e.indicator("?", true)
			e.node(key, inMapping)
			e.nextInFlow(true)
			e.indicator(":", true)
		}
		e.node(val, inMapping)
	}
	e.closeFlow("}")
}

// isSimpleKey reports whether a key can go without the ? indicator.
func isSimpleKey(key any) bool {
	if list, ok := key.(*value.List); ok {
		return list.Len() == 0
	}
	text, _ := scalarText(key)
	return len(text) <= 128 && !strings.ContainsFunc(text, isLineBreak)
}

func (e *emitter) openFlow(bracket string) {
	e.indicator(bracket, true)
	e.afterSpace = true
	e.deepen(true)
	e.flowDepth++
}

func (e *emitter) nextInFlow(first bool) {
	if !first {
		e.indicator(",", false)
	}
	if e.column > e.Width {
		e.writeIndent()
	}
}

func (e *emitter) closeFlow(bracket string) {
	e.flowDepth--
	e.indicator(bracket, false)
}

func (e *emitter) write(text string) {
	e.out = append(e.out, text...)
	e.column += utf8.RuneCountInString(text)
}

func (e *emitter) indicator(text string, spaced bool) {
	if spaced && !e.afterSpace {
		e.write(" ")
	}
	e.write(text)
	e.afterSpace, e.inIndent = false, false
}

// blockIndicator writes one that a nested block may follow on the same line.
func (e *emitter) blockIndicator(text string) {
	e.indicator(text, true)
	e.inIndent = true
}

func (e *emitter) lineBreak(r rune) {
	e.out = utf8.AppendRune(e.out, r)
	e.column, e.inIndent = 0, true
}

func (e *emitter) writeIndent() {
	indent := max(e.indent, 0)
	if !e.inIndent || e.column > indent || e.column == indent && !e.afterSpace {
		e.lineBreak('\n')
	}
	for ; e.column < indent; e.column++ {
		e.out = append(e.out, ' ')
	}
	e.afterSpace = true
}

// scalarText returns how a scalar is spelled, and its type.
func scalarText(v any) (text, tag string) {
	switch t := v.(type) {
	case nil:
		return "null", tagNull
	case bool:
		return strings.ToLower(value.Str(v)), tagBool
	case int64, *big.Int:
		return value.Str(v), tagInt
	case float64:
		return yamlFloat(t), tagFloat
	case time.Time:
		return value.Str(v), tagTimestamp
	case value.Bytes:
		var lines []byte
		for chunk := range slices.Chunk([]byte(t), 57) {
			lines = append(base64.StdEncoding.AppendEncode(lines, chunk), '\n')
		}
		return string(lines), tagBinary
	}
	if text = value.Str(v); !utf8.ValidString(text) {
		return scalarText(value.Bytes(text))
	}
	return text, tagStr
}

func yamlFloat(f float64) string {
	text := value.FormatFloat(f)
	switch {
	case math.IsNaN(f):
		return ".nan"
	case math.IsInf(f, 0):
		return strings.Replace(text, "inf", ".inf", 1)
	case !strings.Contains(text, "."):
		return strings.Replace(text, "e", ".0e", 1)
	}
	return text
}
