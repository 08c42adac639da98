package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// CheckLinks refuses a path that leads through a link by which a user could
// turn a state against files that are not theirs, such as ~/.bashrc -> /etc/shadow.
func CheckLinks(ctx context.Context, path string) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil {
		return unix.Close(fd)
	} else if errors.Is(err, unix.ENOENT) {
		return nil // no link up to the first missing part
	}
	const maxLinks = 40 // past these the kernel refuses the path
	for links := 0; links < maxLinks; links++ {
		link, rest := firstLink(path)
		target, err := os.Readlink(link)
		if err != nil {
			return nil
		}
		if uid, planted := plantedBy(link); planted {
			return fmt.Errorf("Refusing to follow %s: user %s controls this link, but not its target %s. "+
				"Name the target in the state, or give the link to root with chown -h.", link, userOf(ctx, uid), RealPath(link))
		}
		path = join(dirname(link), target) + rest
	}
	return nil
}

// firstLink splits a path after its first part that is a link. Without one, link is empty.
func firstLink(path string) (link, rest string) {
	for end := 1; end <= len(path); end++ {
		if (end == len(path) || path[end] == '/') && path[end-1] != '/' && isLink(path[:end]) {
			return path[:end], path[end:]
		}
	}
	return "", path
}

// plantedBy returns the owner of a link that another user could have made, to a place that is not theirs.
func plantedBy(link string) (uid uint32, planted bool) {
	own, err := stat(link, false)
	if err != nil || own.Uid == 0 || int(own.Uid) == os.Geteuid() {
		return 0, false
	}
	if dir, err := stat(join(dirname(link), "."), true); err == nil && dir.Uid != own.Uid && dir.Mode&0o022 == 0 {
		return 0, false // whoever owns the directory put it there
	}
	var st syscall.Stat_t
	place := RealPath(link)
	if syscall.Stat(place, &st) == nil && (st.Uid == own.Uid || hasType(&st, syscall.S_IFDIR)) {
		return own.Uid, st.Uid != own.Uid
	}
	// What is missing, or is a file in the user's own directory, is theirs to replace anyway.
	for place = filepath.Dir(place); syscall.Stat(place, &st) != nil && strings.Trim(place, "/") != ""; {
		place = filepath.Dir(place)
	}
	return own.Uid, st.Uid != own.Uid
}
