package file

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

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
