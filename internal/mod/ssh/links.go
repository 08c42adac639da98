package ssh

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// mostLinks is how deep links may lead to links.
const mostLinks = 8

// followLinks returns an absolute path without its links. It keeps a user from aiming root's edit at another's file.
func followLinks(path string, allowed int) (string, error) {
	if path == "/" {
		return path, nil
	}
	dir, err := followLinks(filepath.Dir(path), allowed)
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, filepath.Base(path))
	target, owner := readLink(path)
	if target == "" {
		return path, nil
	} else if allowed == 0 {
		return "", fmt.Errorf("%s: %w", path, unix.ELOOP)
	} else if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	if target, err = followLinks(filepath.Clean(target), allowed-1); err != nil {
		return "", err
	}
	if stat := new(unix.Stat_t); owner != 0 && (unix.Lstat(target, stat) != nil || stat.Uid != owner) {
		return "", fmt.Errorf("refusing to follow %s, a link to something that its owner does not own", path)
	}
	return target, nil
}

// readLink gives the target and the owner of one and the same link, and no target for anything else.
func readLink(path string) (target string, owner uint32) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", 0
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	buffer := make([]byte, unix.PathMax)
	size, err := unix.Readlinkat(fd, "", buffer)
	if err != nil || unix.Fstat(fd, &stat) != nil {
		return "", 0
	}
	return string(buffer[:size]), stat.Uid
}

// pinned passes work a name for what is at a path without links. It fails if a link has appeared since followLinks.
func pinned(path string, work func(name string) error) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	name := "/proc/self/fd/" + strconv.Itoa(fd)
	if opened, err := os.Readlink(name); err != nil {
		return fmt.Errorf("checking %s needs /proc", path)
	} else if opened != path {
		return fmt.Errorf("%s changed while it was being opened", path)
	}
	if err := work(name); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
