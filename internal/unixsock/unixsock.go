// Package unixsock opens Unix stream sockets at paths of any length.
package unixsock

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// acceptPause is the wait after a failed accept, such as when descriptors run out.
const acceptPause = 50 * time.Millisecond

// Listener is a listening socket that removes its file when closed.
type Listener struct {
	*net.UnixListener
	path string
}

// Listen replaces the socket at path. Nobody can connect before it has its mode.
func Listen(path string, mode fs.FileMode) (*Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// Linux gives the new file the mode of the socket's own inode.
	config := net.ListenConfig{Control: withMode(mode)}
	listener, err := throughDirectory(path, func(short string) (net.Listener, error) {
		return config.Listen(context.Background(), "unix", short)
	})
	if err != nil {
		return nil, fmt.Errorf("listening on %s: %w", path, err)
	}
	l := &Listener{UnixListener: listener.(*net.UnixListener), path: path}
	l.SetUnlinkOnClose(false)
	if err := os.Chmod(path, mode); err != nil { // restores what the umask took
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Close stops listening and removes the socket's file.
func (l *Listener) Close() error {
	if err := l.UnixListener.Close(); err != nil {
		return err
	}
	return os.Remove(l.path)
}

// Serve handles each connection in its own goroutine. When ctx ends it closes
// the listener and every connection, and waits for the handlers.
func (l *Listener) Serve(ctx context.Context, handle func(*net.UnixConn)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	handlers.Go(func() {
		<-ctx.Done()
		_ = l.Close()
	})
	for {
		conn, err := l.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		handlers.Go(func() {
			hangUp := func() { _ = conn.Close() }
			defer context.AfterFunc(ctx, hangUp)()
			defer hangUp()
			handle(conn)
		})
	}
}

// Dial connects to the socket at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	return throughDirectory(path, func(short string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", short)
	})
}

// throughDirectory calls open with a name for path that fits in a socket address.
func throughDirectory[T any](path string, open func(string) (T, error)) (none T, err error) {
	if len(path) < len(unix.RawSockaddrUnix{}.Path) {
		return open(path)
	}
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return none, err
	}
	defer func() { _ = unix.Close(dir) }()
	return open(fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path)))
}

func withMode(mode fs.FileMode) func(_, _ string, conn syscall.RawConn) error {
	return func(_, _ string, conn syscall.RawConn) error {
		var chmodErr error
		err := conn.Control(func(fd uintptr) { chmodErr = unix.Fchmod(int(fd), uint32(mode)) })
		return errors.Join(err, chmodErr)
	}
}
