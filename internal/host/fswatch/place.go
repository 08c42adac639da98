package fswatch

import (
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// place is where a path leads. Watches are set on resolved paths only, since
// the kernel gives two names of one directory the same watch.
type place struct {
	// real has every symlink resolved; link all but the last element.
	real, link string
	// anchors are the nearest existing directories above real and link.
	anchors [2]string
}

func locate(path string) place {
	var p place
	dir, anchor := resolve(filepath.Dir(path))
	p.link, p.anchors[0] = filepath.Join(dir, filepath.Base(path)), anchor
	p.real = p.link
	if resolved, err := filepath.EvalSymlinks(p.link); err == nil {
		p.real = resolved
	} else if target, err := os.Readlink(p.link); err == nil { // its target is missing for now
		if p.real = filepath.Clean(target); !filepath.IsAbs(target) {
			p.real = filepath.Join(dir, target)
		}
	}
	dir, p.anchors[1] = resolve(filepath.Dir(p.real))
	p.real = filepath.Join(dir, filepath.Base(p.real))
	return p
}

// resolve follows the symlinks in as much of a path as exists, and returns that part too.
func resolve(path string) (resolved, existing string) {
	if found, err := filepath.EvalSymlinks(path); err == nil {
		return found, found
	}
	parent := filepath.Dir(path)
	if parent == path {
		return path, path
	}
	resolved, existing = resolve(parent)
	return filepath.Join(resolved, filepath.Base(path)), existing
}

// identity tells one file from its replacement. The zero value is no file.
type identity struct {
	device, inode uint64
	born          unix.StatxTimestamp
	isDir         bool
	// mounted is set for a mount point, whose changes its directory does not see.
	mounted bool
}

type fileInfo struct {
	identity
	changed time.Time
	hasData bool
}

func identify(path string) identity { return inspect(path, 0).identity }

func inspect(path string, flags int) fileInfo {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &stat) != nil {
		return fileInfo{}
	}
	return fileInfo{
		identity: identity{
			device: unix.Mkdev(stat.Dev_major, stat.Dev_minor), inode: stat.Ino, born: stat.Btime,
			isDir: stat.Mode&unix.S_IFMT == unix.S_IFDIR, mounted: stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
		},
		changed: time.Unix(stat.Ctime.Sec, int64(stat.Ctime.Nsec)),
		hasData: stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Size > 0,
	}
}

func (i identity) exists() bool { return i != identity{} }

// bornSince is also true where the file system keeps no time of birth.
func (i identity) bornSince(t time.Time) bool {
	return i.born.Sec == 0 || !time.Unix(i.born.Sec, int64(i.born.Nsec)).Before(t)
}

func (i identity) dirBit() uint32 {
	if i.isDir {
		return unix.IN_ISDIR
	}
	return 0
}
