package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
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

type copyArgs struct {
	Name     string `salt:"name,required" doc:"The copy's absolute path."`
	Source   string `salt:"source,required" doc:"A file or directory on this machine."`
	Force    bool   `salt:"force" doc:"Replace what exists."`
	Makedirs bool   `salt:"makedirs" doc:"Create missing parent directories."`
	Preserve bool   `salt:"preserve" doc:"Keep the source's owner, group and mode."`
	Ownership
	Mode    Mode `salt:"mode" doc:"The copy's mode, by default the source's."`
	DirMode Mode `salt:"dir_mode" doc:"The mode of directories that makedirs creates."`
	Subdir  bool `salt:"subdir" doc:"If name is a directory, copy into it."`
}

func (m *Module) copyState(ctx context.Context, call fn.Call, a copyArgs) (plan state.Plan, err error) {
	if a.Name, err = stateName(ctx, "file.copy", a.Name); err != nil {
		return plan, err
	}
	a.Source = expand(ctx, a.Source)
	st, err := stat(a.Source, true)
	if err != nil || !Exists(a.Source) {
		return plan, fmt.Errorf(`Source file "%s" is not present`, a.Source)
	}
	if a.Preserve {
		a.Ownership, a.Mode = Ownership{User: userOf(ctx, st.Uid), Group: groupOf(ctx, st.Gid)}, Mode{}
	}
	if !a.Mode.set {
		a.Mode = modeOf(st.Mode)
	}
	p, err := a.orOurs(ctx).perms(ctx, call, a.Mode)
	if err != nil {
		return plan, err
	}
	comment := fmt.Sprintf(`Copied "%s" to "%s"`, a.Source, a.Name)
	if a.Subdir && IsDir(a.Name) {
		if err := CheckLinks(ctx, a.Name); err != nil {
			return plan, err
		}
		a.Name = join(a.Name, basename(a.Source))
	}
	if lexists(a.Name) && !a.Force {
		return state.Unchanged(`The target file "%s" exists and will not be overwritten`, a.Name), nil
	}
	plan.Comment = fmt.Sprintf(`File "%s" is set to be copied to "%s"`, a.Source, a.Name)
	plan.Apply = func(context.Context) (state.Done, error) {
		if old, err := os.Stat(a.Name); err == nil && old.Mode().IsRegular() && IsFile(a.Source) {
			if same, _ := fileContent(a.Source).heldBy(m.files, a.Name, old.Size()); same {
				comment += " - files are identical but force flag is set"
			}
		}
		changes, err := a.copy(st, p)
		return state.Done{Comment: comment, Changes: changes}, err
	}
	return plan, nil
}

func (a copyArgs) copy(source *syscall.Stat_t, p perms) (*value.Dict, error) {
	if err := prepareParent(a.Name, a.Makedirs, p.with(cmp.Or(a.DirMode, a.Mode.forDirs()))); err != nil {
		return nil, err
	}
	var err error
	if hasType(source, syscall.S_IFDIR) {
		err = stage(a.Name, func(temp string) error {
			if err := p.with(modeOf(0o700)).mkdirs(temp); err != nil {
				return err
			}
			if err := (treeCopy{owner: ownedBy(p)}).run(RealPath(a.Source), temp); err != nil {
				return err
			}
			_, err := p.enforce(temp, false)
			return err
		})
	} else if IsDir(a.Name) && !isLink(a.Name) {
		err = stage(a.Name, func(temp string) error { return putOver(temp, a.Source, p) })
	} else {
		err = putOver(a.Name, a.Source, p)
	}
	if err != nil {
		return nil, fmt.Errorf(`Failed to copy "%s" to "%s": %w`, a.Source, a.Name, err)
	}
	changes := value.DictOf(a.Name, a.Source)
	if !a.Preserve {
		changes.Update(p.compare(&syscall.Stat_t{Mode: source.Mode, Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())}))
	}
	return changes, nil
}

// putOver copies a file to path, in place of a link that may be there.
func putOver(path, from string, p perms) error {
	opts := p.options()
	opts.NoFollow = true
	_, err := put(path, fileContent(from), opts)
	return err
}

func prepareParent(path string, makedirs bool, p perms) error {
	dir := dirname(strings.TrimRight(path, "/"))
	if !makedirs && !IsDir(dir) {
		return fmt.Errorf("The target directory %s is not present", dir)
	}
	return p.mkdirs(dir)
}

type renameArgs struct {
	Name     string `salt:"name,required" doc:"The new absolute path."`
	Source   string `salt:"source,required" doc:"What to move."`
	Force    bool   `salt:"force" doc:"Replace what exists."`
	Makedirs bool   `salt:"makedirs" doc:"Create missing parent directories."`
}

func expandVars(path string) string {
	return os.Expand(path, func(name string) string {
		if text, ok := os.LookupEnv(name); ok {
			return text
		}
		if strings.Contains(path, "${"+name+"}") {
			return "${" + name + "}"
		}
		return "$" + name
	})
}

func renameState(ctx context.Context, _ fn.Call, a renameArgs) (plan state.Plan, err error) {
	if a.Name, err = stateName(ctx, "file.rename", expandVars(a.Name)); err != nil {
		return plan, err
	}
	if a.Source = expand(ctx, expandVars(a.Source)); !lexists(a.Source) {
		return state.Unchanged(`Source file "%s" has already been moved out of place`, a.Source), nil
	}
	if lexists(a.Name) && !a.Force {
		return state.Unchanged(`The target file "%s" exists and will not be overwritten`, a.Name), nil
	}
	plan.Comment = fmt.Sprintf(`File "%s" is set to be moved to "%s"`, a.Source, a.Name)
	plan.Apply = func(context.Context) (state.Done, error) {
		if err := prepareParent(a.Name, a.Makedirs, anyPerms); err != nil {
			return state.Done{}, err
		}
		if err := moveOver(a.Source, a.Name); err != nil {
			return state.Done{}, fmt.Errorf(`Failed to move "%s" to "%s": %w`, a.Source, a.Name, err)
		}
		return state.Done{Comment: fmt.Sprintf(`Moved "%s" to "%s"`, a.Source, a.Name), Changes: value.DictOf(a.Name, a.Source)}, nil
	}
	return plan, nil
}
