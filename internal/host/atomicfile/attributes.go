package atomicfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	accessACL = "system.posix_acl_access"
	// keptFlags are chattr's s, u, c, S, d and A. A file with i or a cannot be replaced at all.
	keptFlags = 0x1 | 0x2 | 0x4 | 0x8 | 0x40 | 0x80
)

// setOwner gives file the wanted owner and group, or else the old file's.
func (p *Pending) setOwner(file *os.File) error {
	uid, gid := -1, -1
	if p.old != nil && !p.inPlace {
		old := p.old.Sys().(*syscall.Stat_t)
		uid, gid = int(old.Uid), int(old.Gid)
	}
	if p.opts.UID != nil {
		uid = *p.opts.UID
	}
	if p.opts.GID != nil {
		gid = *p.opts.GID
	}
	if uid == -1 && gid == -1 {
		return nil
	}
	return file.Chown(uid, gid)
}

// setAttributes comes after writing and chown, as both clear setuid bits and capabilities.
func (p *Pending) setAttributes() error {
	fd, mode := int(p.Fd()), p.opts.Mode
	if p.old != nil {
		if mode == nil {
			mode = new(p.old.Sys().(*syscall.Stat_t).Mode & 0o7777)
		}
		if err := copyXattrs(p.target, fd, *mode); err != nil {
			return err
		}
		copyFlags(p.target, fd)
	}
	if mode == nil {
		return nil
	}
	return unix.Fchmod(fd, *mode)
}

func copyXattrs(from string, to int, mode uint32) error {
	// An ACL inherited from the directory could grant what the old file did not.
	if err := unix.Fremovexattr(to, accessACL); !errors.Is(err, unix.ENODATA) && unlessUnsupported(err) != nil {
		return err
	}
	names, err := sized(func(buf []byte) (int, error) { return unix.Listxattr(from, buf) })
	if err != nil {
		return unlessUnsupported(err)
	}
	for name := range strings.SplitSeq(string(names), "\x00") {
		if name == "" || name == "security.ima" || name == "security.evm" { // these sign the old content
			continue
		}
		data, err := sized(func(buf []byte) (int, error) { return unix.Getxattr(from, name, buf) })
		if err == nil {
			if name == accessACL {
				chmodACL(data, mode)
			}
			err = unix.Fsetxattr(to, name, data, 0)
		}
		labelRefused := strings.HasPrefix(name, "security.") && errors.Is(err, fs.ErrPermission)
		if unlessUnsupported(err) != nil && !labelRefused {
			return fmt.Errorf("keep attribute %s: %w", name, err)
		}
	}
	return nil
}

// sized makes a call that tells the size it needs when given no buffer.
func sized(get func([]byte) (int, error)) ([]byte, error) {
	size, err := get(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buf := make([]byte, size)
	size, err = get(buf)
	return buf[:max(size, 0)], err
}

// chmodACL does to a stored ACL what chmod would, so that setting it never
// opens the file wider than its final mode. The format is a 4-byte version,
// then entries of a 16-bit tag, 16 permission bits and a 32-bit id.
func chmodACL(acl []byte, mode uint32) {
	const owner, mask, other = 0x01, 0x10, 0x20
	for at := 4; at+8 <= len(acl); at += 8 {
		switch binary.LittleEndian.Uint16(acl[at:]) {
		case owner:
			acl[at+2] = byte(mode >> 6 & 7)
		case mask:
			acl[at+2] = byte(mode >> 3 & 7)
		case other:
			acl[at+2] = byte(mode & 7)
		}
	}
}

// copyFlags keeps chattr's flags, on the file systems that have them.
func copyFlags(from string, to int) {
	old, err := unix.Open(from, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(old)
	flags, err := unix.IoctlGetUint32(old, unix.FS_IOC_GETFLAGS)
	if err != nil || flags&keptFlags == 0 {
		return
	}
	if fresh, err := unix.IoctlGetUint32(to, unix.FS_IOC_GETFLAGS); err == nil {
		_ = unix.IoctlSetPointerInt(to, unix.FS_IOC_SETFLAGS, int(fresh|flags&keptFlags)) // they are only hints
	}
}
