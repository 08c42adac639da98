package fileserver

import (
	"context"
	"io"
	"os"

	"brine/internal/fn"
)

// local is a server on this machine. The disk is cheap to ask, so it remembers nothing.
type local struct {
	roots *Roots
}

func (l local) envs(context.Context, fn.Call) ([]string, error) { return l.roots.Envs(), nil }

func (l local) list(_ context.Context, _ fn.Call, req listRequest) ([]string, error) {
	listing := l.roots.List(req.saltenv, req.prefix)
	switch req.cmd {
	case cmdDirs:
		return listing.Dirs, nil
	case cmdEmptyDirs:
		return listing.EmptyDirs, nil
	}
	return listing.Files, nil
}

func (l local) links(_ context.Context, saltenv, prefix string) (map[string]string, error) {
	return l.roots.List(saltenv, prefix).Links, nil
}

func (l local) find(ref Ref) (Found, error) {
	found, ok := l.roots.Find(ref.Saltenv, ref.Path)
	if !ok {
		return Found{}, &NotFoundError{Ref: ref}
	}
	return found, nil
}

func (l local) stat(_ context.Context, _ fn.Call, ref Ref) (Info, error) {
	found, err := l.find(ref)
	if err != nil {
		return Info{}, err
	}
	return l.roots.info(found)
}

func (local) forget(fn.Call, Ref) {}

func (l local) send(_ context.Context, w io.Writer, ref Ref, _ int64) error {
	found, err := l.find(ref)
	if err != nil {
		return err
	}
	file, err := os.Open(found.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
