package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/state"
	"brine/internal/value"
)

type latestArgs struct {
	Name   string             `salt:"name,required" doc:"The remote repository."`
	Wanted bind.Optional[any] `salt:"rev" doc:"A remote branch, tag or commit. By default, HEAD."`
	Target string             `salt:"target,required"`
	Branch string             `salt:"branch" doc:"The local branch. By default, the one that is checked out."`
	access
	UpdateHead    bool        `salt:"update_head" default:"True" doc:"False only fetches."`
	ForceCheckout bool        `salt:"force_checkout" default:"False" doc:"Discard uncommitted changes to switch branch."`
	ForceClone    bool        `salt:"force_clone" default:"False" doc:"Empty a target that is not a repository."`
	ForceFetch    bool        `salt:"force_fetch" default:"False" doc:"Accept a remote branch that was rewritten."`
	ForceReset    resetPolicy `salt:"force_reset" default:"False" doc:"Discard local commits and changes: True, or 'remote-changes' for only when there is an update."`
	Submodules    bool        `salt:"submodules" default:"False"`
	Bare          bool        `salt:"bare" default:"False"`
	Mirror        bool        `salt:"mirror" default:"False"`
	Remote        string      `salt:"remote" default:"origin"`
	FetchTags     bool        `salt:"fetch_tags" default:"True"`
	SyncTags      bool        `salt:"sync_tags" default:"True" doc:"Delete the tags that the remote does not have."`
	Depth         int         `salt:"depth"`

	RefspecBranch bind.Unsupported `salt:"refspec_branch"`
	RefspecTag    bind.Unsupported `salt:"refspec_tag"`
	lacking
}

// resetPolicy says when local work may be discarded.
type resetPolicy int

const (
	resetNever resetPolicy = iota
	resetForUpdate
	resetAlways
)

// UnmarshalValue refuses other text, since a slip must not count as leave to discard work.
func (p *resetPolicy) UnmarshalValue(v any) error {
	switch strings.ToLower(value.Str(v)) {
	case "false", "no", "off", "0":
		*p = resetNever
	case "remote-changes":
		*p = resetForUpdate
	case "true", "yes", "on", "1":
		*p = resetAlways
	default:
		return errors.New("must be one of True, False, or 'remote-changes'")
	}
	return nil
}

// rev refuses an empty revision: a missing pillar value must not deploy HEAD.
func (a latestArgs) rev() (string, error) {
	if !a.Wanted.Given {
		return "HEAD", nil
	} else if !value.Truth(a.Wanted.Value) {
		return "", fmt.Errorf("'%s' is not a valid value for the 'rev' argument", value.Str(a.Wanted.Value))
	}
	return value.Str(a.Wanted.Value), nil
}

// clone is a git.latest state at work.
type clone struct {
	latestArgs
	git
	Rev  string
	refs map[string]string
	// goal is the wanted commit, perhaps abbreviated; where is how comments name it; upstream is set for a branch.
	goal, where, upstream string
	existed               bool
	made                  []string
	changes               *value.Dict
}

func latest(ctx context.Context, _ fn.Call, a latestArgs) (plan state.Plan, err error) {
	a.Bare = a.Bare || a.Mirror
	rev, err := a.rev()
	if err != nil {
		return plan, err
	} else if !filepath.IsAbs(a.Target) {
		return plan, fmt.Errorf("target '%s' is not an absolute path", a.Target)
	} else if a.Bare && rev != "HEAD" {
		return plan, errors.New("'rev' is not compatible with the 'mirror' and 'bare' arguments")
	} else if err := run.Operands("revision, branch or remote", rev, cmp.Or(a.Branch, rev), a.Remote); err != nil {
		return plan, err
	}
	c := &clone{latestArgs: a, Rev: rev, changes: value.NewDict(0)}
	if c.git, err = a.open(ctx, a.Name, a.Target); err != nil {
		return plan, err
	}
	c.git = c.confined()
	if c.refs, err = c.in("/").references(ctx, "ls-remote", "--", a.Name); err != nil {
		return plan, fmt.Errorf("Failed to check remote refs: %w", err)
	} else if err := c.resolve(); err != nil {
		return plan, err
	}
	if _, err := os.Lstat(filepath.Join(a.Target, map[bool]string{false: ".git", true: "refs"}[a.Bare])); err == nil {
		c.existed = true
		return c.planUpdate(ctx)
	}
	return c.planClone()
}

