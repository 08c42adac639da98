package cp

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"brine/internal/bind"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/mod/file"
	"brine/internal/pattern"
	"brine/internal/value"
)

type pushArgs struct {
	Path         string `salt:"path,required" doc:"The file's absolute path."`
	KeepSymlinks bool   `salt:"keep_symlinks" doc:"Name the upload after the link instead of its target."`
	UploadPath   string `salt:"upload_path" doc:"The name on the master."`
	RemoveSource bool   `salt:"remove_source" doc:"Delete the file once the master has it."`
}

func (m *Module) push(ctx context.Context, _ fn.Call, a pushArgs) (bool, error) {
	if strings.Contains(a.Path+" "+a.UploadPath, "../") || !filepath.IsAbs(a.Path) || !file.IsFile(a.Path) {
		return false, nil
	}
	if !a.KeepSymlinks {
		a.Path = file.RealPath(a.Path)
	}
	err := m.client.Push(ctx, a.Path, cmp.Or(a.UploadPath, a.Path))
	if errors.Is(err, fileserver.ErrRefused) {
		return false, nil
	} else if err == nil && a.RemoveSource {
		err = os.Remove(a.Path)
	}
	return true, err
}

type pushDirArgs struct {
	Path       string `salt:"path,required" doc:"The directory's absolute path."`
	Glob       string `salt:"glob" doc:"Only files whose names match."`
	UploadPath string `salt:"upload_path" doc:"The directory's name on the master."`
}

func (m *Module) pushDir(ctx context.Context, call fn.Call, a pushDirArgs) (pushed bool, err error) {
	if strings.Contains(a.Path, "../") || !filepath.IsAbs(a.Path) {
		return false, nil
	}
	dir := file.RealPath(a.Path)
	for _, path := range filesBelow(dir) {
		one := pushArgs{Path: path}
		if a.UploadPath != "" {
			one.UploadPath = a.UploadPath + path[len(dir):]
		}
		if file.IsFile(path) && pattern.MatchGlob(cmp.Or(a.Glob, "*"), filepath.Base(path)) {
			if pushed, err = m.push(ctx, call, one); !pushed || err != nil {
				return false, err
			}
		}
	}
	return pushed, nil
}

type recvArgs struct {
	Files bind.Map[string] `salt:"files,required" doc:"Each file's content, by its path on the master."`
	Dest  string           `salt:"dest,required"`
}

func recv(_ context.Context, _ fn.Call, a recvArgs) (any, error) {
	written := value.NewDict(len(a.Files))
	for path, data := range a.Files.All() {
		dest := a.Dest
		if file.IsDir(dest) {
			dest = filepath.Join(dest, filepath.Base(path))
		} else if filepath.Base(path) != filepath.Base(dest) && !file.IsDir(filepath.Dir(dest)) {
			return "Destination unavailable", nil
		}
		written.Set(dest, file.WriteText(dest, data) == nil)
	}
	return written, nil
}

type chunkArgs struct {
	Dest       string  `salt:"dest,required"`
	Chunk      *string `salt:"chunk,required" doc:"The data in base64; None makes a directory."`
	Append     bool    `salt:"append"`
	Compressed bool    `salt:"compressed" default:"True"`
	Mode       *uint32 `salt:"mode" doc:"st_mode, as a number."`
}

func recvChunked(_ context.Context, _ fn.Call, a chunkArgs) (fn.Result, error) {
	if a.Chunk == nil && file.IsFile(a.Dest) {
		return fn.Result{Value: "Path exists and is a file"}, nil
	}
	if err := a.store(); err != nil {
		return fn.Result{Value: file.OSError(err, a.Dest).Error(), Retcode: 1}, nil
	}
	return fn.Result{Value: true}, nil
}

func (a chunkArgs) store() error {
	if a.Chunk == nil {
		return os.MkdirAll(a.Dest, 0o777)
	}
	data, err := base64.StdEncoding.DecodeString(*a.Chunk)
	var content io.Reader = bytes.NewReader(data)
	if err == nil && a.Compressed && len(data) > 0 {
		content, err = gzip.NewReader(content)
	}
	if err == nil {
		err = os.MkdirAll(filepath.Dir(a.Dest), 0o777)
	}
	if err != nil {
		return err
	}
	if !a.Append {
		if a.Mode != nil {
			*a.Mode &= 0o7777
		}
		return atomicfile.Copy(a.Dest, content, atomicfile.Options{Mode: a.Mode})
	}
	dest, err := os.OpenFile(a.Dest, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(dest, content)
	return cmp.Or(err, dest.Sync(), dest.Close())
}
