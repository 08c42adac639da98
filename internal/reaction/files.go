package reaction

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/render"
)

// Compiler turns reaction files into calls. It reads a file for each event, so
// an edit takes effect at once; the renderer compiles each text only once.
type Compiler struct {
	Files    *fileserver.Client
	Renderer *render.Renderer
}

var errMissing = errors.New("the file is missing")

// Expand returns the files that a rule's entry names: itself, unless it is a
// glob. A glob that matches nothing stays, so that reading it reports it missing.
func (c Compiler) Expand(ctx context.Context, call fn.Call, entry string) []string {
	name, query, _ := strings.Cut(entry, "?saltenv=")
	if !strings.ContainsAny(name, "*?[") {
		return []string{entry}
	}
	var found []string
	if ref, served := fileserver.ParseURL(entry, ""); served {
		paths, _ := c.Files.Files(ctx, call, ref.Saltenv, pattern.Glob(ref.Path).Prefix())
		for _, candidate := range paths {
			if matched, _ := path.Match(ref.Path, candidate); matched {
				found = append(found, "salt://"+candidate+strings.TrimSuffix("?saltenv="+query, "?saltenv="))
			}
		}
	} else {
		found, _ = filepath.Glob(entry)
	}
	found = slices.DeleteFunc(found, isEditorsFile)
	if len(found) == 0 {
		return []string{entry}
	}
	return found
}

func isEditorsFile(file string) bool {
	name := path.Base(file)
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "#") || strings.HasSuffix(name, "~")
}

// request reads a file. Its error is a *render.Error.
func (c Compiler) request(ctx context.Context, call fn.Call, file string) (render.Request, error) {
	req := render.Request{Name: file, Path: file, Saltenv: "base", Untrusted: untrusted}
	var err error
	if ref, served := fileserver.ParseURL(file, ""); served {
		req.Saltenv = ref.Saltenv
		req.Path, err = c.Files.Locate(ctx, call, ref)
	}
	var text []byte
	if err == nil {
		text, err = os.ReadFile(req.Path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errMissing
	}
	if err != nil {
		return req, &render.Error{File: file, Cause: err.Error()}
	}
	req.Text = string(text)
	return req, nil
}

// lineOf returns the first line of text that holds word, or zero.
func lineOf(text, word string) int {
	before, _, found := strings.Cut(text, word)
	if !found || word == "" {
		return 0
	}
	return strings.Count(before, "\n") + 1
}
