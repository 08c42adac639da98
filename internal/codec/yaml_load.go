package codec

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"brine/internal/value"
)

// maxAliased is how many values a document's aliases may stand for in all.
const maxAliased = 1_000_000

// LoadYAML reads one document as Salt does: yes is true, 0644 is 644, dates
// stay text and a repeated key is an error. An alias yields a copy. An empty
// document is nil, and every error is a *SyntaxError.
func LoadYAML(text string) (any, error) { return loadYAML(text, maxAliased) }

// LoadPeersYAML is LoadYAML for text that may come in numbers from anyone: its
// aliases may stand for no more values than it has bytes.
func LoadPeersYAML(text string) (any, error) { return loadYAML(text, min(len(text), maxAliased)) }

func loadYAML(text string, aliasLimit int) (any, error) {
	root, err := parseYAML(text)
	if root == nil {
		return nil, err
	}
	return (&yamlBuilder{aliasLimit: aliasLimit}).build(root)
}

// LoadYAMLMarking is LoadYAML, with each string that was written without
// quotes or a block indicator passed through plain.
func LoadYAMLMarking(text string, plain func(string) string) (any, error) {
	root, err := parseYAML(text)
	if root == nil {
		return nil, err
	}
	markPlain(root, plain)
	return (&yamlBuilder{aliasLimit: maxAliased}).build(root)
}

// LoadYAMLOctal is LoadYAML for files of other programs, to which 0644 is octal.
func LoadYAMLOctal(text string) (any, error) {
	return LoadYAMLMarking(text, func(scalar string) string {
		if digits, _ := cutSign(scalar); strings.HasPrefix(digits, "0") && allDigits(digits) {
			if n, err := strconv.ParseInt(scalar, 8, 64); err == nil {
				return strconv.FormatInt(n, 10)
			}
		}
		return scalar
	})
}

func markPlain(n *yaml.Node, plain func(string) string) {
	if n.Kind == yaml.ScalarNode && n.Style == 0 {
		n.Value = plain(n.Value)
	}
	for _, child := range n.Content {
		markPlain(child, plain)
	}
}

// KeyLines returns the line of each top-level key, or nil if text is not a YAML mapping.
func KeyLines(text string) map[string]int {
	root, _ := parseYAML(text)
	if root == nil || root.Kind != yaml.MappingNode {
		return nil
	}
	lines := make(map[string]int, len(root.Content)/2)
	for pair := range slices.Chunk(root.Content, 2) {
		if key, err := (&yamlBuilder{aliasLimit: len(text)}).build(pair[0]); err == nil {
			lines[value.Str(key)] = pair[0].Line
		}
	}
	return lines
}

// yamlBuilder turns a tree of nodes into values.
type yamlBuilder struct {
	anchors map[string]*yaml.Node
	depth   int
	aliases []*yaml.Node // the targets being expanded
	// aliased counts the values that they stand for.
	aliased, aliasLimit int
}

func nodeError(n *yaml.Node, format string, args ...any) error {
	return &SyntaxError{Line: n.Line, Column: n.Column, Problem: fmt.Sprintf(format, args...)}
}

func (b *yamlBuilder) build(n *yaml.Node) (any, error) {
	if err := b.account(n); err != nil {
		return nil, err
	}
	switch n.Kind {
	case yaml.ScalarNode:
		return buildScalar(n, nodeTag(n))
	case yaml.AliasNode:
		if slices.Contains(b.aliases, n.Alias) {
			return nil, nodeError(n, "found recursive alias '%s'", n.Value)
		}
		b.aliases = append(b.aliases, n.Alias)
		defer func() { b.aliases = b.aliases[:len(b.aliases)-1] }()
		return b.build(n.Alias)
	}
	if b.depth++; b.depth > MaxDepth {
		return nil, nodeError(n, "%s", tooDeep)
	}
	defer func() { b.depth-- }()
	switch isMapping := n.Kind == yaml.MappingNode; {
	case isMapping && (n.Tag == "!!map" || n.Tag == "!!omap"):
		return b.mapping(n)
	case isMapping && n.Tag == "!!set":
		members, err := b.mapping(n)
		return members.Keys(), err
	case !isMapping && n.Tag == "!!seq":
		return b.sequence(n)
	}
	return nil, unknownTag(n, n.Tag)
}

