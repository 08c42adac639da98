package fswatch

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	arrivals   = unix.IN_CREATE | unix.IN_MOVED_TO
	departures = unix.IN_DELETE | unix.IN_MOVED_FROM
	ownEnds    = unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_UNMOUNT
	structural = arrivals | departures | ownEnds
	// reads are the events that listing a directory causes.
	reads = unix.IN_OPEN | unix.IN_ACCESS | unix.IN_CLOSE_NOWRITE
)

// always is earlier than any file.
var always = time.Unix(0, 0)

// root follows one target.
type root struct {
	Target
	place
	session  *session
	index    int
	identity identity
	// held are the watches outside dirs: the anchors, and a file that is a mount point.
	held []string
	dirs map[string]*directory
	// announced are the entries that a listing reported, whose own notices may still be in the queue.
	announced map[string]bool
	// failure is the first watch that could not be set.
	failure error
	// spent is set after the one event of IN_ONESHOT.
	spent bool
	// retries counts the rechecks since the failure.
	retries int
}

func newRoot(s *session, index int, target Target) *root {
	target.Path = filepath.Clean(target.Path)
	return &root{Target: target, session: s, index: index, dirs: map[string]*directory{}, announced: map[string]bool{}}
}

// kernelMask is what the watches ask for.
func (r *root) kernelMask() uint32 {
	return r.Mask&(unix.IN_ALL_EVENTS|unix.IN_EXCL_UNLINK) | structural&unix.IN_ALL_EVENTS
}

func (r *root) fail(path string, err error) { r.failure = cmp.Or(r.failure, explain(path, err)) }

// settle watches the directories in which the target appears and disappears.
func (r *root) settle() {
	for stable := false; !stable; {
		old := r.held
		r.place, r.held = locate(r.Path), nil
		for _, anchor := range r.anchors {
			r.held = append(r.held, anchor)
			err := r.session.hold(anchor, r.anchorMask())
			if err != nil && !identify(r.real).isDir { // a directory can do without its parent
				r.fail(anchor, err)
			}
		}
		for _, path := range old {
			r.session.release(path)
		}
		stable = locate(r.Path) == r.place // mkdir -p may have overtaken the watch
	}
	if r.identity = identify(r.real); r.identity.mounted && !r.identity.isDir {
		r.held = append(r.held, r.real)
		r.fail(r.real, r.session.hold(r.real, r.kernelMask()))
	}
}

// anchorMask spares a busy parent's other files, unless the target is a file whose events the parent gives.
func (r *root) anchorMask() uint32 {
	if identify(r.real).isDir {
		return structural & unix.IN_ALL_EVENTS
	}
	return r.kernelMask()
}

// enter watches the target's tree. If since is set, it reports what has changed after that time.
func (r *root) enter(since time.Time) {
	if r.identity.isDir {
		r.addTree(r.real, r.Recurse || r.AutoAdd && !since.IsZero(), since)
	} else if info := inspect(r.real, 0); !since.IsZero() && info.exists() && !info.changed.Before(since) {
		r.emitFirst(0, unix.IN_MODIFY, unix.IN_CLOSE_WRITE, unix.IN_ATTRIB, unix.IN_CREATE, unix.IN_MOVED_TO)
	}
}

// retry sets the watches again, with a growing pause, since that may mean walking a large tree.
func (r *root) retry() {
	if r.retries++; r.retries&(r.retries-1) != 0 && r.retries%256 != 0 {
		return
	}
	r.failure = nil
	r.relocate()
	r.enter(time.Time{})
	if r.failure == nil {
		r.retries = 0
	}
}

func (r *root) handle(n notice) {
	switch {
	case n.path == r.real:
		r.handleOwn(n)
	case n.self && r.dirs[n.path] != nil:
		r.report(n.path, n)
	case !n.self && r.dirs[filepath.Dir(n.path)] != nil:
		r.handleInside(n)
	case n.mask&structural != 0 && (within(r.real, n.path) || within(r.link, n.path)):
		r.relocate()
	}
}

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/')
}

