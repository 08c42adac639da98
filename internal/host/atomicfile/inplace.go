package atomicfile

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// overwrite copies the new content into the target itself. Reserving the space
// first means that a full disk still leaves the old content whole.
func (p *Pending) overwrite() error {
	staged, err := p.Stat()
	if err != nil {
		return err
	}
	target, err := os.OpenFile(p.target, os.O_WRONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer target.Close()
	regular := p.old.Mode().IsRegular()
	if regular {
		if err := unlessUnsupported(unix.Fallocate(int(target.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, staged.Size())); err != nil {
			return err
		}
	}
	if err := p.setOwner(target); err != nil {
		return err
	}
	if p.opts.Mode != nil {
		if err := unix.Fchmod(int(target.Fd()), *p.opts.Mode); err != nil {
			return err
		}
	}
	if _, err := io.Copy(target, io.NewSectionReader(p.File, 0, staged.Size())); err != nil || !regular {
		return err
	}
	if err := unlessUnsupported(target.Truncate(staged.Size())); err != nil {
		return err
	}
	return unlessUnsupported(target.Sync())
}
