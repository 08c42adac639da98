package fileserver

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// walker gathers a Listing from one root after another.
type walker struct {
	Listing
	opts   *RootsOptions
	root   string
	prefix string
}

// walk lists dir, which is "" or ends in a slash, and reports whether it is
// empty. above holds the directories on the way here, to stop at a loop of links.
func (w *walker) walk(dir string, above []fs.FileInfo) (empty bool) {
	full := filepath.Join(w.root, dir)
	info, err := os.Stat(full)
	if err != nil || slices.ContainsFunc(above, func(seen fs.FileInfo) bool { return os.SameFile(seen, info) }) {
		return false
	}
	entries, err := os.ReadDir(full)
	for _, entry := range entries {
		rel := dir + entry.Name()
		if strings.HasPrefix(rel, w.prefix) || strings.HasPrefix(w.prefix, rel+"/") {
			w.add(rel, entry, append(above, info))
		}
	}
	return err == nil && len(entries) == 0
}

func (w *walker) add(rel string, entry fs.DirEntry, above []fs.FileInfo) {
	isDir, isLink := entry.IsDir(), entry.Type()&fs.ModeSymlink != 0
	listed := strings.HasPrefix(rel, w.prefix) && !w.opts.Ignore(rel) && (!isLink || !w.opts.IgnoreSymlinks)
	if isLink {
		info, err := os.Stat(filepath.Join(w.root, rel))
		isDir = err == nil && info.IsDir()
	}
	empty := isDir && (!isLink || !w.opts.ConfineSymlinks) && w.walk(rel+"/", above)
	if !listed {
		return
	}
	if isLink {
		w.addLink(rel)
	}
	if isDir {
		w.Dirs = append(w.Dirs, rel)
	} else {
		w.Files = append(w.Files, rel)
	}
	if empty {
		w.EmptyDirs = append(w.EmptyDirs, rel)
	}
}

// addLink records a link as one, unless it leads out of the root and is served
// as the file that it names. Like Salt, it allows a leading ".." one level of slack.
func (w *walker) addLink(rel string) {
	target, err := os.Readlink(filepath.Join(w.root, rel))
	if err != nil {
		return
	}
	from := filepath.Dir(rel)
	if strings.HasPrefix(target, "..") {
		from = rel
	}
	inside := filepath.IsLocal(filepath.Join(from, target))
	if filepath.IsAbs(target) {
		inside = resolvesWithin(w.root, target)
	}
	if inside || w.opts.ConfineSymlinks {
		w.Links[rel] = target
	}
}
