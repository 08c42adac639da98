package archive

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
)

type makeZipArgs struct {
	Path     string           `salt:"zip_file,required"`
	Sources  bind.Names       `salt:"sources,required" doc:"Paths or globs."`
	Template bind.Unsupported `salt:"template"`
	Cwd      string           `salt:"cwd" doc:"The directory that relative sources and the names in the archive start from."`
	Runas    bind.Unsupported `salt:"runas"`
	Zip64    bool             `salt:"zip64" doc:"No effect: large archives always use ZIP64."`
}

func makeZip(ctx context.Context, _ fn.Call, a makeZipArgs) ([]string, error) {
	if a.Cwd != "" && !filepath.IsAbs(a.Cwd) {
		return nil, fn.Invalidf("cwd must be absolute")
	}
	// The listing comes first, so that it cannot hold the new archive.
	var paths []string
	for _, source := range expandSources(a.Sources) {
		if !filepath.IsAbs(source) {
			if a.Cwd == "" {
				return nil, fn.Invalidf("Relative paths require the 'cwd' parameter")
			}
			source = filepath.Join(a.Cwd, source)
		}
		var err error
		if paths, err = listForZip(paths, source); err != nil {
			return nil, err
		}
	}
	names := make([]string, len(paths))
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }()
	go func() {
		archive := zip.NewWriter(writer)
		var err error
		for i := 0; i < len(paths) && err == nil; i++ {
			names[i] = strings.TrimPrefix(strings.TrimPrefix(paths[i], filepath.Clean(a.Cwd)+"/"), "/")
			err = errors.Join(ctx.Err(), addToZip(archive, paths[i], &names[i]))
		}
		writer.CloseWithError(errors.Join(err, archive.Close()))
	}()
	if err := atomicfile.Copy(a.Path, reader, atomicfile.Options{}); err != nil {
		return nil, fmt.Errorf("Exception encountered creating zipfile: %w", err)
	}
	return names, nil
}

// listForZip adds a file, or a directory with a final slash and then its files before its subdirectories.
func listForZip(paths []string, path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return append(paths, path), err
	}
	entries, err := os.ReadDir(path)
	paths = append(paths, filepath.Clean(path)+"/")
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if info, err := os.Stat(child); err != nil || !info.IsDir() {
			paths = append(paths, child)
		}
	}
	for _, entry := range entries {
		if entry.IsDir() && err == nil {
			paths, err = listForZip(paths, filepath.Join(path, entry.Name()))
		}
	}
	return paths, err
}

func addToZip(archive *zip.Writer, path string, name *string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Mode().Type()&^fs.ModeDir != 0 {
		return fmt.Errorf("%s is not a file or a directory", path)
	}
	header, err := zip.FileInfoHeader(info)
	if err != nil {
		return err
	}
	if *name == "" {
		*name = "./"
	}
	header.Name, header.Method = *name, zip.Deflate
	entry, err := archive.CreateHeader(header)
	if err != nil || info.IsDir() {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(entry, file)
	return errors.Join(err, file.Close())
}
