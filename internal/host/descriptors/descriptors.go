// Package descriptors waits out a shortage of file descriptors.
package descriptors

import (
	"context"
	"errors"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// margin allows for the descriptors that others have closed since a failure.
	margin = 16
	pause  = 100 * time.Millisecond
)

// Scarce reports whether the process can open next to nothing. It serves callers
// whose errors have become text on the way, or come from a library that hides the cause.
func Scarce() bool {
	for range margin {
		fd, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
		}
		defer func() { _ = unix.Close(fd) }()
	}
	return false
}

// Await reports whether there was a shortage, once it is over. It reports false if ctx ends first.
func Await(ctx context.Context) (waited bool) {
	for ; Scarce(); waited = true {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
	return waited
}