// account charges a node reached through an alias to the budget, and notes the anchor of any other.
func (b *yamlBuilder) account(n *yaml.Node) error {
	if len(b.aliases) > 0 {
		if b.aliased += 1 + len(n.Value)/256; b.aliased > b.aliasLimit {
			return nodeError(b.aliases[0], "aliases expand to more than %d values", b.aliasLimit)
		}
		return nil
	}
	if n.Anchor == "" {
		return nil
	}
	if first := b.anchors[n.Anchor]; first != nil {
		return nodeError(n, "found duplicate anchor '%s'; first occurrence on line %d", n.Anchor, first.Line)
	}
	if b.anchors == nil {
		b.anchors = map[string]*yaml.Node{}
	}
	b.anchors[n.Anchor] = n
	return nil
}

func (b *yamlBuilder) sequence(n *yaml.Node) (*value.List, error) {
	list := value.NewList(len(n.Content))
	for _, child := range n.Content {
		item, err := b.build(child)
		if err != nil {
			return nil, err
		}
		list.Append(item)
	}
	return list, nil
}

func (b *yamlBuilder) mapping(n *yaml.Node) (*value.Dict, error) {
	own := value.NewDict(len(n.Content) / 2)
	var merged []any
	for pair := range slices.Chunk(n.Content, 2) {
		key, err := b.key(pair[0])
		if err != nil {
			return nil, err
		}
		val, err := b.build(pair[1])
		if err != nil {
			return nil, err
		}
		if key == (mergeKey{}) {
			merged = append(merged, mergeSources(val)...)
			continue
		}
		size := own.Len()
		if own.Set(key, val); own.Len() == size {
			return nil, conflict(pair[0], key)
		}
	}
	if merged == nil {
		return own, nil
	}
	return merge(n, merged, own)
}

// mergeKey is the key <<.
type mergeKey struct{}

func (b *yamlBuilder) key(n *yaml.Node) (any, error) {
	if n.Kind == yaml.ScalarNode && (n.Value == "<<" || n.Value == "=") {
		if nodeTag(n) == tagMerge {
			return mergeKey{}, nil
		}
		return n.Value, nil
	}
	key, err := b.build(n)
	if err == nil && !value.Hashable(key) {
		return nil, nodeError(n, "found unacceptable key %s; is a double curly-brace left unrendered?", value.Repr(key))
	}
	return key, err
}

func conflict(n *yaml.Node, key any) error {
	return nodeError(n, "found conflicting ID '%s'", value.Str(key))
}

func mergeSources(v any) []any {
	list, ok := v.(*value.List)
	if !ok {
		return []any{v}
	}
	sources := slices.Clone(list.Items())
	slices.Reverse(sources)
	return sources
}

// merge puts inherited keys before a mapping's own. In Salt two sources may not supply the same key.
func merge(n *yaml.Node, sources []any, own *value.Dict) (*value.Dict, error) {
	all := value.NewDict(own.Len())
	for _, source := range sources {
		dict, ok := source.(*value.Dict)
		if !ok {
			return nil, nodeError(n, "expected a mapping or list of mappings for merging, but found %s", value.TypeName(source))
		}
		for key, val := range dict.All() {
			if all.Has(key) {
				return nil, conflict(n, key)
			}
			if !own.Has(key) {
				all.Set(key, val)
			}
		}
	}
	all.Update(own)
	return all, nil
}

func nodeTag(n *yaml.Node) string {
	switch {
	case n.Style&yaml.TaggedStyle != 0:
		return n.Tag
	case n.Style == 0:
		return plainTag(n.Value)
	}
	return tagStr
}

func buildScalar(n *yaml.Node, tag string) (any, error) {
	var parse func(string) (any, bool)
	switch tag {
	case tagStr, tagTimestamp, "!!python/unicode":
		return n.Value, nil
	case tagNull:
		return nil, nil
	case tagBool:
		parse = parseBool
	case tagInt:
		parse = parseInt
	case tagFloat:
		parse = parseFloat
	case tagBinary:
		parse = parseBinary
	default:
		return nil, unknownTag(n, tag)
	}
	if v, ok := parse(n.Value); ok {
		return v, nil
	}
	return nil, nodeError(n, "found a value that is not a valid %s", tag)
}

func parseBinary(text string) (v any, ok bool) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "="))
	return value.Bytes(data), err == nil
}

func unknownTag(n *yaml.Node, tag string) error {
	if name, standard := strings.CutPrefix(tag, "!!"); standard {
		tag = "tag:yaml.org,2002:" + name
	}
	return nodeError(n, "could not determine a constructor for the tag '%s'", tag)
}
