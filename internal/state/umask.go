package state

import (
	"context"
	"fmt"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"brine/internal/value"
)

type ownUmask struct{}

// HasUmask reports whether the state has a umask of its own. It holds only on
// the goroutine that was called, so the state must create no file on another.
func HasUmask(ctx context.Context) bool { return ctx.Value(ownUmask{}) != nil }

// withUmask runs work on a thread with a umask of its own, so that other jobs of the process keep theirs.
func withUmask(ctx context.Context, written any, work func(context.Context) error) error {
	mask, err := strconv.ParseUint(value.Str(written), 8, 9)
	if err != nil {
		return fmt.Errorf("invalid umask: %s", value.Str(written))
	}
	done := make(chan error)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("an exception occurred in this state: %v", cause)
			}
		}()
		runtime.LockOSThread() // never unlocked: the thread ends with the goroutine
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			done <- fmt.Errorf("umask: %w", err)
			return
		}
		unix.Umask(int(mask))
		done <- work(context.WithValue(ctx, ownUmask{}, true))
	}()
	return <-done
}
