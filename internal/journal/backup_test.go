package journal

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestABackupIsRestoredBesideTheLogOfACrash(t *testing.T) {
	j, restored := opened(t, Options{}), filepath.Join(t.TempDir(), "store.db")
	apply(t, j, fired("before"))
	must(t, j.Backup(t.Context(), restored))
	apply(t, j, fired("after", "text", strings.Repeat("x", 100<<10)))
	log, err := os.ReadFile(j.opts.Path + "-wal")
	must(t, err)
	must(t, os.WriteFile(restored+"-wal", log, 0o600))
	if events := all(t, opened(t, Options{Path: restored}).Events(0)); len(events) != 1 || events[0].Tag != "before" {
		t.Errorf("the backup holds %d events", len(events))
	}
}

func TestAFailedBackupLeavesNoFile(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := t.TempDir()
	err := opened(t, Options{}).Backup(ctx, filepath.Join(dir, "copy.db"))
	if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
		t.Errorf("%v, and %v is left", err, left)
	}
}

// Without its lock, the next program to close the store would take itself for the last, and remove the log.
func TestReadingTheFileLeavesItLocked(t *testing.T) {
	j := opened(t, Options{})
	apply(t, j, fired("a"))
	_, err := os.ReadFile(j.opts.Path)
	must(t, err)
	file, err := os.Open(j.opts.Path)
	must(t, err)
	defer func() { _ = file.Close() }()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if must(t, unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock)); lock.Type == unix.F_UNLCK {
		t.Error("the store is not locked")
	}
}
