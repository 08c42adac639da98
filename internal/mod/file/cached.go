package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// Cache returns a path on this machine that holds a picked source which is not local, checked against want if that is set.
func (m *Module) Cache(ctx context.Context, call fn.Call, s Source, want fileserver.Sum) (string, error) {
	url, opts := s.URL(), s.fetchOptions(call)
	if isDownload(url) && !s.SkipVerify && !s.UseETag && want.Hex == "" {
		return "", fmt.Errorf("Unable to verify upstream hash of source file %s, please set source_hash or set skip_verify or use_etag to True", fileserver.Redact(url))
	}
	opts.Sum = want
	path, err := m.files.Fetch(ctx, call, url, opts)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("Failed to cache %s, check minion log for more information", fileserver.Redact(url))
	}
	if err != nil || want.Hex == "" || s.SkipVerify {
		return path, err
	}
	have, err := m.files.Hash(path, want.Type)
	if err == nil && have != want {
		err = fmt.Errorf("File is cached to %s, but the hash (%s) does not match the specified hash (%s)", path, have.Hex, want.Hex)
	}
	return path, err
}

type cachedArgs struct {
	Name       string `salt:"name,required" doc:"A salt:// or http(s):// address."`
	Hash       string `salt:"source_hash" doc:"Its hash, as hex or type=hex, or the address of a file of hashes."`
	HashName   string `salt:"source_hash_name" doc:"The name to look for in a file of hashes."`
	SkipVerify bool   `salt:"skip_verify" doc:"Accept a download without a hash."`
	UseETag    bool   `salt:"use_etag" doc:"Download again only when the server's ETag has changed."`
	Signed
}

func (m *Module) cached(ctx context.Context, call fn.Call, a cachedArgs) (plan state.Plan, err error) {
	s := Source{From: a.Name, Hash: a.Hash, HashName: a.HashName, SkipVerify: a.SkipVerify, UseETag: a.UseETag, VerifySSL: true}
	var want fileserver.Sum
	if a.Hash != "" && !a.SkipVerify {
		if want, err = m.SourceSum(ctx, call, "", s); err != nil {
			return plan, err
		}
	}
	if path, ok := fileserver.LocalPath(a.Name); ok {
		return m.checkLocal(RealPath(expand(ctx, path)), want)
	}
	before, _ := m.files.Hash(m.files.Dest(a.Name, saltenv(call)), want.Type) // empty while there is no copy
	plan.Comment = "File will be cached: " + fileserver.Redact(a.Name)
	if before == want && want.Hex != "" {
		plan.Comment = "File already cached: " + fileserver.Redact(a.Name)
	}
	plan.Apply = func(ctx context.Context) (done state.Done, _ error) {
		path, err := m.Cache(ctx, call, s, want)
		after, _ := m.files.Hash(path, want.Type)
		if after.Hex != "" && after != before {
			done.Changes = value.DictOf("hash", value.DictOf("old", orNone(before.Hex), "new", after.Hex))
		}
		if done.Comment = "File is cached to " + path; want.Hex != "" {
			done.Comment = "File is already cached to " + path + " with hash " + after.Hex
		}
		return done, err
	}
	return plan, nil
}

func orNone(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func (m *Module) checkLocal(path string, want fileserver.Sum) (state.Plan, error) {
	if !Exists(path) {
		return state.Plan{}, fmt.Errorf("File %s is not present on the minion", path)
	} else if want.Hex == "" {
		return state.Unchanged("File %s is present on the minion", path), nil
	}
	have, err := m.files.Hash(path, want.Type)
	if err == nil && have != want {
		err = fmt.Errorf("File %s is present on the minion, but the hash (%s) does not match the specified hash (%s)", path, have.Hex, want.Hex)
	}
	return state.Unchanged("File %s is present on the minion and has hash %s", path, have.Hex), err
}

func (m *Module) notCached(ctx context.Context, call fn.Call, a nameArgs) (state.Plan, error) {
	if path, ok := fileserver.LocalPath(a.Name); ok {
		return state.Unchanged("File %s is a local path, no action taken", RealPath(expand(ctx, path))), nil
	}
	path := m.files.Cached(a.Name, saltenv(call))
	if path == "" {
		return state.Unchanged("%s is not cached", fileserver.Redact(a.Name)), nil
	}
	return state.Plan{Comment: path + " is set for removal", Apply: func(context.Context) (state.Done, error) {
		return state.Done{Comment: path + " was deleted", Changes: value.DictOf("deleted", true)}, remove(path)
	}}, nil
}
