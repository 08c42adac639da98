package pip

import (
	"archive/zip"
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"brine/internal/fn"
	"brine/internal/state"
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
	options := installArgs{environment: environment{BinEnv: venv}, FindLinks: []string{wheels}, NoIndex: true}
	for _, step := range [][2]string{{"Green_Tea < 2", "{'green-tea==1.0': 'Installed'}"}, {"green-tea<2", "{}"}, {"green-tea>1", "{'green-tea==2.0': 'Installed'}"}} {
		plan, err := New(nil).installed(t.Context(), fn.Call{}, installedArgs{Name: step[0], installArgs: options})
		var done state.Done
		if plan.Apply != nil {
			done, err = plan.Apply(t.Context())
		}
		if err != nil || done.Changes.String() != step[1] || (plan.Apply == nil) != (step[1] == "{}") {
			t.Errorf("%s: got %+v, %v", step[0], done, err)
		}
	}
}

func TestAListInOneArgument(t *testing.T) {
	if got := splitList([]string{"a, b[x,y]>=1,<2,c"}); !slices.Equal(got, []string{"a", "b[x,y]>=1,<2", "c"}) {
		t.Errorf("got %q", got)
	}
}
