package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"brine/internal/codec"
	"brine/internal/value"
	"brine/test/harness"
)

const caseConfig = `{"id": "web01.example.test", "user": "@USER@", "root_dir": "@ROOT@/sys", "file_client": "local", "master": "127.0.0.1",
"file_roots": {"base": ["@ROOT@/states"]}, "pillar_roots": {"base": ["@ROOT@/pillar"]}, "enable_fqdns_grains": false, "log_level": "quiet",
"grains": {"os": "Debian", "os_family": "Debian", "oscodename": "bookworm", "osfinger": "Debian-12", "osrelease": "12",
"osmajorrelease": 12, "osarch": "amd64", "host": "web01", "domain": "example.test", "fqdn": "web01.example.test", "num_cpus": 4,
"mem_total": 8192, "roles": ["web", "cache"], "site": {"region": "north", "rack": 7}}}`

const anything = "<any>"

func TestMain(m *testing.M) {
	syscall.Umask(0o022)
	m.Run()
}

// TestCases holds salt-call to the answers that Python Salt gave.
func TestCases(t *testing.T) {
	bin := harness.Bin(t)
	for _, path := range must(filepath.Glob("cases/*.txtar")) {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			runCase(t, bin, readCase(path))
		})
	}
}

func runCase(t *testing.T, bin string, sections []section) {
	box := newSandbox(t)
	options := must(codec.LoadJSON(caseConfig)).(*value.Dict)
	var commands []command
	for _, s := range sections {
		switch {
		case s.name == "commands":
			commands = readCommands(s.data)
		case s.name == "config":
			options.Update(must(codec.LoadJSON(s.data)).(*value.Dict))
		case !strings.HasPrefix(s.name, "want/"):
			box.write(s)
		}
	}
	box.write(section{name: "conf/minion", data: codec.DumpJSON(options, codec.JSONOptions{})})
	files := box.snapshot()
	for i, c := range commands {
		prefix := "want/" + strconv.Itoa(i+1)
		at := slices.IndexFunc(sections, func(s section) bool { return strings.HasPrefix(s.name, prefix+".") })
		if at < 0 {
			t.Fatalf("%s: no recorded answer", c.line)
		}
		checkCommand(t, box, bin, c, sections[at])
		for _, s := range sections {
			if name, ok := strings.CutPrefix(s.name, prefix+"/"); ok && s.has("removed") {
				delete(files, name)
			} else if ok {
				files[name] = describe(s.attrs["mode"], s.attrs["link"], s.data)
			}
		}
		if diff := cmp.Diff(files, box.snapshot()); diff != "" {
			t.Fatalf("%s: files (-want +got):\n%s", c.line, diff)
		}
	}
}

func checkCommand(t *testing.T, box sandbox, bin string, c command, want section) {
	cmd := exec.CommandContext(t.Context(), bin+"/salt-call", "--local", "--config-dir", box.root+"/conf")
	if !slices.ContainsFunc(c.args, func(arg string) bool {
		return slices.Contains([]string{"--out", "--output"}, strings.Split(arg, "=")[0])
	}) {
		cmd.Args = append(cmd.Args, "--out=json")
	}
	for _, arg := range c.args {
		cmd.Args = append(cmd.Args, box.expand(arg))
	}
	var stdout, stderr strings.Builder
	cmd.Dir, cmd.Stdout, cmd.Stderr = box.work, &stdout, &stderr
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + box.root + "/home", "TMPDIR=" + box.root + "/tmp", "SHELL=/bin/sh", "LANG=C.UTF-8", "TZ=UTC", harness.RaceOptions,
	}
	_ = cmd.Run() // the exit code is checked below
	got, printed := box.contract(stdout.String()), box.contract(stdout.String()+stderr.String())
	if code := strconv.Itoa(cmd.ProcessState.ExitCode()); code != want.attrs["exit"] {
		t.Fatalf("%s: exit code %s, want %s\n%s", c.line, code, want.attrs["exit"], printed)
	}
	for _, word := range c.words {
		if !strings.Contains(strings.ToLower(printed), strings.ToLower(word)) {
			t.Fatalf("%s: the output does not mention %q\n%s", c.line, word, printed)
		}
	}
	switch kind := filepath.Ext(want.name); kind {
	case ".error":
		return
	case ".txt", ".json":
		loaded, err := codec.LoadJSON(got)
		if err != nil {
			t.Fatalf("%s: %v\n%s", c.line, err, printed)
		}
		returned := loaded.(*value.Dict).Get("local")
		if got = value.Str(returned); kind == ".json" {
			wanted := must(codec.LoadJSON(want.data))
			format := codec.JSONOptions{Indent: 1, SortKeys: !c.ordered}
			got, want.data = codec.DumpJSON(c.blurred(returned, wanted), format), codec.DumpJSON(wanted, format)
		}
	}
	if diff := cmp.Diff(want.data, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", c.line, diff)
	}
}

// blurred returns got with state runs as lists, and the wildcard wherever want has it.
func (c command) blurred(got, want any) any {
	if want == anything {
		return anything
	}
	switch t := summarised(got).(type) {
	case *value.Dict:
		wanted, _ := want.(*value.Dict)
		for key, item := range t.All() {
			t.Set(key, c.blurred(item, wanted.Get(key)))
		}
		return t
	case *value.List:
		wanted, _ := want.(*value.List)
		for i := range min(t.Len(), wanted.Len()) {
			t.Set(i, c.blurred(t.At(i), wanted.At(i)))
		}
		return t
	}
	return got
}

// summarised turns a state run into a list in run order, without what varies. Anything else stays as it is.
func summarised(v any) any {
	run, _ := v.(*value.Dict)
	keys := run.Keys().Strings()
	if len(keys) == 0 || slices.ContainsFunc(keys, func(key string) bool { return !run.Dict(key).Has("__run_num__") }) {
		return v
	}
	slices.SortStableFunc(keys, func(a, b string) int { return int(run.Dict(a).Int("__run_num__") - run.Dict(b).Int("__run_num__")) })
	states := value.NewList(len(keys))
	for _, key := range keys {
		result, summary := run.Dict(key), value.DictOf("state", key)
		for _, name := range []string{"__sls__", "result", "changes", "comment"} {
			summary.Set(name, result.Get(name))
		}
		implied := append(strings.Split(key, "_|-"), "", "")
		for i, name := range []string{"__id__", "name"} {
			if given, ok := result.Lookup(name); !ok {
				summary.Set(name, anything)
			} else if given != implied[i+1] {
				summary.Set(name, given)
			}
		}
		states.Append(summary)
	}
	return states
}
