package file

import (
	"os"
	"path/filepath"

	"brine/internal/pattern"
)

// Glob is Python's glob.glob, sorted: wildcards do not match a leading dot.
func Glob(glob string) (found []string) {
	dir, last := filepath.Split(glob)
	if pattern.Glob(glob).Literal() {
		if lexists(glob) {
			found = []string{glob}
		}
		return found
	}
	parents := []string{dir}
	if !pattern.Glob(dir).Literal() {
		parents = Glob(dirname(glob))
	}
	for _, parent := range parents {
		if pattern.Glob(last).Literal() {
			if lexists(join(parent, last)) {
				found = append(found, join(parent, last))
			}
			continue
		}
		listed, _ := os.ReadDir(join(".", parent)) // what cannot be read holds no match
		for _, entry := range listed {
			if name := entry.Name(); pattern.MatchGlob(last, name) && (name[0] != '.' || last[0] == '.') {
				found = append(found, join(parent, name))
			}
		}
	}
	return found
}
