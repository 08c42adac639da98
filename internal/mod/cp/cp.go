// Package cp is Salt's cp module: fetching files from the file server, and sending them to the master.
package cp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/mod/file"
)

// Module holds the cp functions.
type Module struct {
	client *fileserver.Client
	files  *file.Module
}

// New returns the module.
func New(client *fileserver.Client, files *file.Module) *Module {
	return &Module{client: client, files: files}
}

// Funcs declares the cp functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("cp.get_file", "Copy a file from the file server.", m.getFile),
		fn.Def("cp.get_dir", "Copy a directory from the file server into a directory.", m.getDir),
		fn.Def("cp.get_url", "Copy a salt://, http(s):// or local file.", m.getURL),
		fn.Def("cp.get_template", "Render a template into a file.", m.getTemplate),
		fn.Def("cp.get_file_str", "A source's content, or False.", m.getFileStr),
		fn.Def("cp.cache_file", "Fetch a source into the cache and give its path, or False.", m.cacheFile),
		fn.Def("cp.cache_files", "Fetch several sources into the cache.", m.cacheFiles),
		fn.Def("cp.cache_dir", "Fetch a directory into the cache.", m.cacheDir),
		fn.Def("cp.cache_master", "Fetch a whole environment into the cache.", m.cacheMaster),
		fn.Def("cp.cache_local_file", "Copy a file of this machine into the cache.", m.cacheLocal),
		fn.Def("cp.cache_dest", "Where the cache keeps a source.", m.cacheDest),
		fn.Def("cp.is_cached", "The path of a source in the cache, or an empty text.", m.isCached),
		fn.Def("cp.envs", "The file server's environments.", m.envs),
		fn.Def("cp.list_master", "The files on the file server.", lister(m.client.Files)),
		fn.Def("cp.list_master_dirs", "The directories on the file server.", lister(m.client.Dirs)),
		fn.Def("cp.list_master_symlinks", "The links on the file server, with their targets.", m.listLinks),
		fn.Def("cp.list_states", "The SLS files on the file server.", m.listStates),
		fn.Def("cp.list_minion", "The files in the cache.", m.listMinion),
		fn.Def("cp.hash_file", "The hash of a served or local file.", m.hashFile),
		fn.Def("cp.stat_file", "The mode of a served or local file.", m.statFile),
		fn.Def("cp.push", "Send a file to the master's cache.", m.push),
		fn.Def("cp.push_dir", "Send a directory's files to the master's cache.", m.pushDir),
		fn.Def("cp.recv", "Receive files from salt-cp.", recv),
		fn.Def("cp.recv_chunked", "Receive a part of a file from salt-cp --chunked.", recvChunked),
	}
}

type envArgs struct {
	Saltenv string `salt:"saltenv" doc:"The environment, unless the address names one."`
}

func (a envArgs) env(call fn.Call) string {
	return cmp.Or(a.Saltenv, call.Opts.Text("saltenv"), "base")
}

type pathArgs struct {
	Path string `salt:"path,required"`
	envArgs
}

// unlessMissing gives Salt's answer for a file that does not exist.
func unlessMissing(result any, err error, missing any) (any, error) {
	if errors.Is(err, fs.ErrNotExist) {
		return missing, nil
	}
	return result, err
}

func served(path, saltenv string) (fileserver.Ref, error) {
	ref, ok := fileserver.ParseURL(path, saltenv)
	if !ok {
		return ref, fmt.Errorf("Unsupported path: %s", fileserver.Redact(path))
	}
	return ref, nil
}

func (m *Module) envs(ctx context.Context, call fn.Call, _ fn.None) ([]string, error) {
	return m.client.Envs(ctx, call)
}

type listArgs struct {
	envArgs
	Prefix string `salt:"prefix" doc:"Only paths that start with this."`
}

func lister(list func(context.Context, fn.Call, string, string) ([]string, error)) func(context.Context, fn.Call, listArgs) ([]string, error) {
	return func(ctx context.Context, call fn.Call, a listArgs) ([]string, error) {
		return list(ctx, call, a.env(call), a.Prefix)
	}
}

func (m *Module) listLinks(ctx context.Context, call fn.Call, a listArgs) (map[string]string, error) {
	return m.client.Symlinks(ctx, a.env(call), a.Prefix)
}

func (m *Module) listStates(ctx context.Context, call fn.Call, a envArgs) ([]string, error) {
	return m.client.States(ctx, call, a.env(call))
}

// filesBelow lists all but the directories below dir, in order.
func filesBelow(dir string) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // what cannot be read is left out
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func (m *Module) listMinion(_ context.Context, call fn.Call, a envArgs) ([]string, error) {
	local := filepath.Join(m.client.Options().CacheDir, "localfiles")
	return append(filesBelow(m.client.CachePath(fileserver.Ref{Saltenv: a.env(call)})), filesBelow(local)...), nil
}

