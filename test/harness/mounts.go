package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const insideVariable = "BRINE_TEST_PRIVATE_MOUNTS"

// InPrivateMounts reports whether the test has a mount namespace of its own. If
// not, it has run the test again in one, and the caller has only to return.
func InPrivateMounts(t *testing.T) bool {
	if os.Getenv(insideVariable) != "" {
		if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
			t.Skip("no mounts in a user namespace:", err)
		}
		return true
	}
	t.Parallel()
	var output strings.Builder
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), insideVariable+"=1", "BRINE_BIN="+Bin(t))
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := cmd.Start(); err != nil {
		t.Skip("no user namespace:", err)
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &output)
	} else if strings.Contains(output.String(), "--- SKIP") {
		t.Skip(&output)
	}
	return false
}

// SmallDisk mounts a disk on a directory, and returns what fills it and what frees it.
func SmallDisk(t *testing.T, dir string) (fill, free func()) {
	const size = 16 << 20
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.MkdirAll(dir, 0o755))
	must(syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", size)))
	t.Cleanup(func() { must(syscall.Unmount(dir, syscall.MNT_DETACH)) })
	filler := filepath.Join(dir, "filler")
	fill = func() {
		if os.WriteFile(filler, make([]byte, size), 0o600) == nil {
			t.Fatal("the disk is not full")
		}
	}
	return fill, func() { must(os.Remove(filler)) }
}
