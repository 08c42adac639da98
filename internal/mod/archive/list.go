package archive

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/mod/file"
)

// listing is an archive's sorted paths. Those of directories end in a slash.
type listing struct {
	Dirs     []string `salt:"dirs"`
	Files    []string `salt:"files"`
	Links    []string `salt:"links"`
	TopDirs  []string `salt:"top_level_dirs"`
	TopFiles []string `salt:"top_level_files"`
	TopLinks []string `salt:"top_level_links"`
}

func (l listing) all() []string { return slices.Concat(l.Dirs, l.Files, l.Links) }

// list drops strip leading directories from each path.
func (s source) list(ctx context.Context, strip int) (l listing, _ error) {
	add := func(paths *[]string, path string) {
		if parts := strings.SplitN(strings.TrimLeft(path, "/"), "/", strip+1); len(parts) > strip && parts[strip] != "" {
			*paths = append(*paths, parts[strip])
		}
	}
	err := s.each(ctx, func(member *tar.Header, _ func() (io.Reader, error)) error {
		switch member.Typeflag {
		case tar.TypeDir:
			add(&l.Dirs, strings.TrimRight(member.Name, "/")+"/")
		case tar.TypeSymlink:
			add(&l.Links, member.Name)
		default:
			if add(&l.Files, member.Name); s.format == "zip" {
				add(&l.Dirs, member.Name[:strings.LastIndex(member.Name, "/")+1])
			}
		}
		return nil
	})
	for _, paths := range []*[]string{&l.Dirs, &l.Files, &l.Links} {
		slices.Sort(*paths)
		*paths = slices.Compact(*paths)
	}
	for _, path := range l.all() {
		if top, _, nested := strings.Cut(path, "/"); nested {
			l.TopDirs = append(l.TopDirs, top+"/")
		}
	}
	slices.Sort(l.TopDirs)
	nested := func(path string) bool { return strings.Contains(path, "/") }
	l.TopDirs, l.TopFiles, l.TopLinks = slices.Compact(l.TopDirs), slices.DeleteFunc(slices.Clone(l.Files), nested), slices.DeleteFunc(slices.Clone(l.Links), nested)
	return l, err
}

// tops returns the directories and then the files that the archive puts straight
// into its destination. Unlike TopDirs it never holds "./", the destination itself.
func (l listing) tops() []string {
	var dirs, files []string
	for _, path := range l.all() {
		top, _, nested := strings.Cut(filepath.Clean(path), "/")
		if _, isFile := slices.BinarySearch(l.Files, path); isFile && !nested {
			files = append(files, top)
		} else if top != "." && (nested || strings.HasSuffix(path, "/")) {
			dirs = append(dirs, top+"/")
		}
	}
	slices.Sort(dirs)
	return append(slices.Compact(dirs), files...)
}

func escapeError(path string) error {
	return fmt.Errorf("The archive's entry '%s' leads outside the destination", path)
}

// confine refuses an archive that would write outside dest: by "..", through
// one of its own links, or through a link that is there already.
func (l listing) confine(dest string) error {
	links, safe, home := map[string]bool{}, map[string]bool{".": true}, file.RealPath(dest)
	for _, link := range l.Links {
		links[filepath.Clean(link)] = true
	}
	for _, path := range l.all() {
		if slices.Contains(strings.Split(path, "/"), "..") {
			return escapeError(path)
		}
		for dir := filepath.Dir(filepath.Clean(path)); !safe[dir]; dir = filepath.Dir(dir) {
			rel, err := filepath.Rel(home, file.RealPath(filepath.Join(home, dir)))
			if safe[dir] = true; links[dir] || err != nil || !filepath.IsLocal(rel) {
				return escapeError(path)
			}
		}
	}
	return nil
}
