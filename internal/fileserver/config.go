package fileserver

import (
	"fmt"
	"slices"

	"brine/internal/config"
	"brine/internal/host/web"
	"brine/internal/pattern"
)

// CheckConfig refuses file server options that would serve other files than the user meant.
func CheckConfig(cfg *config.Common) error {
	if !slices.Contains(cfg.FileserverBackend, "roots") {
		return fmt.Errorf("fileserver_backend: Brine has only the roots back end, not %v", cfg.FileserverBackend)
	}
	for _, source := range cfg.FileIgnoreRegex {
		if _, err := pattern.Compile(source, 0); err != nil {
			return fmt.Errorf("file_ignore_regex: '%s': %w", source, err)
		}
	}
	return nil
}

// FileRoots returns the server of file_roots.
func FileRoots(cfg *config.Common) *Roots {
	const largestChunk = 8 << 20
	opts := RootsOptions{
		Envs:            cfg.FileRoots,
		ConfineSymlinks: !cfg.FollowSymlinks,
		IgnoreSymlinks:  cfg.IgnoreSymlinks,
		HashType:        cfg.HashType,
		ChunkSize:       min(max(cfg.FileBufferSize, 0), largestChunk),
	}
	opts.Ignore = func(path string) bool {
		return slices.ContainsFunc(cfg.FileIgnoreGlob, func(glob string) bool { return pattern.MatchGlob(glob, path) }) ||
			slices.ContainsFunc(cfg.FileIgnoreRegex, func(source string) bool { return hides(source, path) })
	}
	return NewRoots(opts)
}

// hides takes a pattern that fails for one that matches, so that a mistake exposes nothing.
func hides(source, path string) bool {
	re, err := pattern.Compile(source, 0)
	if err != nil {
		return true
	}
	match, err := re.Search(path)
	return match != nil || err != nil
}

// ClientOptionsOf returns the options of a node's file client.
func ClientOptionsOf(cfg *config.Common) ClientOptions {
	return ClientOptions{CacheDir: cfg.CacheDir, HashType: cfg.HashType, HTTP: web.OptionsOf(cfg.Files)}
}
