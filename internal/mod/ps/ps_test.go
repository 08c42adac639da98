package ps

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"brine/internal/fn"
	"brine/internal/host/procfs"
	"brine/internal/host/user"
	"brine/internal/value"
)

func TestFindDescribeAndKillOwnChild(t *testing.T) {
	marker := rand.Text()
	child := exec.Command("sh", "-c", "echo; read line", marker, "")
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
	for _, nobody := range []any{"", false, marker} {
		check("None", "ps.pkill", "pattern", marker, "full", true, "user", nobody, "signal", 0)
	}
	check(fmt.Sprintf("{'killed': [%d]}", pid), "ps.pkill", "pattern", marker, "full", true, "user", user.Name(t.Context(), os.Getuid()), "signal", 0)
	check(fmt.Sprintf("{'cmdline': ['sh', '-c', 'echo; read line', '%s', '']}", marker), "ps.proc_info", "pid", pid, "attrs", []string{"cmdline"})
	for name, kwargs := range map[string]*value.Dict{
		"pattern": value.DictOf("pattern", 7301946258130471, "signal", 0),
		"signal":  value.DictOf("pattern", marker, "signal", 1<<32),
	} {
		if _, err := funcs.Call(t.Context(), fn.Call{}, "ps.pkill", nil, kwargs); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v, want an error about the %s", kwargs, err, name)
		}
	}
	check("True", "ps.kill_pid", "pid", pid)
	if err := child.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("the child ended with %v", err)
	}
}

func TestALinkToAReplacedProgramGivesItsPath(t *testing.T) {
	link := filepath.Join(t.TempDir(), "exe")
	if err := os.Symlink("/usr/sbin/old (deleted)", link); err != nil {
		t.Fatal(err)
	}
	if got := linkTarget(link); got != "/usr/sbin/old" {
		t.Errorf("got %v", got)
	}
}

func TestDisksAndPartitions(t *testing.T) {
	root := procfs.Root(t.TempDir())
	const stats = "7 0 loop0 0 0 0 0 0 0 0 0 0 0 0\n8 0 sda 1 2 3 4 5 6 7 8 9 10 11\n8 1 sda1 1 1 1 1 1 1 1 1 1 1 1\n"
	if err := errors.Join(
		os.MkdirAll(root.Path("/sys/block/sda"), 0o755), os.MkdirAll(root.Path("/sys/dev/block"), 0o755), os.Mkdir(root.Path("/proc"), 0o755),
		os.Symlink("../../block/sda/sda1", root.Path("/sys/dev/block/8:1")), os.WriteFile(root.Path("/proc/diskstats"), []byte(stats), 0o644),
	); err != nil {
		t.Fatal(err)
	}
	const want = "{'read_count': 1, 'write_count': 5, 'read_bytes': 1536, 'write_bytes': 3584, 'read_time': 4, 'write_time': 8," +
		" 'read_merged_count': 2, 'write_merged_count': 6, 'busy_time': 10}"
	if got := sumDisks(root, "").String(); got != want {
		t.Errorf("all disks: got %s", got)
	}
	if idle := sumDisks(root, "loop0"); !idle.Has("read_count") {
		t.Errorf("an idle disk: got %s", idle)
	}
	for source, want := range map[string]string{"/dev/root": "/dev/sda1", "none": "", "/dev/sdb": "/dev/sdb"} {
		if got := deviceOf(root, procfs.Mount{Source: source, Device: "8:1"}); got != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
	for kind, want := range map[string]bool{"ext4": true, "zfs": true, "fuse": false, "fuse.sshfs": false} {
		if needsDevice("nodev\tfuse\n\text4\nnodev\tzfs", kind) != want {
			t.Errorf("%s: want %v", kind, want)
		}
	}
}
