package file

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// treeCopy says how a file or a directory is copied. Modes and times are always kept.
type treeCopy struct {
	// owner gives the owner and group of the copy of a file.
	owner func(*syscall.Stat_t) perms
	// follow copies what links name.
	follow bool
	depth  int
}

func ownedBy(p perms) func(*syscall.Stat_t) perms { return func(*syscall.Stat_t) perms { return p } }

// sameOwner keeps a file's owner, which only root can do.
func sameOwner(st *syscall.Stat_t) perms {
	if os.Geteuid() != 0 {
		return anyPerms
	}
	return perms{uid: int(st.Uid), gid: int(st.Gid)}
}

func (c treeCopy) run(from, to string) error {
	const deepest = 256 // a followed link can lead back up
	st, err := stat(from, c.follow)
	if err != nil {
		return err
	}
	p := c.owner(st).with(modeOf(st.Mode))
	switch c.depth++; {
	case c.depth > deepest:
		return OSError(syscall.ELOOP, from)
	case hasType(st, syscall.S_IFLNK):
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return cmp.Or(placeLink(os.Symlink, target, to), p.chown(to, false))
	case hasType(st, syscall.S_IFDIR):
		err = c.copyDir(from, to, p)
	case hasType(st, syscall.S_IFREG):
		_, err = put(to, fileContent(from), p.options())
	default:
		err = fmt.Errorf("%s is not a regular file", from)
	}
	if err != nil {
		return err
	}
	return os.Chtimes(to, time.Unix(st.Atim.Unix()), time.Unix(st.Mtim.Unix()))
}

func (c treeCopy) copyDir(from, to string, p perms) error {
	if within(RealPath(to), RealPath(from)) {
		return fmt.Errorf("%s is inside %s", to, from)
	}
	listed, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	existed := IsDir(to)
	if err := anyPerms.with(modeOf(0o700)).mkdirs(to); err != nil {
		return err
	}
	for _, entry := range listed {
		if err := c.run(join(from, entry.Name()), join(to, entry.Name())); err != nil {
			return err
		}
	}
	if !existed {
		_, err = p.enforce(to, false)
	}
	return err
}

// stage builds something beside path, and only then puts it in place of what is there.
func stage(path string, build func(temp string) error) error {
	temp := TempName(filepath.Dir(filepath.Clean(path)))
	defer os.RemoveAll(temp)
	if err := build(temp); err != nil {
		return err
	}
	return renameOver(temp, path)
}

// renameOver is rename, but it also replaces a directory or puts one in place of a file.
func renameOver(from, to string) error {
	err := syscall.Rename(from, to)
	if !errors.Is(err, syscall.EISDIR) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, syscall.ENOTEMPTY) && !errors.Is(err, syscall.EEXIST) {
		return err
	}
	if within(RealPath(dirname(filepath.Clean(from))), RealPath(to)) {
		return fmt.Errorf("%s is inside %s", from, to)
	}
	if err := remove(to); err != nil {
		return err
	}
	return syscall.Rename(from, to)
}

// moveOver moves a file or a directory in place of whatever is at to, on any file system.
func moveOver(from, to string) error {
	if err := renameOver(from, to); !errors.Is(err, syscall.EXDEV) {
		return OSError(err, from)
	}
	if err := stage(to, func(temp string) error { return treeCopy{owner: sameOwner}.run(from, temp) }); err != nil {
		return err
	}
	return remove(from)
}
