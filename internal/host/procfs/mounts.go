package procfs

import (
	"fmt"
	"os"
	"strings"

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

// Mount is a line of proc_pid_mountinfo(5).
type Mount struct {
	// Device is major:minor, and Root the part of the file system that is mounted.
	Device, Root, Point   string
	Type, Source, Options string
}

// Mounts lists this process's mounts.
func Mounts() ([]Mount, error) {
	data, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, fmt.Errorf("reading the mount table: %w", err)
	}
	return parseMounts(string(data)), nil
}

func parseMounts(text string) (mounts []Mount) {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\043`, "#", `\134`, `\`).Replace
	for before, after := range Pairs(text, " - ") {
		if head, tail := strings.Fields(before), strings.Split(after, " "); len(head) >= 6 && len(tail) >= 3 {
			options := head[5]
			access, own, _ := strings.Cut(tail[2], ",")
			if access == "ro" { // as after a disk error, which leaves the mount's own flag at rw
				options = access + strings.TrimPrefix(strings.TrimPrefix(options, "rw"), "ro")
			}
			mounts = append(mounts, Mount{
				Device: head[2], Root: unescape(head[3]), Point: unescape(head[4]),
				Type: tail[0], Source: unescape(tail[1]), Options: strings.TrimSuffix(options+","+own, ","),
			})
		}
	}
	return mounts
}

// Space is the size of a file system, in bytes. Available leaves out what is reserved for root.
type Space struct{ Total, Used, Available uint64 }

// SpaceOf counts in fragments, as df does. Bsize is only the best size for a transfer, and far larger on virtiofs.
func SpaceOf(fs *unix.Statfs_t) Space {
	size := uint64(fs.Frsize)
	return Space{fs.Blocks * size, (fs.Blocks - fs.Bfree) * size, fs.Bavail * size}
}
