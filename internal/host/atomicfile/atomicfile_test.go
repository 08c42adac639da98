package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"
)

func oldFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := Write(path, []byte("old"), Options{Mode: new(uint32(0o2750))}); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFailedWriteLeavesTheOldFile(t *testing.T) {
	path := oldFile(t)
	err := Copy(path, io.MultiReader(strings.NewReader("new"), iotest.ErrReader(syscall.ENOSPC)), Options{})
	text, _ := os.ReadFile(path)
	left, _ := os.ReadDir(filepath.Dir(path))
	if !errors.Is(err, syscall.ENOSPC) || string(text) != "old" || len(left) != 1 {
		t.Errorf("got %v, %q, %v", err, text, left)
	}
}

func TestReplacementThroughALinkKeepsOwnerModeAndAttributes(t *testing.T) {
	path := oldFile(t)
	if os.Geteuid() == 0 {
		if err := errors.Join(os.Chown(path, 12, 34), unix.Chmod(path, 0o2750)); err != nil {
			t.Fatal(err)
		}
	}
	hasAttributes := unix.Setxattr(path, "user.note", []byte("x"), 0) == nil
	var before, after unix.Stat_t
	if err := errors.Join(unix.Stat(path, &before), os.Symlink("file", path+".link"), Write(path+".link", []byte("new"), Options{}), unix.Stat(path, &after)); err != nil {
		t.Fatal(err)
	}
	if after.Ino == before.Ino || after.Mode != before.Mode || after.Uid != before.Uid || after.Gid != before.Gid {
		t.Errorf("was %+v, is %+v", before, after)
	}
	if size, _ := unix.Getxattr(path, "user.note", nil); hasAttributes && size != 1 {
		t.Error("the attribute was lost")
	}
}

func TestPendingContentIsPrivate(t *testing.T) {
	for _, path := range []string{oldFile(t), filepath.Join(t.TempDir(), "new")} {
		pending, err := Create(path, Options{Mode: new(uint32(0o640))})
		if err != nil {
			t.Fatal(err)
		}
		if info, err := pending.Stat(); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("got %v, %v", info, err)
		}
		pending.Discard()
	}
}
