package git

import (
	"cmp"
	"context"
	"errors"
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
	local map[string]string
	// head and current are the commit and the branch that are checked out. base is the commit from which the wanted
	// branch moves, and is empty if that branch is new.
	head, current, base string
	oldURL              string
	// present says that the goal is here under the name that the remote has for it.
	present                  bool
	dirty, switches, fetches bool
	newTags, deletedTags     []string
}

func (c *clone) planUpdate(ctx context.Context) (plan state.Plan, err error) {
	u := &update{clone: c, head: c.commit(ctx, "HEAD"), oldURL: c.lookup(ctx, "config", "--get", "remote."+c.Remote+".url")}
	if u.local, err = c.localRefs(ctx); err != nil {
		return plan, err
	}
	plan = state.Unchanged("Repository %s is up-to-date", c.Target)
	switch {
	case c.Bare:
		// Only a clone that was made as a mirror gives up its own branches.
		c.Mirror = c.lookup(ctx, "config", "--type=bool", "--get", "remote."+c.Remote+".mirror") == "true"
		if u.fetches = u.behind(); u.fetches || u.oldURL != u.Name {
			plan.Comment, plan.Apply = "Bare repository at "+c.Target+" would be fetched", c.applying(u.head, u.setURL, u.fetch)
		}
		return plan, nil
	case c.goal == "" && u.head != "":
		return plan, errors.New("Remote repository is empty, cannot update from a non-empty to an empty repository")
	case c.goal == "":
		return plan, nil
	}
	if err := u.inspect(ctx); err != nil {
		return plan, err
	} else if u.arrived() && u.dirty && c.ForceReset != resetAlways && (!u.switches || !c.ForceCheckout) {
		return state.Unchanged("%s, but with uncommitted changes. Set 'force_reset' to True to purge uncommitted changes.", plan.Comment), nil
	} else if u.stays() && u.present {
		return state.Unchanged("%s", u.leftAlone()), nil
	} else if err := u.check(ctx); err != nil {
		return plan, err
	}
	plan.Changes = value.NewDict(0)
	actions := u.forecast(ctx, plan.Changes)
	if len(actions) == 0 {
		return plan, nil
	}
	plan.Comment = sentences(actions)
	if !u.stays() {
		plan.Apply = c.applying(u.head, u.setURL, u.deleteTags, u.widen, u.fetch, u.move, c.updateSubmodules)
		return plan, nil
	}
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		done, err := c.applying(u.head, u.setURL, u.deleteTags, u.widen, u.fetch)(ctx)
		done.Comment = u.leftAlone()
		return done, err
	}
	return plan, nil
}

func (u *update) inspect(ctx context.Context) error {
	edits, err := u.run(ctx, "status", "--porcelain", "--untracked-files=no")
	u.dirty, u.current, u.base = edits != "", u.branch(ctx), u.head
	if u.switches = u.Branch != "" && u.Branch != u.current; u.switches {
		u.base = u.local["refs/heads/"+u.Branch]
	}
	switch {
	case u.upstream != "":
		u.present = u.local["refs/remotes/"+u.upstream] == u.goal
	case u.isTag():
		u.present = u.commit(ctx, "refs/tags/"+u.Rev) == u.goal
	default:
		u.present = u.commit(ctx, u.goal) != ""
	}
	if u.FetchTags && u.Depth == 0 {
		u.newTags = tagsOnlyIn(u.refs, u.local)
	}
	if u.SyncTags {
		u.deletedTags = tagsOnlyIn(u.local, u.refs)
	}
	u.fetches = !u.present || len(u.newTags) > 0
	return err
}

func (u *update) isTag() bool {
	return u.upstream == "" && u.Rev != "HEAD" && u.refs["refs/tags/"+u.Rev] != ""
}

func (u *update) arrived() bool { return strings.HasPrefix(u.head, u.goal) }

// stays reports whether update_head keeps the work tree from the goal.
func (u *update) stays() bool { return !u.UpdateHead && !u.switches && !u.arrived() }

