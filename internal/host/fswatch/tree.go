package fswatch

import (
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// directory is a watched directory.
type directory struct {
	// subdirs holds paths, watched or not. It is nil while there are none.
	subdirs map[string]struct{}
}

func (d *directory) note(subdir string) {
	if d.subdirs == nil {
		d.subdirs = map[string]struct{}{}
	}
	d.subdirs[subdir] = struct{}{}
}

// addTree watches a directory before it lists it, so that no entry falls between
// the two. If since is set, the entries that changed after it are reported.
func (r *root) addTree(path string, descend bool, since time.Time) {
	dir := r.dirs[path]
	if dir == nil {
		dir = new(directory)
		r.dirs[path] = dir
		r.session.holders[path]++
	}
	if err := r.session.source.add(path, r.kernelMask()&^reads); err != nil {
		r.fail(path, err)
		return
	}
	entries, err := list(path)
	r.fail(path, err)
	for _, entry := range entries {
		if !entry.IsDir() && since.IsZero() {
			continue
		}
		child := filepath.Join(path, entry.Name())
		if !since.IsZero() {
			r.announce(path, child, since)
		}
		if entry.IsDir() {
			if dir.note(child); descend && r.enters(child) {
				r.addTree(child, true, since)
			}
		}
	}
	if r.Mask&reads != 0 { // only now, or the listing itself would be reported
		r.fail(path, r.session.source.add(path, r.kernelMask()))
	}
}

// list is os.ReadDir without the sorting.
func list(path string) ([]os.DirEntry, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	return dir.ReadDir(0)
}

func (r *root) enters(path string) bool {
	return !r.session.isTarget(path) && (r.Prune == nil || !r.Prune(r.asWritten(path)))
}

// announce reports an entry that changed while nothing watched it.
func (r *root) announce(dir, path string, since time.Time) {
	info := inspect(path, unix.AT_SYMLINK_NOFOLLOW)
	if !info.exists() || info.changed.Before(since) {
		return
	}
	isNew := info.bornSince(since)
	if arrival := r.firstWanted(unix.IN_CREATE); isNew && arrival != 0 {
		r.announced[path] = true
		r.emit(dir, path, arrival|info.dirBit(), 0)
	}
	if content := r.firstWanted(unix.IN_MODIFY, unix.IN_CLOSE_WRITE); content != 0 && !info.isDir && (info.hasData || !isNew || r.Mask&unix.IN_CREATE == 0) {
		r.emit(dir, path, content, 0)
	}
}

func (r *root) dropTree(path string) {
	dir := r.dirs[path]
	if dir == nil {
		return
	}
	for subdir := range dir.subdirs {
		r.dropTree(subdir)
	}
	delete(r.dirs, path)
	r.session.release(path)
}

// handleInside takes a notice about an entry of a watched directory.
func (r *root) handleInside(n notice) {
	watched := filepath.Dir(n.path)
	dir := r.dirs[watched]
	if r.session.coarse {
		if n.mask&arrivals != 0 {
			n.mask |= inspect(n.path, unix.AT_SYMLINK_NOFOLLOW).dirBit()
		} else if _, known := dir.subdirs[n.path]; known {
			n.mask |= unix.IN_ISDIR
		}
	}
	repeated := n.mask&unix.IN_CREATE != 0 && r.announced[n.path]
	if n.mask&(arrivals|departures) != 0 {
		delete(r.announced, n.path)
	}
	isDir := n.mask&unix.IN_ISDIR != 0
	switch {
	case isDir && n.mask&arrivals != 0:
		dir.note(n.path)
	case isDir && n.mask&departures != 0:
		delete(dir.subdirs, n.path)
		r.dropTree(n.path)
	}
	if repeated {
		return
	}
	if !isDir || n.mask&arrivals == 0 || !r.AutoAdd || !r.enters(n.path) {
		r.report(watched, n)
		return
	}
	// The events wait for the listing, so that it does not meet the work of whoever acts on them.
	r.session.gather(func() {
		r.report(watched, n)
		r.addTree(n.path, true, always)
	})
}
