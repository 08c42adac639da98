package file

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

type hardlinkArgs struct {
	Name     string `salt:"name,required" doc:"The link's absolute path."`
	Target   string `salt:"target,required" doc:"The absolute path of the file to link to."`
	Force    bool   `salt:"force" doc:"Replace a file that is in the way."`
	Makedirs bool   `salt:"makedirs" doc:"Create missing parent directories."`
	Ownership
	DirMode Mode `salt:"dir_mode" doc:"The mode of directories that makedirs creates."`
}

func hardlink(ctx context.Context, call fn.Call, a hardlinkArgs) (plan state.Plan, err error) {
	a.Ownership = a.orOurs(ctx)
	if a.Name, err = stateName(ctx, "file.hardlink", a.Name); err != nil {
		return plan, err
	}
	if err := cmp.Or(a.Check(ctx), a.checkEnds()); err != nil {
		return plan, err
	}
	old, _ := stat(a.Name, false) // nil when there is nothing
	target, _ := stat(a.Target, false)
	done := state.Done{Comment: fmt.Sprintf("Created new hard link %s -> %s", a.Name, a.Target), Changes: value.NewDict(2)}
	switch {
	case old == nil:
		plan.Comment, plan.Changes = fmt.Sprintf("Hard link %s to %s is set for creation", a.Name, a.Target), value.DictOf("new", a.Name)
	case target != nil && old.Dev == target.Dev && old.Ino == target.Ino && call.Test:
		return state.Unchanged("The hard link %s is presently targetting %s", a.Name, a.Target), nil
	case target != nil && old.Dev == target.Dev && old.Ino == target.Ino:
		return state.Unchanged("Target of hard link %s is already pointing to %s", a.Name, a.Target), nil
	case old.Nlink > 1:
		plan.Comment, plan.Changes = fmt.Sprintf("Link %s target is set to be changed to %s", a.Name, a.Target), value.DictOf("change", a.Name)
		done.Comment = fmt.Sprintf("Set target of hard link %s -> %s", a.Name, a.Target)
	case a.Force:
		plan.Comment = fmt.Sprintf("The file or directory %s is set for removal to make way for a new hard link targeting %s", a.Name, a.Target)
		done.Changes.Set("forced", "File for hard link was forcibly replaced")
	case call.Test:
		return plan, fmt.Errorf("File or directory exists where the hard link %s should be. Did you mean to use force?", a.Name)
	default:
		return plan, fmt.Errorf("File exists where the hard link %s should be", a.Name)
	}
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		if dir := dirname(a.Name); !a.Makedirs && !IsDir(dir) {
			return state.Done{}, fmt.Errorf("Directory %s for hard link is not present", dir)
		} else if err := permsOf(ctx, a.User, a.Group, a.DirMode).mkdirs(dir); err != nil {
			return state.Done{}, err
		}
		if err := placeLink(os.Link, a.Target, a.Name); err != nil {
			return state.Done{}, fmt.Errorf("Unable to create new hard link %s -> %s: %w", a.Name, a.Target, err)
		}
		done.Changes.Set("new", a.Name)
		return done, nil
	}
	return plan, nil
}

func (a hardlinkArgs) checkEnds() error {
	switch {
	case !filepath.IsAbs(a.Target):
		return fmt.Errorf("Specified target %s is not an absolute path", a.Target)
	case !Exists(a.Target):
		return fmt.Errorf("Target %s for hard link does not exist", a.Target)
	case IsDir(a.Name):
		return fmt.Errorf("Unable to hard link to directory %s", a.Name)
	case IsDir(a.Target):
		return fmt.Errorf("Unable to hard link from directory %s", a.Target)
	}
	return nil
}
