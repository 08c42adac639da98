package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/value"
)

type setModeArgs struct {
	Path string `salt:"path,required"`
	Mode Mode   `salt:"mode,required"`
}

func setMode(ctx context.Context, _ fn.Call, a setModeArgs) (string, error) {
	path := expand(ctx, a.Path)
	if !Exists(path) {
		return "", fmt.Errorf("%s: File not found", path)
	} else if !a.Mode.set {
		return "", fn.Invalidf("A mode such as 0644 is required")
	}
	return a.Mode.String(), OSError(syscall.Chmod(path, a.Mode.bits), path)
}

type chownArgs struct {
	Path  string  `salt:"path,required"`
	User  Account `salt:"user,required"`
	Group Account `salt:"group,required"`
}

func chowner(follow bool) func(context.Context, fn.Call, chownArgs) (any, error) {
	return func(ctx context.Context, _ fn.Call, a chownArgs) (any, error) {
		path, p, complaint := expand(ctx, a.Path), permsOf(ctx, a.User, a.Group, Mode{}), ""
		if p.uid == unknownID {
			complaint += "User does not exist\n"
		}
		if p.gid == unknownID {
			complaint += "Group does not exist\n"
		}
		if !lexists(path) {
			complaint += "File not found"
		}
		if complaint != "" {
			return complaint, nil
		}
		return nil, OSError(p.chown(path, follow && Exists(path)), path)
	}
}

type chgrpArgs struct {
	Path  string  `salt:"path,required"`
	Group Account `salt:"group,required"`
}

func chgrp(ctx context.Context, call fn.Call, a chgrpArgs) (any, error) {
	return chowner(true)(ctx, call, chownArgs{Path: a.Path, Group: a.Group})
}

type chattrArgs struct {
	Files      []string         `salt:",args"`
	Operator   string           `salt:"operator" doc:"add or remove."`
	Attributes string           `salt:"attributes" doc:"Letters such as i."`
	Flags      bind.Unsupported `salt:"flags"`
	Version    bind.Unsupported `salt:"version"`
}

func chattr(_ context.Context, _ fn.Call, a chattrArgs) (bool, error) {
	bits, err := attrBits(a.Attributes)
	switch {
	case a.Operator != "add" && a.Operator != "remove":
		return false, fn.Invalidf("Need an operator: 'add' or 'remove' to modify attributes.")
	case bits == 0 || err != nil:
		return false, fn.Invalidf("Need attributes: [aAcCdDeijPsStTu]")
	}
	for _, path := range a.Files {
		_, failure := editAttrs(path, func(old uint32) uint32 {
			if a.Operator == "add" {
				return old | bits
			}
			return old &^ bits
		})
		err = cmp.Or(err, failure)
	}
	return err == nil, err
}

type newDirs struct {
	User  Account `salt:"user"`
	Group Account `salt:"group"`
	Mode  Mode    `salt:"mode"`
}

func (d newDirs) make(ctx context.Context, dir string) error {
	if err := (Ownership{User: d.User, Group: d.Group}).Check(ctx); err != nil {
		return err
	}
	return permsOf(ctx, d.User, d.Group, d.Mode).mkdirs(expand(ctx, dir))
}

type mkdirArgs struct {
	Path string `salt:"dir_path,required"`
	newDirs
}

func mkdir(ctx context.Context, _ fn.Call, a mkdirArgs) (bool, error) {
	return true, a.make(ctx, a.Path)
}

type makedirsArgs struct {
	Path string `salt:"path,required" doc:"A file's path; end it with / for a directory."`
	newDirs
}

func makedirs(ctx context.Context, _ fn.Call, a makedirsArgs) (any, error) {
	dir := filepath.Clean(dirname(expand(ctx, a.Path)))
	if IsDir(dir) {
		return "Directory '" + dir + "' already exists", nil
	} else if Exists(dir) {
		return "The path '" + dir + "' already exists and is not a directory", nil
	}
	return nil, a.make(ctx, dir)
}

type makedirsPermsArgs struct {
	Name string `salt:"name,required"`
	newDirs
}