func short(commit string) string { return commit[:min(len(commit), 7)] }

func (c *clone) resolve() error {
	tag := cmp.Or(c.refs["refs/tags/"+c.Rev+"^{}"], c.refs["refs/tags/"+c.Rev])
	switch head := c.refs["refs/heads/"+c.Rev]; {
	case c.Rev == "HEAD":
		c.goal, c.where = c.refs["HEAD"], "remote HEAD ("+short(c.refs["HEAD"])+")"
	case head != "":
		c.upstream = c.Remote + "/" + c.Rev
		c.goal, c.where = head, c.upstream+" ("+short(head)+")"
	case tag != "":
		c.goal, c.where = tag, c.Rev+" ("+short(tag)+")"
	case strings.Trim(strings.ToLower(c.Rev), "0123456789abcdef") == "":
		c.Rev = strings.ToLower(c.Rev)
		c.goal, c.where = c.Rev, short(c.Rev)
	default:
		return fmt.Errorf("No revision matching '%s' exists in the remote repository", c.Rev)
	}
	if c.Depth > 0 && c.upstream == "" && tag == "" {
		return errors.New("When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository")
	}
	return nil
}

func (c *clone) url() string { return fileserver.Redact(c.Name) }

func sentences(parts []string) string {
	if len(parts) > 1 {
		return strings.Join(parts, ". ") + "."
	}
	return strings.Join(parts, "")
}

// do runs git, and notes what that did.
func (c *clone) do(ctx context.Context, note string, args ...string) error {
	_, err := c.run(ctx, args...)
	if err == nil && note != "" {
		c.made = append(c.made, note)
	}
	return err
}

// revisions is a move as changes show it. A repository without commits is at None.
func revisions(before, after string) *value.Dict {
	if before == "" {
		return value.DictOf("old", nil, "new", after)
	}
	return value.DictOf("old", before, "new", after)
}

// applying runs steps until one fails, and reports the move from the commit that was checked out before.
func (c *clone) applying(before string, steps ...func(context.Context) error) func(context.Context) (state.Done, error) {
	return func(ctx context.Context) (state.Done, error) {
		var err error
		for i := 0; i < len(steps) && err == nil; i++ {
			err = steps[i](ctx)
		}
		done := state.Done{Comment: sentences(c.made), Changes: c.changes}
		if after := c.commit(ctx, "HEAD"); after != "" && after != before {
			c.changes.Set("revision", revisions(before, after))
		} else if c.existed {
			done.Comment = strings.TrimSuffix("Repository "+c.Target+" is up-to-date\n\nChanges made: "+done.Comment, "\n\nChanges made: ")
		}
		if err != nil && len(c.made) > 0 {
			err = fmt.Errorf("%w\n\nChanges already made: %s", err, sentences(c.made))
		}
		return done, err
	}
}

