package file

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/value"
)

type pathArgs struct {
	Path string `salt:"path,required"`
}

// ofPath makes a function of a path's text alone.
func ofPath[R any](f func(string) R) func(context.Context, fn.Call, pathArgs) (R, error) {
	return func(_ context.Context, _ fn.Call, a pathArgs) (R, error) { return f(a.Path), nil }
}

// ofFile makes a function of what is at a path, in which ~ is expanded.
func ofFile[R any](f func(string) R) func(context.Context, fn.Call, pathArgs) (R, error) {
	return func(ctx context.Context, _ fn.Call, a pathArgs) (R, error) { return f(expand(ctx, a.Path)), nil }
}

func absolute(ctx context.Context, path, complaint string) (string, error) {
	if path = expand(ctx, path); !filepath.IsAbs(path) {
		return "", fn.Invalidf("%s", strings.ReplaceAll(complaint, "{}", path))
	}
	return path, nil
}

func normpath(path string) string {
	if strings.HasPrefix(path, "//") && !strings.HasPrefix(path, "///") {
		return "/" + filepath.Clean(path)
	}
	return filepath.Clean(path)
}

type joinArgs struct {
	Parts []string `salt:",args"`
}

func joinPaths(_ context.Context, _ fn.Call, a joinArgs) (string, error) {
	return join(a.Parts...), nil
}

type statArgs struct {
	Path   string `salt:"path,required"`
	Follow bool   `salt:"follow_symlinks" default:"True"`
}

// ofStat makes a function that returns one fact about a file.
func ofStat(fact func(context.Context, *syscall.Stat_t) any) func(context.Context, fn.Call, statArgs) (any, error) {
	return func(ctx context.Context, _ fn.Call, a statArgs) (any, error) {
		st, err := stat(expand(ctx, a.Path), a.Follow)
		if err != nil {
			return nil, err
		}
		return fact(ctx, st), nil
	}
}

func seconds(t syscall.Timespec) float64 { return float64(t.Sec) + float64(t.Nsec)*1e-9 }

// fileType names a file's kind as file.stats does, and as a letter of file.find.
func fileType(st *syscall.Stat_t) (name, letter string) {
	kinds := []uint32{syscall.S_IFREG, syscall.S_IFDIR, syscall.S_IFLNK, syscall.S_IFCHR, syscall.S_IFBLK, syscall.S_IFIFO, syscall.S_IFSOCK}
	at := max(slices.Index(kinds, st.Mode&syscall.S_IFMT), 0)
	return []string{"file", "dir", "link", "char", "block", "pipe", "socket"}[at], "fdlcbps"[at : at+1]
}

type statsArgs struct {
	Path     string `salt:"path,required"`
	HashType string `salt:"hash_type" doc:"Add the file's hash, as sum."`
	Follow   bool   `salt:"follow_symlinks" default:"True"`
}

func stats(ctx context.Context, _ fn.Call, a statsArgs) (*value.Dict, error) {
	path := expand(ctx, a.Path)
	st, err := stat(path, a.Follow)
	if err != nil {
		return nil, err
	}
	facts := value.DictOf("inode", int64(st.Ino), "uid", int64(st.Uid), "gid", int64(st.Gid), "group", groupOf(ctx, st.Gid).given,
		"user", userOf(ctx, st.Uid).given, "atime", seconds(st.Atim), "mtime", seconds(st.Mtim), "ctime", seconds(st.Ctim),
		"size", st.Size, "mode", modeOf(st.Mode).String())
	if a.HashType != "" {
		sum, err := fileserver.HashFile(path, a.HashType)
		if facts.Set("sum", sum.Hex); err != nil {
			return nil, OSError(err, path)
		}
	}
	kind, _ := fileType(st)
	target, err := filepath.Abs(path)
	if a.Follow {
		target = RealPath(path)
	}
	facts.Update(value.DictOf("type", kind, "target", target))
	return facts, err
}

func lstat(ctx context.Context, _ fn.Call, a pathArgs) (*value.Dict, error) {
	path, err := absolute(ctx, a.Path, "Path to file must be absolute.")
	st, missing := stat(path, false)
	if err != nil || missing != nil {
		return value.NewDict(0), err
	}
	return value.DictOf("st_atime", seconds(st.Atim), "st_ctime", seconds(st.Ctim), "st_gid", int64(st.Gid), "st_mode", int64(st.Mode),
		"st_mtime", seconds(st.Mtim), "st_nlink", int64(st.Nlink), "st_size", st.Size, "st_uid", int64(st.Uid)), nil
}

