package procfs

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// MountChanges tells when the mount table has changed, at the cost of one system call.
type MountChanges struct {
	fd int
}

// WatchMounts starts to note changes. Close ends it.
func WatchMounts() (MountChanges, error) {
	// Not an os.File: the runtime's poller would consume the notice.
	fd, err := unix.Open("/proc/self/mounts", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return MountChanges{}, fmt.Errorf("opening the mount table: %w", err)
	}
	return MountChanges{fd}, nil
}

// Changed reports whether anything was mounted or unmounted since the last call.
func (m MountChanges) Changed() bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(m.fd), Events: unix.POLLPRI}}, 0)
	return ready > 0 || err != nil
}

// Close releases the mount table.
func (m MountChanges) Close() { _ = unix.Close(m.fd) }
