package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"brine/internal/host/clock"
)

// The lock file has two locked bytes: one that a single run holds, and one
// that every run shares, concurrent ones too.
const (
	turnByte   = 0
	activeByte = 1
	// turnPoll is how often a queued run looks for the end of another process's run.
	turnPoll = 20 * time.Millisecond
)

// Holder names the state run that has the machine.
type Holder struct {
	Version int       `json:"version"`
	Fun     string    `json:"fun"`
	JID     string    `json:"jid"`
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
}

// BusyError is the refusal of a run while another is under way.
type BusyError struct {
	Holder Holder
}

func (e *BusyError) Error() string {
	h := e.Holder
	return fmt.Sprintf("The function %q is running as PID %d and was started at %s with jid %s",
		h.Fun, h.PID, h.Started.Format("2006, Jan 02 15:04:05.000000"), h.JID)
}

// Admission says what a run does when another is under way.
type Admission int

// The admissions: fail with a *BusyError, wait in line, or run alongside.
const (
	Refuse Admission = iota
	Queue
	Concurrent
)

// Gate lets one state run at a time change a machine, across processes. The
// kernel holds the locks, so a killed run leaves nothing stale.
type Gate struct {
	path string
	turn chan struct{}

	mu     sync.Mutex
	active int
	holder Holder
}

// NewGate returns the gate of the machine that has this cachedir.
func NewGate(cacheDir string) *Gate {
	return &Gate{path: filepath.Join(cacheDir, "state.lock"), turn: make(chan struct{}, 1)}
}

// Path names the lock file. A run writes to it first and changes its mode last,
// so that a watcher of files can tell which changes fall within the run.
func (g *Gate) Path() string { return g.path }

// Active reports whether any state run is under way, in this process or another.
func (g *Gate) Active() bool {
	g.mu.Lock()
	active := g.active > 0
	g.mu.Unlock()
	if active {
		return true
	}
	_, locked := g.probe(activeByte)
	return locked
}

// Holder returns the run that has the machine, if there is one.
func (g *Gate) Holder() (Holder, bool) { return g.probe(turnByte) }

// Enter admits a run, which must call leave when it ends.
func (g *Gate) Enter(ctx context.Context, fun, jid string, how Admission) (leave func(), err error) {
	holder := Holder{Version: 1, Fun: fun, JID: jid, PID: os.Getpid(), Started: time.Now()}
	if how != Concurrent {
		if err := g.takeTurn(ctx, holder, how); err != nil {
			return nil, err
		}
	}
	file, err := g.lock(ctx, holder, how)
	if err == nil {
		g.count(+1)
	}
	leave = func() {
		if file != nil {
			g.count(-1)
			_ = file.Chmod(0o600) // the end mark: see Path
			// A child between fork and exec shares the descriptor, so closing alone would not unlock.
			_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
			_ = file.Close()
		}
		if how != Concurrent {
			<-g.turn
		}
	}
	if err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}

func (g *Gate) takeTurn(ctx context.Context, holder Holder, how Admission) error {
	if how == Queue {
		select {
		case g.turn <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if how == Refuse {
		select {
		case g.turn <- struct{}{}:
		default:
			return &BusyError{Holder: g.holder}
		}
	}
	g.holder = holder
	return nil
}

func (g *Gate) lock(ctx context.Context, holder Holder, how Admission) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(g.path), 0o755); err != nil {
		return nil, fmt.Errorf("locking for a state run: %w", err)
	}
	file, err := os.OpenFile(g.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("locking for a state run: %w", err)
	}
	if how != Concurrent {
		err = lockTurn(ctx, file, holder, how)
	}
	if err == nil {
		err = setLock(file, unix.F_RDLCK, activeByte)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func lockTurn(ctx context.Context, file *os.File, holder Holder, how Admission) error {
	for {
		err := setLock(file, unix.F_WRLCK, turnByte)
		switch {
		case err == nil:
			// The note only explains a refusal, so a full disk must not stop the run that would clean it.
			_ = json.NewEncoder(file).Encode(holder)
			return nil
		case !errors.Is(err, unix.EAGAIN):
			return fmt.Errorf("locking %s: %w", file.Name(), err)
		case how == Refuse:
			return &BusyError{Holder: readHolder(file)}
		}
		if err := clock.Sleep(ctx, turnPoll); err != nil {
			return err
		}
	}
}

func (g *Gate) count(step int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.active += step
}

func (g *Gate) probe(offset int64) (Holder, bool) {
	file, err := os.Open(g.path)
	if err != nil {
		return Holder{}, false
	}
	defer func() { _ = file.Close() }()
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}
	if unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
		return Holder{}, false
	}
	return readHolder(file), true
}

func setLock(file *os.File, kind int16, offset int64) error {
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: offset, Len: 1})
}

// readHolder reads the first note only: the tail of a longer, older one may follow it.
func readHolder(file io.Reader) Holder {
	holder := Holder{Fun: "state.apply"}
	_ = json.NewDecoder(file).Decode(&holder)
	return holder
}
