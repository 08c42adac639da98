package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/render"
	"brine/internal/state"
	"brine/internal/value"
)

// writing holds the arguments that say how a whole file is put in place.
type writing struct {
	Makedirs       bool     `salt:"makedirs" doc:"Create missing parent directories."`
	Backup         string   `salt:"backup" doc:"minion keeps the old file in the cache directory."`
	ShowChanges    bool     `salt:"show_changes" default:"True" doc:"Put a diff in the changes."`
	Create         bool     `salt:"create" default:"True" doc:"False leaves a missing file missing."`
	CheckCmd       []string `salt:"check_cmd" doc:"A command that must accept the new file, whose path is appended."`
	Runas          string   `salt:"runas" doc:"The user that check_cmd runs as."`
	TmpDir         string   `salt:"tmp_dir" doc:"Where the file for check_cmd is written."`
	TmpExt         string   `salt:"tmp_ext" doc:"The suffix of the file for check_cmd."`
	Encoding       Encoding `salt:"encoding" doc:"The encoding in which contents are written."`
	EncodingErrors string   `salt:"encoding_errors" default:"strict" doc:"strict, ignore, replace, xmlcharrefreplace or backslashreplace."`
}

// Signed holds the arguments that ask for a signature to be checked.
type Signed struct {
	Signature     bind.Unsupported `salt:"signature"`
	SourceHashSig bind.Unsupported `salt:"source_hash_sig"`
}

type inlineContents struct {
	Contents   any    `salt:"contents" doc:"The file's text, or a list of lines."`
	Pillar     any    `salt:"contents_pillar" doc:"The pillar key, or keys, that hold the text."`
	Grains     any    `salt:"contents_grains" doc:"The grain, or grains, that hold the text."`
	Newline    bool   `salt:"contents_newline" default:"True" doc:"End the text with a newline."`
	Delimiter  string `salt:"contents_delimiter" default:":" doc:"What separates the parts of a key."`
	AllowEmpty bool   `salt:"allow_empty" default:"True" doc:"False refuses empty contents."`
}

type managedArgs struct {
	Name string `salt:"name,required" doc:"The file's absolute path."`
	Source
	KeepSource bool `salt:"keep_source" default:"True" doc:"Keep the source in the minion's cache."`
	Ownership
	Mode    Mode    `salt:"mode" doc:"The file's mode, or keep for that of the source."`
	DirMode Mode    `salt:"dir_mode" doc:"The mode of directories that makedirs creates."`
	Attrs   *string `salt:"attrs" doc:"The file's chattr attributes, such as i."`
	Template
	inlineContents
	writing
	tolerance
	Replace        bool             `salt:"replace" default:"True" doc:"False leaves the content of an existing file alone."`
	FollowSymlinks bool             `salt:"follow_symlinks" default:"True" doc:"False replaces a symlink instead of its target."`
	NewFileDiff    bool             `salt:"new_file_diff" doc:"Show a diff for a new file too."`
	SELinux        bind.Unsupported `salt:"selinux"`
	Signed
	Extra *value.Dict `salt:",kwargs" doc:"Further variables for the template."`
}

func (m *Module) managed(ctx context.Context, call fn.Call, a managedArgs) (state.Plan, error) {
	var warnings []string
	if a.Extra.Has("file_mode") {
		warnings = []string{"The 'file_mode' argument will be ignored.  Please use 'mode' instead to set file permissions."}
	}
	if a.Engine == "" && a.Extra.Len() > 0 {
		m.log.Warn("Ignoring unknown arguments of file.managed", "name", a.Name, "arguments", a.Extra.Keys().Strings())
	}
	plan, err := m.planManaged(ctx, call, a, false)
	plan.Warnings = warnings
	return plan, err
}

