package pkg

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

const repoCaveat = "This may cause pkg states to behave differently than stated if this action is repeated without test=True, " +
	"due to the differences in the configured repositories."

type repoArgs struct {
	Name      string   `salt:"name,required,alias=repo" doc:"apt's source line, or dnf's repository ID."`
	Enabled   *bool    `salt:"enabled"`
	Disabled  *bool    `salt:"disabled"`
	Comments  []string `salt:"comments"`
	Refresh   bool     `salt:"refresh" default:"True" doc:"Fetch apt's indexes after a change."`
	RefreshDB bool     `salt:"refresh_db" default:"True" doc:"An older name for refresh."`
	aptRepoArgs
	Humanname string           `salt:"humanname" doc:"dnf's name setting."`
	Copr      bind.Unsupported `salt:"copr"`
	// Settings are written into dnf's section, and mean nothing to apt.
	Settings *value.Dict `salt:",kwargs"`
}

func (a repoArgs) enabled() bool {
	return (a.Enabled == nil || *a.Enabled) && (a.Disabled == nil || !*a.Disabled)
}

// repoChange is the way from a repository's settings to those that are wanted.
type repoChange struct {
	// before is nil for a repository that is not configured.
	before, after *value.Dict
	// write is nil when there is nothing to do.
	write func(ctx context.Context) error
}

func (m *Module) planRepo(call fn.Call, a repoArgs) (repoChange, error) {
	if a.Enabled != nil && a.Disabled != nil {
		return repoChange{}, errors.New("Only one of enabled/disabled is allowed")
	} else if m.apt {
		return m.planSource(call, a)
	}
	return m.planSection(a)
}

func (m *Module) planRepoRemoval(call fn.Call, a repoArgs) (repoChange, error) {
	if m.apt {
		return m.planSourceRemoval(call, a)
	}
	section, found, err := m.findSection(a.Name)
	if !found {
		return repoChange{}, err
	}
	return repoChange{before: describeSection(section), write: func(context.Context) error { return section.Delete() }}, nil
}

func (m *Module) repoManaged(_ context.Context, call fn.Call, a repoArgs) (state.Plan, error) {
	change, err := m.planRepo(call, a)
	if err != nil || change.write == nil {
		return state.Unchanged("Package repo '%s' already configured", a.Name), err
	}
	changes := value.DictOf("repo", a.Name)
	if change.before != nil {
		changes = value.NewDict(0)
		for key, wanted := range change.after.All() {
			if current := change.before.Get(key); !value.Equal(current, wanted) {
				changes.Set(key, value.DictOf("new", wanted, "old", current))
			}
		}
		if changes.Len() == 0 {
			changes.Set("repo", a.Name)
		}
	}
	return state.Plan{
		Comment: fmt.Sprintf("Package repo '%s' would be configured. %s", a.Name, repoCaveat),
		Changes: changes,
		Apply: func(ctx context.Context) (state.Done, error) {
			if err := change.write(ctx); err != nil {
				return state.Done{}, fmt.Errorf("Failed to configure repo '%s': %w", a.Name, err)
			}
			return state.Done{Comment: fmt.Sprintf("Configured package repo '%s'", a.Name), Changes: changes}, nil
		},
	}, nil
}

func (m *Module) repoAbsent(_ context.Context, call fn.Call, a repoArgs) (state.Plan, error) {
	change, err := m.planRepoRemoval(call, a)
	if err != nil || change.write == nil {
		return state.Unchanged("Package repo %s is absent", a.Name), err
	}
	return state.Plan{Comment: fmt.Sprintf("Package repo '%s' will be removed. %s", a.Name, repoCaveat), Apply: func(ctx context.Context) (state.Done, error) {
		if err := change.write(ctx); err != nil {
			return state.Done{}, err
		}
		done := state.Done{Comment: "Removed repo " + a.Name, Changes: value.DictOf("repo", a.Name)}
		if ids := strings.Join(a.Keyid, ", "); ids != "" && m.apt {
			if err := m.removeKeys(ctx, a.Keyid); err != nil {
				return done, fmt.Errorf("%s, but failed to remove key: %w", done.Comment, err)
			}
			done.Comment += ", and keyid " + ids
			done.Changes.Set("keyid", ids)
		}
		return done, nil
	}}, nil
}

func (m *Module) listRepos(context.Context, fn.Call, listArgs) (*value.Dict, error) {
	if m.apt {
		return m.listSources()
	}
	return m.listSections()
}

type repoNameArgs struct {
	Repo    string      `salt:"repo,required"`
	Ignored *value.Dict `salt:",kwargs"`
}

func (m *Module) getRepo(_ context.Context, call fn.Call, a repoNameArgs) (*value.Dict, error) {
	change, err := m.planRepoRemoval(call, repoArgs{Name: a.Repo})
	return value.Clone(change.before), err
}

func (m *Module) modRepo(ctx context.Context, call fn.Call, a repoArgs) (*value.Dict, error) {
	change, err := m.planRepo(call, a)
	if err == nil && change.write != nil {
		err = change.write(ctx)
	}
	return value.DictOf(a.Name, change.after), err
}

func (m *Module) delRepo(ctx context.Context, call fn.Call, a repoArgs) (string, error) {
	change, err := m.planRepoRemoval(call, a)
	if err != nil {
		return "", err
	} else if change.write == nil {
		return "", fmt.Errorf("Repo %s doesn't exist", a.Name)
	}
	return fmt.Sprintf("Repo '%s' has been removed from %s.\n", a.Name, change.before.Text("file")), change.write(ctx)
}
