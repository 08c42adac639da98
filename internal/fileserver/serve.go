package fileserver

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/value"
)

// The commands by which a minion asks a master for files.
const (
	cmdEnvs        = "_file_envs"
	cmdFiles       = "_file_list"
	cmdDirs        = "_dir_list"
	cmdEmptyDirs   = "_file_list_emptydirs"
	cmdLinks       = "_symlink_list"
	cmdHash        = "_file_hash"
	cmdFind        = "_file_find"
	cmdHashAndStat = "_file_hash_and_stat"
	cmdServe       = "_serve_file"
)

// request is the load of any file command.
type request struct {
	Saltenv string `salt:"saltenv"`
	Path    string `salt:"path,omitempty"`
	Prefix  string `salt:"prefix,omitempty"`
	Loc     *int64 `salt:"loc,omitempty"`
	Gzip    int    `salt:"gzip,omitempty"`
	// Tree and Siblings ask for many files' Info at once. A Python master ignores them.
	Tree     bool `salt:"brine_tree,omitempty"`
	Siblings bool `salt:"brine_siblings,omitempty"`
}

// chunk is the answer to _serve_file. Dest is empty when there is no such file.
type chunk struct {
	Data []byte `salt:"data"`
	Dest string `salt:"dest"`
	Gzip int    `salt:"gzip,omitempty"`
}

// Serves reports whether cmd is a file command, for Serve to answer.
func Serves(cmd string) bool {
	switch cmd {
	case cmdEnvs, cmdFiles, cmdDirs, cmdEmptyDirs, cmdLinks, cmdHash, cmdFind, cmdHashAndStat, cmdServe:
		return true
	}
	return false
}

// Serve answers a minion's file command with a value to send back.
func (r *Roots) Serve(cmd string, load *value.Dict) (any, error) {
	var req request
	if err := bind.Into(load, &req); err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	answer, err := r.answer(cmd, req)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	return bind.From(answer), nil
}

func (r *Roots) answer(cmd string, req request) (any, error) {
	switch cmd {
	case cmdEnvs:
		return slices.Sorted(slices.Values(r.Envs())), nil
	case cmdFiles:
		files := r.List(req.Saltenv, req.Prefix).Files
		if req.Tree {
			return r.describe(req.Saltenv, files), nil
		}
		return files, nil
	case cmdDirs:
		return r.List(req.Saltenv, req.Prefix).Dirs, nil
	case cmdEmptyDirs:
		return r.List(req.Saltenv, req.Prefix).EmptyDirs, nil
	case cmdLinks:
		return r.List(req.Saltenv, req.Prefix).Links, nil
	}
	found, ok := r.findRequested(req)
	switch {
	case cmd == cmdServe && ok && req.Loc != nil:
		return r.readChunk(found, *req.Loc, req.Gzip)
	case cmd == cmdServe:
		return value.DictOf("data", "", "dest", ""), nil
	case cmd == cmdFind && ok:
		return value.DictOf("path", found.Path, "rel", found.Rel, "stat", bind.From(statOf(found.Info)), "back", "roots"), nil
	case cmd == cmdFind:
		return value.DictOf("path", "", "rel", ""), nil
	case cmd == cmdHash && !ok:
		return "", nil
	case !ok:
		return []any{"", nil}, nil
	}
	info, err := r.info(found)
	if cmd == cmdHash {
		return info.Sum, err
	}
	if req.Siblings {
		return []any{info.Sum, info.Stat, r.describe(req.Saltenv, siblings(found))}, err
	}
	return []any{info.Sum, info.Stat}, err
}

// findRequested honours a "?saltenv=" in the path, unless a leading "|" makes it literal.
func (r *Roots) findRequested(req request) (Found, bool) {
	if strings.HasPrefix(req.Path, "|") {
		return r.Find(req.Saltenv, strings.TrimLeft(req.Path, "|"))
	}
	path, query, _ := strings.Cut(req.Path, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if saltenv, ok := strings.CutPrefix(pair, "saltenv="); ok {
			req.Saltenv = saltenv
		}
	}
	return r.Find(req.Saltenv, path)
}

// bulkFileSize is the largest file that is hashed without being asked for by name.
const bulkFileSize = 1 << 20

// describe maps each path to [hash type, digest, mode, size], or to None where the minion must ask.
func (r *Roots) describe(saltenv string, paths []string) *value.Dict {
	dirs, described := r.Dirs(saltenv), value.NewDict(len(paths))
	for _, path := range paths {
		var entry any
		if found, ok := r.findIn(dirs, path); ok && found.Info.Size() <= bulkFileSize {
			if info, err := r.info(found); err == nil {
				entry = value.ListOf(info.Sum.Type, info.Sum.Hex, info.Stat[0], info.Size())
			}
		}
		described.Set(path, entry)
	}
	return described
}

// siblings names some of the files beside found.
func siblings(found Found) []string {
	const most = 4096
	dir, err := os.Open(filepath.Dir(found.Path))
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(most) // the minion asks by name for whatever is missing
	for i, name := range names {
		names[i] = filepath.Join(filepath.Dir(found.Rel), name)
	}
	return names
}

func (r *Roots) readChunk(found Found, offset int64, gzipLevel int) (chunk, error) {
	file, err := os.Open(found.Path)
	if err != nil {
		return chunk{}, err
	}
	defer file.Close()
	data := make([]byte, min(max(found.Info.Size()-offset, 0), int64(r.opts.ChunkSize)))
	n, err := file.ReadAt(data, offset)
	if err != nil && err != io.EOF {
		return chunk{}, err
	}
	if gzipLevel == 0 || n == 0 {
		return chunk{Data: data[:n], Dest: found.Rel}, nil
	}
	var packed bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&packed, gzipLevel)
	if err != nil {
		return chunk{}, err
	}
	_, err = zipper.Write(data[:n])
	err = cmp.Or(err, zipper.Close())
	return chunk{Data: packed.Bytes(), Dest: found.Rel, Gzip: gzipLevel}, err
}
