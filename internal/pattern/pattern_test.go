package pattern_test

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"brine/internal/pattern"
	"brine/internal/recorded"
	"brine/internal/value"
)

func TestGlobsAgreeWithPython(t *testing.T) {
	for _, row := range recorded.Rows(t, "globs.jsonl") {
		if got := value.Repr(pattern.MatchGlob(row.Text("pattern"), row.Text("text"))); got != row.Text("want") {
			t.Errorf("%s: got %s", row, got)
		}
	}
}

// everything runs each of re's functions.
func everything(source, text string) (any, error) {
	re, err := pattern.Compile(source, 0)
	if err != nil {
		return nil, err
	}
	results := value.NewList(6)
	for _, find := range []func(string) (*pattern.Match, error){re.Search, re.Match, re.FullMatch} {
		m, err := find(text)
		switch {
		case err != nil:
			return nil, err
		case m == nil:
			results.Append(nil)
		default:
			results.Append(value.ListOf(m.Group(0), m.Groups()))
		}
	}
	replaced, _, err := re.Sub(text, `<\g<0>\n\.>`, 0)
	results.Append(replaced)
	return results, err
}

func TestRegexpsAgreeWithPython(t *testing.T) {
	for _, row := range recorded.Rows(t, "regexps.jsonl") {
		if got := recorded.Repr(everything(row.Text("pattern"), row.Text("text"))); got != row.Text("want") {
			t.Errorf("%s on %q\n got %s\nwant %s", row.Text("pattern"), row.Text("text"), got, row.Text("want"))
		}
	}
}

func TestReplacementsAgreeWithPython(t *testing.T) {
	re, err := pattern.Compile(`(?P<n>a)(x)?`, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range recorded.Rows(t, "replacements.jsonl") {
		got, _, err := re.Sub("bab", row.Text("text"), 0)
		if err != nil {
			got = "error"
		}
		if got != row.Text("want") {
			t.Errorf("%s: got %q", row, got)
		}
	}
}

func TestEscapedTextMatchesItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		re, err := pattern.Compile(pattern.Escape(text), pattern.Verbose)
		if err != nil {
			t.Fatal(err)
		}
		if m, err := re.FullMatch(text); m == nil {
			t.Fatalf("no match: %v", err)
		}
	})
}

func TestHostileExpressionsEnd(t *testing.T) {
	text := strings.Repeat("a", 60) + "!"
	if got := recorded.Repr(everything(`^(a+)+$`, text)); !strings.HasPrefix(got, "[None, None, None") {
		t.Errorf("an expression that needs no backtracking gave %s", got)
	}
	if _, err := everything(`^(a|aa)+\1b`, text+"b"); !errors.Is(err, pattern.ErrTooSlow) {
		t.Errorf("got %v, want pattern.ErrTooSlow", err)
	}
	if _, err := pattern.Compile(strings.Repeat("(", 200_000), 0); err == nil {
		t.Error("200,000 nested groups compiled")
	}
}

func FuzzRegexp(f *testing.F) {
	f.Add(`(?P<a>x|[^\W\d]{1,2})+?\1$`, "xx")
	f.Fuzz(func(t *testing.T, source, text string) {
		pattern.MatchGlob(source, text)
		re, err := pattern.Compile(source, 0)
		if err != nil {
			return
		}
		if same, _, err := re.Sub(text, `\g<0>`, 0); err == nil && same != text {
			t.Fatalf("replacing each match by itself gave %q", same)
		}
		_, _, _ = re.Sub("x", text, 0)
	})
}
