package render

import (
	"context"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"brine/internal/fn"
	"brine/internal/value"
)

func reaction(text string, x any) Request {
	data := value.DictOf("x", x, "keyed", value.DictOf(x, 1), "list", value.ListOf(x))
	return Request{Text: text, Context: value.Freeze(value.DictOf("data", data)), Untrusted: []string{"data"}}
}

func TestEventTextStaysData(t *testing.T) {
	funcs := &fn.Registry{}
	funcs.Add(fn.Def("pillar.v", "", func(_ context.Context, call fn.Call, _ fn.None) (any, error) { return call.Pillar.Get("v"), nil }))
	r := New(Options{Funcs: funcs})
	pieces := []string{"\n", "\r", " ", ": ", " #", "- ", "'", `"`, `\`, "{", "}", "[", "]", ",", "&a", "*a", "!", "|", "<<", "{{ 1 }}", "a", "é", "1", "no", "\x00"}
	forms := []string{
		"{% do pillar.update(v=data.x) %}k: {{ salt.pillar.v() }}",
		"k: {{ data.x }}", `k: "{{ data.x }}"`, "k: '{{ data.x }}'", "k: |-\n  {{ data.x | indent(2) }}", "{k: {{ data.x }}}",
		"k: {{ data.x }} # {{ data.x }}", "k: {{ data.x | json }}", "k: {{ data.x | yaml }}", "k: {{ data.x | yaml_squote }}",
		"k: {{ '%s' % data.x }}", "k: {{ '{}'.format(data.x) }}", "k: {{ data.list | join }}", "{{ 'k: ' ~ data.get('x') }}",
		"{% for key, _ in data.keyed.items() %}k: {{ key }}{% endfor %}", "k: {{ data | traverse('list:0') }}",
		"{% macro m(v) %} k: '{{ v }}' {% endmacro %}{{ m(data.x) | trim | indent }}", "{% set s %}k: {{ data.x }}{% endset %}{{ s }}",
		"{% set l = [] %}{% do l.append(data.x) %}k: {{ l[0] }}", "{% set n = namespace(v=data.x) %}k: {{ [n] | map(attribute='v') | first }}",
		"{% load_yaml as d %}k: {{ data.x }}{% endload %}{{ d }}", "{% do pillar.update(v=data.x) %}k: {{ pillar.v }}",
		"{% macro m() %}k: {{ kwargs | first }}{% endmacro %}{{ m(**data.keyed) }}",
	}
	rapid.Check(t, func(t *rapid.T) {
		x := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "x"), "")
		for _, form := range forms {
			data, err := r.Data(context.Background(), fn.Call{Pillar: value.NewDict(0)}, reaction(form, x))
			if dict, _ := data.(*value.Dict); err != nil || dict.Len() != 1 || value.Str(dict.Get("k")) != x {
				t.Fatalf("%q gave %v, %v", form, data, err)
			}
		}
	})
}

func TestBareValuesLoseNothing(t *testing.T) {
	for x, want := range map[string]any{"5": int64(5), "true": true, "1.5": 1.5, "1.10": "1.10", "0644": "0644", "no": "no", "12:30": "12:30", "": ""} {
		data, err := New(Options{}).Data(t.Context(), fn.Call{}, reaction("[{{ data.x }}, '{{ data.x }}', {{ data.list }}]", x))
		if got := value.Repr(data); err != nil || got != value.Repr(value.ListOf(want, x, value.ListOf(x))) {
			t.Errorf("%q gave %s, %v", x, got, err)
		}
	}
}

func TestCheck(t *testing.T) {
	report, err := New(Options{}).Check(reaction("{% set v = data.x %}\n{{ v | quote }}\n{{ salt.a.b(v) }}", ""))
	if err != nil || !slices.Equal(report.Unquoted, []int{3}) || !slices.Equal(report.Functions, []Use{{Name: "a.b", Line: 3}}) {
		t.Errorf("got %v, %v", report, err)
	}
}

func BenchmarkReaction(b *testing.B) {
	r, req := New(Options{}), reaction("run:\n  local.test.echo:\n    - tgt: {{ data.x }}\n    - arg: ['{{ data.list[0] }}']\n", "web1")
	for b.Loop() {
		if _, err := r.Data(b.Context(), fn.Call{}, req); err != nil {
			b.Fatal(err)
		}
	}
}

func TestEventMappingAmongOtherKeys(t *testing.T) {
	const text = "p:\n  own: 1\n  {{ data.keyed | yaml(False) | indent(2) }}\n  note: |-\n    {{ data.keyed | yaml(False) }}\n"
	data, err := New(Options{}).Data(t.Context(), fn.Call{}, reaction(text, "a: b"))
	if got, want := value.Repr(data), `{'p': {'own': 1, 'a: b': 1, 'note': "'a: b': 1"}}`; err != nil || got != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	if data, err := New(Options{}).Data(t.Context(), fn.Call{}, reaction(text, "own")); err == nil {
		t.Errorf("an event replaced the author's key: %v", data)
	}
}
