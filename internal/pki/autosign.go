package pki

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"brine/internal/pattern"
	"brine/internal/value"
)

func (g *Gate) autosigns(id string, grains *value.Dict) bool {
	return g.policy.AutoAccept || g.listedIn(g.policy.AutosignFile, id) || g.takeStub(id) || g.grainsListed(grains)
}

// listedIn reports whether a line of the file covers id, as a glob or as a regular expression.
func (g *Gate) listedIn(path, id string) bool {
	return slices.ContainsFunc(g.lines(path), func(line string) bool { return pattern.MatchLoosely(line, id) })
}

// takeStub uses up minions_autosign/<id>.
func (g *Gate) takeStub(id string) bool {
	path := filepath.Join(g.dir.path, "minions_autosign", id)
	info, err := os.Stat(path)
	if err != nil || os.Remove(path) != nil {
		return false
	}
	expired := g.policy.StubLifetime > 0 && time.Since(info.ModTime()) > g.policy.StubLifetime
	if expired {
		g.log.Warn("An autosign file has expired", "path", path)
	}
	return !expired
}

func (g *Gate) grainsListed(grains *value.Dict) bool {
	if g.policy.AutosignGrainsDir == "" || grains.Len() == 0 {
		return false
	}
	files, _ := os.ReadDir(g.policy.AutosignGrainsDir)
	return slices.ContainsFunc(files, func(file fs.DirEntry) bool {
		claimed, ok := grains.Lookup(file.Name())
		return ok && slices.Contains(g.lines(filepath.Join(g.policy.AutosignGrainsDir, file.Name())), value.Str(claimed))
	})
}

// lines returns a list's entries, or none if others could have written them.
func (g *Gate) lines(path string) (entries []string) {
	info, err := os.Stat(path)
	if path == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var text []byte
	if err == nil {
		text, err = os.ReadFile(path)
	}
	if err == nil && (info.Mode()&0o002 != 0 || info.Mode()&0o020 != 0 && !g.policy.Permissive) {
		err = errors.New("others than its owner can write it")
	}
	if err != nil {
		g.log.Warn("Ignoring a list of minions", "path", path, "err", err)
		return nil
	}
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			entries = append(entries, line)
		}
	}
	return entries
}
