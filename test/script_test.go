package test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"brine/test/harness"
)

// TestScript runs the scenarios in script/. README.md describes their commands.
func TestScript(t *testing.T) {
	bin := harness.Bin(t)
	testscript.Run(t, testscript.Params{
		Dir:   "script",
		Setup: func(env *testscript.Env) error { return setUp(env, bin) },
		Condition: func(name string) (bool, error) {
			return map[string]bool{"peer": os.Getenv("SALT_PEER") != "", "root": os.Getuid() == 0}[name], nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"fleet": fleet, "daemon": daemon, "python": python, "event": event, "eventually": eventually,
		},
	})
}

type labKey struct{}

func labOf(ts *testscript.TestScript) *harness.Lab { return ts.Value(labKey{}).(*harness.Lab) }

func setUp(env *testscript.Env, bin string) error {
	lab, err := harness.NewLab(env.WorkDir, bin)
	if err != nil {
		return err
	}
	root, err := harness.Root()
	if err != nil {
		return err
	}
	env.Values[labKey{}] = lab
	env.Defer(func() {
		if err := lab.Close(); err != nil {
			env.T().Fatal(err)
		}
	})
	port := strconv.Itoa(lab.SparePort)
	env.Vars = append(env.Vars, "PATH="+bin+":"+os.Getenv("PATH"), "SALT_CONFIG_DIR="+lab.Path(harness.Master), harness.RaceOptions,
		"REPO="+root, "PORT="+port, "SALT_PEER="+os.Getenv("SALT_PEER"), "LANG=C.UTF-8")
	placeholders := strings.NewReplacer("@WORK@", env.WorkDir, "@REPO@", root, "@PORT@", port)
	return filepath.WalkDir(env.WorkDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(placeholders.Replace(string(text))), 0o644)
	})
}

// check fails the script, and shows what the daemons printed.
func check(ts *testscript.TestScript, err error) {
	if err == nil {
		return
	}
	logs, _ := filepath.Glob(labOf(ts).Path("*.log"))
	for _, path := range logs {
		text, _ := os.ReadFile(path)
		ts.Logf("== %s\n%s", filepath.Base(path), bytes.TrimSpace(text[max(0, len(text)-6000):]))
	}
	ts.Fatalf("%v", err)
}

func fleet(ts *testscript.TestScript, _ bool, ids []string) {
	check(ts, labOf(ts).StartMaster())
	check(ts, labOf(ts).Join(ids...))
}

func python(ts *testscript.TestScript, negated bool, names []string) {
	lab := labOf(ts)
	for _, name := range names {
		if lab.Bins[name] = os.Getenv("SALT_PEER"); negated {
			delete(lab.Bins, name)
		}
		if name == harness.Master && lab.PID("events") != 0 { // the next master brings its own listener
			check(ts, lab.Stop("events", syscall.SIGKILL))
		}
	}
}

func daemon(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) != 2 {
		ts.Fatalf("usage: daemon start|launch|configure|stop|kill|reload NAME")
	}
	lab, name := labOf(ts), args[1]
	switch action := args[0]; {
	case action == "start" && name == harness.Master:
		check(ts, lab.StartMaster())
	case action == "start":
		check(ts, lab.Join(name))
	case action == "launch" && name == "api":
		check(ts, lab.Spawn(name, lab.Command(harness.Master, "salt-api")))
	case action == "launch":
		check(ts, lab.Launch(name))
	case action == "configure":
		check(ts, lab.Configure(name))
	case action == "stop":
		check(ts, lab.Stop(name, syscall.SIGTERM))
	case action == "kill":
		check(ts, lab.Stop(name, syscall.SIGKILL))
	case action == "reload" && lab.PID(name) != 0:
		check(ts, syscall.Kill(lab.PID(name), syscall.SIGHUP))
	default:
		ts.Fatalf("cannot %s %s", action, name)
	}
}

func event(ts *testscript.TestScript, negated bool, args []string) {
	lab, expression := labOf(ts), args[len(args)-1]
	want, exact := 1, negated
	if count, ok := strings.CutPrefix(args[0], "-count="); ok {
		want, _ = strconv.Atoi(count)
		exact = true
	} else if negated {
		want = 0
	}
	check(ts, harness.Until("the event "+expression, func() bool { return lab.Count(expression) >= want }))
	if exact {
		check(ts, lab.Settle())
		if got := lab.Count(expression); got != want {
			ts.Fatalf("%d events match %s, want %d", got, expression, want)
		}
	}
}

func eventually(ts *testscript.TestScript, _ bool, args []string) {
	wanted := regexp.MustCompile("(?m)" + args[0])
	check(ts, harness.Until("output that matches "+args[0], func() bool {
		_ = ts.Exec(args[1], args[2:]...) // only the output counts
		return wanted.MatchString(ts.ReadFile("stdout"))
	}))
}
