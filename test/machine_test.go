package test

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/value"
	"brine/test/harness"
)

// masterless returns a lab, and what runs salt-call --local in it.
func masterless(t *testing.T) (*harness.Lab, func(args ...string) any) {
	lab := must(harness.NewLab(t.TempDir(), harness.Bin(t)))
	must(0, lab.Configure("web1"))
	return lab, func(args ...string) any {
		output, err := lab.Command("web1", "salt-call", append([]string{"--local", "--out=json"}, args...)...).Output()
		if err != nil {
			t.Errorf("%v: %v\n%s", args, err, output)
			return nil
		}
		return must(codec.LoadJSON(string(output))).(*value.Dict).Get("local")
	}
}

func TestCommandsThatSetGrainsAtOnceLoseNone(t *testing.T) {
	const count = 16
	lab, call := masterless(t)
	var running sync.WaitGroup
	for i := range count {
		running.Go(func() { call("grains.setval", fmt.Sprint("grain", i), "set") })
		running.Go(func() { call("grains.append", "roles", fmt.Sprint("role", i)) })
	}
	running.Wait()
	if saved := must(config.ReadMapping(lab.Path("web1/grains"))); saved.Len() != count+1 || saved.List("roles").Len() != count {
		t.Errorf("the file should have %d grains and as many roles: %s", count, saved)
	}
}

func TestFiguresFollowTheMounts(t *testing.T) {
	if !harness.InPrivateMounts(t) {
		return
	}
	lab, call := masterless(t)
	mount := func(source, point string, flags uintptr, options string) {
		must(0, syscall.Mount(source, point, "tmpfs", flags, options))
		t.Cleanup(func() { must(0, syscall.Unmount(point, syscall.MNT_DETACH)) })
	}
	covered, bound := lab.Path("a"), lab.Path("b c")
	must(0, os.Mkdir(covered, 0o755))
	must(0, os.Mkdir(bound, 0o755))
	mount("first", covered, 0, "size=1m")
	mount(covered, bound, syscall.MS_BIND, "")
	mount("second", covered, 0, "size=2m")
	usage := call("disk.usage").(*value.Dict)
	for point, want := range map[string]string{covered: "second 2048", bound: "first 1024"} {
		if got := usage.Dict(point).Text("filesystem") + " " + usage.Dict(point).Text("1K-blocks"); got != want {
			t.Errorf("%s: got %q, want %q", point, got, want)
		}
	}
	if got := call("disk.fstype", bound); got != "tmpfs" {
		t.Errorf("disk.fstype: got %v", got)
	}

	// This is what lxcfs does for a container.
	for name, text := range map[string]string{"uptime": "90061.75 1.00\n", "meminfo": "MemTotal: 1024 kB\n"} {
		must(0, lab.Write(name, text))
		mount(lab.Path(name), "/proc/"+name, syscall.MS_BIND, "")
	}
	if got := call("status.uptime").(*value.Dict); got.Int("seconds") != 90061 || got.Int("days") != 1 || got.Text("time") != "1:1" {
		t.Errorf("status.uptime: got %s", got)
	}
	info := call("ps.proc_info", strconv.Itoa(os.Getpid())).(*value.Dict)
	if rss := info.List("memory_info").At(0).(int64); info.Get("memory_percent") != 100*float64(rss)/(1<<20) {
		t.Errorf("ps.proc_info: got %s", info)
	}
}

func TestProcsGivesTheEffectiveUser(t *testing.T) {
	marker := rand.Text()
	child := exec.Command("setpriv", "--euid=65534", "sh", "-pc", "echo;  read line", marker)
	must(child.StdinPipe())
	out := must(child.StdoutPipe())
	if err := child.Start(); err != nil {
		t.Skip(err)
	}
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	if _, err := out.Read(make([]byte, 1)); err != nil {
		t.Skip("only root can change its effective user")
	}
	_, call := masterless(t)
	got := call("status.procs").(*value.Dict).Dict(strconv.Itoa(child.Process.Pid))
	if got.Text("user") != "nobody" || !strings.HasSuffix(got.Text("cmd"), "echo; read line "+marker) {
		t.Errorf("got %s", got)
	}
}
