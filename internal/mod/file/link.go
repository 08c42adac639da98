package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// placeLink makes a link beside path and renames it over what is there, so that path never vanishes.
func placeLink(link func(target, path string) error, target, path string) error {
	temp := TempName(dirname(path))
	if err := link(target, temp); err != nil {
		return OSError(err, path)
	}
	defer os.Remove(temp) // still there if the rename failed, or both were one file
	return OSError(syscall.Rename(temp, path), path)
}

type symlinkArgs struct {
	Name       string `salt:"name,required" doc:"The link's absolute path."`
	Target     string `salt:"target,required" doc:"What the link names."`
	Force      bool   `salt:"force" doc:"Replace a file or an empty directory that is in the way."`
	Backupname string `salt:"backupname" doc:"Move what is in the way to this path or file name."`
	Makedirs   bool   `salt:"makedirs" doc:"Create missing parent directories."`
	Ownership
	Mode           Mode `salt:"mode" doc:"The mode of directories that makedirs creates."`
	Atomic         bool `salt:"atomic" doc:"Replace a file that is in the way."`
	NoCopy         bool `salt:"disallow_copy_and_unlink" doc:"Fail if backupname is on another file system."`
	Inherit        bool `salt:"inherit_user_and_group" doc:"Keep the owner of an existing link."`
	FollowSymlinks bool `salt:"follow_symlinks" doc:"Has no effect."`
}

func symlink(ctx context.Context, call fn.Call, a symlinkArgs) (plan state.Plan, err error) {
	if a.Name, err = stateName(ctx, "file.symlink", a.Name); err != nil {
		return plan, err
	}
	old, _ := stat(a.Name, false) // nil when there is nothing
	current, notLink := os.Readlink(a.Name)
	if a.Inherit && notLink == nil {
		a.User, a.Group = cmp.Or(a.User, a.Owner, userOf(ctx, old.Uid)), cmp.Or(a.Group, groupOf(ctx, old.Gid))
	}
	a.Ownership = a.orOurs(ctx)
	if err := a.Check(ctx); err != nil {
		return plan, err
	}
	p := permsOf(ctx, a.User, a.Group, a.Mode)
	plan.Apply = func(context.Context) (state.Done, error) { return a.create(p) }
	switch {
	case old == nil:
		plan.Comment, plan.Changes = fmt.Sprintf("Symlink %s to %s is set for creation", a.Name, a.Target), value.DictOf("new", a.Name)
		if dir := dirname(a.Name); !IsDir(dir) && a.Makedirs {
			plan.Comment += "\n" + dir + " will be created"
		} else if !IsDir(dir) {
			plan.Comment += "\nDirectory " + dir + " for symlink is not present"
		}
	case notLink == nil && filepath.Clean(current) == filepath.Clean(a.Target):
		return a.planOwner(ctx, call, p, old), nil
	case notLink == nil:
		plan.Comment, plan.Changes = fmt.Sprintf("Link %s target is set to be changed to %s", a.Name, a.Target), value.DictOf("change", a.Name)
	case a.Force || a.Atomic || a.Backupname != "":
		plan.Comment = fmt.Sprintf("The file or directory %s is set for removal to make way for a new symlink targeting %s", a.Name, a.Target)
	case call.Test:
		return state.Plan{}, fmt.Errorf("File or directory exists where the symlink %s should be. Did you mean to use force?", a.Name)
	default:
		kind := cmp.Or(map[uint32]string{syscall.S_IFREG: "File", syscall.S_IFDIR: "Directory"}[old.Mode&syscall.S_IFMT], "File system entry")
		return state.Plan{}, fmt.Errorf("%s exists where the symlink %s should be", kind, a.Name)
	}
	return plan, nil
}

func (a symlinkArgs) planOwner(ctx context.Context, call fn.Call, p perms, old *syscall.Stat_t) state.Plan {
	want := p.user.String() + ":" + p.group.String()
	if p.compare(old) == nil && call.Test {
		return state.Unchanged("The symlink %s is present", a.Name)
	} else if p.compare(old) == nil {
		return state.Unchanged("Symlink %s is present and owned by %s", a.Name, want)
	}
	have := userOf(ctx, old.Uid).String() + ":" + groupOf(ctx, old.Gid).String()
	return state.Plan{
		Comment: fmt.Sprintf("The symlink %s is present, but the ownership of the symlink would be changed from %s to %s", a.Name, have, want),
		Changes: value.DictOf("ownership", have),
		Apply: func(context.Context) (state.Done, error) {
			if p.chown(a.Name, false) != nil {
				return state.Done{}, fmt.Errorf("Failed to set ownership of symlink %s to %s", a.Name, want)
			}
			return state.Done{Comment: fmt.Sprintf("Set ownership of symlink %s to %s", a.Name, want), Changes: value.DictOf("ownership", want)}, nil
		},
	}
}

func (a symlinkArgs) create(p perms) (done state.Done, _ error) {
	if dir := dirname(a.Name); !a.Makedirs && !IsDir(dir) {
		return done, fmt.Errorf("Directory %s for symlink is not present", dir)
	} else if err := p.mkdirs(dir); err != nil {
		return done, err
	}
	if a.Backupname != "" && lexists(a.Name) && !isLink(a.Name) {
		if err := a.backUp(); err != nil {
			return done, err
		}
	}
	if a.Force {
		_ = syscall.Rmdir(a.Name) // anything but an empty directory stays, and the rename deals with it
	}
	if err := placeLink(os.Symlink, a.Target, a.Name); err != nil {
		return done, fmt.Errorf("Unable to create new symlink %s -> %s: %w", a.Name, a.Target, err)
	}
	done = state.Done{Comment: fmt.Sprintf("Created new symlink %s -> %s", a.Name, a.Target), Changes: value.DictOf("new", a.Name)}
	if _, err := p.enforce(a.Name, false); err != nil {
		return done, fmt.Errorf("%s, but was unable to set ownership to %s:%s", done.Comment, p.user, p.group)
	}
	return done, nil
}

func (a symlinkArgs) backUp() error {
	backup := a.Backupname
	if !filepath.IsAbs(backup) && backup != basename(backup) {
		return fmt.Errorf("Backupname must be an absolute path or a file name: %s", backup)
	}
	if backup = join(filepath.Dir(filepath.Clean(a.Name)), backup); lexists(backup) && !a.Force {
		return fmt.Errorf("Symlink & backup dest exists and Force not set. %s -> %s - backup: %s", a.Name, a.Target, backup)
	}
	err := errors.New("the backup would be on another file system")
	from, fromErr := stat(a.Name, false)
	to, toErr := stat(dirname(backup), true)
	if !a.NoCopy || fromErr != nil || toErr != nil || from.Dev == to.Dev {
		err = moveOver(a.Name, backup)
	}
	if err != nil {
		return fmt.Errorf("Unable to rename %s to backup %s -> : %w", a.Name, backup, err)
	}
	return nil
}
