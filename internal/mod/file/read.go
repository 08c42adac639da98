package file

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/value"
)

type readArgs struct {
	Path   string `salt:"path,required"`
	Binary bool   `salt:"binary" doc:"Return bytes instead of text."`
}

func read(_ context.Context, _ fn.Call, a readArgs) (any, error) {
	data, err := ReadText(a.Path)
	if a.Binary {
		return value.Bytes(data), err
	}
	return TextOrBytes(data), err
}

type seekReadArgs struct {
	Path   string `salt:"path,required"`
	Size   int64  `salt:"size,required"`
	Offset int64  `salt:"offset,required"`
}

func seekRead(ctx context.Context, _ fn.Call, a seekReadArgs) (value.Bytes, error) {
	file, err := os.Open(expand(ctx, a.Path))
	if err != nil {
		return "", OSError(err, a.Path)
	}
	defer file.Close()
	data, err := io.ReadAll(io.NewSectionReader(file, a.Offset, min(max(a.Size, 0), maxTextSize)))
	return value.Bytes(data), err
}

type hashArgs struct {
	Path      string `salt:"path,required"`
	Form      string `salt:"form" default:"sha256" doc:"The algorithm."`
	ChunkSize any    `salt:"chunk_size" doc:"Has no effect."`
}

func getHash(ctx context.Context, _ fn.Call, a hashArgs) (string, error) {
	sum, err := fileserver.HashFile(expand(ctx, a.Path), a.Form)
	return sum.Hex, OSError(err, a.Path)
}

func getSum(ctx context.Context, call fn.Call, a hashArgs) (string, error) {
	if !IsFile(expand(ctx, a.Path)) {
		return "File not found", nil
	}
	return getHash(ctx, call, a)
}

type checkHashArgs struct {
	Path string `salt:"path,required"`
	Hash string `salt:"file_hash,required" doc:"hex, type=hex or type:hex."`
}

func checkHash(ctx context.Context, call fn.Call, a checkHashArgs) (bool, error) {
	form, want, typed := strings.Cut(strings.Replace(a.Hash, ":", "=", 1), "=")
	if !typed {
		if form, want = fileserver.HashTypeOf(a.Hash), a.Hash; form == "" {
			return false, fn.Invalidf("Hash %s (length: %d) could not be matched to a supported hash type. The supported hash types and lengths are: %s", a.Hash, len(a.Hash), hashLengths)
		}
	}
	have, err := getHash(ctx, call, hashArgs{Path: a.Path, Form: form})
	return strings.EqualFold(have, want), err
}

type sourceSumArgs struct {
	FileName  string `salt:"file_name"`
	Source    string `salt:"source"`
	Hash      string `salt:"source_hash"`
	HashName  string `salt:"source_hash_name"`
	Saltenv   string `salt:"saltenv"`
	VerifySSL bool   `salt:"verify_ssl" default:"True"`
}

func (m *Module) getSourceSum(ctx context.Context, call fn.Call, a sourceSumArgs) (fileserver.Sum, error) {
	call.Saltenv = a.Saltenv
	return m.SourceSum(ctx, call, a.FileName, Source{From: a.Source, Hash: a.Hash, HashName: a.HashName, VerifySSL: a.VerifySSL})
}

type diffArgs struct {
	File1         string `salt:"file1,required"`
	File2         string `salt:"file2,required"`
	Saltenv       string `salt:"saltenv"`
	ShowFilenames bool   `salt:"show_filenames" default:"True"`
	ShowChanges   bool   `salt:"show_changes" default:"True"`
}

func (m *Module) getDiff(ctx context.Context, call fn.Call, a diffArgs) (_ string, err error) {
	var paths, names [2]string
	for i, source := range []string{a.File1, a.File2} {
		if paths[i], err = m.files.Fetch(ctx, call, source, fileserver.FetchOptions{Saltenv: a.Saltenv}); err != nil {
			return "", fmt.Errorf("Failed to cache one or more files: %w", OSError(err, source))
		}
	}
	if a.ShowFilenames {
		names = paths
	}
	if same, err := fileContent(paths[1]).heldBy(m.files, paths[0], 0); same || err != nil {
		return "", err
	} else if !a.ShowChanges {
		return hiddenDiff, nil
	}
	return describeChange(fileContent(paths[0]), fileContent(paths[1]), names[0], names[1])
}

type containsArgs struct {
	Path string `salt:"path,required"`
	Text string `salt:"text,required"`
}

func contains(ctx context.Context, _ fn.Call, a containsArgs) (bool, error) {
	text, err := readIfAny(ctx, a.Path)
	return text != "" && strings.Contains(text, strings.TrimSpace(a.Text)), err
}

// readIfAny takes a file that the system will not give for an empty one, as the contains functions do.
func readIfAny(ctx context.Context, path string) (string, error) {
	text, err := ReadText(expand(ctx, path))
	if _, refused := err.(*osError); refused {
		return "", nil
	}
	return text, err
}

type containsRegexArgs struct {
	Path  string `salt:"path,required"`
	Regex string `salt:"regex,required"`
	Lchar string `salt:"lchar" doc:"Characters to strip from the start of each line."`
}

func containsRegex(ctx context.Context, _ fn.Call, a containsRegexArgs) (bool, error) {
	text, err := readIfAny(ctx, a.Path)
	for _, line := range byteLines(text) {
		if found, err := search(a.Regex, 0, strings.TrimLeft(line, a.Lchar)); found || err != nil {
			return found, err
		}
	}
	return false, err
}

type containsGlobArgs struct {
	Path string `salt:"path,required"`
	Glob string `salt:"glob_expr,required"`
}

func containsGlob(ctx context.Context, _ fn.Call, a containsGlobArgs) (bool, error) {
	text, err := readIfAny(ctx, a.Path)
	return text != "" && pattern.MatchGlob(a.Glob, text), err
}

type grepArgs struct {
	Path    string  `salt:"path,required" doc:"A file or a glob."`
	Pattern string  `salt:"pattern,required"`
	Options []words `salt:",args" doc:"Options of grep, one each."`
}

func grep(ctx context.Context, _ fn.Call, a grepArgs) (commandResult, error) {
	for _, option := range a.Options {
		if len(option) > 1 {
			return commandResult{}, fn.Invalidf("Passing multiple command line arguments in a single string is not supported, please pass the following arguments separately: %s", strings.Join(option, " "))
		}
	}
	paths := Glob(expand(ctx, a.Path))
	if paths == nil {
		paths = []string{expand(ctx, a.Path)}
	}
	return runTool(ctx, slices.Concat(words{"grep"}, slices.Concat(a.Options...), words{"-e", a.Pattern, "--"}, paths)...)
}