func (r *root) handleOwn(n notice) {
	switch {
	case n.mask&arrivals != 0:
		before := r.identity
		if r.settle(); r.identity != before || !before.isDir {
			r.arrived(before, n.mask)
		}
	case n.mask&(departures|ownEnds) != 0:
		// A directory's own notice may come after its successor has been entered.
		if !r.identity.isDir || identify(r.real) != r.identity || !n.self && !r.session.coarse {
			r.departed(r.identity, n.mask)
			r.identity = identity{}
			if n.mask&unix.IN_UNMOUNT != 0 {
				r.relocate()
			}
		}
	case n.self || !r.identity.isDir || r.session.coarse: // a directory's events also come from its parent
		n.mask |= r.identity.dirBit()
		r.report(r.real, n)
	}
}

// relocate catches up with a change above the target.
func (r *root) relocate() {
	before, was := r.identity, r.real
	r.settle()
	if r.identity == before && r.real == was {
		return
	}
	r.dropTree(was)
	if r.identity.exists() {
		r.arrived(before, 0)
	} else {
		r.departed(before, unix.IN_DELETE)
	}
}

// arrived reports a new file under the target's name. Whatever the mask, one that replaces another is a change.
// how is the notice's mask, or 0 if there was none.
func (r *root) arrived(before identity, how uint32) {
	r.dropTree(r.real)
	switch {
	case r.identity.isDir:
		r.emitFirst(unix.IN_ISDIR, unix.IN_CREATE, unix.IN_MOVED_TO)
		r.addTree(r.real, r.Recurse || r.AutoAdd, always)
	case before.exists():
		r.emitFirst(0, unix.IN_MODIFY, unix.IN_CLOSE_WRITE, unix.IN_MOVED_TO, unix.IN_CREATE, unix.IN_DELETE_SELF, unix.IN_ATTRIB)
	case how&unix.IN_MOVED_TO != 0:
		r.emitFirst(0, unix.IN_MOVED_TO, unix.IN_CREATE, unix.IN_MODIFY, unix.IN_CLOSE_WRITE)
	default:
		// The content may have come without a notice: before the watch, or by a rename that fsnotify calls a creation.
		if !r.emitFirst(0, unix.IN_CREATE) && (how == 0 || r.session.coarse) && inspect(r.real, 0).hasData {
			r.emitFirst(0, unix.IN_MODIFY, unix.IN_CLOSE_WRITE)
		}
	}
}

func (r *root) departed(gone identity, how uint32) {
	r.dropTree(r.real)
	switch {
	case !gone.exists():
	case how&unix.IN_UNMOUNT != 0:
		r.emitFirst(0, unix.IN_UNMOUNT)
	case how&(unix.IN_MOVED_FROM|unix.IN_MOVE_SELF) != 0:
		r.emitFirst(gone.dirBit(), unix.IN_MOVE_SELF, unix.IN_MOVED_FROM, unix.IN_DELETE)
	default:
		r.emitFirst(gone.dirBit(), unix.IN_DELETE_SELF, unix.IN_DELETE, unix.IN_IGNORED)
	}
}

// emitFirst reports, for the target itself, the first of the events that the mask asks for.
func (r *root) emitFirst(dirBit uint32, choices ...uint32) bool {
	choice := r.firstWanted(choices...)
	if choice&(ownEnds|unix.IN_IGNORED) != 0 {
		dirBit = 0
	}
	if choice != 0 {
		r.emit(r.real, r.real, choice|dirBit, 0)
	}
	return choice != 0
}

func (r *root) firstWanted(choices ...uint32) uint32 {
	for _, choice := range choices {
		if r.Mask&choice != 0 {
			return choice
		}
	}
	return 0
}

// report passes on a notice that the mask asks for.
func (r *root) report(watched string, n notice) {
	if n.mask&r.Mask&^unix.IN_ISDIR != 0 {
		r.emit(watched, n.path, n.mask, n.cookie)
	}
}

func (r *root) emit(watched, path string, mask, cookie uint32) {
	path = r.asWritten(path)
	if r.spent || r.Exclude != nil && r.Exclude(path) || r.Mask&unix.IN_ONLYDIR != 0 && r.identity.exists() && !r.identity.isDir {
		return
	}
	r.spent = r.Mask&unix.IN_ONESHOT != 0
	r.session.handler.Event(Event{Target: r.index, Watched: r.asWritten(watched), Path: path, Mask: mask, Cookie: cookie})
}

// asWritten turns a resolved path back into one below the target's Path.
func (r *root) asWritten(path string) string {
	if r.real == r.Path {
		return path
	}
	return filepath.Join(r.Path, strings.TrimPrefix(path, r.real))
}
