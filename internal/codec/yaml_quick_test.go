package codec

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"brine/internal/value"
)

const usualYAML = `---
# A comment
/etc/motd:   # another
  file.managed:
    - source: salt://motd?saltenv=base
    - mode: '0644'
    - context: {port: 80, names: [a, "b\"\n", 'it''s'], empty: {}}
    - require: [pkg: base]
    - contents: |
        Welcome, née # not a comment

          indented
    - unless:
      - test -f /x
  cmd.run: []
plain:
- - 1.5
  - yes
-
- a: ~
  b: |-
    text
`

// agree fails if the quick reader takes a text and makes something else of it than yaml.v3 does.
func agree(t interface{ Fatalf(string, ...any) }, text string) (taken bool) {
	quick, taken := loadQuickly(text, nil)
	if !taken {
		return false
	}
	if full, err := loadFully(text, nil); err != nil || value.Repr(full) != value.Repr(quick) {
		t.Fatalf("%q\nquickly: %s\nfully:   %s, %v", text, value.Repr(quick), value.Repr(full), err)
	}
	return true
}

func TestUsualYAMLIsReadQuickly(t *testing.T) {
	if !agree(t, usualYAML) {
		t.Error("the quick reader gave up")
	}
}

var yamlPieces = []string{"\n", "\n", "\n ", "\n  ", "\n    ", " ", "- ", "-", ": ", ":", "a: ", "b:", "c", "d e", "1", "no", "~", "#", " #", "'", "''", `"`, `\`,
	`\n`, "[", "]", "{", "}", ",", ", ", "|", "|-", "?", "<<", "=", "---", "...", "&x", "*x", "é", "%", "[f]", "{g: h}", "'i'", `"j"`, ": |\n  "}

func TestQuickYAMLAgreesWithTheFullReader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			pieces := strings.Join(rapid.SliceOfN(rapid.SampledFrom(yamlPieces), 1, 8).Draw(t, "pieces"), "")
			at := rapid.IntRange(0, len(usualYAML)).Draw(t, "at")
			for _, text := range []string{pieces, "k: " + pieces, "k:\n  - " + pieces, "[" + pieces + "]", usualYAML[:at] + pieces + usualYAML[at:], usualYAML[:at] + pieces} {
				agree(t, text)
			}
		}
	})
}

func FuzzQuickYAML(f *testing.F) {
	f.Add(usualYAML)
	f.Fuzz(func(t *testing.T, text string) { agree(t, text) })
}
