package pip

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/web"
	"brine/internal/state"
	"brine/internal/value"
)

func writeWheel(t *testing.T, dir, version string) {
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for name, text := range map[string]string{
		"METADATA": "Metadata-Version: 2.1\nName: green-tea\nVersion: " + version + "\n",
		"WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"RECORD":   "",
	} {
		file, _ := archive.Create("green_tea-" + version + ".dist-info/" + name)
		_, _ = file.Write([]byte(text))
	}
	if err := cmp.Or(archive.Close(), os.WriteFile(filepath.Join(dir, "green_tea-"+version+"-py3-none-any.whl"), wheel.Bytes(), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func TestInstalledFollowsTheRequirement(t *testing.T) {
	venv, wheels := t.TempDir(), t.TempDir()
	// The virtualenv borrows the system's pip, which is much quicker than installing one.
	t.Setenv("PYTHONPATH", t.TempDir())
	const prepare = `import os, sys, pip, venv; venv.create(sys.argv[1]); os.symlink(pip.__path__[0], os.environ["PYTHONPATH"] + "/pip")`
	if exec.Command("python3", "-c", prepare, venv).Run() != nil {
		t.Skip("needs python3 with venv and pip")
	}
	writeWheel(t, wheels, "1.0")
	writeWheel(t, wheels, "2.0")
	wheel := filepath.Join(wheels, "green_tea-1.0-py3-none-any.whl")
	for _, step := range []struct {
		name, want    string
		test, upgrade bool
	}{
		{name: "Green_Tea < 2", want: "{'green-tea==1.0': 'Installed'}"},
		{name: "green-tea>0;<2"},
		{name: wheel},
		{name: "green-tea[x] @ file://" + strings.Replace(wheel, "-1.0-", "-2.0-", 1), test: true, want: "due"},
		{name: "green-tea==1", test: true}, // the test run before it installed nothing
		{name: "green-tea", test: true, upgrade: true, want: "due"},
		{name: "green-tea>1", want: "{'green-tea==2.0': 'Installed'}"},
		{name: "green-tea", test: true, upgrade: true},
	} {
		options := installArgs{environment: environment{BinEnv: venv}, FindLinks: []string{wheels}, NoIndex: true, Upgrade: step.upgrade}
		plan, err := New(nil).installed(t.Context(), fn.Call{Test: step.test}, installedArgs{Name: step.name, installArgs: options})
		var got string
		if plan.Apply != nil && step.test {
			got = "due"
		} else if plan.Apply != nil {
			var done state.Done
			done, err = plan.Apply(t.Context())
			got = done.Changes.String()
		}
		if err != nil || got != step.want {
			t.Errorf("%+v: got %q, %v", step, got, err)
		}
	}
}

// fake is a pip that always has Green_Tea 1.0, and notes its other command lines and its addresses.
func fake(t *testing.T) (path string, noted func() string) {
	path = filepath.Join(t.TempDir(), "pip")
	const script = `#!/bin/sh
[ "$1" != list ] || exec echo '[{"name": "Green_Tea", "version": "1.0"}]'
echo "$* | $PIP_INDEX_URL" >>"$0.log"
echo Successfully installed
`
	t.Setenv("PIP_INDEX_URL", "")
	if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	return path, func() string {
		text, _ := os.ReadFile(path + ".log")
		_ = os.Remove(path + ".log")
		return strings.TrimSpace(string(text))
	}
}

func TestWhatStatesAskAndReport(t *testing.T) {
	pip, noted := fake(t)
	const private = "https://ann:secret@127.0.0.1/x"
	proxied := fileserver.ClientOptions{HTTP: web.Options{Proxy: &url.URL{Scheme: "http", Host: "127.0.0.1:1"}}}
	for _, c := range []struct {
		state     int
		args      []any
		ran, want string
	}{
		{0, []any{"name", "a", "index_url", private, "proxy", false}, "install a | " + private, "{}"},
		{0, []any{"name", "a>1;<2"}, "install --proxy=http://127.0.0.1:1 a>1,<2 |", "{}"},
		{0, []any{"name", "git+" + private}, "install", "{'git+https://<redacted>@127.0.0.1/x==???': 'Installed'}"},
		{0, []any{"name", "a", "editable", "/src"}, "install", "{'editable': True}"},
		{0, []any{"name", "a", "requirements", "/a, /b", "proxy", false}, "install --requirement=/a --requirement=/b |", "{'requirements': True}"},
		{0, []any{"name", "a", "index_url", private, "extra_args", value.ListOf("--isolated")}, "", "--isolated"},
		{0, []any{"name", "a", "index_url", private, "no_index", true}, "", "mutually exclusive"},
		{0, []any{"name", "a", "no_install", true}, "", "no_install"},
		{0, []any{"name", "a=1"}, "", "use '==' instead"},
		{1, []any{"name", "green-tea"}, "uninstall --yes green-tea", "Could not remove package."},
		{1, []any{"name", "green-tea", "target", "/opt/x"}, "", "target"},
	} {
		plan, err := New(fileserver.NewLocal(nil, proxied)).States()[c.state].Plan(t.Context(), fn.Call{}, value.DictOf(append(c.args, "bin_env", pip)...))
		var done state.Done
		if err == nil && plan.Apply != nil {
			done, err = plan.Apply(t.Context())
		}
		got, ran := fmt.Sprint(plan.Name, done.Changes, done.Comment, err), noted()
		if !strings.Contains(got, c.want) || strings.Contains(got, "secret") || !strings.HasPrefix(ran, c.ran) || (ran == "") != (c.ran == "") {
			t.Errorf("%v: ran %q, got %s", c.args, ran, got)
		}
	}
}

func TestListHasCanonicalNames(t *testing.T) {
	pip, _ := fake(t)
	got, err := New(nil).Funcs()[0].Call(t.Context(), fn.Call{}, []any{"GREEN.", pip}, nil)
	if err != nil || fmt.Sprint(got.Value) != "{'green-tea': '1.0'}" {
		t.Errorf("got %v, %v", got.Value, err)
	}
}

func TestVersionsThatARequirementAllows(t *testing.T) {
	for text, versions := range map[string][2]string{
		"a==1.0":              {"1 1.0.0 1.0+x", "1.0.post1 1.0rc1 1!1.0 odd"},
		"a (>=1.9, !=1.11.*)": {"1.10 1.12", "1.9b1 1.11.2"},
		"a[x]~=1.4.2":         {"1.4.2 1.4.10", "1.4.1 1.5"},
		"a<2; os_name=='x'":   {"1.9 1.9rc1", "2rc1 2.dev1 2"},
		"a>1.7":               {"1.7.1", "1.7.post1 1.7+x"},
		"a>=1.0a2":            {"1.0b1 1.0rc1.dev1 1.0-1", "1.0.dev9 1.0a2.dev1 1.0alpha1"},
		"a===odd":             {"odd", "1"},
	} {
		r, err := parseRequirement(text)
		for i, list := range versions {
			for version := range strings.FieldsSeq(list) {
				if err != nil || r.project != "a" || r.allows(version) != (i == 0) {
					t.Errorf("%s with %s: got %+v, %v", text, version, r, err)
				}
			}
		}
	}
}

func TestAListInOneArgument(t *testing.T) {
	if got := splitList([]string{"a, b[x,y]>=1,<2,c"}); !slices.Equal(got, []string{"a", "b[x,y]>=1,<2", "c"}) {
		t.Errorf("got %q", got)
	}
}
