package fswatch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"brine/internal/host/procfs"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte("x"), 0o600))
}

// follow returns once the watches are in place. The watcher waits while nobody reads the events.
func follow(t testing.TB, ctx context.Context, targets ...Target) <-chan Event {
	events, armed := make(chan Event), make(chan error, 1)
	var running sync.WaitGroup
	var first sync.Once
	running.Go(func() {
		err := Watch(ctx, targets, Handler{
			Health: func(err error) { first.Do(func() { armed <- err }) },
			Event: func(event Event) {
				select {
				case events <- event:
				case <-ctx.Done():
				}
			},
		})
		first.Do(func() { armed <- err })
	})
	t.Cleanup(running.Wait)
	must(t, <-armed)
	return events
}

// expect skips events until the wanted one.
func expect(t *testing.T, events <-chan Event, path string, mask uint32) {
	t.Helper()
	for timeout := time.After(20 * time.Second); ; {
		select {
		case event := <-events:
			if event.Path == path && event.Mask == mask {
				return
			}
		case <-timeout:
			t.Fatalf("no event %#x for %s", mask, path)
		}
	}
}

// onBothSources gives test the event by which each source reports new content.
func onBothSources(t *testing.T, test func(t *testing.T, dir string, written uint32)) {
	for name, written := range map[string]uint32{"fsnotify": unix.IN_MODIFY, "kernel": unix.IN_CLOSE_WRITE} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, t.TempDir(), written)
		})
	}
}

func TestFileThatComesLateAndIsSavedByRename(t *testing.T) {
	onBothSources(t, func(t *testing.T, dir string, written uint32) {
		path := dir + "/a/b/app.conf"
		events := follow(t, t.Context(), Target{Path: path, Mask: written | unix.IN_ATTRIB})
		// quiet uses up the events so far.
		quiet := func() {
			must(t, os.Chmod(path, 0o600))
			expect(t, events, path, unix.IN_ATTRIB)
		}
		for range 3 {
			write(t, path)
			expect(t, events, path, written)
			quiet()
			write(t, dir+"/new")
			must(t, os.Rename(dir+"/new", path))
			expect(t, events, path, written)
			quiet()
			must(t, os.Rename(path, path+"~"))
			write(t, path)
			expect(t, events, path, written)
			quiet()
			must(t, os.RemoveAll(dir+"/a"))
		}
	})
}

func TestTreeFollowsNewAndRenamedDirectories(t *testing.T) {
	onBothSources(t, func(t *testing.T, dir string, written uint32) {
		write(t, dir+"/tree/old/deep/f")
		events := follow(t, t.Context(), Target{Path: dir + "/tree", Mask: written | unix.IN_DELETE, Recurse: true, AutoAdd: true})
		write(t, dir+"/tree/x/y/z/quick")
		expect(t, events, dir+"/tree/x/y/z/quick", written)
		must(t, os.Rename(dir+"/tree/old", dir+"/tree/moved"))
		expect(t, events, dir+"/tree/moved/deep/f", written)
		write(t, dir+"/tree/moved/deep/g")
		expect(t, events, dir+"/tree/moved/deep/g", written)
		must(t, os.RemoveAll(dir+"/tree/x"))
		expect(t, events, dir+"/tree/x", unix.IN_DELETE|unix.IN_ISDIR)
		must(t, os.RemoveAll(dir+"/tree"))
		write(t, dir+"/tree/again/f")
		expect(t, events, dir+"/tree/again/f", written)
		write(t, dir+"/tree/again/g")
		expect(t, events, dir+"/tree/again/g", written)
	})
}

func TestSymlinks(t *testing.T) {
	onBothSources(t, func(t *testing.T, dir string, written uint32) {
		write(t, dir+"/v1/conf")
		write(t, dir+"/v2/conf")
		must(t, os.Symlink("v1/conf", dir+"/link"))
		events := follow(t, t.Context(), Target{Path: dir + "/link", Mask: written}, Target{Path: dir + "/v1", Mask: written})
		write(t, dir+"/v1/conf")
		expect(t, events, dir+"/link", written)
		expect(t, events, dir+"/v1/conf", written)
		must(t, os.Symlink("v2/conf", dir+"/next"))
		must(t, os.Rename(dir+"/next", dir+"/link"))
		expect(t, events, dir+"/link", written)
	})
}

func TestOverflowLosesNoFile(t *testing.T) {
	queue := procfs.Int(procfs.Root("").Text("/proc/sys/fs/inotify/max_queued_events"))
	if queue > 100_000 {
		t.Skip("the kernel's queue is too long to fill")
	}
	onBothSources(t, func(t *testing.T, dir string, written uint32) {
		write(t, dir+"/0")
		write(t, dir+"/1")
		events := follow(t, t.Context(), Target{Path: dir, Mask: written | unix.IN_ATTRIB, AutoAdd: true})
		for i := range queue + 5000 {
			must(t, os.Chmod(fmt.Sprint(dir, "/", i%2), 0o600))
		}
		write(t, dir+"/lost/file")
		expect(t, events, dir, unix.IN_Q_OVERFLOW)
		expect(t, events, dir+"/lost/file", written)
		write(t, dir+"/lost/later")
		expect(t, events, dir+"/lost/later", written)
	})
}

func BenchmarkWatchLargeTree(b *testing.B) {
	dir := b.TempDir()
	for i := range 50_000 {
		must(b, os.MkdirAll(fmt.Sprint(dir, "/", i/250, "/", i%250), 0o700))
	}
	for b.Loop() {
		ctx, cancel := context.WithCancel(b.Context())
		follow(b, ctx, Target{Path: dir, Mask: unix.IN_MODIFY, Recurse: true})
		cancel()
	}
}
