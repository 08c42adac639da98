// Package daemon is what the master and the minion do alike as processes:
// signals, the pid file, the lock, the user and word to systemd.
// Go itself raises the limit on open files to the hard limit, and lowers it again for children.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"brine/internal/heap"
	"brine/internal/host/atomicfile"
)

// Options describe a daemon.
type Options struct {
	// Name is the command's name, for messages and the lock file.
	Name    string
	PidFile string
	// User is whom to run as, when started by root.
	User string
	// LockDir is the directory that only one such daemon may use. It is one of Dirs.
	LockDir string
	// Dirs are made if missing, and handed to User with what they hold.
	Dirs []string
	// Files, such as the log, are handed to User too.
	Files []string
	// Detach is -d: run in the background, and return once the daemon is ready.
	Detach bool
}

// Control is a running daemon's line to whatever supervises it.
type Control struct {
	// Reloads receives each SIGHUP.
	Reloads <-chan os.Signal

	notifySocket string
	starter      *os.File
	settling     *time.Timer
}

// Ready says that the daemon serves. Call it once.
func (c *Control) Ready() {
	c.notify("READY=1")
	c.settling.Reset(settleAfter)
	if c.starter != nil {
		releaseStarter(c.starter)
	}
}

// Worked says that a piece of work has ended. If no more follows, its memory is given back.
func (c *Control) Worked() { c.settling.Reset(quietPeriod) }

// notify is sd_notify, whose socket is no longer in the environment. It is best effort.
func (c *Control) notify(state string) {
	if c.notifySocket == "" {
		return
	}
	if fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0); err == nil {
		_ = syscall.Sendto(fd, []byte(state), 0, &syscall.SockaddrUnix{Name: c.notifySocket})
		_ = syscall.Close(fd)
	}
}

// Run runs serve as a daemon. Its context ends at SIGTERM or SIGINT; a second
// one ends the process at once.
func Run(opts Options, serve func(context.Context, *Control) error) error {
	control := &Control{starter: inheritedStarter(), notifySocket: os.Getenv("NOTIFY_SOCKET")}
	if opts.Detach && control.starter == nil {
		return detach(opts.Name)
	}
	// The commands that jobs run must not speak to systemd in the daemon's name.
	if err := os.Unsetenv("NOTIFY_SOCKET"); err != nil {
		return err
	}
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)
	defer signal.Stop(reloads)
	control.Reloads = reloads
	control.settling = time.AfterFunc(settleAfter, settle)
	defer control.settling.Stop()
	heap.AfterCollections(control.collected)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	defer context.AfterFunc(ctx, func() {
		stop()
		control.notify("STOPPING=1")
	})()

	release, err := claim(ctx, opts)
	if err != nil {
		return err
	}
	defer release()
	if err := serve(ctx, control); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// claim takes the lock, writes the pid file and becomes the user.
func claim(ctx context.Context, opts Options) (release func(), err error) {
	for _, dir := range append([]string{opts.LockDir}, opts.Dirs...) {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
	}
	lock, err := acquire(opts.Name, opts.LockDir)
	if err != nil {
		return nil, err
	}
	release = func() {
		_ = os.Remove(opts.PidFile) // fails after a change of user, and then the lock tells that it is stale
		_ = lock.Close()
	}
	if err := errors.Join(writePid(opts.PidFile), Become(ctx, opts)); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// acquire waits a moment, because a killed daemon's lock outlives the kill by a little.
func acquire(name, dir string) (*os.File, error) {
	lock, err := os.OpenFile(filepath.Join(dir, "."+name+".lock"), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	for range 20 {
		if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return lock, nil
		}
		time.Sleep(25 * time.Millisecond)
	}
	_ = lock.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("another %s is already running on %s", name, dir)
	}
	return nil, fmt.Errorf("locking %s: %w", dir, err)
}

func writePid(path string) error {
	if path == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(strconv.Itoa(os.Getpid())), atomicfile.Options{Perm: 0o644, NoSync: true, NoFollow: true})
}
