// Package top reads a tree of SLS files: it finds and renders them, and works
// out from the top files which of them a minion gets.
package top

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/render"
	"brine/internal/value"
)

// Tree is the state tree or the pillar tree.
type Tree struct {
	Files    *fileserver.Client
	Renderer *render.Renderer
	// Pipeline replaces the renderer's default one, when set.
	Pipeline string
	// InPlace shows templates their paths in the roots, as pillar does, instead of in the cache.
	InPlace bool
	// BareNames lets a top file give a target one name without a list, as pillar's may.
	BareNames bool
}

// ReadTemplate implements render.Source, so that a file imports from its own tree.
func (t Tree) ReadTemplate(ctx context.Context, call fn.Call, env, path string) (string, error) {
	return t.Files.Read(ctx, call, env, path)
}

// Find returns the SLS file of a dotted name, and whether there is one.
func (t Tree) Find(ctx context.Context, call fn.Call, env, name string) (fileserver.SLS, bool, error) {
	file, err := t.Files.ReadSLS(ctx, call, env, name)
	if errors.Is(err, fs.ErrNotExist) {
		return file, false, nil
	}
	return file, err == nil, err
}

// Render turns a file into data. sls is its dotted name, and vars are further template variables.
func (t Tree) Render(ctx context.Context, call fn.Call, env, sls string, file fileserver.SLS, vars *value.Dict) (any, error) {
	ref := fileserver.Ref{Saltenv: env, Path: file.Path}
	path := t.Files.CachePath(ref)
	if t.InPlace {
		var err error
		if path, err = t.Files.Locate(ctx, call, ref); err != nil {
			return nil, err
		}
	}
	call.Saltenv = env
	return t.Renderer.Data(ctx, call, render.Request{
		Text: file.Text, Path: path, Name: file.Path, SLS: sls, Saltenv: env,
		Pipeline: t.Pipeline, Context: vars, Source: t,
	})
}

// Expand returns the SLS names that a glob matches. A plain name, or a glob
// that matches nothing, stands for itself.
func (t Tree) Expand(ctx context.Context, call fn.Call, env, glob string) ([]string, error) {
	if !IsGlob(glob) {
		return []string{glob}, nil
	}
	all, err := t.Files.States(ctx, call, env)
	var names []string
	for _, name := range all {
		if pattern.MatchGlob(glob, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		names = []string{glob}
	}
	return names, err
}

// IsGlob reports whether a name holds pattern characters.
func IsGlob(name string) bool { return strings.ContainsAny(name, "*?[") }

// Package returns the dotted parts of the directory that holds an SLS file.
func Package(sls string, file fileserver.SLS) []string {
	parts := strings.Split(sls, ".")
	if strings.HasSuffix(file.Path, "/init.sls") && parts[len(parts)-1] != "init" {
		return parts
	}
	return parts[:len(parts)-1]
}
