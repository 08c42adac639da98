// Package archive is Salt's archive module: listing, extracting and making tar and ZIP files.
package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/host/user"
	"brine/internal/mod/file"
	"brine/internal/pattern"
	"brine/internal/state"
)

// Module holds the archive functions and states.
type Module struct {
	client *fileserver.Client
	files  *file.Module
}

// New returns the module.
func New(client *fileserver.Client, files *file.Module) *Module {
	return &Module{client: client, files: files}
}

// States declares the archive states.
func (m *Module) States() []state.Func {
	return []state.Func{state.Def("archive.extracted", "Keep an archive's files in a directory.", m.extracted)}
}

// Funcs declares the archive functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("archive.list", "The paths in a tar or ZIP file.", m.list),
		fn.Def("archive.is_encrypted", "Whether a ZIP file needs a password.", m.isEncrypted),
		fn.Def("archive.unzip", "Extract a ZIP file.", unzip),
		fn.Def("archive.tar", "Run tar.", runTar),
		fn.Def("archive.gzip", "Compress a file with gzip.", compressor("gzip")),
		fn.Def("archive.gunzip", "Decompress a file with gunzip.", compressor("gunzip")),
		fn.Def("archive.zip", "Make a ZIP file.", makeZip),
		fn.Def("archive.cmd_zip", "Make a ZIP file with zip.", runZip),
	}
}

// trim is the trim_output argument: how many names to list, or zero for all.
type trim int

// UnmarshalValue implements bind.Unmarshaler.
func (t *trim) UnmarshalValue(v any) error {
	if v == true {
		v = int64(100)
	}
	return bind.Into(v, (*int)(t))
}

func (t trim) apply(names []string, saySo bool) []string {
	if t <= 0 || len(names) <= int(t) {
		return names
	} else if saySo {
		return append(names[:t], fmt.Sprintf("List trimmed after %d files.", t))
	}
	return names[:t]
}

type listArgs struct {
	Name    string `salt:"name,required" doc:"A salt://, http(s):// or local archive."`
	Format  string `salt:"archive_format" doc:"tar or zip."`
	Options string `salt:"options" doc:"A command that writes the tar file to standard output, such as zstd -dc."`
	Strip   uint8  `salt:"strip_components" doc:"How many leading directories to drop."`
	Clean   bool   `salt:"clean" doc:"Remove the archive from the cache afterwards."`
	Verbose bool   `salt:"verbose" doc:"Group the paths by kind."`
	fetching
}

// fetching holds the arguments that say where an archive is, and when its cached copy will do.
type fetching struct {
	Saltenv string `salt:"saltenv"`
	Hash    string `salt:"source_hash" doc:"A cached download with this hash is not fetched again."`
	UseETag bool   `salt:"use_etag"`
}

func (m *Module) list(ctx context.Context, call fn.Call, a listArgs) (any, error) {
	path, err := m.client.Fetch(ctx, call, a.Name, fileserver.FetchOptions{Saltenv: a.Saltenv, Sum: file.KnownSum(a.Hash), UseETag: a.UseETag})
	if err != nil {
		return nil, fmt.Errorf("Failed to cache %s: %w", fileserver.Redact(a.Name), err)
	}
	if a.Clean {
		defer m.client.Evict(a.Name, a.Saltenv)
	}
	archive := source{path: path, format: cmp.Or(a.Format, guessFormat(a.Name)), decompressor: a.Options}
	if archive.format == "" {
		return nil, errors.New("Unable to guess archive format, please pass an 'archive_format' argument.")
	}
	l, err := archive.list(ctx, int(a.Strip))
	if a.Verbose {
		return l, err
	}
	return slices.Sorted(slices.Values(l.all())), err
}

type encryptedArgs struct {
	Name  string `salt:"name,required"`
	Clean bool   `salt:"clean" doc:"Remove the archive from the cache afterwards."`
	fetching
}

func (m *Module) isEncrypted(ctx context.Context, call fn.Call, a encryptedArgs) (bool, error) {
	_, err := m.list(ctx, call, listArgs{Name: a.Name, Format: "zip", Clean: a.Clean, fetching: a.fetching})
	if errors.Is(err, errNeedsPassword) {
		return true, nil
	}
	return false, err
}

