package slsutil

import (
	"context"
	"errors"
	"path"
	"slices"

	"brine/internal/fn"
)

type pathArgs struct {
	Path    string `salt:"path,required"`
	Saltenv string `salt:"saltenv" default:"base"`
}

func (m Module) fileExists(ctx context.Context, call fn.Call, a pathArgs) (bool, error) {
	files, err := m.Files.Files(ctx, call, a.Saltenv, a.Path)
	return slices.Contains(files, a.Path), err
}

func (m Module) dirExists(ctx context.Context, call fn.Call, a pathArgs) (bool, error) {
	dirs, err := m.Files.Dirs(ctx, call, a.Saltenv, a.Path)
	return slices.Contains(dirs, a.Path), err
}

func (m Module) pathExists(ctx context.Context, call fn.Call, a pathArgs) (bool, error) {
	if found, err := m.fileExists(ctx, call, a); found || err != nil {
		return found, err
	}
	return m.dirExists(ctx, call, a)
}

type findUpArgs struct {
	Start   string   `salt:"startpath,required"`
	Names   []string `salt:"filenames,required"`
	Saltenv string   `salt:"saltenv" default:"base"`
}

func (m Module) findUp(ctx context.Context, call fn.Call, a findUpArgs) (string, error) {
	dir := path.Clean(a.Start)
	if dir != "." {
		found, err := m.pathExists(ctx, call, pathArgs{dir, a.Saltenv})
		if err != nil {
			return "", err
		}
		if !found {
			return "", fn.Invalidf("Starting path not found in the state tree: %s", dir)
		}
	}
	for ; ; dir = path.Dir(dir) {
		for _, name := range a.Names {
			candidate := path.Join(dir, name)
			if found, err := m.pathExists(ctx, call, pathArgs{candidate, a.Saltenv}); found || err != nil {
				return candidate, err
			}
		}
		if dir == path.Dir(dir) {
			return "", errors.New("File pattern(s) not found in path ancestry")
		}
	}
}
