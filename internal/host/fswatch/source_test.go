package fswatch

import (
	"cmp"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func TestADirectoryMovedAndDeletedWhileANoticeWaits(t *testing.T) {
	top := t.TempDir()
	dir := filepath.Join(top, "release")
	s, err := openSource(true)
	if err = cmp.Or(err, os.Mkdir(dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	defer s.close()
	// Nothing reads the first event yet, so the directory is gone by the time that fsnotify learns of its move.
	err = cmp.Or(s.add(dir, 0), os.Chmod(dir, 0o700), os.Rename(dir, dir+".old"), os.Remove(dir+".old"))
	if err != nil {
		t.Fatal(err)
	}
	added := make(chan error, 1)
	go func() {
		var first sync.Once
		_ = s.pump(func(notice) {
			first.Do(func() {
				time.Sleep(100 * time.Millisecond)
				added <- s.add(top, 0)
			})
		})
	}()
	select {
	case err := <-added:
		if err != nil {
			t.Error(err)
		}
	case <-time.After(20 * time.Second):
		t.Error("adding a watch never returned")
	}
}