func statvfs(ctx context.Context, _ fn.Call, a pathArgs) (*value.Dict, error) {
	path, err := absolute(ctx, a.Path, "File path must be absolute.")
	if err != nil {
		return nil, err
	}
	var st unix.Statfs_t
	if unix.Statfs(path, &st) != nil {
		return nil, fmt.Errorf("Could not statvfs '%s'", path)
	}
	const valid = 0x20 // says only that there are flags
	return value.DictOf("f_bavail", int64(st.Bavail), "f_bfree", int64(st.Bfree), "f_blocks", int64(st.Blocks), "f_bsize", st.Bsize,
		"f_favail", int64(st.Ffree), "f_ffree", int64(st.Ffree), "f_files", int64(st.Files), "f_flag", st.Flags&^valid,
		"f_frsize", st.Frsize, "f_namemax", st.Namelen), nil
}

func isHardlink(path string) bool {
	st, err := stat(path, false)
	return err == nil && st.Nlink > 1
}

func diskusage(path string) (total int64) {
	paths, seen := []string{path}, map[uint64]bool{}
	for _, level := range walk(path, -1) {
		paths = append(paths, level.files...)
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && !info.IsDir() && !seen[statOf(info).Ino] {
			seen[statOf(info).Ino], total = true, total+info.Size()
		}
	}
	return total
}

func lsattr(_ context.Context, _ fn.Call, a pathArgs) (*value.Dict, error) {
	if !Exists(a.Path) {
		return nil, fn.Invalidf("File or directory does not exist: %s", a.Path)
	}
	paths, listed := []string{a.Path}, value.NewDict(1)
	if IsDir(a.Path) {
		paths = Glob(join(a.Path, "*"))
	}
	for _, path := range paths {
		if bits, err := editAttrs(path, nil); err == nil {
			listed.Set(path, value.ListFrom(strings.Split(attrText(bits), "")))
		}
	}
	return listed, nil
}

type accessArgs struct {
	Path string `salt:"path,required"`
	Mode string `salt:"mode,required" doc:"f, r, w or x."`
}

func access(ctx context.Context, _ fn.Call, a accessArgs) (bool, error) {
	path, err := absolute(ctx, a.Path, "Path to link must be absolute.")
	bits, known := map[string]uint32{"f": 0, "x": 1, "w": 2, "r": 4, "0": 0, "1": 1, "2": 2, "4": 4}[a.Mode]
	if err == nil && !known {
		err = fn.Invalidf("Invalid mode specified.")
	}
	return unix.Access(path, bits) == nil, err
}

type readlinkArgs struct {
	Path         string `salt:"path,required"`
	Canonicalize bool   `salt:"canonicalize" doc:"Follow every link."`
}

func readlink(ctx context.Context, _ fn.Call, a readlinkArgs) (string, error) {
	path, err := absolute(ctx, expandVars(a.Path), "Path to link must be absolute: {}")
	switch {
	case err != nil:
		return "", err
	case !isLink(path):
		return "", fn.Invalidf("A valid link was not specified: %s", path)
	case a.Canonicalize:
		return RealPath(path), nil
	}
	return os.Readlink(path)
}

func readdir(ctx context.Context, _ fn.Call, a pathArgs) ([]string, error) {
	path, err := absolute(ctx, a.Path, "Dir path must be absolute.")
	if err != nil {
		return nil, err
	} else if !IsDir(path) {
		return nil, fn.Invalidf("A valid directory was not specified: %s", path)
	}
	listed, err := os.ReadDir(path)
	names := []string{".", ".."}
	for _, entry := range listed {
		names = append(names, entry.Name())
	}
	return names, OSError(err, path)
}

type userArgs struct {
	User Account `salt:"user,required"`
}

type groupArgs struct {
	Group Account `salt:"group,required"`
}

func idOrEmpty(id int) any {
	if id < 0 {
		return ""
	}
	return id
}

func userToUID(ctx context.Context, _ fn.Call, a userArgs) (any, error) {
	return idOrEmpty(Ownership{User: a.User}.orOurs(ctx).User.uid(ctx)), nil
}

func groupToGID(ctx context.Context, _ fn.Call, a groupArgs) (any, error) {
	return idOrEmpty(a.Group.gid(ctx)), nil
}

type uidArgs struct {
	UID uint32 `salt:"uid,required"`
}

func uidToUser(ctx context.Context, _ fn.Call, a uidArgs) (any, error) {
	return userOf(ctx, a.UID).given, nil
}

type gidArgs struct {
	GID Account `salt:"gid,required"`
}

func gidToGroup(ctx context.Context, _ fn.Call, a gidArgs) (any, error) {
	gid, err := strconv.Atoi(a.GID.String())
	if err != nil {
		gid = a.GID.gid(ctx)
	}
	if gid < 0 {
		return "", nil
	}
	return groupOf(ctx, uint32(gid)).given, nil
}
