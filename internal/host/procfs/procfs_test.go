package procfs

import (
	"os/exec"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAMountIsReadOnlyIfItsFileSystemIs(t *testing.T) {
	got := parseMounts(`25 1 8:1 / /a\040b rw,relatime shared:1 - ext4 disk\0431 ro,errors=remount-ro` + "\n26 1 0:9 / /c ro - tmpfs  rw\n")
	want := []Mount{{"8:1", "/", "/a b", "ext4", "disk#1", "ro,relatime,errors=remount-ro"}, {"0:9", "/", "/c", "tmpfs", "", "ro"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSpaceCountsFragments(t *testing.T) {
	if got := SpaceOf(&unix.Statfs_t{Bsize: 1 << 20, Frsize: 1000, Blocks: 10, Bfree: 4, Bavail: 3}); got != (Space{10_000, 6000, 3000}) {
		t.Errorf("got %+v", got)
	}
}

func TestTitleOfAZombie(t *testing.T) {
	child := exec.Command("true")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = child.Wait() }()
	if err := unix.Waitid(unix.P_PID, child.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil); err != nil {
		t.Fatal(err)
	}
	if got := Process(child.Process.Pid).Title(); got != "[true] <defunct>" {
		t.Errorf("got %q", got)
	}
}
