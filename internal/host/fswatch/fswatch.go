// Package fswatch follows paths with inotify. It watches a name, not an inode,
// so it survives a save by rename, a path that comes and goes, and an overflow
// of the kernel's queue.
package fswatch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// recheckEvery is how often each target is looked up again, for what inotify
	// keeps quiet about: mounts, and renames of distant ancestors.
	recheckEvery = 2 * time.Second
	// quietNotices is the most notices between two rechecks that still show the queue to be short.
	quietNotices = 64
	// clockSlack covers the kernel's coarse file times.
	clockSlack = 50 * time.Millisecond
)

// Target is a file or directory to follow. It need not exist.
type Target struct {
	// Path is absolute.
	Path string
	// Mask holds the IN_* events to report.
	Mask uint32
	// Recurse takes in the directories below Path, and AutoAdd those that appear later.
	Recurse, AutoAdd bool
	// Exclude, if set, names paths that are not reported, and Prune directories that are not entered.
	Exclude, Prune func(path string) bool
}

// Event is one change.
type Event struct {
	// Target is an index into the targets.
	Target int
	// Watched is the directory that holds Path, or Path itself for an event of a target or a watched directory.
	Watched, Path string
	// Mask is one IN_* event, with IN_ISDIR for a directory. IN_Q_OVERFLOW means
	// that events were lost; the files that changed meanwhile follow it.
	Mask uint32
	// Cookie pairs the two halves of a rename.
	Cookie uint32
}

// Handler receives what Watch finds, in one goroutine.
type Handler struct {
	Event func(Event)
	// Health is called once the watches are in place and then regularly, with what cannot be watched or nil.
	Health func(error)
}

// Watch follows the targets until ctx ends.
func Watch(ctx context.Context, targets []Target, handler Handler) error {
	if !identify("/").exists() { // every target would seem to be missing
		return errors.New("watching files needs the system call statx, of Linux 4.11 or later")
	}
	var lostSince time.Time
	for ctx.Err() == nil {
		var mask uint32
		for _, target := range targets {
			mask |= target.Mask
		}
		coarse := mask&^fsnotifyMask == 0
		opened, err := openSource(coarse)
		if err != nil {
			return err
		}
		s := &session{source: opened, coarse: coarse, handler: handler, holders: map[string]int{}, quietAt: time.Now()}
		for i, target := range targets {
			s.roots = append(s.roots, newRoot(s, i, target))
		}
		if err := s.run(ctx, lostSince); err != nil {
			return err
		}
		lostSince = s.quietAt.Add(-clockSlack)
	}
	return nil
}

// session is the life of one inotify instance, which an overflow ends.
type session struct {
	source source
	// coarse is set on fsnotify, whose notices lack IN_ISDIR, IN_MOVED_TO and self.
	coarse  bool
	handler Handler
	roots   []*root
	// holders counts the users of each watch.
	holders map[string]int
	// quietAt is a time before which no event can have been lost.
	quietAt time.Time
}

func (s *session) run(ctx context.Context, lostSince time.Time) error {
	notices, ended, stop := make(chan notice), make(chan struct{}), make(chan struct{})
	var pumpErr error
	go func() {
		defer close(ended)
		pumpErr = s.source.pump(func(n notice) {
			select {
			case notices <- n:
			case <-stop:
			}
		})
	}()
	defer func() {
		close(stop)
		s.source.close()
		<-ended
	}()
	s.arm(lostSince)
	recheck := time.NewTicker(recheckEvery)
	defer recheck.Stop()
	for count, checkedAt := 0, s.quietAt; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ended:
			return fmt.Errorf("reading inotify: %w", pumpErr)
		case n := <-notices:
			if count++; n.mask&unix.IN_Q_OVERFLOW != 0 {
				return nil
			}
			for _, r := range s.roots {
				r.handle(n)
			}
		case now := <-recheck.C:
			if count <= quietNotices {
				s.quietAt = checkedAt
				s.recheck()
			}
			count, checkedAt = 0, now
			s.reportHealth()
		}
	}
}

func (s *session) arm(lostSince time.Time) {
	for _, r := range s.roots {
		r.place = locate(r.Path)
	}
	for _, r := range s.roots {
		if !lostSince.IsZero() {
			r.emit(r.real, r.real, unix.IN_Q_OVERFLOW, 0)
		}
		r.settle()
		r.enter(lostSince)
	}
	s.reportHealth()
}

func (s *session) recheck() {
	for _, r := range s.roots {
		if clear(r.announced); r.failure != nil {
			r.retry()
		} else if identify(r.Path) != r.identity {
			r.relocate()
		}
	}
}

func (s *session) reportHealth() {
	var failures []error
	for _, r := range s.roots {
		failures = append(failures, r.failure)
	}
	s.handler.Health(errors.Join(failures...))
}

// hold watches a path until a matching release, even if it fails.
func (s *session) hold(path string, mask uint32) error {
	s.holders[path]++
	return s.source.add(path, mask)
}

func (s *session) release(path string) {
	if s.holders[path]--; s.holders[path] <= 0 {
		delete(s.holders, path)
		s.source.remove(path)
	}
}

// isTarget reports whether a directory has a target of its own, whose options then apply.
func (s *session) isTarget(path string) bool {
	for _, r := range s.roots {
		if r.real == path {
			return true
		}
	}
	return false
}

// explain is nil for a path that has gone, since the event that says so is on its way.
func explain(path string, err error) error {
	switch {
	case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENOTDIR):
		return nil
	case errors.Is(err, unix.ENOSPC):
		return fmt.Errorf("cannot watch %s: raise the sysctl fs.inotify.max_user_watches", path)
	}
	return fmt.Errorf("cannot watch %s: %w", path, err)
}

// gather holds back the events of work until it is done.
func (s *session) gather(work func()) {
	var events []Event
	deliver := s.handler.Event
	s.handler.Event = func(event Event) { events = append(events, event) }
	work()
	s.handler.Event = deliver
	for _, event := range events {
		deliver(event)
	}
}