type unzipArgs struct {
	Path         string           `salt:"zip_file,required"`
	Dest         string           `salt:"dest,required"`
	Excludes     bind.Names       `salt:"excludes" doc:"Paths to leave out."`
	Options      any              `salt:"options" doc:"Has no effect."`
	Template     bind.Unsupported `salt:"template"`
	Runas        bind.Unsupported `salt:"runas"`
	Trim         trim             `salt:"trim_output" doc:"How many files to list; True is 100."`
	Password     string           `salt:"password"`
	ExtractPerms bool             `salt:"extract_perms" default:"True" doc:"Keep the modes."`
}

func unzip(ctx context.Context, _ fn.Call, a unzipArgs) ([]string, error) {
	if err := os.MkdirAll(a.Dest, 0o777); err != nil {
		return nil, err
	}
	names, err := source{path: a.Path, format: "zip", password: a.Password}.unpack(ctx, a.Dest, a.ExtractPerms, a.Excludes)
	if err != nil {
		return nil, fmt.Errorf("Exception encountered unpacking zipfile: %w", err)
	}
	return a.Trim.apply(names, true), nil
}

func toolLines(ctx context.Context, runas string, cmd run.Cmd) (lines []string, _ error) {
	cmd.KeepLocale = true // tar would print accents as escapes
	cmd, err := user.As(ctx, runas, cmd)
	if err != nil {
		return nil, err
	}
	output, err := cmd.Output(ctx)
	for line := range strings.Lines(output) {
		lines = append(lines, strings.TrimRight(line, "\n"))
	}
	return lines, err
}

type tool struct {
	Template bind.Unsupported `salt:"template"`
	Runas    string           `salt:"runas" doc:"The user to run as."`
}

func expandSources(sources bind.Names) (paths []string) {
	for _, source := range sources {
		if pattern.Glob(source).Literal() {
			paths = append(paths, source)
		} else {
			paths = append(paths, file.Glob(source)...)
		}
	}
	return paths
}

type tarArgs struct {
	Options string     `salt:"options,required" doc:"Options that end with f, such as czf."`
	Tarfile string     `salt:"tarfile,required"`
	Sources bind.Names `salt:"sources" doc:"Paths or globs."`
	Dest    string     `salt:"dest" doc:"The directory to extract into."`
	Cwd     string     `salt:"cwd"`
	tool
}

func runTar(ctx context.Context, _ fn.Call, a tarArgs) ([]string, error) {
	if a.Options == "" {
		return nil, fn.Invalidf("Tar options can not be empty")
	}
	argv := slices.Concat([]string{"tar"}, strings.Fields(a.Options), []string{a.Tarfile})
	if a.Dest != "" {
		argv = append(argv, "-C", a.Dest)
	}
	return toolLines(ctx, a.Runas, run.Cmd{Argv: slices.Concat(argv, []string{"--"}, expandSources(a.Sources)), Dir: a.Cwd, MergeStderr: true})
}

type compressArgs struct {
	Path string `salt:"sourcefile,required,alias=gzipfile"`
	tool
	Options string `salt:"options"`
}

func compressor(program string) func(context.Context, fn.Call, compressArgs) ([]string, error) {
	return func(ctx context.Context, _ fn.Call, a compressArgs) ([]string, error) {
		return toolLines(ctx, a.Runas, run.Cmd{Argv: slices.Concat([]string{program}, strings.Fields(a.Options), []string{"--", a.Path}), MergeStderr: true})
	}
}

type zipArgs struct {
	Path    string     `salt:"zip_file,required"`
	Sources bind.Names `salt:"sources,required" doc:"Paths or globs."`
	tool
	Cwd string `salt:"cwd"`
}

func runZip(ctx context.Context, _ fn.Call, a zipArgs) ([]string, error) {
	if err := run.Operands("zip_file", a.Path); err != nil {
		return nil, err
	}
	return toolLines(ctx, a.Runas, run.Cmd{Argv: slices.Concat([]string{"zip", "-r", a.Path, "--"}, expandSources(a.Sources)), Dir: a.Cwd})
}
