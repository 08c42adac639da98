package pillar

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"brine/internal/config"
	"brine/internal/render"
	"brine/internal/value"
)

// newCompiler writes a pillar tree and a master's options, and returns their compiler.
func newCompiler(t testing.TB, options string, files map[string]string) *Compiler {
	dir := t.TempDir()
	files["master"] = fmt.Sprintf("root_dir: %s\npillar_roots: {base: [%[1]s]}\n%s", dir, options)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cfg, err := config.LoadMaster(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	return New(&cfg.Common, render.New(render.Options{}), slog.New(slog.DiscardHandler))
}

func TestExternalFailuresAreErrorsThatQuoteNothing(t *testing.T) {
	for _, c := range []struct{ source, id, want string }{
		{"cmd_json: echo hunter2", "web1", "did not print a mapping"},
		{"cmd_yaml: 'exit 3 # hunter2'", "web1", "exited with 3"},
		{"cmd_yaml: 'echo a: %s'", "a;b", "not safe in a command"},
		{"cmd_yaml: 'echo %s'", "-n", "not safe in a command"},
		{"vault: hunter2", "web1", "ext_pillar vault: only cmd_json and cmd_yaml"},
	} {
		pillar := newCompiler(t, "ext_pillar:\n- "+c.source, map[string]string{}).Compile(t.Context(), Request{ID: c.id})
		if got := pillar.List(ErrorsKey).String(); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s", c.source, pillar)
		}
	}
}

func TestExternalFirstFeedsTargetsButTheOverrideDoesNot(t *testing.T) {
	compiler := newCompiler(t, "ext_pillar_first: true\next_pillar: [cmd_yaml: 'echo role: web']", map[string]string{
		"top.sls": "base: {'I@role:web': [web], 'I@role:db': [db]}",
		"web.sls": "seen: {{ pillar.role }}",
		"db.sls":  "password: hunter2",
	})
	got := compiler.Compile(t.Context(), Request{ID: "web1", Override: value.DictOf("role", "db")})
	if want := value.DictOf("role", "db", "seen", "web"); !value.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTemplatesCannotLeaveTracesForOtherMinions(t *testing.T) {
	compiler := newCompiler(t, "shared: []", map[string]string{
		"top.sls":   "base: {'*': [all]}",
		"map.jinja": "{% set seen = [] %}",
		"all.sls": `{% from 'map.jinja' import seen %}
{% for list in [seen, opts.shared, grains.shared] %}{% do list.append(opts.id) %}{% endfor %}
seen: {{ (seen + opts.shared + grains.shared) | join(' ') }}`,
	})
	grains := value.Freeze(value.DictOf("shared", value.NewList(0)))
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			id := fmt.Sprint("m", i)
			if got := compiler.Compile(t.Context(), Request{ID: id, Grains: grains}); got.Text("seen") != id+" "+id+" "+id {
				t.Errorf("%s got %s", id, got)
			}
		})
	}
	group.Wait()
}

func BenchmarkCompile(b *testing.B) {
	files := map[string]string{"top.sls": "base:\n  '*': [a, b, c]\n  'G@os:Debian': [d]\n  'db*': [absent]\n"}
	for _, name := range []string{"a", "b", "c", "d"} {
		files[name+".sls"] = name + ":\n{% for i in range(25) %}\n  key{{ i }}: {host: {{ grains.id }}, port: {{ 8000 + i }}}\n{% endfor %}\n"
	}
	compiler, grains := newCompiler(b, "", files), value.DictOf("id", "web1", "os", "Debian")
	for b.Loop() {
		if pillar := compiler.Compile(b.Context(), Request{ID: "web1", Grains: grains}); pillar.Len() != 4 {
			b.Fatal(pillar)
		}
	}
}
