package file

import (
	"cmp"
	"context"
	"strings"

	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/state"
	"brine/internal/value"
)

type substitution struct {
	Pattern         string        `salt:"pattern,required" doc:"A Python regular expression."`
	Repl            any           `salt:"repl,required" doc:"The replacement, which may name groups."`
	Count           int           `salt:"count" doc:"The most matches to replace; 0 is all."`
	Flags           pattern.Flags `salt:"flags" default:"8" doc:"Flags such as IGNORECASE; by default MULTILINE."`
	Bufsize         any           `salt:"bufsize" doc:"Has no effect."`
	Append          bool          `salt:"append_if_not_found"`
	Prepend         bool          `salt:"prepend_if_not_found"`
	NotFoundContent *string       `salt:"not_found_content" doc:"What is added when nothing matches; by default repl."`
	Backup          suffix        `salt:"backup" default:".bak" doc:"The suffix of a copy of the old file, or False."`
}

type replaceOptions struct {
	ShowChanges      bool     `salt:"show_changes" default:"True" doc:"Give a diff."`
	IgnoreIfMissing  bool     `salt:"ignore_if_missing" doc:"A missing file is no error."`
	BackslashLiteral bool     `salt:"backslash_literal" doc:"Take repl as plain text."`
	Encoding         Encoding `salt:"encoding" doc:"The file's encoding."`
}

type replaceArgs struct {
	Path string `salt:"path,required"`
	substitution
	DryRun     bool `salt:"dry_run" doc:"Change nothing."`
	SearchOnly bool `salt:"search_only" doc:"Only say whether the pattern matches."`
	replaceOptions
	PreserveInode any `salt:"preserve_inode" doc:"Has no effect: the file is replaced atomically."`
}

func (s substitution) edit(ctx context.Context, path string, opts replaceOptions) (*edit, error) {
	e, err := openEdit(ctx, path, opts.Encoding)
	if err != nil {
		return nil, err
	}
	if s.Append && s.Prepend {
		return nil, fn.Invalidf("Only one of append and prepend_if_not_found is permitted")
	}
	re, err := pattern.Compile(s.Pattern, opts.Encoding.flags(s.Flags))
	if err != nil {
		return nil, err
	}
	repl, matches := value.Str(s.Repl), 0
	if e.backup = s.Backup; opts.BackslashLiteral {
		repl = strings.ReplaceAll(repl, `\`, `\\`)
	}
	if s.Count >= 0 { // as in Python, a negative count replaces nothing
		e.after, matches, err = re.Sub(e.before, repl, s.Count)
	}
	if err != nil || matches > 0 || !s.Append && !s.Prepend {
		return e, err
	}
	added := *cmp.Or(s.NotFoundContent, new(value.Str(s.Repl)))
	present, err := search("^"+pattern.Escape(added)+`\r?$`, s.Flags, e.before)
	if present || err != nil {
		return e, err
	}
	if e.after = added + "\n" + e.before; s.Append {
		e.after = withFinalNewline(e.before, "\n") + added + "\n"
	}
	return e, nil
}

func replace(ctx context.Context, call fn.Call, a replaceArgs) (any, error) {
	if a.IgnoreIfMissing && !Exists(expand(ctx, a.Path)) {
		return false, nil
	}
	if a.SearchOnly && (a.Append || a.Prepend) {
		return nil, fn.Invalidf("search_only cannot be used with append/prepend_if_not_found")
	} else if a.SearchOnly {
		return searchFile(ctx, call, searchArgs{Path: a.Path, Pattern: a.Pattern, Flags: a.Flags, Encoding: a.Encoding})
	}
	e, err := a.edit(ctx, a.Path, a.replaceOptions)
	if err != nil {
		return nil, err
	}
	if !a.DryRun {
		err = e.commitThroughLink()
	}
	return e.shown(a.ShowChanges), err
}

func (e *edit) commitThroughLink() error {
	if err := e.commit(); err != nil {
		return err
	}
	return e.linkBackup()
}

type replaceStateArgs struct {
	Name string `salt:"name,required" doc:"The file's absolute path."`
	substitution
	replaceOptions
}

func replaceState(ctx context.Context, _ fn.Call, a replaceStateArgs) (state.Plan, error) {
	name, err := existingName(ctx, "file.replace", a.Name)
	if err != nil && name != "" && a.IgnoreIfMissing {
		return planEdit(false, nil, "", nil), nil
	} else if err != nil {
		return state.Plan{}, err
	}
	e, err := a.edit(ctx, name, a.replaceOptions)
	if err != nil {
		return state.Plan{}, err
	}
	return planEdit(e.changed(), e.shown(a.ShowChanges), "Changes would have been made", e.commitThroughLink), nil
}

type searchArgs struct {
	Path            string        `salt:"path,required"`
	Pattern         string        `salt:"pattern,required" doc:"A Python regular expression."`
	Flags           pattern.Flags `salt:"flags" default:"8" doc:"Flags such as IGNORECASE; by default MULTILINE."`
	Bufsize         any           `salt:"bufsize" doc:"Has no effect."`
	IgnoreIfMissing bool          `salt:"ignore_if_missing" doc:"A missing file gives False."`
	Multiline       bool          `salt:"multiline" doc:"Add MULTILINE to the flags."`
	Encoding        Encoding      `salt:"encoding" doc:"The file's encoding."`
}

func searchFile(ctx context.Context, _ fn.Call, a searchArgs) (bool, error) {
	if a.IgnoreIfMissing && !Exists(expand(ctx, a.Path)) {
		return false, nil
	}
	e, err := openEdit(ctx, a.Path, a.Encoding)
	if err != nil {
		return false, err
	}
	if a.Multiline {
		a.Flags |= pattern.Multiline
	}
	return search(a.Pattern, a.Encoding.flags(a.Flags), e.before)
}
