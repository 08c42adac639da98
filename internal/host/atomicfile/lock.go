package atomicfile

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// LockDir makes a private directory if it is missing, and waits until no other process holds it.
func LockDir(path string) (unlock func(), err error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("locking %s: %w", path, err), dir.Close())
	}
	return func() { _ = dir.Close() }, nil
}