func makedirsPerms(ctx context.Context, _ fn.Call, a makedirsPermsArgs) (any, error) {
	a.Mode = cmp.Or(a.Mode, modeOf(0o755))
	return nil, a.make(ctx, a.Name)
}

type removeArgs struct {
	Path  string `salt:"path,required"`
	Force bool   `salt:"force" doc:"Has no effect."`
}

func removeFile(ctx context.Context, _ fn.Call, a removeArgs) (bool, error) {
	path, err := absolute(ctx, a.Path, "File path must be absolute: {}")
	if err != nil || !lexists(path) {
		return false, err
	}
	return true, remove(path)
}

type rmdirArgs struct {
	Path      string `salt:"path,required"`
	Recurse   bool   `salt:"recurse" doc:"Remove the empty directories below it first."`
	Verbose   bool   `salt:"verbose" doc:"List what was removed and what failed."`
	OlderThan int    `salt:"older_than" doc:"Only directories unchanged for this many days."`
}

func rmdir(ctx context.Context, _ fn.Call, a rmdirArgs) (any, error) {
	path, err := absolute(ctx, a.Path, "File path must be absolute.")
	if err != nil {
		return nil, err
	} else if !IsDir(path) {
		return nil, fn.Invalidf("A valid directory was not specified: %s", path)
	}
	levels, deleted, failures := []entries{{dir: path}}, value.NewList(0), value.NewList(0)
	if a.Recurse {
		levels = walk(path, -1)
	}
	for _, level := range slices.Backward(levels) {
		if info, err := os.Stat(level.dir); err != nil || a.OlderThan > 0 && info.ModTime().After(time.Now().AddDate(0, 0, -a.OlderThan)) {
			continue
		}
		if err := syscall.Rmdir(level.dir); err != nil {
			failures.Append(value.ListOf(level.dir, OSError(err, level.dir).Error()))
		} else {
			deleted.Append(level.dir)
		}
	}
	result := failures.Len() == 0 && (a.Recurse || deleted.Len() > 0)
	if a.Verbose {
		return value.DictOf("deleted", deleted, "errors", failures, "result", result), nil
	}
	return result, nil
}

func touchFile(ctx context.Context, _ fn.Call, a touchArgs) (bool, error) {
	a.Name = expand(ctx, a.Name)
	return true, a.touch()
}

type truncateArgs struct {
	Path   string `salt:"path,required"`
	Length int64  `salt:"length,required"`
}

func truncate(ctx context.Context, _ fn.Call, a truncateArgs) (any, error) {
	return nil, OSError(os.Truncate(expand(ctx, a.Path), a.Length), a.Path)
}

type seekWriteArgs struct {
	Path   string `salt:"path,required"`
	Data   []byte `salt:"data,required"`
	Offset int64  `salt:"offset,required"`
}

func seekWrite(ctx context.Context, _ fn.Call, a seekWriteArgs) (int, error) {
	file, err := os.OpenFile(expand(ctx, a.Path), os.O_WRONLY, 0)
	if err != nil {
		return 0, OSError(err, a.Path)
	}
	written, err := file.WriteAt(a.Data, a.Offset)
	return written, OSError(cmp.Or(err, file.Sync(), file.Close()), a.Path)
}

type linkArgs struct {
	Src  string `salt:"src,required" doc:"What to link to."`
	Path string `salt:"path,required" doc:"The link."`
}

func link(ctx context.Context, _ fn.Call, a linkArgs) (bool, error) {
	src, err := absolute(ctx, a.Src, "File path must be absolute.")
	if err != nil {
		return false, err
	}
	if err := os.Link(src, a.Path); err != nil {
		return false, fmt.Errorf("Could not create '%s': %w", a.Path, OSError(err, src))
	}
	return true, nil
}

type makeSymlinkArgs struct {
	linkArgs
	Force  bool `salt:"force" doc:"Replace what is in the way."`
	Atomic bool `salt:"atomic" doc:"The same as force."`
	Follow bool `salt:"follow_symlinks" doc:"Has no effect."`
}

