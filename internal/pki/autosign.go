package pki

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"brine/internal/host/atomicfile"
	"brine/internal/pattern"
	"brine/internal/value"
)

func (g *Gate) autosigns(id string, grains *value.Dict) bool {
	return g.policy.AutoAccept || covers(g.grantingLines(g.policy.AutosignFile), id) || g.takeStub(id) || g.grainsListed(grains)
}

func covers(lines []string, id string) bool {
	return slices.ContainsFunc(lines, func(line string) bool { return pattern.MatchLoosely(line, id) })
}

// autorejects heeds its file whoever can write it, and fails if it cannot be read: ignoring it would let keys in.
func (g *Gate) autorejects(id string) (bool, error) {
	entries, err := entriesOf(g.policy.AutorejectFile)
	return covers(entries, id), err
}

// grantingLines returns a list's entries, or none if others could have written them.
func (g *Gate) grantingLines(path string) []string {
	entries, err := entriesOf(path)
	if len(entries) > 0 {
		err = g.checkWriters(path)
	}
	if err != nil {
		g.log.Warn("Ignoring a list of minions", "path", path, "err", err)
		return nil
	}
	return entries
}

// checkWriters lets a group write only if the policy is permissive and, for root, the group is one of its own.
func (g *Gate) checkWriters(path string) error {
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil {
		return err
	}
	groups, _ := os.Getgroups() // without them no group is trusted
	trusted := g.policy.Permissive && (os.Getuid() != 0 || slices.Contains(append(groups, os.Getgid()), int(stat.Gid)))
	if stat.Mode&0o002 != 0 || stat.Mode&0o020 != 0 && !trusted {
		return errors.New("others than its owner can write it")
	}
	return nil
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

// entriesOf reads a list, which is empty without a path or a file.
func entriesOf(path string) (entries []string, err error) {
	if path == "" {
		return nil, nil
	}
	lines, err := atomicfile.ReadLines(path)
	for _, line := range lines {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			entries = append(entries, line)
		}
	}
	return entries, err
}
