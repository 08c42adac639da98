package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

type directoryArgs struct {
	Name string `salt:"name,required" doc:"The directory's absolute path."`
	Ownership
	Recurse  any  `salt:"recurse" doc:"What applies below too: user, group, mode; also ignore_files, ignore_dirs, silent."`
	MaxDepth *int `salt:"max_depth" doc:"How many levels recurse goes down."`
	DirMode  Mode `salt:"dir_mode"`
	Mode     Mode `salt:"mode" doc:"Another name for dir_mode."`
	FileMode Mode `salt:"file_mode" doc:"The mode that recurse gives files."`
	Makedirs bool `salt:"makedirs" doc:"Create missing parent directories."`
	cleaning
	FollowSymlinks bool   `salt:"follow_symlinks" doc:"Change what links name instead of the links."`
	Force          bool   `salt:"force" doc:"Replace a file or link that is in the way."`
	Backupname     string `salt:"backupname" doc:"Move what is in the way to this path."`
	AllowSymlink   bool   `salt:"allow_symlink" default:"True" doc:"Accept a link to a directory."`
	ChildrenOnly   bool   `salt:"children_only" doc:"Leave the directory's own owner and mode alone."`
}

// recursion is the set of words in the recurse argument.
type recursion map[string]bool

func parseRecursion(v any) (recursion, error) {
	list, ok := v.(*value.List)
	if !ok && value.Truth(v) {
		return nil, errors.New(`"recurse" must be formed as a list of strings`)
	}
	known, words := []string{"user", "group", "mode", "ignore_files", "ignore_dirs", "silent"}, recursion{}
	for _, word := range list.Strings() {
		if words[word] = true; !slices.Contains(known, word) {
			return nil, fmt.Errorf(`Types for "recurse" limited to "%s".`, strings.Join(known, `", "`))
		}
	}
	if words["ignore_files"] && words["ignore_dirs"] {
		return nil, errors.New(`Must not specify "recurse" options "ignore_files" and "ignore_dirs" at the same time.`)
	}
	return words, nil
}

// limit keeps the parts of p that apply to what is inside the directory.
func (r recursion) limit(p perms) perms {
	if !r["user"] {
		p.uid = noID
	}
	if !r["group"] {
		p.gid = noID
	}
	if !r["mode"] {
		p.mode = Mode{}
	}
	return p
}

// directoryWork is what one file.directory has found to do.
type directoryWork struct {
	directoryArgs
	perms     perms
	recursion recursion
	// changes has an entry for each path, and wrong the permissions to enforce on those inside.
	changes *value.Dict
	wrong   []wrongPerms
	extra   []string
}

type wrongPerms struct {
	path string
	want perms
}

func (m *Module) directory(ctx context.Context, call fn.Call, a directoryArgs) (plan state.Plan, err error) {
	if a.MaxDepth != nil && a.Clean {
		return plan, errors.New("Cannot specify both max_depth and clean")
	}
	d := &directoryWork{directoryArgs: a, changes: value.NewDict(0)}
	if d.perms, err = a.perms(ctx, call, cmp.Or(a.DirMode, a.Mode)); err != nil {
		return plan, err
	}
	if d.Name, err = stateName(ctx, "file.directory", a.Name); err != nil {
		return plan, err
	}
	if d.Name != "/" {
		d.Name = strings.TrimSuffix(d.Name, "/")
	}
	if d.recursion, err = parseRecursion(a.Recurse); err != nil {
		return plan, err
	}
	if IsFile(d.Name) || (!a.AllowSymlink || a.Force) && isLink(d.Name) {
		return d.planReplacement()
	}
	if a.Clean || a.FollowSymlinks || len(d.recursion) > 0 {
		if err := CheckLinks(ctx, d.Name); err != nil {
			return plan, err
		}
	}
	if a.Clean {
		if d.extra, err = m.unwanted(ctx, call, d.Name, a.cleaning, nil); err != nil {
			return plan, err
		}
	}
	if d.inspect(); d.changes.Len() == 0 {
		return state.Unchanged("The directory %s is in the correct state", d.Name), nil
	}
	plan = state.Plan{Changes: d.changes, Apply: d.apply}
	if call.Test {
		plan.Comment = listChanges(d.changes)
	}
	return plan, nil
}

func listChanges(changes *value.Dict) string {
	var text strings.Builder
	text.WriteString("The following files will be changed:\n")
	for path := range changes.Named() {
		for key, change := range changes.Dict(path).Named() {
			fmt.Fprintf(&text, "%s: %s - %s\n", path, key, value.Str(change))
		}
	}
	return text.String()
}

func newDirectory() *value.Dict { return value.DictOf("directory", "new") }

