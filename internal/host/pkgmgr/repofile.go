package pkgmgr

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/host/atomicfile"
)

// Repo is a section of one of dnf's .repo files.
type Repo struct {
	File, ID string
	Settings []Setting
	// Comments are the section's comment lines, without their marks.
	Comments []string

	first, end int
}

// Setting is one option of a Repo. Its value may have several lines.
type Setting struct {
	Name, Value string
}

// ReadRepos returns every repository that a directory defines.
func ReadRepos(dir string) (repos []Repo, err error) {
	files, err := filepath.Glob(filepath.Join(dir, "*.repo"))
	for _, file := range files {
		lines, err := atomicfile.ReadLines(file)
		if err != nil {
			return nil, err
		}
		repos = append(repos, parseRepos(file, lines)...)
	}
	return repos, err
}

func parseRepos(file string, lines []string) (repos []Repo) {
	for i, line := range lines {
		text := strings.TrimSpace(line)
		if header, _, closed := strings.Cut(text, "]"); closed && strings.HasPrefix(header, "[") {
			repos = append(repos, Repo{File: file, ID: header[1:], first: i, end: i + 1})
			continue
		} else if len(repos) == 0 || text == "" {
			continue
		}
		repo := &repos[len(repos)-1]
		isComment := text[0] == '#' || text[0] == ';'
		if isComment && repo.end < i { // past a blank line, it belongs to the section only if a setting follows
			continue
		}
		for _, skipped := range lines[repo.end:i] {
			if skipped = strings.TrimSpace(skipped); skipped != "" {
				repo.Comments = append(repo.Comments, strings.TrimSpace(skipped[1:]))
			}
		}
		if repo.end = i + 1; isComment {
			repo.Comments = append(repo.Comments, strings.TrimSpace(text[1:]))
		} else if (line[0] == ' ' || line[0] == '\t') && len(repo.Settings) > 0 {
			repo.Settings[len(repo.Settings)-1].Value += "\n" + text
		} else if name, setting, ok := strings.Cut(text, "="); ok {
			repo.Settings = append(repo.Settings, Setting{strings.TrimSpace(name), strings.TrimSpace(setting)})
		}
	}
	return repos
}

// Get returns a setting's value, or "".
func (r Repo) Get(name string) string {
	if i := r.index(name); i >= 0 {
		return r.Settings[i].Value
	}
	return ""
}

// Set changes or adds a setting. An empty value removes it.
func (r *Repo) Set(name, setting string) {
	switch i := r.index(name); {
	case i >= 0 && setting == "":
		r.Settings = slices.Delete(r.Settings, i, i+1)
	case i >= 0:
		r.Settings[i].Value = setting
	case setting != "":
		r.Settings = append(r.Settings, Setting{name, setting})
	}
}

func (r Repo) index(name string) int {
	return slices.IndexFunc(r.Settings, func(s Setting) bool { return s.Name == name })
}

// Save writes the section where it was read from, or else at the end of its file.
func (r Repo) Save() error {
	if strings.ContainsAny(r.ID, "/[]\r\n") || r.ID == "" {
		return fmt.Errorf("%q is not a valid repository ID", r.ID)
	}
	section := []string{"[" + r.ID + "]"}
	for _, s := range r.Settings {
		if strings.ContainsAny(s.Name, "=[\r\n") {
			return fmt.Errorf("%q is not a valid repository setting", s.Name)
		}
		if strings.Contains(strings.NewReplacer(" ", "", "\t", "", "\r", "").Replace(s.Value), "\n[") {
			return fmt.Errorf("a line of the setting %s starts with [, which dnf would take for another repository", s.Name)
		}
		section = append(section, s.Name+"="+strings.ReplaceAll(s.Value, "\n", "\n "))
	}
	for _, comment := range r.Comments {
		section = append(section, "# "+strings.ReplaceAll(comment, "\n", "\n# "))
	}
	return r.splice(section)
}

// Delete removes the section, and its file if no other is left there.
func (r Repo) Delete() error { return r.splice(nil) }

func (r Repo) splice(section []string) error {
	lines, err := atomicfile.ReadLines(r.File)
	switch {
	case err != nil:
		return err
	case r.end > len(lines):
		return fmt.Errorf("%s changed while it was being edited", r.File)
	case r.end == 0:
		return writeLines(r.File, append(append(lines, section...), ""))
	}
	if lines = slices.Replace(lines, r.first, r.end, section...); len(parseRepos(r.File, lines)) == 0 {
		return os.Remove(r.File)
	}
	return writeLines(r.File, lines)
}
