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
	return g.policy.AutoAccept || covers(g.grantingLines(g.policy.AutosignFile), id) || g.takeStub(id) || g.grainsListed(grains)
}

func covers(lines []string, id string) bool {
	return slices.ContainsFunc(lines, func(line string) bool { return pattern.MatchLoosely(line, id) })
}

// autorejects heeds its file whoever can write it: ignoring it would let keys in.
func (g *Gate) autorejects(id string) bool {
	return covers(g.lines(g.policy.AutorejectFile, 0), id)
}

// grantingLines returns a list's entries, or none if others could have written them.
func (g *Gate) grantingLines(path string) []string {
	if g.policy.Permissive {
		return g.lines(path, 0o002)
	}
	return g.lines(path, 0o022)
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
		return ok && slices.Contains(g.grantingLines(filepath.Join(g.policy.AutosignGrainsDir, file.Name())), value.Str(claimed))
	})
}

func (g *Gate) lines(path string, forbidden fs.FileMode) (entries []string) {
	info, err := os.Stat(path)
	if path == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var text []byte
	if err == nil {
		text, err = os.ReadFile(path)
	}
	if err == nil && info.Mode()&forbidden != 0 {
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
