package git

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/state"
	"brine/internal/value"
)

// update is what an existing clone is like.
type update struct {
	*clone
	head, oldURL         string
	dirty, switches      bool
	newTags, deletedTags []string
}

func (c *clone) planUpdate(ctx context.Context) (plan state.Plan, err error) {
	u := update{clone: c, head: c.commit(ctx, "HEAD"), oldURL: c.lookup(ctx, "config", "--get", "remote."+c.Remote+".url")}
	if err := u.compareTags(ctx); err != nil {
		return plan, err
	}
	if !c.Bare {
		edits, err := c.run(ctx, "status", "--porcelain", "--untracked-files=no")
		if err != nil {
			return plan, err
		}
		u.dirty, u.switches = edits != "", c.Branch != "" && c.Branch != c.branch(ctx)
	}
	plan = state.Plan{Comment: "Repository " + c.Target + " is up-to-date", Changes: value.NewDict(0)}
	arrived, present := strings.HasPrefix(u.head, c.goal) && !u.switches, c.goal == "" || c.commit(ctx, c.goal) != ""
	actions := u.forecast(ctx, arrived, present, plan.Changes)
	switch {
	case arrived && u.dirty && c.ForceReset != true:
		return state.Unchanged("%s, but with uncommitted changes. Set 'force_reset' to True to purge uncommitted changes.", plan.Comment), nil
	case !arrived && present && !c.UpdateHead && !u.switches:
		return state.Unchanged("%s is already present and local HEAD (%s) does not match, but update_head=False. HEAD has not been updated locally.", c.where, short(u.head)), nil
	case len(actions) == 0:
		return plan, nil
	case present && !c.Bare:
		if _, err := u.mustReset(ctx); err != nil {
			return state.Plan{}, err
		}
	}
	steps := []func(context.Context) error{u.setURL, u.fetch}
	if !c.Bare && c.goal != "" && (c.UpdateHead || u.switches) {
		steps = append(steps, u.move, c.updateSubmodules)
	}
	plan.Comment, plan.Apply = sentences(actions), c.applying(u.head, steps...)
	return plan, nil
}

func (u *update) compareTags(ctx context.Context) error {
	text, err := u.run(ctx, "tag", "--list")
	local := map[string]bool{}
	for tag := range strings.FieldsSeq(text) {
		if local[tag] = true; u.SyncTags && u.refs["refs/tags/"+tag] == "" {
			u.deletedTags = append(u.deletedTags, tag)
		}
	}
	for _, ref := range slices.Sorted(maps.Keys(u.refs)) {
		if tag, ok := strings.CutPrefix(ref, "refs/tags/"); ok && !strings.HasSuffix(tag, "^{}") && !local[tag] && u.FetchTags && u.Depth == 0 {
			u.newTags = append(u.newTags, tag)
		}
	}
	return err
}

// behind reports whether a bare repository lacks any of the remote's branches.
func (u update) behind(ctx context.Context) bool {
	local, _ := u.remoteRefs(ctx, u.Target)
	for ref, commit := range u.refs {
		if strings.HasPrefix(ref, "refs/heads/") && local[ref] != commit {
			return true
		}
	}
	return false
}

func (u update) forecast(ctx context.Context, arrived, present bool, changes *value.Dict) (actions []string) {
	if u.oldURL != u.Name {
		actions = append(actions, fmt.Sprintf("Remote '%s' would be changed from %s to %s", u.Remote, fileserver.Redact(u.oldURL), u.url()))
	}
	if !present || len(u.newTags)+len(u.deletedTags) > 0 || u.Bare && u.behind(ctx) {
		actions = append(actions, fmt.Sprintf("Remote '%s' would be fetched", u.Remote))
	}
	if u.Bare || u.goal == "" {
		return actions
	}
	switch {
	case u.switches:
		actions = append(actions, fmt.Sprintf("Branch '%s' would be checked out and updated to %s", u.Branch, short(u.goal)))
	case arrived && u.dirty:
		actions = append(actions, u.Target+" is up-to-date, but with uncommitted changes. Since 'force_reset' is set to True, these local changes would be reset")
		changes.Set("forced update", true)
	case !arrived && u.UpdateHead:
		verb := "updated"
		if reset, _ := u.mustReset(ctx); present {
			verb = map[bool]string{true: "hard-reset", false: "fast-forwarded"}[reset]
		}
		actions = append(actions, fmt.Sprintf("Repository would be %s from %s to %s", verb, short(u.head), short(u.goal)))
	}
	if !arrived && u.UpdateHead {
		changes.Set("revision", value.DictOf("old", u.head, "new", u.goal))
	}
	if verb, _ := u.tracking(ctx); verb != "" && u.UpdateHead {
		actions = append(actions, "Tracking branch would be "+verb)
	}
	return actions
}

