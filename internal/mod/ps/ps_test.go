package ps

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"brine/internal/fn"
	"brine/internal/value"
)

func TestFindDescribeAndKillOwnChild(t *testing.T) {
	marker := rand.Text()
	child := exec.Command("sh", "-c", "echo; read line", marker)
	_, inErr := child.StdinPipe()
	out, outErr := child.StdoutPipe()
	if err := child.Start(); err != nil || inErr != nil || outErr != nil {
		t.Fatal(err, inErr, outErr)
	}
	if _, err := out.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	var funcs fn.Registry
	funcs.Add(Module{}.Funcs()...)
	check := func(want, name string, kwargs ...any) {
		t.Helper()
		if result, err := funcs.Call(t.Context(), fn.Call{}, name, nil, value.DictOf(kwargs...)); err != nil || value.Repr(result.Value) != want {
			t.Errorf("%s: got %v, %v; want %s", name, result.Value, err, want)
		}
	}
	pid := child.Process.Pid
	check(fmt.Sprintf("[%d]", pid), "ps.pgrep", "pattern", marker, "full", true)
	check("None", "ps.pgrep", "pattern", marker)
	check(fmt.Sprintf("{'name': 'sh', 'ppid': %d}", os.Getpid()), "ps.proc_info", "pid", pid, "attrs", []string{"name", "ppid"})
	check("True", "ps.kill_pid", "pid", pid)
	if err := child.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("the child ended with %v", err)
	}
}
