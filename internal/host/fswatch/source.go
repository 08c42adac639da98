package fswatch

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

// notice is one event as the kernel gives it.
type notice struct {
	path string
	mask uint32
	// self marks an event of a watched path itself, not one that its directory gave.
	self   bool
	cookie uint32
}

// source is one inotify instance.
type source interface {
	// add watches a path for at least the events of mask.
	add(path string, mask uint32) error
	remove(path string)
	// pump sends notices until close is called.
	pump(send func(notice)) error
	close()
}

// fsnotifyMask is the events that fsnotify can tell apart.
const fsnotifyMask = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_DELETE | unix.IN_ATTRIB

// openSource never mixes the two sources, since only one queue keeps the kernel's order.
func openSource(coarse bool) (source, error) {
	var (
		opened source
		err    error
	)
	if coarse {
		var watcher *fsnotify.Watcher
		watcher, err = fsnotify.NewWatcher()
		opened = fsnotifySource{watcher}
	} else {
		opened, err = openKernelSource()
	}
	if err != nil {
		return nil, fmt.Errorf("starting inotify (see the sysctl fs.inotify.max_user_instances): %w", err)
	}
	return opened, nil
}

type fsnotifySource struct {
	watcher *fsnotify.Watcher
}

func (s fsnotifySource) add(path string, _ uint32) error { return s.watcher.Add(path) }

// remove ignores errors: the kernel drops the watch of a deleted path by itself.
func (s fsnotifySource) remove(path string) { _ = s.watcher.Remove(path) }

func (s fsnotifySource) close() { _ = s.watcher.Close() }

func (s fsnotifySource) pump(send func(notice)) error {
	// fsnotify reports some errors under the lock that add and remove take, so they must not wait behind a notice.
	failure := make(chan error, 1)
	go func() {
		for err := range s.watcher.Errors {
			// EINVAL comes from dropping the watch of a path that was moved and then deleted.
			if !errors.Is(err, unix.EINVAL) && len(failure) == 0 {
				failure <- err
			}
		}
	}()
	for {
		select {
		case event, open := <-s.watcher.Events:
			if !open {
				return nil
			}
			send(notice{path: filepath.Clean(event.Name), mask: maskOf(event.Op)})
		case err := <-failure:
			if !errors.Is(err, fsnotify.ErrEventOverflow) {
				return err
			}
			send(notice{mask: unix.IN_Q_OVERFLOW})
		}
	}
}

func maskOf(op fsnotify.Op) uint32 {
	switch {
	case op.Has(fsnotify.Create):
		return unix.IN_CREATE
	case op.Has(fsnotify.Write):
		return unix.IN_MODIFY
	case op.Has(fsnotify.Remove):
		return unix.IN_DELETE
	case op.Has(fsnotify.Rename):
		return unix.IN_MOVED_FROM
	}
	return unix.IN_ATTRIB
}