func makeSymlink(ctx context.Context, _ fn.Call, a makeSymlinkArgs) (bool, error) {
	path, err := absolute(ctx, a.Path, "Link path must be absolute: {}")
	switch current, notLink := os.Readlink(path); {
	case err != nil:
		return false, err
	case notLink == nil && filepath.Clean(current) == filepath.Clean(a.Src):
		return true, nil
	case a.Force || a.Atomic:
	case notLink == nil:
		return false, fmt.Errorf("Found existing symlink: %s", path)
	case lexists(path):
		return false, fmt.Errorf("Existing path is not a symlink: %s", path)
	}
	if err := placeLink(os.Symlink, a.Src, path); err != nil {
		return false, fmt.Errorf("Could not create '%s': %w", path, err)
	}
	return true, nil
}

type twoPaths struct {
	Src string `salt:"src,required"`
	Dst string `salt:"dst,required"`
}

func (a twoPaths) expand(ctx context.Context, complaint string) (src, dst string, err error) {
	src, err = absolute(ctx, a.Src, complaint)
	return src, expand(ctx, a.Dst), err
}

func rename(ctx context.Context, _ fn.Call, a twoPaths) (bool, error) {
	src, dst, err := a.expand(ctx, "File path must be absolute.")
	if err == nil && syscall.Rename(src, dst) != nil {
		err = fmt.Errorf("Could not rename '%s' to '%s'", src, dst)
	}
	return true, err
}

type moveArgs struct {
	twoPaths
	NoCopy bool `salt:"disallow_copy_and_unlink" doc:"Fail across file systems."`
}

func move(ctx context.Context, call fn.Call, a moveArgs) (any, error) {
	if a.NoCopy {
		return rename(ctx, call, a.twoPaths)
	}
	src, dst, err := a.expand(ctx, "Source path must be absolute.")
	if err != nil {
		return nil, err
	} else if !filepath.IsAbs(dst) {
		return nil, fn.Invalidf("Destination path must be absolute.")
	}
	final := dst
	if IsDir(dst) {
		final = join(dst, filepath.Base(src))
	}
	if lexists(final) && (final != dst || IsDir(src)) {
		err = errors.New("Destination path '" + final + "' already exists")
	} else if IsDir(src) && !isLink(src) && !within(RealPath(final), RealPath(src)) {
		err = anyPerms.mkdirs(filepath.Dir(filepath.Clean(final))) // as in Salt, only a directory gets parents
	}
	if err == nil {
		err = moveOver(src, final)
	}
	if err != nil {
		return nil, fmt.Errorf("Unable to move '%s' to '%s': %w", src, dst, err)
	}
	return verdict{Result: true, Comment: fmt.Sprintf("'%s' moved to '%s'", src, dst)}, nil
}

type copyFileArgs struct {
	twoPaths
	Recurse        bool `salt:"recurse" doc:"Copy a directory."`
	RemoveExisting bool `salt:"remove_existing" doc:"Replace the destination directory instead of adding to it."`
}

func copyFile(ctx context.Context, _ fn.Call, a copyFileArgs) (bool, error) {
	src, dst, err := a.expand(ctx, "File path must be absolute.")
	copier := treeCopy{owner: sameOwner, follow: true}
	switch {
	case err != nil:
		return false, err
	case !Exists(src):
		return false, fmt.Errorf("No such file or directory '%s'", src)
	case !a.Recurse && (IsDir(src) || IsDir(dst)):
		return false, fn.Invalidf("Cannot copy overwriting a directory without recurse flag set to true!")
	case !IsDir(src):
		err = duplicate(src, RealPath(dst))
	default:
		if err = anyPerms.mkdirs(filepath.Dir(filepath.Clean(dst))); err == nil && a.RemoveExisting {
			err = stage(dst, func(temp string) error { return copier.run(src, temp) })
		} else if err == nil {
			err = copier.run(src, dst)
		}
	}
	if err != nil {
		return false, fmt.Errorf("Could not copy '%s' to '%s': %w", src, dst, err)
	}
	return true, nil
}