func (m *Module) hashFile(ctx context.Context, call fn.Call, a pathArgs) (any, error) {
	if ref, ok := fileserver.ParseURL(a.Path, a.env(call)); ok {
		info, err := m.client.Stat(ctx, call, ref)
		return unlessMissing(info.Sum, err, "")
	}
	sum, err := m.client.Hash(a.Path, "")
	return unlessMissing(sum, err, struct{}{})
}

type statArgs struct {
	pathArgs
	Octal bool `salt:"octal" default:"True" doc:"False gives st_mode as a number."`
}

func (m *Module) statFile(ctx context.Context, call fn.Call, a statArgs) (any, error) {
	var info fileserver.Info
	var err error
	if ref, ok := fileserver.ParseURL(a.Path, a.env(call)); ok {
		info, err = m.client.Peek(ctx, call, ref)
	} else {
		info, err = fileserver.StatLocal(a.Path)
	}
	if a.Octal {
		return unlessMissing(fmt.Sprintf("%04o", info.Mode()), err, nil)
	}
	return unlessMissing(info.Stat[0], err, nil)
}

func (m *Module) isCached(_ context.Context, call fn.Call, a pathArgs) (string, error) {
	return m.client.Cached(a.Path, a.env(call)), nil
}

type urlArgs struct {
	URL string `salt:"url,required"`
	envArgs
}

func (m *Module) cacheDest(_ context.Context, call fn.Call, a urlArgs) (string, error) {
	return m.client.Dest(a.URL, a.env(call)), nil
}

type localArgs struct {
	Path string `salt:"path,required"`
}

func (m *Module) cacheLocal(_ context.Context, _ fn.Call, a localArgs) (any, error) {
	path, err := m.client.CacheLocal(a.Path)
	return unlessMissing(path, err, "")
}

type cacheFileArgs struct {
	pathArgs
	Hash      string `salt:"source_hash" doc:"A cached download with this hash is not fetched again."`
	VerifySSL bool   `salt:"verify_ssl" default:"True"`
	UseETag   bool   `salt:"use_etag"`
}

func (m *Module) cacheFile(ctx context.Context, call fn.Call, a cacheFileArgs) (any, error) {
	opts := fileserver.FetchOptions{Saltenv: a.env(call), Sum: file.KnownSum(a.Hash), SkipVerify: !a.VerifySSL, UseETag: a.UseETag}
	path, err := m.client.Fetch(ctx, call, a.Path, opts)
	return unlessMissing(path, err, false)
}

type cacheFilesArgs struct {
	Paths bind.Names `salt:"paths,required"`
	envArgs
}

func (m *Module) cacheFiles(ctx context.Context, call fn.Call, a cacheFilesArgs) (cached []any, _ error) {
	for _, path := range a.Paths {
		one, err := m.cacheFile(ctx, call, cacheFileArgs{pathArgs: pathArgs{path, a.envArgs}, VerifySSL: true})
		if cached = append(cached, one); err != nil {
			return nil, err
		}
	}
	return cached, nil
}

type cacheDirArgs struct {
	pathArgs
	IncludeEmpty bool          `salt:"include_empty"`
	Include      file.Patterns `salt:"include_pat" doc:"Globs, or regular expressions after E@."`
	Exclude      file.Patterns `salt:"exclude_pat"`
}

func (m *Module) cacheDir(ctx context.Context, call fn.Call, a cacheDirArgs) (cached []string, _ error) {
	dir, err := served(a.Path, a.env(call))
	if err != nil {
		return nil, err
	}
	paths, empty, err := m.tree(ctx, call, dir, a.IncludeEmpty)
	for _, path := range paths {
		if file.Selects(path, a.Include, a.Exclude) {
			copied, err := m.client.Cache(ctx, call, fileserver.Ref{Saltenv: dir.Saltenv, Path: path})
			if cached = append(cached, copied); err != nil {
				return nil, err
			}
		}
	}
	for _, path := range empty {
		path = m.client.CachePath(fileserver.Ref{Saltenv: dir.Saltenv, Path: path})
		cached, err = append(cached, path), cmp.Or(err, os.MkdirAll(path, 0o700))
	}
	return cached, err
}

func (m *Module) cacheMaster(ctx context.Context, call fn.Call, a envArgs) ([]string, error) {
	return m.cacheDir(ctx, call, cacheDirArgs{pathArgs: pathArgs{"salt://", a}})
}

// tree lists the files and, if asked, the empty directories below a served directory.
func (m *Module) tree(ctx context.Context, call fn.Call, dir fileserver.Ref, withEmpty bool) (files, empty []string, err error) {
	prefix := strings.TrimLeft(strings.TrimRight(dir.Path, "/")+"/", "/")
	outside := func(path string) bool { return !strings.HasPrefix(path, prefix) || !filepath.IsLocal(path) }
	if files, err = m.client.Tree(ctx, call, dir.Saltenv, prefix); err == nil && withEmpty {
		empty, err = m.client.EmptyDirs(ctx, call, dir.Saltenv, prefix)
	}
	return slices.DeleteFunc(slices.Clone(files), outside), slices.DeleteFunc(slices.Clone(empty), outside), err
}
