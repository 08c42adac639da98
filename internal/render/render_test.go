package render

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"strings"
	"testing"

	"brine/internal/fn"
	"brine/internal/value"
)

type tree map[string]string

func (files tree) ReadTemplate(_ context.Context, _ fn.Call, _, path string) (string, error) {
	if text, ok := files[path]; ok {
		return text, nil
	}
	return "", fs.ErrNotExist
}

func renderText(text string) (string, error) {
	return New(Options{Settings: Settings{MaxSteps: 300_000}}).Text(context.Background(), fn.Call{}, "jinja", Request{Text: text})
}

func saltAnswers(t testing.TB) (answers map[string]*string) {
	data, err := os.ReadFile("testdata/answers.json")
	if err == nil {
		err = json.Unmarshal(data, &answers)
	}
	if err != nil {
		t.Fatal(err)
	}
	return answers
}

func TestAgreesWithSalt(t *testing.T) {
	for snippet, want := range saltAnswers(t) {
		if got, err := renderText(snippet); want == nil && err == nil {
			t.Errorf("%s\n got %q, want an error", snippet, got)
		} else if want != nil && (err != nil || got != *want) {
			t.Errorf("%s\n got %q, %v\nwant %q", snippet, got, err, *want)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for snippet := range saltAnswers(f) {
		f.Add(snippet)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := renderText(text); err != nil && err.Error() == "" {
			t.Error("an error without a message")
		}
	})
}

func TestFiles(t *testing.T) {
	r := New(Options{Source: tree{
		"app/map.jinja": "{% import_yaml './d.yaml' as d %}{% macro m() %}{{ tpldir }}{% endmacro %}",
		"app/d.yaml":    "a: 1\n",
		"base":          "k: {% block b %}1{% endblock %}",
		"shared":        "{% set l = [] %}",
		"adds":          "{% from 'shared' import l %}{% do l.append(1) %}",
		"bad":           "\n{{ nothing }}",
	}})
	pillar := value.Freeze(value.DictOf("p", value.DictOf("l", value.ListOf())))
	for text, want := range map[string]string{
		"{% from './map.jinja' import d, m %}k: {{ d.a }}{{ m() }}":              "{'k': '1app'}",
		"{% extends 'base' %}x{% block b %}{{ super() }}2{% endblock %}":         "{'k': 12}",
		"{% set k = {'k': pillar.p} %}{% do pillar.p.l.append(1) %}{{ k|json }}": "{'k': {'l': [1]}}",
		"\ufeff#!jinja|json\r\n{\"k\": {{ 1 }}}\r\n":                             "{'k': 1}",
		"#jinja2: {\"line_statement_prefix\": \"%\"}\n% if 1\nk: 1\n% endif\n":   "{'k': 1}",
		"{% include 'bad' %}": "'nothing' is undefined; line 2 of bad\n  reached from /srv/app/init.sls, line 1",
		"{% for i in range(9) %}\nk{{ i }}: 1\n{% endfor %}\nk1: 2\n": "found conflicting ID 'k1'; line 4",
		"{% from 'shared' import l %}{% include 'adds' %}k: {{ l }}":  "{'k': [1]}",
		"#!py\n": "the renderer 'py' is not supported",
	} {
		data, err := r.Data(t.Context(), fn.Call{Pillar: pillar}, Request{Text: text, SLS: "app", Path: "/srv/app/init.sls"})
		got := value.Repr(data)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestRunawaysEnd(t *testing.T) {
	const double = "{% set n = namespace(v='ab') %}{% for i in range(999) %}{% set n.v = "
	for text, want := range map[string]string{
		"{% set l = [1] %}{% for i in l %}{% do l.append(1) %}{% endfor %}": "steps",
		"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}":                   "recursion",
		double + "n.v ~ n.v %}{% endfor %}":                                 "steps",
		double + "[n.v, n.v] %}{% endfor %}{{ n.v }}":                       "nested",
		"{{ 'a' * 9000000000 }}":                                            "larger than",
		"{{ 9 ** 999999999 }}":                                              "bits",
		"{% set l = [] %}{% do l.append(l) %}":                              "itself",
		"{{ " + strings.Repeat("[", 200_000):                                "nested",
		"{{ 1" + strings.Repeat("+1", 200_000) + " }}":                      "chains",
	} {
		if _, err := renderText(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.70s: got %.200v, want %q", text, err, want)
		}
	}
}