func (u *update) leftAlone() string {
	where := u.where
	if u.Rev == "HEAD" {
		where = "Remote head (" + short(u.goal) + ")"
	}
	return fmt.Sprintf("%s is already present and local HEAD (%s) does not match, but update_head=False. HEAD has not been updated locally.", where, short(u.head))
}

// diverged reports whether the branch has commits that the goal lacks. Until the goal is fetched, nobody knows.
func (u *update) diverged(ctx context.Context) bool {
	if u.base == "" || u.commit(ctx, u.goal) == "" {
		return false
	}
	_, err := u.run(ctx, "merge-base", "--is-ancestor", u.base, u.goal)
	return err != nil
}

// check fails if reaching the goal loses local work without leave.
func (u *update) check(ctx context.Context) error {
	if u.stays() {
		return nil
	}
	if u.ForceReset == resetNever {
		if err := u.checkWithoutReset(ctx); err != nil {
			return err
		}
	}
	if u.dirty && u.switches && !u.ForceCheckout {
		return fmt.Errorf("Local branch '%s' has uncommitted changes. Set 'force_checkout' to True to discard them and proceed.", cmp.Or(u.current, "HEAD"))
	}
	return nil
}

func (u *update) checkWithoutReset(ctx context.Context) error {
	if tagged := u.commit(ctx, "refs/tags/"+u.Rev); u.isTag() && tagged != "" && tagged != u.goal && u.commit(ctx, u.goal) != "" {
		return fmt.Errorf("'%s' is a tag, but the remote SHA1 for this tag (%s) doesn't match the local SHA1 (%s). "+
			"Set 'force_reset' to True to force this update.", u.Rev, short(u.goal), short(tagged))
	}
	route, dirty := "to "+short(u.goal), u.dirty && (!u.switches || !u.ForceCheckout)
	if dirty && u.base != "" && short(u.base) != short(u.goal) {
		route = "from " + short(u.base) + " " + route
	}
	if u.switches {
		route += " (after checking out local branch '" + u.Branch + "')"
	}
	if dirty {
		return fmt.Errorf("Repository would be updated %s, but there are uncommitted changes. "+
			"Set 'force_reset' to True (or 'remote-changes') to force this update and discard these changes.%s", route, u.branchHint())
	} else if u.diverged(ctx) {
		return fmt.Errorf("Repository would be updated %s, but this is not a fast-forward merge. "+
			"Set 'force_reset' to True to force this update.%s", route, u.branchHint())
	}
	return nil
}

func (u *update) branchHint() string {
	local := cmp.Or(u.current, "HEAD")
	if u.Branch != "" || u.Rev == u.current {
		return ""
	} else if u.Rev != "HEAD" {
		return fmt.Sprintf(" The desired rev (%[1]s) differs from the name of the local branch (%[2]s), if the desired rev is a branch name "+
			"then a forced update could possibly be avoided by setting the 'branch' argument to '%[1]s' instead.", u.Rev, local)
	}
	for _, ref := range slices.Sorted(maps.Keys(u.refs)) {
		if name, ok := strings.CutPrefix(ref, "refs/heads/"); ok && u.refs[ref] == u.goal && u.refs["refs/heads/"+local] != u.goal {
			return fmt.Sprintf(" The default remote branch (%[1]s) differs from the local branch (%[2]s): "+
				"setting the 'branch' argument to '%[1]s' may avoid a forced update.", name, local)
		}
	}
	return ""
}

// resets reports whether the move counts as forced. Edits that give way to commits just fetched do not make it so.
func (u *update) resets(ctx context.Context) bool {
	return u.diverged(ctx) || u.dirty && u.ForceReset == resetAlways && (u.present || u.arrived())
}

