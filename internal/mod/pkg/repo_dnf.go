package pkg

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/host/pkgmgr"
	"brine/internal/value"
)

func (m *Module) reposDir() string { return filepath.Join(m.etc, "yum.repos.d") }

func (m *Module) findSection(id string) (section pkgmgr.Repo, found bool, err error) {
	sections, err := pkgmgr.ReadRepos(m.reposDir())
	if i := slices.IndexFunc(sections, func(r pkgmgr.Repo) bool { return r.ID == id }); i >= 0 {
		return sections[i], true, nil
	}
	return pkgmgr.Repo{ID: id, File: filepath.Join(m.reposDir(), id+".repo")}, false, err
}

func (m *Module) listSections() (*value.Dict, error) {
	sections, err := pkgmgr.ReadRepos(m.reposDir())
	table := value.NewDict(len(sections))
	for _, section := range sections {
		table.Set(section.ID, describeSection(section))
	}
	return table, err
}

func describeSection(section pkgmgr.Repo) *value.Dict {
	described := value.DictOf("file", section.File)
	for _, setting := range section.Settings {
		described.Set(setting.Name, setting.Value)
	}
	if len(section.Comments) > 0 {
		described.Set("comments", value.ListFrom(section.Comments))
	}
	return described
}

func (m *Module) planSection(a repoArgs) (change repoChange, err error) {
	section, found, err := m.findSection(a.Name)
	if err != nil {
		return change, err
	} else if found {
		change.before = describeSection(section)
	}
	links := []string{"baseurl", "mirrorlist", "metalink"}
	given := slices.DeleteFunc(slices.Clone(links), func(link string) bool { return !value.Truth(a.Settings.Get(link)) })
	if len(given) > 1 {
		return change, errors.New("One and only one of baseurl, mirrorlist, metalink can be used")
	} else if len(given) == 1 {
		for _, link := range without(links, given) {
			section.Set(link, "")
		}
	} else if !found {
		return change, errors.New("The repo does not exist and needs to be created, but none of baseurl, mirrorlist, metalink was given")
	}
	section.Set("name", cmp.Or(a.Humanname, section.Get("name"), a.Name))
	for name, setting := range a.Settings.Named() {
		section.Set(name, settingText(setting, section.Get(name)))
	}
	if !found || section.Get("enabled") != "" || !a.enabled() {
		section.Set("enabled", settingText(a.enabled(), section.Get("enabled")))
	}
	if a.Comments != nil {
		section.Comments = nil
		for _, comment := range a.Comments {
			section.Comments = append(section.Comments, strings.TrimSpace(strings.TrimLeft(comment, "#")))
		}
	}
	if change.after = describeSection(section); !found || !value.Equal(change.before, change.after) {
		change.write = func(context.Context) error { return section.Save() }
	}
	return change, nil
}

// settingText writes a value as dnf reads it. A boolean keeps the file's spelling if that means the same.
func settingText(setting any, current string) string {
	switch t := setting.(type) {
	case nil:
		return ""
	case bool:
		spellings := map[bool][]string{true: {"1", "true", "yes", "on"}, false: {"0", "false", "no", "off"}}[t]
		if slices.Contains(spellings, strings.ToLower(current)) {
			return current
		}
		return spellings[0]
	case *value.List:
		return strings.Join(t.Strings(), "\n")
	}
	return strings.TrimSpace(value.Str(setting))
}
