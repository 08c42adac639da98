package file

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

type nameArgs struct {
	Name string `salt:"name,required" doc:"The absolute path."`
}

func absent(ctx context.Context, _ fn.Call, a nameArgs) (state.Plan, error) {
	name, err := stateName(ctx, "file.absent", a.Name)
	if err != nil {
		return state.Plan{}, err
	}
	path, kind, noun := filepath.Clean(name), "File", "file"
	switch {
	case path == "/":
		return state.Plan{}, remove(path)
	case !lexists(name):
		return state.Unchanged("File %s is not present", name), nil
	case IsDir(name) && !isLink(path):
		kind, noun = "Directory", "directory"
	}
	changes := value.DictOf("removed", name)
	return state.Plan{Comment: kind + " " + name + " is set for removal", Changes: changes, Apply: func(context.Context) (state.Done, error) {
		if err := remove(name); err != nil {
			return state.Done{}, err
		}
		return state.Done{Comment: "Removed " + noun + " " + name, Changes: changes}, nil
	}}, nil
}

func existsState(ctx context.Context, _ fn.Call, a nameArgs) (state.Plan, error) {
	name := expand(ctx, a.Name)
	if !Exists(name) {
		return state.Plan{}, fmt.Errorf("Specified path %s does not exist", name)
	}
	return state.Unchanged("Path %s exists", name), nil
}

func missing(ctx context.Context, _ fn.Call, a nameArgs) (state.Plan, error) {
	name := expand(ctx, a.Name)
	if Exists(name) {
		return state.Plan{}, fmt.Errorf("Specified path %s exists", name)
	}
	return state.Unchanged("Path %s is missing", name), nil
}

type touchArgs struct {
	Name  string   `salt:"name,required" doc:"The absolute path."`
	Atime *float64 `salt:"atime" doc:"The access time in seconds since 1970; by default now."`
	Mtime *float64 `salt:"mtime" doc:"The modification time; by default now."`
}

func (a touchArgs) touch() error {
	if !Exists(a.Name) {
		file, err := os.OpenFile(a.Name, os.O_WRONLY|os.O_CREATE, 0o666)
		if err != nil {
			return OSError(err, a.Name)
		}
		defer file.Close()
	}
	spec := func(seconds *float64) unix.Timespec {
		if seconds == nil {
			return unix.Timespec{Nsec: unix.UTIME_NOW}
		}
		whole := int64(*seconds)
		return unix.NsecToTimespec(whole*int64(time.Second) + int64((*seconds-float64(whole))*1e9))
	}
	return OSError(unix.UtimesNano(a.Name, []unix.Timespec{spec(a.Atime), spec(a.Mtime)}), a.Name)
}

type touchStateArgs struct {
	touchArgs
	Makedirs bool `salt:"makedirs" doc:"Create missing parent directories."`
}

func touchState(ctx context.Context, call fn.Call, a touchStateArgs) (plan state.Plan, err error) {
	if a.Name, err = followedName(ctx, "file.touch", a.Name); err != nil {
		return plan, err
	}
	plan = state.Plan{Comment: "File " + a.Name + " is set to be created", Changes: value.DictOf("new", a.Name)}
	comment := "Created empty file " + a.Name
	if Exists(a.Name) {
		if call.Test && a.Atime == nil && a.Mtime == nil {
			plan.Comment = "File " + a.Name + " exists and has the correct times"
			return plan, nil
		}
		plan = state.Plan{Comment: "Times set to be updated on file " + a.Name, Changes: value.DictOf("touched", a.Name)}
		if comment = "Updated times on file " + a.Name; IsDir(a.Name) {
			comment = "Updated times on directory " + a.Name
		}
	}
	plan.Apply = func(context.Context) (state.Done, error) {
		if !a.Makedirs && !IsDir(dirname(a.Name)) {
			return state.Done{}, fmt.Errorf("Directory not present to touch file %s", a.Name)
		}
		if err := anyPerms.mkdirs(dirname(a.Name)); err != nil {
			return state.Done{}, err
		}
		if err := a.touch(); err != nil {
			return state.Done{}, err
		}
		return state.Done{Comment: comment, Changes: plan.Changes}, nil
	}
	return plan, nil
}
