package cp

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/mod/file"
	"brine/internal/render"
	"brine/internal/value"
)

type transfer struct {
	Path string `salt:"path,required" doc:"The source."`
	Dest string `salt:"dest,required" doc:"Where it goes."`
}

type pathTemplates struct {
	Engine string `salt:"template" doc:"Render path and dest as templates."`
	Gzip   any    `salt:"gzip" doc:"Has no effect."`
}

func (m *Module) renderPaths(ctx context.Context, call fn.Call, t *transfer, engine string) (err error) {
	for _, path := range []*string{&t.Path, &t.Dest} {
		if engine != "" {
			if *path, err = m.files.Render(ctx, call, engine, render.Request{Text: *path}); err != nil {
				return fmt.Errorf("Failed to render file path with error: %w", err)
			}
		}
	}
	return nil
}

// parentReady reports whether dest has a directory, after making one if asked.
func parentReady(dest string, makedirs bool) bool {
	return file.IsDir(filepath.Dir(dest)) || makedirs && os.MkdirAll(filepath.Dir(dest), 0o777) == nil
}

func (m *Module) copyServed(ctx context.Context, call fn.Call, ref fileserver.Ref, dest string) error {
	path, err := m.client.Locate(ctx, call, ref)
	if err != nil {
		return err
	}
	return copyFile(path, dest)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return atomicfile.Copy(to, source, atomicfile.Options{})
}

type getFileArgs struct {
	transfer
	envArgs
	Makedirs bool `salt:"makedirs"`
	pathTemplates
}

func (m *Module) getFile(ctx context.Context, call fn.Call, a getFileArgs) (any, error) {
	if err := m.renderPaths(ctx, call, &a.transfer, a.Engine); err != nil {
		return nil, err
	}
	ref, err := served(a.Path, a.env(call))
	if err != nil {
		return nil, err
	}
	if _, err := m.client.Peek(ctx, call, ref); err != nil {
		return unlessMissing(nil, err, "")
	}
	if a.Dest == "" {
		return m.client.Cache(ctx, call, ref)
	}
	if file.IsDir(a.Dest) || strings.HasSuffix(a.Dest, "/") {
		a.Dest = filepath.Join(a.Dest, filepath.Base(ref.Path))
	}
	if !parentReady(a.Dest, a.Makedirs) {
		return false, nil
	}
	return a.Dest, m.copyServed(ctx, call, ref, a.Dest)
}

type getDirArgs struct {
	transfer
	envArgs
	pathTemplates
}

func (m *Module) getDir(ctx context.Context, call fn.Call, a getDirArgs) (copied []string, _ error) {
	if err := m.renderPaths(ctx, call, &a.transfer, a.Engine); err != nil {
		return nil, err
	}
	dir, err := served(a.Path, a.env(call))
	if err != nil {
		return nil, err
	}
	files, empty, err := m.tree(ctx, call, dir, true)
	if err != nil {
		return nil, err
	}
	parent, _ := filepath.Split(strings.TrimRight(dir.Path, "/"))
	for i, path := range slices.Concat(files, empty) {
		dest := a.Dest + "/" + path[len(parent):]
		if i >= len(files) {
			err = os.MkdirAll(dest, 0o777)
		} else if err = os.MkdirAll(filepath.Dir(dest), 0o777); err == nil {
			err = m.copyServed(ctx, call, fileserver.Ref{Saltenv: dir.Saltenv, Path: path}, dest)
		}
		if copied = append(copied, dest); err != nil {
			return nil, err
		}
	}
	slices.Sort(copied)
	return copied, nil
}

type getURLArgs struct {
	Path string `salt:"path,required" doc:"The source."`
	Dest any    `salt:"dest" default:"" doc:"Where it goes: by default the cache; None returns the content."`
	envArgs
	Makedirs bool   `salt:"makedirs"`
	Hash     string `salt:"source_hash" doc:"A cached download with this hash is not fetched again."`
}

func (m *Module) getURL(ctx context.Context, call fn.Call, a getURLArgs) (any, error) {
	dest, toFile := a.Dest.(string)
	if !toFile {
		return m.getFileStr(ctx, call, pathArgs{a.Path, a.envArgs})
	}
	path, err := m.client.Fetch(ctx, call, a.Path, fileserver.FetchOptions{Saltenv: a.env(call), Sum: file.KnownSum(a.Hash)})
	if err != nil || dest == "" {
		return unlessMissing(path, err, false)
	}
	if file.IsDir(dest) || strings.HasSuffix(dest, "/") {
		dest = filepath.Join(dest, downloadName(a.Path, path))
	}
	if !parentReady(dest, a.Makedirs) {
		return false, nil
	}
	return dest, copyFile(path, dest)
}

// downloadName is the end of an address, query included, or if it has none the name of its cached copy.
func downloadName(source, cached string) string {
	if address, err := url.Parse(source); err == nil && strings.HasPrefix(address.Scheme, "http") && address.RawQuery != "" {
		return filepath.Base(source)
	}
	return filepath.Base(cached)
}

func (m *Module) read(ctx context.Context, call fn.Call, source, saltenv string) (string, error) {
	path, err := m.client.Fetch(ctx, call, source, fileserver.FetchOptions{Saltenv: saltenv})
	if err != nil {
		return "", err
	}
	return file.ReadText(path)
}

func (m *Module) getFileStr(ctx context.Context, call fn.Call, a pathArgs) (any, error) {
	text, err := m.read(ctx, call, a.Path, a.env(call))
	return unlessMissing(file.TextOrBytes(text), err, false)
}

type getTemplateArgs struct {
	transfer
	Engine string `salt:"template" default:"jinja"`
	envArgs
	Makedirs bool        `salt:"makedirs"`
	Context  *value.Dict `salt:"context" doc:"Variables for the template."`
	Extra    *value.Dict `salt:",kwargs" doc:"Further variables."`
}

func (m *Module) getTemplate(ctx context.Context, call fn.Call, a getTemplateArgs) (any, error) {
	text, err := m.read(ctx, call, a.Path, a.env(call))
	if err != nil {
		return unlessMissing(nil, err, "")
	}
	a.Extra.Update(a.Context)
	req := render.Request{Text: text, Name: fileserver.Redact(a.Path), Saltenv: a.env(call), Context: value.Clone(a.Extra)}
	if text, err = m.files.Render(ctx, call, a.Engine, req); err != nil {
		return nil, err
	}
	if a.Dest == "" {
		source := a.Path
		if rest, ok := strings.CutPrefix(source, "salt://"); ok {
			source = "salt:///" + rest // its first part is no host
		}
		dest := m.client.ExternalPath(source, a.env(call))
		return dest, m.client.Store(dest, strings.NewReader(text))
	}
	if !parentReady(a.Dest, a.Makedirs) {
		return "", nil
	}
	return a.Dest, atomicfile.Copy(a.Dest, strings.NewReader(text), atomicfile.Options{Perm: 0o600})
}
