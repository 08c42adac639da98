// Package keyring administers the master's key directory by glob, for salt-key and the wheel.
package keyring

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/pattern"
	"brine/internal/pki"
	"brine/internal/value"
)

// Ring is a key directory. Globs are separated by commas.
type Ring struct{ *pki.Dir }

// Group is the selected keys of one state.
type Group struct {
	State pki.State
	IDs   []string
}

// AllStates is the order of Salt's listings.
func AllStates() []pki.State { return []pki.State{pki.Pending, pki.Rejected, pki.Accepted, pki.Denied} }

// StatesNamed reads a word such as accepted, pre or all. It gives nil for any other.
func StatesNamed(word string) []pki.State {
	for prefix, states := range map[string][]pki.State{
		"acc": {pki.Accepted}, "pre": {pki.Pending}, "un": {pki.Pending}, "rej": {pki.Rejected}, "den": {pki.Denied}, "all": AllStates(),
	} {
		if strings.HasPrefix(word, prefix) {
			return states
		}
	}
	return nil
}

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

// Find returns a group for each of the states, empty ones too.
func (r Ring) Find(globs string, states []pki.State) ([]Group, error) {
	groups := make([]Group, len(states))
	for i, state := range states {
		ids, err := r.List(state)
		if err != nil {
			return nil, err
		}
		groups[i] = Group{state, matching(ids, globs)}
	}
	return groups, nil
}

// WithKeys leaves out the empty groups.
func WithKeys(groups []Group) []Group {
	return slices.DeleteFunc(groups, func(g Group) bool { return len(g.IDs) == 0 })
}

// Listing maps each group's state to its ids.
func Listing(groups []Group) *value.Dict {
	listing := value.NewDict(len(groups))
	for _, g := range groups {
		listing.Set(string(g.State), value.ListFrom(g.IDs))
	}
	return listing
}

// Texts returns the matching keys by state and id.
func (r Ring) Texts(globs string) (*value.Dict, error) {
	groups, err := r.Find(globs, AllStates())
	if err != nil {
		return nil, err
	}
	all := value.NewDict(len(groups))
	for _, g := range WithKeys(groups) {
		texts := value.NewDict(len(g.IDs))
		for _, id := range g.IDs {
			text, err := r.Read(g.State, id)
			if err != nil {
				return nil, err
			}
			texts.Set(id, text)
		}
		all.Set(string(g.State), texts)
	}
	return all, nil
}

// Local returns the names of the master's own matching key files.
func (r Ring) Local(globs string) ([]string, error) {
	entries, err := os.ReadDir(r.Path())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return matching(matching(names, "*.pem,*.pub"), globs), nil
}

// Fingerprints is Texts with each key's fingerprint, and with the master's own under "local".
func (r Ring) Fingerprints(globs, hashType string) (*value.Dict, error) {
	all, err := r.Texts(globs)
	if err != nil {
		return nil, err
	}
	names, err := r.Local(globs)
	if err != nil {
		return nil, err
	}
	local := value.NewDict(len(names))
	for _, name := range names {
		text, err := os.ReadFile(filepath.Join(r.Path(), name))
		if err != nil {
			return nil, err
		}
		local.Set(name, string(text))
		all.Set("local", local)
	}
	for state := range all.Named() {
		keys := all.Dict(state)
		for name, text := range keys.Named() {
			fingerprint, err := pki.Fingerprint(value.Str(text), hashType)
			if err != nil {
				return nil, err
			}
			keys.Set(name, fingerprint)
		}
	}
	return all, nil
}

// Apply accepts, rejects or deletes keys, and reports whether that took access from anyone.
// It goes on past a key that fails, so that the master can hear of all that did change.
func (r Ring) Apply(act string, groups []Group) (changed []string, revoked bool, failures []error) {
	err := r.Batch(func(dir *pki.Dir) {
		for _, g := range groups {
			for _, id := range g.IDs {
				if took, err := (Ring{dir}).applyOne(act, g.State, id); err != nil {
					failures = append(failures, fmt.Errorf("Unable to %s the key for %s: %w", act, id, err))
				} else {
					changed, revoked = append(changed, id), revoked || took
				}
			}
		}
	})
	if err != nil {
		failures = append(failures, err)
	}
	return changed, revoked, failures
}

func (r Ring) applyOne(act string, state pki.State, id string) (revoked bool, err error) {
	switch act {
	case "accept":
		text, err := r.Read(state, id)
		if err != nil {
			return false, err
		}
		if _, err := pki.ParsePublic(text); err != nil {
			return false, fmt.Errorf("invalid key: %w", err)
		}
		replaces := r.Has(pki.Accepted, id)
		return replaces, r.Move(id, state, pki.Accepted)
	case "reject":
		return state == pki.Accepted, r.Move(id, state, pki.Rejected)
	}
	return state == pki.Accepted, r.Delete(state, id)
}
