package file

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/state"
	"brine/internal/value"
)

type recurseArgs struct {
	Name   string   `salt:"name,required" doc:"The directory's absolute path."`
	Source []string `salt:"source,required" doc:"A salt:// directory, or a list of which the first that exists is used."`
	Ownership
	cleaning
	DirMode       Mode     `salt:"dir_mode"`
	FileMode      Mode     `salt:"file_mode" doc:"The files' mode, or keep for that of each source."`
	SymMode       Mode     `salt:"sym_mode" doc:"The mode of directories made for links."`
	IncludeEmpty  bool     `salt:"include_empty" doc:"Create empty directories too."`
	Include       Patterns `salt:"include_pat" doc:"Copy only these relative paths: globs, or regular expressions after E@."`
	MaxDepth      *int     `salt:"maxdepth" doc:"How many levels of directories to copy."`
	KeepSymlinks  bool     `salt:"keep_symlinks" doc:"Copy links as links."`
	ForceSymlinks bool     `salt:"force_symlinks" doc:"Replace what is in the way of a link."`
	Merge         bool     `salt:"merge" doc:"Use every source, the first winning."`
	CheckCmd      any      `salt:"check_cmd" doc:"A command that must accept each new file."`
	Runas         string   `salt:"runas" doc:"The user that check_cmd runs as."`
	// Extra goes to the file.managed of each file.
	Extra *value.Dict `salt:",kwargs" doc:"Arguments of file.managed, such as template, context, defaults, replace and backup."`
}

const (
	// recurseWorkers overlap the waits for the master and the disk.
	recurseWorkers = 8
	// batchFrom is the number of files from which new ones share one wait for the disk.
	batchFrom = 200
)

func (m *Module) recurse(ctx context.Context, call fn.Call, a recurseArgs) (plan state.Plan, err error) {
	if a.Extra.Has("mode") {
		return plan, errors.New("'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.")
	}
	r := &copier{m: m, call: call, changes: value.NewDict(0)}
	if r.dirPerms, err = a.perms(ctx, call, a.DirMode); err != nil {
		return plan, err
	}
	if a.Name, err = followedName(ctx, "file.recurse", a.Name); err != nil {
		return plan, err
	}
	if r.tree, err = m.listTree(ctx, call, a); err != nil {
		return plan, fmt.Errorf("Recurse failed: %w", err)
	}
	if !IsDir(a.Name) && Exists(a.Name) {
		return plan, fmt.Errorf("The path %s exists and is not a directory", a.Name)
	}
	if !call.Test {
		return state.Plan{Apply: r.run}, nil
	}
	done, err := r.run(ctx)
	return state.Plan{Comment: done.Comment, Changes: done.Changes, Failed: done.Failed, Undecided: done.Undecided}, err
}

// copier runs the states that one file.recurse consists of, and gathers their results.
type copier struct {
	*tree
	m        *Module
	call     fn.Call
	dirPerms perms

	changes           *value.Dict
	comments          []string
	failed, undecided bool
}

// settle carries out the plan of a state within a state, as the engine would.
func settle(ctx context.Context, call fn.Call, plan state.Plan, err error) state.Done {
	done := state.Done{Comment: plan.Comment, Changes: plan.Changes, Failed: plan.Failed, Undecided: plan.Apply != nil}
	if err == nil && plan.Apply != nil && !plan.Failed && !call.Test {
		done, err = plan.Apply(ctx)
	}
	if err != nil {
		done.Comment, done.Failed = err.Error(), true
	}
	return done
}

func (r *copier) note(path string, done state.Done) {
	r.failed, r.undecided = r.failed || done.Failed, r.undecided || done.Undecided
	if (done.Failed || done.Undecided) && done.Comment != "" {
		r.comments = append(r.comments, "#### "+path+" ####\n"+done.Comment)
	}
	if done.Changes.Len() > 0 {
		r.changes.Set(path, done.Changes)
	}
}

