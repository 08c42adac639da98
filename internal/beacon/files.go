package beacon

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"brine/internal/host/fswatch"
)

const (
	// shortestHold lets the truncation and the write of one save become one event.
	shortestHold = time.Millisecond
	// longestHold is the pace to which events slow for a file that is written without pause.
	longestHold    = time.Second
	coalesceWindow = 100 * time.Millisecond
	// longestBatch is where a batch goes out before its time.
	longestBatch = 10_000
	// killedRunCheck is how often a state run that has begun is checked for being alive.
	killedRunCheck = time.Second
)

// fileFollower decides when the events of inotify and watchdog beacons go out.
type fileFollower struct {
	out      *Sink
	send     func(fswatch.Event)
	coalesce bool

	pending []fswatch.Event
	// seen holds the pending events, if coalesce is set.
	seen map[fswatch.Event]bool
	due  <-chan time.Time

	last   fswatch.Event
	sentAt time.Time
	hold   time.Duration

	// runCheck is set between the marks of a state run. The marks come through the same
	// queue as the changes, so even those read after the run's end are known to be its own.
	runCheck <-chan time.Time
}

// followFiles passes each change to send: at once, or at every interval if the beacon has one.
func followFiles(ctx context.Context, targets []fswatch.Target, coalesce bool, out *Sink, send func(fswatch.Event)) error {
	marks := len(targets)
	if out.settings.PauseForState {
		// The marks keep their order only if their directory is watched before the first run.
		if err := os.MkdirAll(filepath.Dir(out.owner.StateRuns.Path()), 0o755); err != nil {
			return err
		}
		targets = append(slices.Clip(targets), fswatch.Target{Path: out.owner.StateRuns.Path(), Mask: unix.IN_MODIFY | unix.IN_ATTRIB})
	}
	ctx, cancel := context.WithCancel(ctx)
	events, ended := make(chan fswatch.Event), make(chan struct{})
	var failure error
	go func() {
		defer close(ended)
		failure = fswatch.Watch(ctx, targets, fswatch.Handler{Health: out.Report, Event: func(event fswatch.Event) {
			select {
			case events <- event:
			case <-ctx.Done():
			}
		}})
	}()
	defer func() {
		cancel()
		<-ended
	}()
	f := fileFollower{out: out, send: send, coalesce: coalesce, seen: map[fswatch.Event]bool{}}
	for !out.settings.RunOnce || f.sentAt.IsZero() {
		select {
		case <-ended:
			f.flush()
			return failure
		case <-f.due:
			f.flush()
		case <-f.runCheck:
			f.checkRun()
		case event := <-events:
			if event.Target == marks {
				f.mark(event)
			} else if !f.duringStateRun(event) {
				f.take(event)
			}
		}
	}
	return nil
}

func (f *fileFollower) mark(event fswatch.Event) {
	if f.runCheck = nil; event.Mask&unix.IN_MODIFY != 0 {
		f.runCheck = time.After(killedRunCheck)
	}
}

// checkRun sets the end mark that a killed run could not.
func (f *fileFollower) checkRun() {
	f.runCheck = time.After(killedRunCheck)
	if !f.out.Paused() && os.Chmod(f.out.owner.StateRuns.Path(), 0o600) != nil {
		f.runCheck = nil
	}
}

func (f *fileFollower) duringStateRun(event fswatch.Event) bool {
	if !f.out.settings.PauseForState {
		return false
	}
	// Asking about runs opens their lock file, which must not cause another question.
	return f.runCheck != nil || event.Path == f.out.owner.StateRuns.Path() || f.out.Paused()
}

func (f *fileFollower) take(event fswatch.Event) {
	// Like the kernel, merge an event with an equal one that is still waiting.
	if f.seen[event] || len(f.pending) > 0 && f.pending[len(f.pending)-1] == event {
		return
	}
	if f.pending = append(f.pending, event); f.coalesce {
		f.seen[event] = true
	}
	batched := f.out.settings.Interval > 0
	switch {
	case len(f.pending) >= longestBatch:
		f.flush()
	case f.due != nil && (batched || f.coalesce):
	case batched:
		f.due = f.out.Tick()
	case f.coalesce:
		f.due = time.After(coalesceWindow)
	case event.Mask&(unix.IN_MODIFY|unix.IN_ACCESS) != 0:
		f.holdBack(event)
	default:
		f.flush()
	}
}

// holdBack delays a write briefly, and for longer each time that the same file is written again straight away.
func (f *fileFollower) holdBack(event fswatch.Event) {
	if len(f.pending) > 1 {
		f.pending = f.pending[:len(f.pending)-1]
		f.flush()
		f.pending = append(f.pending, event)
	}
	if event == f.last && time.Since(f.sentAt) < f.hold {
		f.hold = min(2*f.hold, longestHold)
	} else {
		f.hold = shortestHold
	}
	f.due = time.After(f.hold)
}

func (f *fileFollower) flush() {
	for _, event := range f.pending {
		f.send(event)
		f.last, f.sentAt = event, time.Now()
	}
	f.pending, f.due = nil, nil
	clear(f.seen)
}
