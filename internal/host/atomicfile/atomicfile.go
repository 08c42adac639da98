// Package atomicfile replaces a file so that a reader, a crash or a full disk
// sees either all of the old content or all of the new.
//
// The content goes to a private file beside the target, which takes the old
// file's owner, mode and attributes and is then renamed over it. A target that
// cannot be renamed over, such as a bind-mounted /etc/hosts, is overwritten in
// place once space for the new content has been reserved.
package atomicfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Options says how the new file differs from the one that it replaces.
type Options struct {
	// Perm is the mode of a file that does not exist yet, before the umask. Zero means 0666.
	Perm fs.FileMode
	// Mode holds chmod's twelve bits. When set, the file gets exactly these.
	Mode *uint32
	// UID and GID, when set, replace the owner and the group.
	UID, GID *int
	// NoFollow replaces a symlink itself instead of the file that it names.
	NoFollow bool
	// NoSync skips the waits for the disk, for a cache whose reader checks it
	// or for files that SyncFilesystems follows.
	NoSync bool
}

// Write replaces the file at path with data.
func Write(path string, data []byte, opts Options) error {
	return Copy(path, bytes.NewReader(data), opts)
}

// Copy replaces the file at path with all that content yields.
func Copy(path string, content io.Reader, opts Options) error {
	pending, err := Create(path, opts)
	if err != nil {
		return err
	}
	defer pending.Discard()
	if err := pending.Fill(content); err != nil {
		return fmt.Errorf("write %s: %w", path, cause(err))
	}
	return pending.Commit()
}

// Pending is a replacement being written. End it with Commit or Discard.
type Pending struct {
	*os.File
	target  string
	old     fs.FileInfo // nil when there is no file to take after
	opts    Options
	inPlace bool
	renamed bool
}

// Create starts a replacement for the file at path.
func Create(path string, opts Options) (*Pending, error) {
	p := &Pending{target: path, opts: opts}
	if err := p.open(); err != nil {
		return nil, fmt.Errorf("write %s: %w", path, cause(err))
	}
	return p, nil
}

func (p *Pending) open() (err error) {
	if err := p.findTarget(); err != nil {
		return err
	}
	perm := fs.FileMode(0o600)
	if p.old == nil && p.opts.Mode == nil {
		perm = cmp.Or(p.opts.Perm, 0o666) // final already: the kernel applies the umask and default ACL
	}
	if p.old == nil || p.old.Mode().IsRegular() {
		dir, base := filepath.Split(p.target)
		// The leading dot keeps the file out of the globs that read conf.d directories.
		name := fmt.Sprintf("%s.%s.%016x.tmp", dir, base[:min(len(base), 128)], rand.Uint64())
		p.File, err = os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
		closedDir := errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrNotExist)
		if p.old == nil || !closedDir {
			return err
		}
	}
	p.inPlace = true
	p.File, err = os.CreateTemp("", "brine-")
	return err
}

// findTarget follows symlinks to the file to replace, which need not exist.
func (p *Pending) findTarget() error {
	const maxLinks = 40
	for range maxLinks {
		info, err := os.Lstat(p.target)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case info.IsDir():
			return syscall.EISDIR
		case info.Mode()&fs.ModeSymlink == 0:
			p.old = info
			return nil
		case p.opts.NoFollow:
			return nil
		}
		link, err := os.Readlink(p.target)
		if err != nil {
			return err
		}
		if !filepath.IsAbs(link) {
			dir, _ := filepath.Split(p.target)
			link = dir + link // not cleaned: ".." must be resolved by the kernel
		}
		p.target = link
	}
	return syscall.ELOOP
}

// Fill writes all that content yields. A large file goes to the disk stride by
// stride, so that Commit has little to wait for and the page cache keeps its other contents.
func (p *Pending) Fill(content io.Reader) error {
	const stride = 8 << 20
	for offset := int64(0); ; offset += stride {
		if _, err := io.CopyN(p.File, content, stride); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !p.opts.NoSync {
			// This advice starts writing dirty pages and drops clean ones. Only Commit's sync waits, and sees errors.
			_ = unix.Fadvise(int(p.Fd()), 0, offset+stride, unix.FADV_DONTNEED)
		}
	}
}

// Commit puts the new content in place.
func (p *Pending) Commit() error {
	defer p.Discard()
	var err error
	if !p.inPlace {
		err = p.rename()
	}
	if p.inPlace {
		err = p.overwrite()
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", p.target, cause(err))
	}
	return nil
}

// rename sets inPlace when only overwriting can keep the target what it is.
func (p *Pending) rename() error {
	if err := p.setOwner(p.File); err != nil {
		p.inPlace = p.old != nil && errors.Is(err, fs.ErrPermission)
		return err
	}
	if err := p.setAttributes(); err != nil {
		return err
	}
	if !p.opts.NoSync {
		if err := p.Sync(); err != nil {
			return err
		}
	}
	if err := syscall.Rename(p.Name(), p.target); err != nil {
		p.inPlace = p.old != nil && errors.Is(err, syscall.EBUSY)
		return err
	}
	p.renamed = true
	if p.opts.NoSync {
		return nil
	}
	dir, _ := filepath.Split(p.target)
	return SyncDir(cmp.Or(dir, "."))
}

// Discard drops the new content. After Commit it does nothing.
func (p *Pending) Discard() {
	if p.Close() == nil && !p.renamed {
		_ = os.Remove(p.Name()) // the target is untouched either way
	}
}

// SyncDir waits until a directory's entries are on disk.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	return unlessUnsupported(d.Sync())
}

// SyncFilesystems waits until all that was written with NoSync in the directories is on disk.
func SyncFilesystems(dirs []string) error {
	synced := map[uint64]bool{}
	for _, dir := range dirs {
		var st unix.Stat_t
		if unix.Stat(dir, &st) != nil || synced[st.Dev] {
			continue
		}
		synced[st.Dev] = true
		d, err := os.Open(dir)
		if err != nil {
			return err
		}
		if err := cmp.Or(unix.Syncfs(int(d.Fd())), d.Close()); err != nil {
			return fmt.Errorf("write %s: %w", dir, err)
		}
	}
	return nil
}

// cause strips the temporary file's name, which means nothing to the user.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func unlessUnsupported(err error) error {
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}
