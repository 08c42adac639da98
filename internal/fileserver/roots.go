// Package fileserver serves salt:// files from directories, and fetches them,
// local files and HTTP(S) URLs for the functions and states that use them.
package fileserver

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"brine/internal/bind"
)

// anyEnv is the environment that stands for all those not named.
const anyEnv = "__env__"

// RootsOptions describes what a Roots serves.
type RootsOptions struct {
	// Envs is file_roots or pillar_roots. Earlier directories hide later ones, and each may be a glob.
	Envs bind.Map[[]string]
	// Ignore hides the paths for which it is true. It may be nil.
	Ignore func(path string) bool
	// ConfineSymlinks refuses links that lead out of their root: fileserver_followsymlinks set to False.
	ConfineSymlinks bool
	// IgnoreSymlinks leaves links out of listings.
	IgnoreSymlinks bool
	// HashType is sha256 unless set.
	HashType string
	// ChunkSize is the most that one _serve_file answer holds: 1 MiB unless set.
	ChunkSize int
}

// Roots serves files straight from disk, so that every change shows at once.
type Roots struct {
	opts RootsOptions
	sums sumCache
}

// NewRoots returns a server of the given directories.
func NewRoots(opts RootsOptions) *Roots {
	opts.HashType = cmp.Or(opts.HashType, "sha256")
	opts.ChunkSize = cmp.Or(opts.ChunkSize, 1<<20)
	if opts.Ignore == nil {
		opts.Ignore = func(string) bool { return false }
	}
	return &Roots{opts: opts}
}

// Envs returns the environments in the order in which they were configured.
func (r *Roots) Envs() []string {
	names := make([]string, len(r.opts.Envs))
	for i, env := range r.opts.Envs {
		names[i] = env.Key
	}
	return names
}

// Dirs returns an environment's directories, the first to be searched first.
func (r *Roots) Dirs(saltenv string) []string {
	configured, named := r.opts.Envs.Get(saltenv)
	if !named {
		if !filepath.IsLocal(saltenv) || strings.Contains(saltenv, "..") || hasGlob(saltenv) {
			return nil
		}
		configured, _ = r.opts.Envs.Get(anyEnv)
	}
	dirs := make([]string, 0, len(configured))
	for _, dir := range configured {
		if !named {
			dir = strings.ReplaceAll(dir, anyEnv, saltenv)
		}
		if !hasGlob(dir) {
			dirs = append(dirs, dir)
		} else if matches, err := filepath.Glob(filepath.Clean(dir)); err == nil {
			dirs = append(dirs, matches...)
		}
	}
	return dirs
}

func hasGlob(text string) bool { return strings.ContainsAny(text, "*?[") }

// Found is a file in the roots.
type Found struct {
	// Path is where the file is on disk, and Rel its name within its root.
	Path, Rel string
	Info      fs.FileInfo
}

// Find returns the first regular file at a relative path in an environment's directories.
func (r *Roots) Find(saltenv, path string) (Found, bool) {
	return r.findIn(r.Dirs(saltenv), path)
}

func (r *Roots) findIn(dirs []string, path string) (Found, bool) {
	if !filepath.IsLocal(path) {
		return Found{}, false
	}
	rel := filepath.Clean(path)
	for _, dir := range dirs {
		full := filepath.Join(dir, rel)
		info, err := os.Stat(full)
		if err != nil || !info.Mode().IsRegular() || r.opts.Ignore(full) || r.opts.ConfineSymlinks && !resolvesWithin(dir, full) {
			continue
		}
		return Found{Path: full, Rel: rel, Info: info}, true
	}
	return Found{}, false
}

// resolvesWithin reports whether path is still under root once links are followed.
func resolvesWithin(root, path string) bool {
	root, rootErr := filepath.EvalSymlinks(root)
	path, err := filepath.EvalSymlinks(path)
	if rootErr != nil || err != nil {
		return false
	}
	rel, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(rel)
}

// Info is what a server tells about one file.
type Info struct {
	Sum Sum
	// Stat is Python's os.stat as integers: mode, inode, device, links, uid, gid, size, atime, mtime, ctime.
	Stat [10]int64
}

// Mode is the file's twelve permission bits.
func (i Info) Mode() uint32 { return uint32(i.Stat[0] & 0o7777) }

// Size is the file's length in bytes.
func (i Info) Size() int64 { return i.Stat[6] }

func (r *Roots) info(found Found) (Info, error) {
	sum, err := r.sums.sum(found.Path, found.Info, r.opts.HashType)
	return Info{Sum: sum, Stat: statOf(found.Info)}, err
}

func statOf(info fs.FileInfo) [10]int64 {
	st := info.Sys().(*syscall.Stat_t)
	return [10]int64{
		int64(st.Mode), int64(st.Ino), int64(st.Dev), int64(st.Nlink), int64(st.Uid), int64(st.Gid),
		st.Size, st.Atim.Sec, st.Mtim.Sec, st.Ctim.Sec,
	}
}

// Listing is the content of an environment, as sorted relative paths.
type Listing struct {
	Files, Dirs, EmptyDirs []string
	// Links maps each symlink to its target.
	Links map[string]string
}

// List returns the paths that start with prefix, and reads only the directories that can hold them.
func (r *Roots) List(saltenv, prefix string) Listing {
	w := walker{opts: &r.opts, prefix: strings.Trim(prefix, "/"), Listing: Listing{Links: map[string]string{}}}
	for _, w.root = range r.Dirs(saltenv) {
		w.walk("", nil)
	}
	for _, paths := range []*[]string{&w.Files, &w.Dirs, &w.EmptyDirs} {
		slices.Sort(*paths)
		*paths = slices.Compact(*paths)
	}
	return w.Listing
}

// StatLocal is the Info, without a hash, of any file on this machine.
func StatLocal(path string) (Info, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Info{}, err
	}
	return Info{Stat: statOf(info)}, nil
}