func (r *copier) run(ctx context.Context) (state.Done, error) {
	a := r.args
	if !r.call.Test {
		if err := r.dirPerms.mkdirs(a.Name); err != nil {
			return state.Done{}, err
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(r.dirs)) {
		r.note(dir, r.copyDir(ctx, dir))
	}
	if err := r.copyFiles(ctx); err != nil {
		return state.Done{Changes: r.changes}, err
	}
	for _, link := range slices.Sorted(maps.Keys(r.links)) {
		plan, err := symlink(ctx, r.call, symlinkArgs{Name: link, Target: r.links[link], Makedirs: true, Force: a.ForceSymlinks,
			Ownership: a.Ownership, Mode: a.SymMode})
		r.note(link, settle(ctx, r.call, plan, err))
	}
	if err := r.clean(ctx); err != nil {
		return state.Done{Changes: r.changes}, err
	}
	done := state.Done{Comment: strings.TrimSpace(strings.Join(r.comments, "\n\n")), Changes: r.changes, Failed: r.failed, Undecided: r.undecided && !r.failed}
	if r.changes.Len() == 0 && !r.failed && !r.undecided {
		done.Comment = "The directory " + a.Name + " is in the correct state"
	} else if done.Comment == "" {
		done.Comment = "Recursively updated " + a.Name
	}
	return done, nil
}

// makeWay removes something of the wrong kind. It returns a result if the state for path cannot go on.
func (r *copier) makeWay(path, forecast string) *state.Done {
	if r.call.Test {
		return &state.Done{Comment: forecast, Undecided: true}
	}
	if err := remove(path); err != nil {
		return &state.Done{Comment: err.Error(), Failed: true}
	}
	return nil
}

func (r *copier) copyDir(ctx context.Context, dir string) state.Done {
	if r.args.Clean && Exists(dir) && !IsDir(dir) {
		if done := r.makeWay(dir, "Replacing "+dir+" with a directory"); done != nil {
			return *done
		}
	}
	plan, err := r.m.directory(ctx, r.call, directoryArgs{Name: dir, Ownership: r.args.Ownership, DirMode: r.args.DirMode, Makedirs: true, AllowSymlink: true})
	return settle(ctx, r.call, plan, err)
}

func (r *copier) copyFiles(ctx context.Context) error {
	var each managedArgs
	given := r.args.Extra.Copy()
	given.Update(value.DictOf("name", r.args.Name, "makedirs", true, "check_cmd", r.args.CheckCmd))
	if err := bind.Args(&each, nil, given); err != nil {
		return err
	}
	each.Ownership, each.Mode, each.Runas = r.args.Ownership, r.args.FileMode, r.args.Runas
	paths := slices.Sorted(maps.Keys(r.files))
	results, batched := make([]state.Done, len(paths)), len(paths) >= batchFrom
	workers := recurseWorkers
	if each.Engine != "" || each.CheckCmd != nil || state.HasUmask(ctx) {
		workers = 1 // templates share the pillar, and may change it
	}
	copyShare := func(share int) {
		for i := share * len(paths) / workers; i < (share+1)*len(paths)/workers && ctx.Err() == nil; i++ {
			results[i] = r.copyFile(ctx, paths[i], each, batched)
		}
	}
	var others sync.WaitGroup
	for share := 1; share < workers; share++ {
		others.Go(func() { copyShare(share) })
	}
	copyShare(0)
	others.Wait()
	err := ctx.Err()
	for i, path := range paths {
		r.note(path, results[i])
	}
	if err == nil && batched && r.changes.Len() > 0 && !r.call.Test {
		err = atomicfile.SyncFilesystems(slices.Collect(maps.Keys(r.dirs)))
	}
	return err
}

func (r *copier) copyFile(ctx context.Context, path string, a managedArgs, batched bool) state.Done {
	if r.args.Clean && a.Replace && IsDir(path) {
		if done := r.makeWay(path, "Replacing directory "+path+" with a file"); done != nil {
			return *done
		}
	}
	a.Name, a.From = path, r.files[path].URL()+"?saltenv="+r.files[path].Saltenv
	plan, err := r.m.planManaged(ctx, r.call, a, batched)
	return settle(ctx, r.call, plan, err)
}

func (r *copier) clean(ctx context.Context) error {
	if !r.args.Clean {
		return nil
	}
	extra, err := r.m.unwanted(ctx, r.call, r.args.Name, r.args.cleaning, r.paths())
	if err != nil || len(extra) == 0 {
		return err
	}
	if r.call.Test {
		r.note("removed", state.Done{Comment: strings.Join(extra, "\n"), Undecided: true})
		return nil
	}
	removed, err := removeAll(extra)
	r.changes.Set("removed", value.ListFrom(removed))
	return err
}
