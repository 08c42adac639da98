package key

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/cli"
	"brine/internal/pattern"
	"brine/internal/pki"
	"brine/internal/value"
)

// group is the selected keys of one state.
type group struct {
	state pki.State
	ids   []string
}

// allStates is the order of Salt's listings.
func allStates() []pki.State { return []pki.State{pki.Pending, pki.Rejected, pki.Accepted, pki.Denied} }

// matching returns the names that one of the globs selects, sorted regardless of case.
func matching(names []string, globs string) []string {
	patterns := strings.Split(globs, ",")
	selected := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		// The plain comparison reaches a name with pattern characters in it.
		return !slices.ContainsFunc(patterns, func(glob string) bool { return glob == name || pattern.MatchGlob(glob, name) })
	})
	slices.SortStableFunc(selected, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return selected
}

// find returns a group for each of the states, empty ones too.
func (k *command) find(globs string, states []pki.State) ([]group, error) {
	groups := make([]group, len(states))
	for i, state := range states {
		ids, err := k.dir.List(state)
		if err != nil {
			return nil, err
		}
		groups[i] = group{state, matching(ids, globs)}
	}
	return groups, nil
}

func (k *command) showGroups(groups []group) {
	listing := value.NewDict(len(groups))
	for _, g := range groups {
		listing.Set(string(g.state), value.ListFrom(g.ids))
	}
	k.Session.Print(listing, "key", 0)
}

func (k *command) listKeys(which string) error {
	for prefix, states := range map[string][]pki.State{
		"acc": {pki.Accepted}, "pre": {pki.Pending}, "un": {pki.Pending}, "rej": {pki.Rejected}, "den": {pki.Denied}, "all": allStates(),
	} {
		if strings.HasPrefix(which, prefix) {
			groups, err := k.find("*", states)
			if err == nil {
				k.showGroups(groups)
			}
			return err
		}
	}
	return cli.Usagef("'%s' is not a valid argument to '--list'", which)
}

// texts returns the matching keys by state and id.
func (k *command) texts(globs string) (*value.Dict, error) {
	groups, err := k.find(globs, allStates())
	if err != nil {
		return nil, err
	}
	all := value.NewDict(len(groups))
	for _, g := range groups {
		texts := value.NewDict(len(g.ids))
		for _, id := range g.ids {
			text, err := k.dir.Read(g.state, id)
			if err != nil {
				return nil, err
			}
			texts.Set(id, text)
		}
		if texts.Len() > 0 {
			all.Set(string(g.state), texts)
		}
	}
	return all, nil
}

func (k *command) printKeys(_ context.Context, globs string) error {
	all, err := k.texts(globs)
	if err == nil {
		k.Session.Print(all, "key", 0)
	}
	return err
}

// localTexts returns the master's own matching key files.
func (k *command) localTexts(globs string) (*value.Dict, error) {
	entries, err := os.ReadDir(k.dir.Path())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	texts := value.NewDict(2)
	for _, name := range matching(matching(names, "*.pem,*.pub"), globs) {
		text, err := os.ReadFile(filepath.Join(k.dir.Path(), name))
		if err != nil {
			return nil, err
		}
		texts.Set(name, string(text))
	}
	return texts, nil
}

func (k *command) printFingerprints(_ context.Context, globs string) error {
	all, err := k.texts(globs)
	if err != nil {
		return err
	}
	local, err := k.localTexts(globs)
	if err != nil {
		return err
	}
	if local.Len() > 0 {
		all.Set("local", local)
	}
	for state := range all.Named() {
		keys := all.Dict(state)
		for name, text := range keys.Named() {
			fingerprint, err := pki.Fingerprint(value.Str(text), k.Config.HashType)
			if err != nil {
				return err
			}
			keys.Set(name, fingerprint)
		}
	}
	k.Session.Print(all, "key", 0)
	return nil
}
