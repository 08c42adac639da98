package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"brine/internal/codec"
	"brine/internal/value"
)

func declared(text string) (found []string) {
	for _, d := range declarations(outline(withoutJinja(text))) {
		found = append(found, fmt.Sprint(d.line, " ", d.function, " ", len(d.args)))
	}
	return found
}

func TestDeclarationsAreFoundInEveryForm(t *testing.T) {
	for text, want := range map[string][]string{
		"a:\n  pkg.installed\n":                                  {"2 pkg.installed 0"},
		"a: pkg.installed # why\n":                               {"1 pkg.installed 0"},
		"'a: b':\n  'pkg.installed':\n  - name: x\n  - hold: 1":  {"2 pkg.installed 2"},
		"a:\n  pkg:\n    - name: x\n    - latest\n":              {"4 pkg.latest 1"},
		"a:\n  pkg: [latest, {name: x}]\n":                       {"2 pkg.latest 1"},
		"a:\n  pkg.latest:\n    - {name: x}\n":                   {"2 pkg.latest 1"},
		"{# a:\n  b.c #}\n{{ x }}:\n{{ macro() }}\n  cmd.run:\n": {"5 cmd.run 0"},
		"{% set x %}\na:\n  b.c\n{% endset %}\n":                 nil,
		"{% set x = 1 %}\na:\n  b.c\n{% set y %}{% endset %}\n":  {"3 b.c 0"},
		"sites:\n  example.com:\n    port: 80\n":                 nil,
		"include:\n  - a.b\nexclude:\n  - sls: a.b\n":            nil,
	} {
		if got := declared(text); !slices.Equal(got, want) {
			t.Errorf("%q declares %q, want %q", text, got, want)
		}
	}
}

func TestOutlineFindsWhatYAMLHolds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		high, word := value.NewDict(0), rapid.StringMatching(`x[a-z]{1,6}`)
		var want, got []string
		for i := range rapid.IntRange(1, 5).Draw(t, "states") {
			function := word.Draw(t, "module") + "." + word.Draw(t, "function")
			text := rapid.StringMatching(`[a-z .:#\n-]{0,200}`).Draw(t, "text")
			high.Set(fmt.Sprint("id", i), value.DictOf(function, value.ListOf(value.DictOf("contents", text))))
			want = append(want, function)
		}
		options := codec.YAMLOptions{Indent: rapid.IntRange(2, 6).Draw(t, "indent")}
		text := strings.ReplaceAll(codec.DumpYAML(high, options), "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline"))
		for _, d := range declarations(outline(text)) {
			got = append(got, d.function)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s\ndeclares %q, want %q", text, got, want)
		}
	})
}

func FuzzOutline(f *testing.F) {
	f.Add("a:\n  pkg:\n  - latest\n  - contents: |\n      x\n{% if y %}b: {c.d: [{e: f}]}{% endif %}\n")
	f.Add(`{"a": {"b.c": []}}`)
	f.Fuzz(func(t *testing.T, text string) {
		lines := strings.Count(text, "\n") + 1
		for _, d := range declarations(outline(withoutJinja(text))) {
			if d.line > lines {
				t.Errorf("%s is at line %d of %d", d.function, d.line, lines)
			}
		}
	})
}
