package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"brine/internal/host/user"
	"brine/internal/value"
)

func expand(ctx context.Context, path string) string { return user.ExpandHome(ctx, path) }

// stateName expands a state's name, which must be an absolute path with no planted link among its parents.
func stateName(ctx context.Context, function, name string) (string, error) {
	if name == "" {
		return "", fmt.Errorf("Must provide name to %s", function)
	}
	if name = expand(ctx, name); !filepath.IsAbs(name) {
		return "", fmt.Errorf("Specified file %s is not an absolute path", name)
	}
	if err := CheckLinks(ctx, dirname(strings.TrimRight(name, "/"))); err != nil {
		return "", err
	}
	return name, nil
}

// followedName is stateName for a state that works on what a link at the name leads to.
func followedName(ctx context.Context, function, name string) (string, error) {
	name, err := stateName(ctx, function, name)
	if err == nil && isLink(strings.TrimRight(name, "/")) {
		if err := CheckLinks(ctx, name); err != nil {
			return "", err
		}
	}
	return name, err
}

// Exists reports whether path names anything, once links are followed.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsDir reports whether path is a directory or a link to one.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// IsFile reports whether path is a regular file or a link to one.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func lexists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

func statOf(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

// stat describes what a link names if follow is set and there is such a thing, and else the link.
func stat(path string, follow bool) (*syscall.Stat_t, error) {
	st := new(syscall.Stat_t)
	if follow && syscall.Stat(path, st) == nil || syscall.Lstat(path, st) == nil {
		return st, nil
	}
	return nil, fmt.Errorf("Path not found: %s", path)
}

func hasType(st *syscall.Stat_t, kind uint32) bool { return st.Mode&syscall.S_IFMT == kind }

// dirname is Python's, which unlike filepath.Dir leaves ".." and "." alone.
func dirname(path string) string {
	head, _ := filepath.Split(path)
	if trimmed := strings.TrimRight(head, "/"); trimmed != "" {
		return trimmed
	}
	return head
}

func basename(path string) string {
	_, tail := filepath.Split(path)
	return tail
}

// join is Python's: an absolute part starts over, and nothing is cleaned.
func join(parts ...string) (path string) {
	for _, part := range parts {
		switch {
		case filepath.IsAbs(part):
			path = part
		case path == "" || strings.HasSuffix(path, "/"):
			path += part
		default:
			path += "/" + part
		}
	}
	return path
}

// RealPath resolves the links in a path whose last parts need not exist.
func RealPath(path string) string {
	if !filepath.IsAbs(path) {
		dir, _ := os.Getwd() // without one, the path stays relative
		path = join(dir, path)
	}
	missing := ""
	for links := 0; ; {
		if resolved, err := filepath.EvalSymlinks(path); err == nil || dirname(path) == path {
			return filepath.Join(resolved, missing)
		}
		if target, err := os.Readlink(path); err == nil && links < 40 {
			path, links = join(dirname(path), target), links+1
		} else {
			path, missing = dirname(path), filepath.Join(basename(path), missing)
		}
	}
}

// TempName is a hidden name for something that is made in dir and then renamed.
func TempName(dir string) string { return join(dir, fmt.Sprintf(".%016x.tmp", rand.Uint64())) }

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// entries are a directory's names as Python's os.walk splits them: a link to a directory is among dirs.
type entries struct {
	dir         string
	dirs, files []string
}

// walk lists top and the directories below it, parents first, without following
// links. It goes at most depth levels down; a negative depth means all.
func walk(top string, depth int) []entries {
	listed, err := os.ReadDir(top)
	if depth == 0 || err != nil {
		return nil
	}
	all := []entries{{dir: top}}
	for _, entry := range listed {
		path := join(top, entry.Name())
		if entry.IsDir() || entry.Type()&fs.ModeSymlink != 0 && IsDir(path) {
			all[0].dirs = append(all[0].dirs, path)
		} else {
			all[0].files = append(all[0].files, path)
		}
		if entry.IsDir() {
			all = append(all, walk(path, depth-1)...)
		}
	}
	return all
}

// OSError words a system error as Python does, since users match on that text.
func OSError(err error, path string) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err
	}
	return &osError{errno: errno, path: path}
}

type osError struct {
	errno syscall.Errno
	path  string
}

func (e *osError) Error() string {
	text := e.errno.Error()
	text = fmt.Sprintf("[Errno %d] %s%s", int(e.errno), strings.ToUpper(text[:1]), text[1:])
	if e.path == "" {
		return text
	}
	return text + ": " + value.Repr(e.path)
}

func (e *osError) Unwrap() error { return e.errno }