// planManaged is file.managed. If batched, the caller makes a new file durable.
func (m *Module) planManaged(ctx context.Context, call fn.Call, a managedArgs, batched bool) (state.Plan, error) {
	if a.Name == "" {
		return state.Plan{}, errors.New("Destination file name is required")
	}
	inline, err := m.inlineContent(ctx, call, a)
	if err != nil {
		return state.Plan{}, err
	}
	if name := expand(ctx, a.Name); !a.Create && !IsFile(name) {
		return state.Unchanged("File %s is not present and is not set for creation", name), nil
	}
	w := &write{m: m, writing: a.writing, content: inline, dirMode: a.DirMode, attrs: a.Attrs, follow: a.FollowSymlinks,
		newFileDiff: a.NewFileDiff, tolerance: a.tolerance, batched: batched}
	if w.perms, err = a.perms(ctx, call, a.Mode); err != nil {
		return state.Plan{}, err
	}
	if err := cmp.Or(w.aim(ctx, a.Name), a.check()); err != nil {
		return state.Plan{}, err
	}
	sourced := value.Truth(a.From)
	if w.old != nil && (!a.Replace || !sourced && inline == nil) {
		return w.planPermsOnly(call)
	}
	if _, listed := a.From.(*value.List); listed && !sourced {
		return state.Plan{}, w.unable(call, errNoSource)
	}
	if sourced {
		if err := m.loadSource(ctx, call, &a, w); err != nil {
			return state.Plan{}, w.unable(call, err)
		}
	}
	plan, err := w.plan(call)
	if err == nil && !w.stale && a.Engine == "" && sourced && w.content.sum.Hex != "" && isDownload(a.URL()) {
		return w.planPermsOnly(call)
	}
	if sourced && !a.KeepSource {
		plan = afterwards(plan, call, func() { m.files.Evict(a.URL(), saltenv(call)) })
	}
	return plan, err
}

// afterwards runs cleanup once the plan is carried out, or now if it never will be.
func afterwards(plan state.Plan, call fn.Call, cleanup func()) state.Plan {
	if apply := plan.Apply; apply == nil || call.Test {
		cleanup()
	} else {
		plan.Apply = func(ctx context.Context) (state.Done, error) {
			defer cleanup()
			return apply(ctx)
		}
	}
	return plan
}

func (m *Module) loadSource(ctx context.Context, call fn.Call, a *managedArgs, w *write) (err error) {
	if a.Source, err = m.Pick(ctx, call, a.Source); err != nil {
		return err
	}
	var sourceMode Mode
	if w.content, sourceMode, err = m.open(ctx, call, w.path, a.Source); err != nil {
		return &sourceError{err}
	}
	if w.sourced = true; a.Mode.keep {
		w.perms.mode = sourceMode
	}
	if a.Engine == "" {
		return nil
	}
	vars := value.DictOf("name", w.path, "source", a.URL(), "user", w.perms.user.given, "group", w.perms.group.given,
		"mode", a.Mode.value(), "attrs", bind.From(a.Attrs))
	vars.Update(a.Extra)
	if gathered := accumulatorsOf(call).forFile(w.path); gathered != nil {
		vars.Set("accumulator", gathered)
	}
	w.content, err = m.renderSource(ctx, call, a.Source, w.content, a.Engine, a.variables(vars))
	if _, inTemplate := errors.AsType[*render.Error](err); err != nil && !inTemplate {
		return &sourceError{err}
	}
	return err
}

// sourceError is a source that cannot be had, which a test run reports without a preface.
type sourceError struct{ error }

// aim sets the file to write, and notes what is there now.
func (w *write) aim(ctx context.Context, name string) (err error) {
	if w.path, err = stateName(ctx, "file.managed", name); err != nil {
		return err
	}
	w.old, _ = stat(w.path, false) // nil when there is nothing
	if w.old != nil && hasType(w.old, syscall.S_IFLNK) {
		refusal := CheckLinks(ctx, w.path)
		if w.planted = refusal != nil; w.planted && w.follow {
			return refusal
		}
		if w.old, _ = stat(w.path, w.follow); w.follow && w.old != nil && hasType(w.old, syscall.S_IFLNK) {
			w.old = nil // a dangling link, whose target is to be created
		}
	}
	if w.old != nil && !hasType(w.old, syscall.S_IFREG) && IsDir(w.path) {
		return fmt.Errorf("Specified target %s is a directory", w.path)
	}
	return nil
}
