// Package skew makes the wall clock of one Go process jump, and leaves the machine's alone.
// Go calls no C library, so libfaketime cannot do that.
package skew

import (
	"encoding/binary"
	"os"
	"syscall"
	"time"
)

// seconds is the mapped file, which the assembly reads.
var seconds []byte //nolint:unused

// install has the runtime ask the package's own clock_gettime, in place of the kernel's vDSO.
func install()

// Follow adds to this process's wall clock whatever Set has last written to path.
func Follow(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if seconds, err = syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ, syscall.MAP_SHARED); err == nil {
		install()
	}
	return err
}

// Set puts the clock of each process that follows path this far ahead.
func Set(path string, ahead time.Duration) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return binary.Write(file, binary.LittleEndian, int64(ahead/time.Second))
}
