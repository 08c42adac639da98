package archive

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"brine/internal/host/atomicfile"
	"brine/internal/host/user"
	"brine/internal/mod/file"
)

// unpacker writes members below a root, which the kernel's view of links cannot lead it out of.
type unpacker struct {
	root      *os.Root
	keepModes bool
	// dirs get their modes last, so that a read-only one can still be filled.
	dirs []*tar.Header
	made map[string]bool
}

// unpack returns the names of the members that it wrote.
func (s source) unpack(ctx context.Context, dest string, keepModes bool, excludes []string) (names []string, _ error) {
	root, err := os.OpenRoot(dest)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	u := &unpacker{root: root, keepModes: keepModes, made: map[string]bool{".": true}}
	err = s.each(ctx, func(member *tar.Header, content func() (io.Reader, error)) error {
		if slices.Contains(excludes, member.Name) {
			return nil
		}
		names = append(names, member.Name)
		if err := u.write(ctx, member, content); err != nil {
			return fmt.Errorf("extract %s: %w", member.Name, err)
		}
		return nil
	})
	for _, dir := range slices.Backward(u.dirs) {
		err = cmp.Or(err, u.finish(ctx, inside(dir.Name), dir))
	}
	return names, cmp.Or(err, atomicfile.SyncFilesystems([]string{dest}))
}

func inside(name string) string { return filepath.Clean(strings.TrimLeft(name, "/")) }

func (u *unpacker) hasMode(member *tar.Header) bool {
	return u.keepModes && (member.Mode != 0 || member.Uid >= 0)
}

func (u *unpacker) write(ctx context.Context, member *tar.Header, content func() (io.Reader, error)) (err error) {
	path := inside(member.Name)
	dir := filepath.Dir(path)
	if !u.made[dir] {
		if u.made[dir], err = true, u.root.MkdirAll(dir, 0o777); err != nil {
			return err
		}
	}
	temp := file.TempName(dir)
	switch member.Typeflag {
	case tar.TypeDir:
		perm := fs.FileMode(0o777)
		if u.dirs, u.made[path] = append(u.dirs, member), true; u.hasMode(member) {
			perm = fs.FileMode(member.Mode&0o777 | 0o700)
		}
		return u.root.MkdirAll(path, perm)
	case tar.TypeSymlink:
		err = u.root.Symlink(member.Linkname, temp)
	case tar.TypeLink:
		err = u.root.Link(inside(member.Linkname), temp)
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		err = u.writeFile(temp, path, member, content)
	case tar.TypeFifo:
		err = u.makePipe(temp)
	default:
		return fmt.Errorf("Brine does not extract devices; give options, so that tar does")
	}
	if err == nil && member.Typeflag != tar.TypeLink {
		err = u.finish(ctx, temp, member)
	}
	if err == nil {
		err = u.root.Rename(temp, path)
	}
	if err != nil || member.Typeflag == tar.TypeLink {
		_ = u.root.Remove(temp) // a rename between two names of one file leaves both
	}
	return err
}

func (u *unpacker) makePipe(path string) error {
	dir, err := u.root.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Mkfifoat(int(dir.Fd()), filepath.Base(path), 0o600)
}

func (u *unpacker) writeFile(temp, path string, member *tar.Header, content func() (io.Reader, error)) error {
	reader, err := content()
	if err != nil {
		return err
	}
	perm := fs.FileMode(0o666)
	if u.hasMode(member) {
		perm = 0o600
	}
	file, err := u.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, reader)
	if _, absent := u.root.Lstat(path); absent == nil {
		err = cmp.Or(err, file.Sync()) // the old file goes only once the new one is safe
	}
	return cmp.Or(err, file.Close())
}

// finish gives a member its owner, mode and time. As in tar, a known name wins over a number.
func (u *unpacker) finish(ctx context.Context, path string, member *tar.Header) (err error) {
	if uid, gid := member.Uid, member.Gid; uid >= 0 && os.Geteuid() == 0 {
		if owner, err := user.Lookup(ctx, member.Uname); err == nil {
			uid = owner.UID
		}
		if group, err := user.LookupGroup(ctx, member.Gname); err == nil {
			gid = group.GID
		}
		err = u.root.Lchown(path, uid, gid)
	}
	if err != nil || member.Typeflag == tar.TypeSymlink {
		return err
	}
	if u.hasMode(member) {
		err = u.root.Chmod(path, member.FileInfo().Mode())
	}
	return cmp.Or(err, u.root.Chtimes(path, member.ModTime, member.ModTime))
}