func (c *clone) planClone() (plan state.Plan, err error) {
	plan = state.Plan{Comment: fmt.Sprintf("Repository %s would be cloned to %s", c.url(), c.Target), Changes: value.NewDict(0)}
	var contents []os.DirEntry
	if info, err := os.Stat(c.Target); err == nil && !info.IsDir() {
		return plan, fmt.Errorf("Target '%s' exists and is a regular file, cannot proceed", c.Target)
	} else if contents, _ = os.ReadDir(c.Target); len(contents) > 0 && !c.ForceClone {
		return plan, fmt.Errorf("Target '%s' exists, is non-empty and is not a git repository. Set the 'force_clone' option to True "+
			"to remove this directory's contents and proceed with cloning the remote repository", c.Target)
	} else if err == nil && c.ForceClone {
		plan.Comment = fmt.Sprintf("Target directory %[1]s exists. Since force_clone=True, the contents of %[1]s would be deleted, "+
			"and %[2]s would be cloned into this directory.", c.Target, c.url())
		plan.Changes.Set("forced clone", true)
	}
	plan.Changes.Set("new", c.url()+" => "+c.Target)
	create := func(ctx context.Context) error {
		for _, entry := range contents {
			if err := os.RemoveAll(filepath.Join(c.Target, entry.Name())); err != nil {
				return err
			}
		}
		if plan.Changes.Has("forced clone") {
			c.changes.Set("forced clone", true)
		}
		options, as := []string{"--origin", c.Remote}, ""
		if c.Mirror {
			options, as = []string{"--mirror"}, " as mirror"
		} else if c.Bare {
			options, as = []string{"--bare"}, " as bare repository"
		} else if c.Depth > 0 {
			options = append(options, "--depth", fmt.Sprint(c.Depth), "--branch", c.Rev)
		}
		if _, err := c.in("/").run(ctx, slices.Concat([]string{"clone"}, options, []string{"--", c.Name, c.Target})...); err != nil {
			return fmt.Errorf("Clone failed: %w", err)
		}
		c.changes.Update(plan.Changes)
		c.made = append(c.made, c.url()+" cloned to "+c.Target+as)
		return nil
	}
	if plan.Apply = c.applying("", create); !c.Bare && c.goal != "" {
		plan.Apply = c.applying("", create, c.position, c.track, c.updateSubmodules)
	}
	return plan, nil
}

// start is where a new branch begins. The full name keeps a local tag or branch from standing in for the remote's.
func (c *clone) start() string {
	if c.upstream != "" {
		return "refs/remotes/" + c.upstream
	}
	return c.goal
}

// position puts a new clone on the wanted branch and commit.
func (c *clone) position(ctx context.Context) error {
	if c.Branch != "" && c.Branch != c.branch(ctx) {
		return c.do(ctx, fmt.Sprintf("Branch '%s' checked out, with %s as a starting point", c.Branch, c.where), "checkout", "-b", c.Branch, c.start(), "--")
	} else if !strings.HasPrefix(c.commit(ctx, "HEAD"), c.goal) {
		return c.do(ctx, "Repository was reset to "+c.where, "reset", "--hard", c.goal, "--")
	}
	return nil
}

// tracking gives the change that a branch's upstream needs, if any.
func (c *clone) tracking(ctx context.Context, branch string) (verb, option string) {
	current := c.lookup(ctx, "rev-parse", "--symbolic-full-name", branch+"@{upstream}")
	switch current = strings.TrimPrefix(current, "refs/remotes/"); {
	case c.Rev == "HEAD" || current == c.upstream || branch == "":
		return "", ""
	case c.upstream == "":
		return "unset", "--unset-upstream"
	case current == "":
		return "set to " + c.upstream, "--set-upstream-to=refs/remotes/" + c.upstream
	}
	return "updated to " + c.upstream, "--set-upstream-to=refs/remotes/" + c.upstream
}

func (c *clone) track(ctx context.Context) error {
	if verb, option := c.tracking(ctx, c.branch(ctx)); verb != "" {
		return c.do(ctx, "Tracking branch was "+verb, "branch", option)
	}
	return nil
}

func (c *clone) updateSubmodules(ctx context.Context) error {
	if !c.Submodules {
		return nil
	}
	if _, err := c.run(ctx, "submodule", "update", "--init", "--recursive"); err != nil {
		return fmt.Errorf("Failed to update submodules: %w", err)
	}
	return nil
}

// lacksSubmodules reports whether one that is wanted was never checked out.
func (c *clone) lacksSubmodules(ctx context.Context) bool {
	return c.Submodules && strings.Contains("\n"+c.lookup(ctx, "submodule", "status", "--recursive"), "\n-")
}
