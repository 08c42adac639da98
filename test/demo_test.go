package test

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"brine/test/harness"
)

// TestDemo runs what make run does.
func TestDemo(t *testing.T) {
	t.Parallel()
	lab := must(harness.NewLab(t.TempDir(), harness.Bin(t)))
	defer func() { must(0, lab.Close()) }()
	demo := exec.Command("../etc/demo/run")
	demo.Env = append(os.Environ(), harness.RaceOptions, "BRINE_BIN="+lab.Bin, "DEMO_DIR="+lab.Path("demo"),
		"DEMO_PORT="+strconv.Itoa(lab.PublishPort), "DEMO_RETURN_PORT="+strconv.Itoa(lab.ReturnPort))
	must(0, lab.Spawn("demo", demo))
	printed := func() string { return string(must(os.ReadFile(lab.Path("demo.log")))) }
	if err := harness.Until("the demo", func() bool { return strings.Contains(printed(), "In another terminal") }); err != nil {
		t.Fatalf("%v\n%s", err, printed())
	}
	for _, want := range []string{"salt/beacon/web1/inotify/", "/ret/web1\t{", "The file is back:\x1b[0m\nAll is well on web1.", "`- job state.apply"} {
		if !strings.Contains(printed(), want) {
			t.Errorf("no %q in\n%s", want, printed())
		}
	}
	must(0, lab.Stop("demo", syscall.SIGTERM))
}
