package target

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"brine/internal/recorded"
	"brine/internal/value"
)

var (
	web1 = Facts{
		ID:     "web1",
		Grains: value.DictOf("os", "Debian", "url", "a:b", "ipv4", value.ListOf("10.1.2.3"), "ipv6", value.ListOf("fe80::1")),
		Pillar: value.DictOf("role", "front"),
	}
	groups = Options{Nodegroups: value.DictOf(
		"webs", "web* or db9", "named", value.ListOf("web1", "web2"), "regex", `web\d`,
		"nested", "N@named and G@os:Debian", "loop", "N@loop", "empty", value.ListOf(),
	)}
)

func TestKinds(t *testing.T) {
	for _, c := range []struct {
		kind, text     string
		known, unknown Answer // with web1's facts, and with its id alone
	}{
		{"", "web?", Yes, Yes}, {"glob", "WEB1", No, No}, {"list", "a,web1", Yes, Yes}, {"list", "web", No, No},
		{"pcre", "web", Yes, Yes}, {"pcre", "eb1", No, No},
		{"grain", "os:deb*", Yes, Unknown}, {"grain_pcre", `os:\D+$`, Yes, Unknown},
		{"pillar", "role:fr*", Yes, Unknown}, {"pillar_exact", "role:fr*", No, Unknown}, {"pillar_pcre", "role:f.o", Yes, Unknown},
		{"ipcidr", "10.1.0.0/16", Yes, Unknown}, {"ipcidr", "10.1.2.0/255.255.255.0", Yes, Unknown},
		{"ipcidr", "10.1.2.4", No, Unknown}, {"ipcidr", "fe80::/64", Yes, Unknown},
		{"compound", "web* and not G@os:Arch", Yes, Unknown}, {"compound", "db* and G@os:Debian", No, No},
		{"compound", "web1 or G@os:Arch and db1", Yes, Yes}, {"compound", "( web1 or db1 ) not I@role:front", No, Unknown},
		{"compound", "G|@url|a:b and S@10.0.0.0/8 and E@w and L@web1,x", Yes, Unknown},
		{"compound_pillar_exact", "J@role:.*", No, Unknown}, {"compound", "db1 and N@webs", No, No},
		{"nodegroup", "webs", Yes, Yes}, {"nodegroup", "regex", Yes, Yes}, {"nodegroup", "nested", Yes, Unknown}, {"nodegroup", "empty", No, No},
	} {
		parsed, err := Parse(c.text, c.kind, groups)
		if err != nil {
			t.Fatal(err)
		}
		published, err := Parse(parsed.Expression, parsed.Kind, Options{})
		if err != nil {
			t.Fatal(err)
		}
		got := []Answer{parsed.Match(web1), published.Match(web1), parsed.Match(Facts{ID: "web1"})}
		if want := []Answer{c.known, c.known, c.unknown}; !slices.Equal(got, want) {
			t.Errorf("%s %q: got %v, want %v", c.kind, c.text, got, want)
		}
	}
}

func TestBadTargetsNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"a b": `before "b"`, "and a": `before "and"`, "( a": `missing ")"`, "a or": "ends", "": "ends",
		"N@nope": "not defined", "N@loop": "includes itself", "E@(": "unterminated", "S@10.1.2.3/8": "host bits",
		"R@%x": "range", strings.Repeat("not ", 1000) + "a": "nested",
	} {
		if _, err := Parse(text, "compound", groups); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.20q: got %v, want %s", text, err, cause)
		}
	}
}

func TestQueriesAgreeWithSalt(t *testing.T) {
	rows := recorded.Rows(t, "queries.jsonl")
	for _, row := range rows[1:] {
		got := value.NewList(3)
		for _, how := range []comparison{byGlob, byRegexp, byEquality} {
			got.Append(newQuery(row.Text("text"), ":", how).answer(rows[0].Dict("data"), time.Time{}) == Yes)
		}
		if got.String() != row.Text("want") {
			t.Errorf("%s: got %s", row, got)
		}
	}
}

func drawExpression(t *rapid.T, depth int) string {
	shape := rapid.IntRange(0, min(depth, 1)*3).Draw(t, "shape")
	switch shape {
	case 0:
		return rapid.SampledFrom([]string{"web1", "db1", "w*", "L@web1,db2", "L@db2", "G@os:Debian", "I@role:back"}).Draw(t, "term")
	case 1:
		return "not " + drawExpression(t, depth-1)
	}
	return "( " + drawExpression(t, depth-1) + []string{" and ", " or "}[shape-2] + drawExpression(t, depth-1) + " )"
}

func TestShortcutsNeverContradictTheFacts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parsed, err := Parse(drawExpression(t, 4), "compound", Options{})
		if err != nil {
			t.Fatal(err)
		}
		truth := parsed.Match(web1)
		if guess := parsed.Match(Facts{ID: "web1"}); truth == Unknown || guess != Unknown && guess != truth {
			t.Fatalf("%v without facts, %v with them", guess, truth)
		}
		if ids, named := parsed.IDs(); named && truth == Yes && !slices.Contains(ids, "web1") {
			t.Fatalf("IDs gave %v", ids)
		}
	})
}

func FuzzCompound(f *testing.F) {
	f.Add("( G|@os|D* or N@nested ) and not S@10.0.0.0/8")
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := Parse(text, "compound", groups); err == nil {
			if ids, named := parsed.IDs(); named && parsed.Match(web1) == Yes && !slices.Contains(ids, "web1") {
				t.Fatalf("IDs gave %v", ids)
			}
		}
	})
}
