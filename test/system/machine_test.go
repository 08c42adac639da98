//go:build system

// Package system tests Brine as root in a throwaway Debian machine under real systemd.
//
// BRINE_SYSTEM_ROOT names a Debian root to copy. Without it one is made with
// debootstrap, from BRINE_DEBIAN_MIRROR if that is set.
package system

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const packages = "systemd,systemd-sysv,dbus,nginx-light,cron,sudo,tzdata,dnf,dnf-plugins-core,rpm,createrepo-c,gnupg"

// machine is a booted root with namespaces of its own and no network but loopback.
type machine struct {
	root, cgroup string
	nspawn       *exec.Cmd
	// init is systemd's PID as the host sees it.
	init string
}

var box machine

func TestMain(m *testing.M) {
	if _, err := exec.LookPath("systemd-nspawn"); err != nil || os.Geteuid() != 0 {
		fmt.Println("skipped: the system tests need root and systemd-nspawn")
		return
	}
	code, err := 1, box.create()
	if err == nil {
		err = box.boot()
	}
	if err == nil {
		code = m.Run()
	}
	if err = errors.Join(err, box.destroy()); err != nil {
		fmt.Println(err)
		code = 1
	}
	os.Exit(code)
}

func host(argv ...string) error {
	if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, out)
	}
	return nil
}

func (m *machine) create() (err error) {
	if m.root, err = os.MkdirTemp("", "brine-system"); err != nil {
		return err
	}
	fill := []string{"debootstrap", "--variant=minbase", "--include=" + packages, "bookworm", m.root}
	if source := os.Getenv("BRINE_SYSTEM_ROOT"); source != "" {
		fill = []string{"cp", "-a", "--reflink=auto", source + "/.", m.root}
	} else if mirror := os.Getenv("BRINE_DEBIAN_MIRROR"); mirror != "" {
		fill = append(fill, mirror)
	}
	binaries := cmp.Or(os.Getenv("BRINE_BIN"), "../../bin")
	for _, step := range [][]string{
		fill,
		{"chmod", "755", m.root},
		{"cp", "-a", binaries + "/.", m.root + "/usr/local/bin"},
		{"cp", "-r", "../../etc/systemd/.", m.root + "/etc/systemd/system"},
		{"cp", "-r", "testdata/.", m.root},
	} {
		if err := host(step...); err != nil {
			return err
		}
	}
	return nil
}

// ownCgroup is this process's directory in the unified hierarchy.
func ownCgroup() (string, error) {
	mount, err := exec.Command("findmnt", "--noheadings", "--first-only", "--types", "cgroup2", "--output", "TARGET").Output()
	if err != nil {
		return "", fmt.Errorf("no cgroup2 mount: %w", err)
	}
	memberships, err := os.ReadFile("/proc/self/cgroup")
	_, path, _ := strings.Cut(string(memberships), "0::")
	return filepath.Join(strings.TrimSpace(string(mount)), strings.TrimSpace(path)), err
}

func (m *machine) boot() error {
	parent, err := ownCgroup()
	if err != nil {
		return err
	}
	if m.cgroup, err = os.MkdirTemp(parent, "brine-system"); err != nil {
		return err
	}
	const inLeaf = `echo $$ >"$1/cgroup.procs" && exec unshare --mount --cgroup --pid --fork --kill-child --mount-proc sh -ec "$2" sh "$3"`
	const inNamespaces = `mount -t cgroup2 none /sys/fs/cgroup; mount -t tmpfs none /run
		exec systemd-nspawn -q -b -D "$1" --private-network --register=no --keep-unit --link-journal=no --resolv-conf=off --timezone=off --console=passive`
	m.nspawn = exec.Command("sh", "-c", inLeaf, "sh", m.cgroup, inNamespaces, m.root)
	m.nspawn.Stderr, m.nspawn.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := m.nspawn.Start(); err != nil {
		return err
	}
	return await("systemd to boot", func() bool {
		m.init = childOf(childOf(strconv.Itoa(m.nspawn.Process.Pid)))
		if name, _ := os.ReadFile("/proc/" + m.init + "/comm"); m.init == "" || string(name) != "systemd\n" {
			return false
		}
		status, _ := m.command("systemctl is-system-running").Output()
		return string(status) == "running\n" || string(status) == "degraded\n"
	})
}

func childOf(pid string) string {
	children, _ := os.ReadFile("/proc/" + pid + "/task/" + pid + "/children")
	first, _, _ := strings.Cut(string(children), " ")
	return first
}

func await(what string, done func() bool) error {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s", what)
		}
	}
	return nil
}

func (m *machine) destroy() error {
	if m.nspawn != nil && m.nspawn.Process != nil {
		_ = m.nspawn.Process.Kill() // --kill-child ends the PID namespace with it
		_ = m.nspawn.Wait()
	}
	var err error
	if m.cgroup != "" {
		err = await("the cgroup to empty", func() bool { return removeCgroups(m.cgroup) == nil })
	}
	return errors.Join(err, os.RemoveAll(m.root))
}

func removeCgroups(top string) error {
	var dirs []string
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return err
	})
	for _, dir := range slices.Backward(dirs) {
		err = cmp.Or(err, os.Remove(dir))
	}
	return err
}

// command is a shell script inside the machine.
func (m *machine) command(script string) *exec.Cmd {
	cmd := exec.Command("nsenter", "--target", m.init, "--all", "sh", "-ec", script)
	cmd.Env = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root"}
	return cmd
}

// sh runs a script that must succeed, and returns its output.
func sh(t testing.TB, script string) string {
	t.Helper()
	out, err := box.command(script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func expect(t testing.TB, script, want string) {
	t.Helper()
	if got := sh(t, script); got != want {
		t.Errorf("%s:\n got %q\nwant %q", script, got, want)
	}
}

func eventually(t testing.TB, script string) {
	t.Helper()
	if err := await(script, func() bool { return box.command(script).Run() == nil }); err != nil {
		t.Fatalf("%v\n%s", err, sh(t, "journalctl --no-pager -n 30 -u 'salt-*'; tail /var/log/salt/* || true"))
	}
}