func (u *update) forecast(ctx context.Context, changes *value.Dict) (actions []string) {
	if u.oldURL != u.Name {
		actions = append(actions, fmt.Sprintf("Remote '%s' would be changed from %s to %s", u.Remote, cmp.Or(fileserver.Redact(u.oldURL), "None"), u.url()))
	}
	if len(u.deletedTags) > 0 {
		actions = append(actions, "The following tags would be removed from the local checkout: "+strings.Join(u.deletedTags, ", "))
		changes.Set("deleted_tags", value.ListFrom(u.deletedTags))
	}
	if u.fetches {
		actions = append(actions, fmt.Sprintf("Remote '%s' would be fetched", u.Remote))
	}
	if len(u.newTags) > 0 {
		changes.Set("new_tags", value.ListFrom(u.newTags))
	}
	if u.stays() {
		return append(actions, fmt.Sprintf("Local HEAD (%s) does not match %s but update_head=False, HEAD would not be updated locally", short(u.head), u.where))
	}
	if !u.arrived() {
		changes.Set("revision", revisions(u.head, u.goal))
	} else if u.dirty {
		changes.Set("forced update", true)
	}
	if action := u.forecastMove(ctx); action != "" {
		actions = append(actions, action)
	}
	if verb, _ := u.tracking(ctx, cmp.Or(u.Branch, u.current)); verb != "" {
		actions = append(actions, "Tracking branch would be "+verb)
	}
	if len(actions) == 0 && u.lacksSubmodules(ctx) {
		actions = append(actions, "Submodules would be updated")
	}
	return actions
}

func (u *update) forecastMove(ctx context.Context) string {
	verb := "updated"
	if u.present && u.resets(ctx) {
		verb = "hard-reset"
	} else if u.present {
		verb = "fast-forwarded"
	}
	switch {
	case u.switches && u.base == "":
		return fmt.Sprintf("New branch '%s' would be checked out, with %s as a starting point", u.Branch, u.where)
	case u.switches:
		return fmt.Sprintf("Branch '%s' would be checked out and %s to %s", u.Branch, verb, short(u.goal))
	case !u.arrived():
		return fmt.Sprintf("Repository would be %s from %s to %s", verb, cmp.Or(short(u.head), "None"), short(u.goal))
	case u.dirty:
		return u.Target + " is up-to-date, but with uncommitted changes. Since 'force_reset' is set to True, these local changes would be reset. " +
			"To only reset when there are changes in the remote repository, set 'force_reset' to 'remote-changes'."
	}
	return ""
}

// move takes the work tree to the wanted branch and commit.
func (u *update) move(ctx context.Context) error {
	goal := u.commit(ctx, u.goal)
	if goal == "" {
		return fmt.Errorf("Fetch did not successfully retrieve rev '%s' from %s", u.Rev, u.url())
	}
	for _, step := range []func(context.Context) error{u.check, u.checkout, u.discard} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	note := "Repository was fast-forwarded to " + u.where
	if u.upstream == "" && u.Rev != "HEAD" {
		note = "Repository was reset to " + u.Rev + " (fast-forward)"
	}
	forward := func(ctx context.Context) error {
		if u.commit(ctx, "HEAD") == goal {
			return nil
		}
		return u.do(ctx, note, "merge", "--ff-only", goal)
	}
	first, second := u.track, forward
	if u.head == "" { // a branch without commits cannot have an upstream
		first, second = second, first
	}
	if err := first(ctx); err != nil {
		return err
	}
	return second(ctx)
}

func (u *update) checkout(ctx context.Context) error {
	force := map[bool]string{true: "--force", false: "--quiet"}[u.ForceCheckout]
	if !u.switches {
		return nil
	} else if u.base != "" {
		return u.do(ctx, "'"+u.Branch+"' was checked out", "checkout", force, u.Branch, "--")
	}
	note := fmt.Sprintf("New branch '%s' was checked out, with %s as a starting point", u.Branch, u.where)
	return u.do(ctx, note, "checkout", force, "-b", u.Branch, u.start(), "--")
}

// discard throws away the local work that check let through.
func (u *update) discard(ctx context.Context) error {
	const discarded = "Uncommitted changes were discarded"
	if !u.resets(ctx) {
		if u.dirty {
			return u.do(ctx, discarded, "reset", "--hard")
		}
		return nil
	}
	if _, err := u.run(ctx, "reset", "--hard", u.goal, "--"); err != nil {
		return err
	}
	if u.changes.Set("forced update", true); u.dirty {
		u.made = append(u.made, discarded)
	}
	u.made = append(u.made, "Repository was hard-reset to "+u.where)
	return nil
}