func (d *directoryWork) inspect() {
	if !IsDir(d.Name) {
		d.changes.Set(d.Name, newDirectory())
		return
	}
	if len(d.recursion) > 0 {
		d.inspectInside()
	}
	if st, err := stat(d.Name, d.FollowSymlinks); err == nil && !d.ChildrenOnly && d.perms.compare(st) != nil {
		d.changes.Set(d.Name, d.perms.compare(st))
	}
	for _, path := range d.extra {
		d.changes.Set(path, value.DictOf("removed", "Removed due to clean"))
	}
}

func (d *directoryWork) inspectInside() {
	depth := -1
	if d.MaxDepth != nil {
		depth = max(*d.MaxDepth, 0)
	}
	check := func(paths []string, want perms) {
		for _, path := range paths {
			if st, err := stat(path, d.FollowSymlinks); err == nil && want.compare(st) != nil {
				d.changes.Set(path, want.compare(st))
				d.wrong = append(d.wrong, wrongPerms{path, want})
			}
		}
	}
	for _, level := range walk(d.Name, depth) {
		if !d.recursion["ignore_files"] {
			check(level.files, d.recursion.limit(d.perms.with(cmp.Or(d.FileMode, d.perms.mode))))
		}
		if !d.recursion["ignore_dirs"] {
			check(level.dirs, d.recursion.limit(d.perms))
		}
	}
}

// planReplacement deals with a file or link that is where the directory should be.
func (d *directoryWork) planReplacement() (plan state.Plan, _ error) {
	kind, makeWay := "Symlink", func() error { return os.Remove(d.Name) }
	if IsFile(d.Name) {
		kind = "File"
	}
	forecast := value.NewDict(2)
	switch {
	case d.Backupname != "":
		if lexists(d.Backupname) && !d.Force {
			return plan, fmt.Errorf("File exists where the backup target %s should go", d.Backupname)
		} else if lexists(d.Backupname) {
			forecast.Set("forced", "Existing file at backup path "+d.Backupname+" would be removed")
		}
		forecast.Set("backup", d.Name+" would be renamed to "+d.Backupname)
		plan.Comment = d.Name + " would be backed up and replaced with a new directory"
		makeWay = func() error { return moveOver(d.Name, d.Backupname) }
	case !d.Force:
		return plan, fmt.Errorf("Specified location %s exists and is a %s", d.Name, strings.ToLower(kind))
	default:
		forecast.Set("forced", kind+" would be forcibly replaced")
		d.changes.Set("forced", kind+" was forcibly replaced")
		plan.Comment = listChanges(value.DictOf(d.Name, newDirectory()))
	}
	forecast.Set(d.Name, newDirectory())
	plan.Changes = forecast
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		if err := makeWay(); err != nil {
			return state.Done{}, OSError(err, d.Name)
		}
		d.inspect()
		return d.apply(ctx)
	}
	return plan, nil
}

func (d *directoryWork) apply(context.Context) (state.Done, error) {
	done := state.Done{Changes: d.changes}
	if !IsDir(d.Name) {
		if !d.Makedirs && !IsDir(dirname(d.Name)) {
			return done, fmt.Errorf("No directory to create %s in", d.Name)
		}
		if err := d.perms.mkdirs(d.Name); err != nil {
			return state.Done{}, fmt.Errorf("Failed to create directory %s: %w", d.Name, err)
		}
		return done, nil
	}
	done.Comment = "Directory " + d.Name + " updated"
	if d.ChildrenOnly {
		done.Comment = "Directory " + d.Name + "/* updated"
	} else {
		changed, err := d.perms.enforce(d.Name, d.FollowSymlinks)
		if done.Changes.Update(changed); err != nil {
			return done, err
		}
	}
	failures := d.enforceInside(&done)
	if len(d.extra) > 0 {
		removed, err := removeAll(d.extra)
		if done.Changes.Set("removed", value.ListFrom(removed)); err != nil {
			return done, err
		}
		if !done.Failed {
			done.Comment = "Files cleaned from directory " + d.Name
		}
	}
	if failures != "" {
		done.Failed, done.Comment = true, done.Comment+"\n\nThe following errors were encountered:\n"+failures
	}
	return done, nil
}

func (d *directoryWork) enforceInside(done *state.Done) (failures string) {
	const unspecified = " not specified, but configured as a target for recursive ownership management"
	if d.recursion["group"] && d.perms.gid == noID {
		done.Failed, done.Comment = true, "group"+unspecified
	} else if d.recursion["user"] && d.perms.uid == noID {
		done.Failed, done.Comment = true, "user"+unspecified
	}
	if d.recursion["silent"] {
		done.Changes = value.DictOf("recursion", "Changes silenced")
	}
	var text strings.Builder
	for _, wrong := range d.wrong {
		changed, err := wrong.want.enforce(wrong.path, d.FollowSymlinks)
		if done.Changes.Update(changed); err != nil && lexists(wrong.path) {
			text.WriteString("\n- " + err.Error())
		}
	}
	return text.String()
}
