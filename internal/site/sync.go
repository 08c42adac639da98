package site

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
)

// largestProgram leaves room for a statically linked binary.
const largestProgram = 256 << 20

// Request says what to sync.
type Request struct {
	// Kinds may name any of Salt's kinds of custom module, by its directory less the _.
	Kinds []string
	// Envs are read in order, and a later one's program replaces an earlier one's.
	Envs []string
	// Wanted applies extmod_whitelist and extmod_blacklist.
	Wanted func(kind, name string) bool
	// KeepRemoved keeps the programs that the file server no longer has.
	KeepRemoved bool
}

// Synced is what a sync did.
type Synced struct {
	// Updated has the new and changed programs of each kind, as kind.name.
	Updated map[string][]string
	// Changed is set if anything was updated or removed.
	Changed bool
	// Python lists the files that only Python Salt can load.
	Python []string
	// Broken says which programs were refused. Each keeps its earlier version.
	Broken error
}

// offer is a program on the file server.
type offer struct {
	program
	ref  fileserver.Ref
	size int64
}

// Sync makes the programs of some kinds equal to the file server's, and puts them in force.
func (s *Store) Sync(ctx context.Context, call fn.Call, req Request) (Synced, error) {
	call.Memo = new(fn.Memo) // an earlier state of the job may have written the files
	offers, python, err := s.offers(ctx, call, req)
	if err != nil {
		return Synced{}, err
	}
	if len(python) > 0 {
		s.Log.Warn("Brine does not support custom Python modules", "files", strings.Join(python, ", "))
	}
	synced := Synced{Updated: map[string][]string{}, Python: python}
	if _, err := os.Stat(s.Dir); err != nil && len(offers) == 0 {
		return synced, nil
	}
	unlock, err := atomicfile.LockDir(s.Dir) // the daemon and salt-call may sync at once
	if err != nil {
		return synced, err
	}
	defer unlock()
	before, unreadable := s.read()
	after := slices.DeleteFunc(slices.Clone(before), func(p program) bool {
		return !req.KeepRemoved && slices.Contains(req.Kinds, p.Kind) && !slices.ContainsFunc(offers, func(o offer) bool { return o.namesake(p) })
	})
	for _, o := range offers {
		if _, err := os.Stat(s.path(o.program)); err == nil && slices.ContainsFunc(before, o.same) {
			continue
		}
		if err := s.install(ctx, call, &o); err != nil {
			synced.Broken = errors.Join(synced.Broken, err)
			continue
		}
		after = append(slices.DeleteFunc(after, o.namesake), o.program)
		synced.Updated[o.Kind] = append(synced.Updated[o.Kind], o.Kind+"."+o.Name)
	}
	if synced.Changed = len(synced.Updated) > 0 || len(after) != len(before) || unreadable != nil; synced.Changed {
		err = s.commit(before, after)
	}
	s.Load()
	return synced, err
}

func (p program) namesake(other program) bool { return p.Kind == other.Kind && p.Name == other.Name }

func (s *Store) offers(ctx context.Context, call fn.Call, req Request) (offers []offer, python []string, err error) {
	byName := map[string]offer{}
	for _, saltenv := range req.Envs {
		files, err := s.Files.Files(ctx, call, saltenv, "_")
		if err != nil {
			return nil, nil, err
		}
		for _, file := range files {
			dir, rest, _ := strings.Cut(file[1:], "/")
			if !slices.Contains(req.Kinds, dir) || !req.Wanted(dir, strings.ReplaceAll(strings.TrimSuffix(rest, path.Ext(rest)), "/", ".")) {
				continue
			}
			if IsPython(file) && !slices.Contains(python, file) {
				python = append(python, file)
			}
			kind, name, ok := Identify(file)
			if !ok {
				continue
			}
			ref := fileserver.Ref{Saltenv: saltenv, Path: file}
			info, err := s.Files.Stat(ctx, call, ref)
			if err != nil {
				return nil, nil, err
			}
			if info.Mode()&0o111 == 0 {
				s.Log.Info("A file is no site program, as it lacks the execute bit", "saltenv", saltenv, "file", file)
				continue
			}
			byName[kind+"."+name] = offer{program{Kind: kind, Name: name, File: rest, Sum: info.Sum.Hex}, ref, info.Size()}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		offers = append(offers, byName[name])
	}
	return offers, python, nil
}

// install fetches a program, and asks a module for its functions.
func (s *Store) install(ctx context.Context, call fn.Call, o *offer) error {
	switch {
	case o.size > largestProgram:
		return fmt.Errorf("%s is larger than %d MiB", o.program, largestProgram>>20)
	case o.Sum == "" || strings.Trim(o.Sum, "0123456789abcdef") != "":
		return fmt.Errorf("%s: the file server gave no hash", o.program)
	}
	source, err := s.Files.Locate(ctx, call, o.ref)
	if err == nil {
		err = copyProgram(source, s.path(o.program))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", o.program, err)
	}
	if o.Kind == Modules {
		o.Functions, err = s.describe(ctx, o.program)
	}
	return err
}

func copyProgram(source, dest string) error {
	content, err := os.ReadFile(source)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(dest), 0o700)
	}
	if err != nil {
		return err
	}
	// A child forked meanwhile would hold the file open for writing, and the kernel would refuse to run it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return atomicfile.Copy(dest, runnable(string(content)), atomicfile.Options{Mode: new(uint32(0o700))})
}

// runnable mends a script as some editors save it: with a byte order mark, or with CRLF.
func runnable(content string) io.Reader {
	if script := strings.TrimPrefix(content, "\ufeff"); strings.HasPrefix(script, "#!") {
		content = script
		if first, _, _ := strings.Cut(script, "\n"); strings.HasSuffix(first, "\r") {
			content = strings.ReplaceAll(script, "\r\n", "\n")
		}
	}
	return strings.NewReader(content)
}

// commit replaces the index. The programs of the old one stay until the next commit, as a call may be starting one.
func (s *Store) commit(before, after []program) error {
	slices.SortFunc(after, func(a, b program) int { return strings.Compare(a.String(), b.String()) })
	text := codec.DumpJSON(bind.From(index{indexVersion, after}), codec.JSONOptions{Indent: 1})
	if err := atomicfile.Write(s.indexPath(), []byte(text), atomicfile.Options{Perm: 0o600}); err != nil {
		return err
	}
	kept := slices.Concat(before, after)
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if entry.IsDir() && !slices.ContainsFunc(kept, func(p program) bool { return p.Sum == entry.Name() }) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.Dir, entry.Name())))
		}
	}
	return err
}