// mustReset reports whether reaching the goal loses local work, which is an error unless that is allowed.
func (u update) mustReset(ctx context.Context) (bool, error) {
	base := u.head
	if u.switches {
		base = u.commit(ctx, "refs/heads/"+u.Branch)
	}
	_, diverged := u.run(ctx, "merge-base", "--is-ancestor", cmp.Or(base, u.goal), u.goal)
	switch dirty := u.dirty && (!u.switches || !u.ForceCheckout); {
	case value.Truth(u.ForceReset) || !dirty && diverged == nil:
		return dirty || diverged != nil, nil
	case dirty:
		return false, fmt.Errorf("Repository would be updated from %s to %s, but there are uncommitted changes. "+
			"Set 'force_reset' to True (or 'remote-changes') to force this update and discard these changes.", short(base), short(u.goal))
	}
	return false, fmt.Errorf("Repository would be updated to %s, but this is not a fast-forward merge. Set 'force_reset' to True to force this update.%s",
		short(u.goal), u.branchHint(ctx))
}

func (u update) branchHint(ctx context.Context) string {
	local := u.branch(ctx)
	if u.Branch != "" || u.Rev == "HEAD" || u.Rev == local {
		return ""
	}
	return fmt.Sprintf(" The desired rev (%[1]s) differs from the name of the local branch (%[2]s), if the desired rev is a branch name "+
		"then a forced update could possibly be avoided by setting the 'branch' argument to '%[1]s' instead.", u.Rev, local)
}

func (u update) setURL(ctx context.Context) error {
	switch u.oldURL {
	case u.Name:
		return nil
	case "":
		u.changes.Set("new", u.url()+" => "+u.Remote)
		return u.do(ctx, fmt.Sprintf("Remote '%s' set to %s", u.Remote, u.url()), "remote", "add", "--", u.Remote, u.Name)
	}
	return u.do(ctx, fmt.Sprintf("Remote '%s' changed from %s to %s", u.Remote, fileserver.Redact(u.oldURL), u.url()), "remote", "set-url", "--", u.Remote, u.Name)
}

func (u update) fetch(ctx context.Context) error {
	heads := "refs/heads/*:refs/remotes/" + u.Remote + "/*"
	if u.Bare {
		heads = "refs/heads/*:refs/heads/*"
	} else if u.Depth > 0 && u.upstream != "" {
		heads = strings.ReplaceAll(heads, "*", u.Rev)
	} else if u.Depth > 0 {
		heads = "refs/tags/" + u.Rev + ":refs/tags/" + u.Rev
	}
	if u.ForceFetch || u.Mirror {
		heads = "+" + heads
	}
	args := []string{"fetch", u.Remote, heads}
	if u.FetchTags && u.Depth == 0 {
		args = append(args, "+refs/tags/*:refs/tags/*")
	}
	before := u.lookup(ctx, "show-ref")
	if _, err := u.run(ctx, args...); err != nil {
		return fmt.Errorf("Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was due to not being able to fast-forward. "+
			"Output of the fetch command follows:\n\n%w", err)
	}
	if u.lookup(ctx, "show-ref") != before {
		u.made = append(u.made, u.url()+" was fetched, resulting in updated refs")
	}
	if len(u.newTags) > 0 {
		u.changes.Set("new_tags", value.ListFrom(u.newTags))
	}
	if len(u.deletedTags) > 0 {
		u.changes.Set("deleted_tags", value.ListFrom(u.deletedTags))
		return u.do(ctx, "", append([]string{"tag", "--delete", "--"}, u.deletedTags...)...)
	}
	return nil
}

// move takes the work tree to the wanted branch and commit.
func (u update) move(ctx context.Context) error {
	goal := u.commit(ctx, u.goal)
	if goal == "" {
		return fmt.Errorf("Fetch did not successfully retrieve rev '%s' from %s", u.Rev, u.url())
	}
	reset, err := u.mustReset(ctx)
	if err == nil && u.switches {
		err = u.checkout(ctx)
	}
	if err == nil && reset {
		if u.changes.Set("forced update", true); u.dirty {
			u.made = append(u.made, "Uncommitted changes were discarded")
		}
		err = u.do(ctx, "Repository was hard-reset to "+u.where, "reset", "--hard", goal, "--")
	}
	if err == nil {
		err = u.track(ctx)
	}
	if err != nil || u.commit(ctx, "HEAD") == goal {
		return err
	}
	note := "Repository was fast-forwarded to " + u.where
	if u.upstream == "" && u.Rev != "HEAD" {
		note = "Repository was reset to " + u.Rev + " (fast-forward)"
	}
	return u.do(ctx, note, "merge", "--ff-only", goal)
}

func (u update) checkout(ctx context.Context) error {
	if u.dirty && !u.ForceCheckout {
		return fmt.Errorf("Local branch '%s' has uncommitted changes. Set 'force_checkout' to True to discard them and proceed.", u.branch(ctx))
	}
	force := map[bool]string{true: "--force", false: "--quiet"}[u.ForceCheckout]
	if u.commit(ctx, "refs/heads/"+u.Branch) != "" {
		return u.do(ctx, "'"+u.Branch+"' was checked out", "checkout", force, u.Branch, "--")
	}
	note := fmt.Sprintf("New branch '%s' was checked out, with %s as a starting point", u.Branch, u.where)
	return u.do(ctx, note, "checkout", force, "-b", u.Branch, cmp.Or(u.upstream, u.goal), "--")
}
