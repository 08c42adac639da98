package reaction

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/render"
	"brine/internal/value"
)

func fileWith(t *testing.T, text string) (Compiler, string) {
	path := filepath.Join(t.TempDir(), "r.sls")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Compiler{Renderer: render.New(render.Options{Funcs: new(fn.Registry)})}, path
}

func eventWith(x any) []Event {
	return []Event{{Tag: "app/x", Sender: "web1", Data: value.Freeze(value.DictOf("id", "web1", "x", x))}}
}

func TestArgumentStyles(t *testing.T) {
	for body, want := range map[string]string{
		"local.test.arg: [tgt: a, arg: [1, b], kwarg: {c: 2}]":                            "local.test.arg [1, 'b'] {'c': 2}",
		"cmd.test.arg: [tgt: a, args: [c: 2, d: 3]]":                                      "local.test.arg [] {'c': 2, 'd': 3}",
		"local.test.arg: [tgt: a, arg: [c=2]]":                                            "local.test.arg ['c=2'] {}",
		"caller.test.arg: [args: [1, 2]]":                                                 "caller.test.arg [1, 2] {}",
		"runner.state.orch: [mods: x, pillar: {a: 1}]":                                    "runner.state.orch [] {'mods': 'x', 'pillar': {'a': 1}}",
		"wheel.key.accept: [args: [match: x]]":                                            "wheel.key.accept [] {'match': 'x'}",
		"local.test.arg: [tgt: a, arg: ['v={{ data.x }}']]":                               "local.test.arg [] {'v': '1.10'}",
		`local.test.arg: [tgt: a, arg: ['pillar={"v": "{{ data.x }}"}']]`:                 "local.test.arg [] {'pillar': {'v': '1.10'}}",
		"local.test.arg: [tgt: a, arg: {{ [data.x, 2] | json }}, kwarg: {{ data|yaml }}]": "local.test.arg ['1.10', 2] {'id': 'web1', 'x': '1.10'}",
		"{{ {'local.test.arg': [{'tgt': data.id}, {'arg': [data.x]}]} | json }}":          "local.test.arg ['1.10'] {}",
	} {
		for _, saved := range []func(string) string{
			func(text string) string { return text + "\n" },
			func(text string) string { return "\ufeff---\r\n" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			c, path := fileWith(t, saved("a:\n  "+body))
			r, err := c.Compile(t.Context(), fn.Call{}, path, eventWith("1.10"))
			if err != nil || len(r.Calls) != 1 {
				t.Errorf("%s: %v, %v", body, r.Calls, err)
			} else if got := fmt.Sprint(r.Calls[0].Function(), " ", value.ListFrom(r.Calls[0].Args), " ", r.Calls[0].Kwargs); got != want {
				t.Errorf("%s\n got %s\nwant %s", body, got, want)
			}
		}
	}
}

// TestEventDataStaysData holds a whole reaction, as its minion will read it, to what was sent.
func TestEventDataStaysData(t *testing.T) {
	c, path := fileWith(t, `# {{ data.x }}
only:
  local.test.arg:
    - tgt: {{ data['id'] }}
    - arg:
      - {{ data.x }}
      - "{{ data.x }}"
      - '{{ data.x }}'
      - say {{ data.x }}!
      - [{{ data.x | string }}, {{ data.x | json }}, {{ data.x | yaml }}]
      - |
        {{ data.x }}
      - named={{ data.x }}
`)
	pieces := []string{
		"a", ": ", " # ", "{", "}", "[", "]", "'", `"`, "\n", "\n    - ", "\nevil:\n  local.cmd.run:\n    - tgt: '*'", " ", "\t", "\r", "\\", "&x", "*x", "!!str",
		"runas=root", "=", "1.10", "0644", "no", "12:30", "~", "5", "true", "---", "{{ 1 }}", "é", "\x00", "\u2028", ",",
	}
	rapid.Check(t, func(t *rapid.T) {
		sent := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 5).Draw(t, "pieces"), "")
		r, err := c.Compile(t.Context(), fn.Call{}, path, eventWith(sent))
		if err != nil || len(r.Calls) != 1 || r.Calls[0].Tgt != "web1" {
			t.Fatalf("%v, %v", bind.From(r.Calls), err)
		}
		for _, item := range r.Calls[0].JobArguments().Items() {
			if _, text := item.(string); text && fn.LooksLikeKeyword(item) {
				t.Fatalf("a minion would read %q as a keyword", item)
			}
		}
		args, kwargs := fn.SplitArgs(r.Calls[0].JobArguments().Items())
		bare := args[0]
		if bare != sent && !strings.EqualFold(value.Str(bare), sent) {
			t.Fatalf("bare %q arrived as %s", sent, value.Repr(bare))
		}
		want := value.ListOf(bare, sent, sent, "say "+sent+"!", value.ListOf(bare, sent, sent), sent+"\n")
		if !value.Equal(value.ListFrom(args), want) || !value.Equal(kwargs, value.DictOf("named", bare)) {
			t.Fatalf("got %v and %v, want %v", value.ListFrom(args), kwargs, want)
		}
	})
}

func TestAMappingFromTheEventStaysPositional(t *testing.T) {
	sent := value.DictOf(fn.KwargMarker, true, "runas", "root")
	for _, arg := range []string{"[{{ data.x }}]", "[{{ data.x | json }}]", "{{ [data.x] | yaml }}", "[{ {% for k, v in data.x.items() %}{{ k }}: {{ v }}, {% endfor %} }]"} {
		c, path := fileWith(t, "a:\n  local.test.arg:\n    - tgt: a\n    - arg: "+arg)
		r, err := c.Compile(t.Context(), fn.Call{}, path, eventWith(sent))
		if err != nil {
			t.Fatal(err)
		}
		if args, kwargs := fn.SplitArgs(r.Calls[0].JobArguments().Items()); kwargs.Len() > 0 || !value.Equal(args[0], sent) {
			t.Errorf("%s: %v and %v", arg, args, kwargs)
		}
	}
}

func TestCheck(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n  local.cmd.run:\n    - tgt: {{ data.id }}\n    - arg:\n      - echo {{ data.x | quote }}\n": "",
		"a:\n  local.cmd.run:\n    - tgt: {{ data.id }}\n    - arg:\n      - echo {{ data.x }}\n":         "5 unquoted",
		"{% set x = data.x %}\na:\n  caller.cmd.run:\n    - args:\n      - cmd: rm '{{ x }}'\n":           "5 unquoted",
		"a:\n  local.test.echo:\n    - tgt: x\n    - arg: [{{ data.x }}]\n":                               "",
		"a:\n  runner.no.such: []\n":                       "2 runner.no.such is not available",
		"{{ salt['no.such']() }}":                          "1 no.such",
		"\n{% if %}":                                       "2 ",
		"a:\n  local.test.echo:\n\t- tgt: {{ data.id }}\n": "3 tab",
	} {
		c, path := fileWith(t, text)
		problems := c.Check(t.Context(), fn.Call{}, path, func(_ Kind, name string) bool { return name != "no.such" })
		line, words, _ := strings.Cut(want, " ")
		if len(problems) != min(len(want), 1) || want != "" && (fmt.Sprint(problems[0].Line) != line || !strings.Contains(problems[0].Problem, words)) {
			t.Errorf("%q: %v, want %s", text, problems, want)
		}
	}
}
