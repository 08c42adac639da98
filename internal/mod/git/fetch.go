package git

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/value"
)

// tagsOnlyIn lists the tags that one set of references has and another lacks.
func tagsOnlyIn(these, others map[string]string) (tags []string) {
	for _, ref := range slices.Sorted(maps.Keys(these)) {
		if tag, ok := strings.CutPrefix(ref, "refs/tags/"); ok && !strings.HasSuffix(tag, "^{}") && others[ref] == "" {
			tags = append(tags, tag)
		}
	}
	return tags
}

// branches is where the remote's branches are kept.
func (u *update) branches() string {
	if u.Mirror {
		return "refs/heads/"
	}
	return "refs/remotes/" + u.Remote + "/"
}

// behind reports whether a bare repository has something to fetch.
func (u *update) behind() bool {
	for ref, object := range u.refs {
		if name, ok := strings.CutPrefix(ref, "refs/heads/"); ok && u.local[ref] != object && u.local[u.branches()+name] != object {
			return true
		}
	}
	return u.FetchTags && len(tagsOnlyIn(u.refs, u.local)) > 0
}

func (u *update) setURL(ctx context.Context) error {
	switch u.oldURL {
	case u.Name:
		return nil
	case "":
		u.changes.Set("new", u.url()+" => "+u.Remote)
		return u.do(ctx, fmt.Sprintf("Remote '%s' set to %s", u.Remote, u.url()), "remote", "add", "--", u.Remote, u.Name)
	}
	return u.do(ctx, fmt.Sprintf("Remote '%s' changed from %s to %s", u.Remote, fileserver.Redact(u.oldURL), u.url()), "remote", "set-url", "--", u.Remote, u.Name)
}

func (u *update) deleteTags(ctx context.Context) error {
	if len(u.deletedTags) == 0 {
		return nil
	}
	note := "The following tags were removed from the local checkout: " + strings.Join(u.deletedTags, ", ")
	err := u.do(ctx, note, append([]string{"tag", "--delete", "--"}, u.deletedTags...)...)
	if err == nil {
		u.changes.Set("deleted_tags", value.ListFrom(u.deletedTags))
	}
	return err
}

// refspecs is what to fetch. With none, git follows the remote's configuration.
func (u *update) refspecs() []string {
	const tags = "+refs/tags/*:refs/tags/*"
	switch {
	case u.Depth > 0 && u.upstream != "":
		return []string{"refs/heads/" + u.Rev + ":refs/remotes/" + u.upstream}
	case u.Depth > 0:
		return []string{strings.ReplaceAll(tags, "*", u.Rev)}
	case u.Mirror:
		return []string{"+refs/*:refs/*"}
	case u.FetchTags:
		return []string{"refs/heads/*:" + u.branches() + "*", tags}
	case u.Bare:
		return []string{"refs/heads/*:" + u.branches() + "*"}
	}
	return nil
}

// widen adds the wanted branch to those of a shallow clone, since git tracks no others.
func (u *update) widen(ctx context.Context) error {
	if u.Depth == 0 || u.upstream == "" {
		return nil
	}
	known := u.lookup(ctx, "config", "--get-all", "remote."+u.Remote+".fetch")
	if strings.Contains(known, "refs/heads/*:") || strings.Contains(known, "refs/heads/"+u.Rev+":") {
		return nil
	}
	return u.do(ctx, "", "remote", "set-branches", "--add", u.Remote, u.Rev)
}

func (u *update) fetch(ctx context.Context) error {
	if !u.fetches {
		return nil
	}
	args := []string{"fetch"}
	if u.ForceFetch {
		args = append(args, "--force")
	}
	if _, err := u.run(ctx, slices.Concat(args, []string{u.Remote}, u.refspecs())...); err != nil {
		return fmt.Errorf("Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was due to not being able to fast-forward. "+
			"Output of the fetch command follows:\n\n%w", err)
	}
	after, err := u.localRefs(ctx)
	what := u.url()
	if tags := tagsOnlyIn(after, u.local); u.Bare {
		what = "Bare repository at " + u.Target
	} else if len(tags) > 0 {
		u.changes.Set("new_tags", value.ListFrom(tags))
	}
	for ref, object := range after {
		if u.local[ref] != object {
			u.made = append(u.made, what+" was fetched, resulting in updated refs")
			break
		}
	}
	return err
}
