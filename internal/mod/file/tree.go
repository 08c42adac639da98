package file

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
)

// tree is what file.recurse puts below its directory, by destination.
type tree struct {
	args  recurseArgs
	files map[string]fileserver.Ref
	links map[string]string
	// dirs are managed. parents also has the directories that only lead to those.
	dirs, parents keepSet
}

func (t *tree) paths() []string {
	return slices.Concat(slices.Collect(maps.Keys(t.files)), slices.Collect(maps.Keys(t.links)), slices.Collect(maps.Keys(t.dirs)))
}

// listTree asks the file server for the first source that exists, or with merge for all, the first winning.
func (m *Module) listTree(ctx context.Context, call fn.Call, a recurseArgs) (*tree, error) {
	t := &tree{args: a, files: map[string]fileserver.Ref{}, links: map[string]string{}, dirs: keepSet{}, parents: keepSet{}}
	var refs []fileserver.Ref
	for _, source := range a.Source {
		ref, ok := fileserver.ParseURL(source, call.Saltenv)
		if !ok {
			return nil, fmt.Errorf("Invalid source '%s' (must be a salt:// URI)", strings.TrimRight(source, "/"))
		}
		ref.Path = strings.TrimRight(ref.Path, "/")
		refs = append(refs, ref)
	}
	found := false
	for _, ref := range refs {
		dirs, err := m.files.Dirs(ctx, call, ref.Saltenv, ref.Path)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(dirs, ref.Path) || found && !a.Merge {
			continue
		}
		found = true
		if err := t.add(ctx, call, m.files, ref, dirs); err != nil {
			return nil, err
		}
	}
	if !found {
		return nil, errNoSource
	}
	return t, nil
}

func (t *tree) add(ctx context.Context, call fn.Call, client *fileserver.Client, source fileserver.Ref, dirs []string) error {
	files, err := client.Tree(ctx, call, source.Saltenv, source.Path+"/")
	if err != nil {
		return err
	}
	var links map[string]string
	if t.args.KeepSymlinks {
		if links, err = client.Symlinks(ctx, source.Saltenv, source.Path+"/"); err != nil {
			return err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(links)) {
		if dest, ok := t.place(source, path); ok {
			t.links[dest] = links[path]
		}
	}
	for _, path := range files {
		if dest, ok := t.place(source, path); ok && !underLink(path, links) {
			t.files[dest], t.dirs[filepath.Dir(dest)] = fileserver.Ref{Saltenv: source.Saltenv, Path: path}, true
			t.parents.add(filepath.Dir(dest))
		}
	}
	if t.args.IncludeEmpty && Selects(".", t.args.Include, t.args.Exclude) {
		t.dirs[join(t.args.Name, ".")] = true // Salt's name for the top, which is managed even without files of its own
	}
	for _, path := range dirs {
		if dest, ok := t.place(source, path); ok && t.args.IncludeEmpty && !underLink(path, links) {
			t.dirs[dest] = true
			t.parents.add(dest)
		}
	}
	return nil
}

func underLink(path string, links map[string]string) bool {
	for ; len(links) > 0 && path != "." && path != "/"; path = filepath.Dir(path) {
		if _, ok := links[path]; ok {
			return true
		}
	}
	return false
}

// place returns where a served path goes, unless it is filtered out or the place is taken.
func (t *tree) place(source fileserver.Ref, path string) (string, bool) {
	rel, ok := strings.CutPrefix(path, source.Path+"/")
	if !ok || !filepath.IsLocal(rel) || t.args.MaxDepth != nil && strings.Count(rel, "/") > *t.args.MaxDepth {
		return "", false
	}
	dest := filepath.Join(t.args.Name, rel)
	for at := dest; len(at) > len(t.args.Name); at = filepath.Dir(at) {
		if _, isFile := t.files[at]; isFile || t.links[at] != "" {
			return "", false
		}
	}
	return dest, !t.parents[dest] && Selects(rel, t.args.Include, t.args.Exclude)
}
