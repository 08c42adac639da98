package pkg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/pkgmgr"
	"brine/internal/host/run"
	"brine/internal/value"
)

type aptRepoArgs struct {
	File             string           `salt:"file" doc:"Where a new source goes: a .list or .sources file. By default, sources.list."`
	CleanFile        bool             `salt:"clean_file" default:"False" doc:"Leave nothing else in that file."`
	Dist             string           `salt:"dist"`
	Comps            bind.Names       `salt:"comps"`
	Architectures    bind.Names       `salt:"architectures"`
	Signedby         string           `salt:"signedby"`
	Trusted          bool             `salt:"trusted" default:"False"`
	PPA              string           `salt:"ppa" doc:"owner/name of a Launchpad archive. Needs add-apt-repository."`
	KeyURL           string           `salt:"key_url" doc:"The signing key. It is saved where signed-by says, or else in trusted.gpg.d."`
	KeyText          string           `salt:"key_text"`
	Keyid            bind.Names       `salt:"keyid" doc:"Keys to fetch from keyserver, with gpg."`
	Keyserver        string           `salt:"keyserver"`
	Aptkey           bool             `salt:"aptkey" default:"True" doc:"False refuses a key that would vouch for every repository."`
	AllowInsecureKey bool             `salt:"allow_insecure_key" default:"False" doc:"True takes a key_url of plain HTTP from another machine."`
	Consolidate      bind.Unsupported `salt:"consolidate"`
	PPAAuth          bind.Unsupported `salt:"ppa_auth"`
}

func (m *Module) aptDir() string { return filepath.Join(m.etc, "apt") }

func (m *Module) listSources() (*value.Dict, error) {
	sources, err := pkgmgr.ReadSources(m.aptDir())
	table := value.NewDict(0)
	for _, source := range sources {
		if !table.Has(source.URI) {
			table.Set(source.URI, value.NewList(1))
		}
		table.List(source.URI).Append(describeSource(source))
	}
	return table, err
}

func describeSource(s pkgmgr.Source) *value.Dict {
	architectures := strings.FieldsFunc(s.Option("arch"), func(r rune) bool { return r == ',' })
	return value.DictOf(
		"file", s.File, "comps", value.ListFrom(s.Comps), "disabled", s.Disabled, "enabled", !s.Disabled,
		"dist", s.Dist, "suites", value.ListOf(s.Dist), "type", s.Type, "types", value.ListOf(s.Type), "uri", s.URI, "uris", value.ListOf(s.URI),
		"line", s.Line(), "architectures", value.ListFrom(architectures), "signedby", s.Option("signed-by"),
	)
}

func (a repoArgs) ppa() string {
	if name, ok := strings.CutPrefix(a.Name, "ppa:"); ok {
		return name
	}
	return strings.TrimPrefix(a.PPA, "ppa:")
}

// source is the one that the arguments describe.
func (a repoArgs) source() (pkgmgr.Source, error) {
	s, ok := pkgmgr.ParseSource(a.Name)
	if a.Dist != "" {
		s.Dist = a.Dist
	}
	if len(a.Comps) > 0 {
		s.Comps = a.Comps
	}
	if len(a.Architectures) > 0 {
		s.SetOption("arch", strings.Join(a.Architectures, ","))
	}
	if a.Signedby != "" {
		s.SetOption("signed-by", a.Signedby)
	}
	if a.Trusted {
		s.SetOption("trusted", "yes")
	}
	if a.Comments != nil {
		s.Comment = strings.TrimSpace(strings.Join(a.Comments, " "))
	}
	s.Disabled = !a.enabled()
	if _, stillOneLine := pkgmgr.ParseSource(s.Line()); !ok || !stillOneLine {
		return s, fmt.Errorf("Error: repo '%s' is not a well formatted definition", a.Name)
	}
	return s, nil
}

// findSource prefers a source that is enabled to one that is only a comment.
func (m *Module) findSource(matches func(pkgmgr.Source) bool) (found *pkgmgr.Source, err error) {
	sources, err := pkgmgr.ReadSources(m.aptDir())
	for _, source := range sources {
		if matches(source) && (found == nil || found.Disabled && !source.Disabled) {
			found = &source
		}
	}
	return found, err
}

func equivalent(a, b pkgmgr.Source) bool {
	sameSet := func(x, y []string) bool { return len(without(x, y))+len(without(y, x)) == 0 }
	return a.Disabled == b.Disabled && sameSet(a.Comps, b.Comps) && sameSet(a.Options, b.Options) &&
		(a.InStanza() || b.Comment == "" || a.Comment == b.Comment)
}

func (m *Module) planSource(call fn.Call, a repoArgs) (change repoChange, err error) {
	if a.ppa() != "" {
		return m.planPPA(call, a, true)
	}
	wanted, err := a.source()
	if err = cmp.Or(err, a.checkKeys(wanted)); err != nil {
		return change, err
	} else if a.File != "" && !pkgmgr.IsSourcesFile(a.File) {
		return change, fmt.Errorf("apt would ignore %s: the name must end in .list or .sources, and hold only letters, digits, dots, hyphens and underscores", a.File)
	}
	current, err := m.findSource(wanted.Same)
	if err != nil {
		return change, err
	}
	wanted.File = cmp.Or(a.File, filepath.Join(m.aptDir(), "sources.list"))
	clean := a.CleanFile && a.File != ""
	if current != nil {
		if change.before = describeSource(*current); !clean {
			wanted.File = current.File
		}
	}
	change.after = describeSource(wanted)
	change.after.Delete("enabled")
	stranger, err := m.findSource(func(s pkgmgr.Source) bool { return clean && s.File == a.File && !s.Disabled && !wanted.Same(s) })
	if err != nil || current != nil && stranger == nil && equivalent(*current, wanted) && !a.lacksKey(wanted) {
		return change, err
	}
	change.write = func(ctx context.Context) error {
		if err := m.saveKey(ctx, call, a, wanted); err != nil {
			return err
		}
		if err := saveSource(current, wanted, clean); err != nil {
			return err
		}
		return m.refreshAfterEdit(ctx, call, a)
	}
	return change, nil
}

func saveSource(current *pkgmgr.Source, wanted pkgmgr.Source, clean bool) error {
	if current != nil && !clean {
		return current.Replace(&wanted)
	}
	if err := wanted.Add(clean); err != nil || current == nil || current.File == wanted.File {
		return err
	}
	return current.Replace(nil)
}

func (m *Module) refreshAfterEdit(ctx context.Context, call fn.Call, a repoArgs) error {
	fresh(call).Store(false)
	return m.refreshIf(ctx, call, a.Refresh && a.RefreshDB, queryOptions{})
}

func (m *Module) planSourceRemoval(call fn.Call, a repoArgs) (change repoChange, err error) {
	if a.ppa() != "" {
		return m.planPPA(call, a, false)
	}
	unwanted, err := a.source()
	if err != nil {
		return change, err
	}
	matches := func(s pkgmgr.Source) bool { return unwanted.Same(s) && s.Option("arch") == unwanted.Option("arch") }
	current, err := m.findSource(matches)
	if current == nil {
		return change, err
	}
	return repoChange{before: describeSource(*current), write: func(ctx context.Context) (err error) {
		for ; current != nil && err == nil; current, err = m.findSource(matches) {
			var rest *pkgmgr.Source
			if comps := without(current.Comps, unwanted.Comps); len(comps) > 0 && len(unwanted.Comps) > 0 {
				rest = new(*current)
				rest.Comps = comps
			}
			if err := current.Replace(rest); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
		return m.refreshAfterEdit(ctx, call, a)
	}}, nil
}

// planPPA leaves the work to add-apt-repository, which asks Launchpad for the key.
func (m *Module) planPPA(call fn.Call, a repoArgs, present bool) (change repoChange, err error) {
	current, err := m.findSource(func(s pkgmgr.Source) bool {
		return !s.Disabled && strings.Contains(s.URI, "://ppa.launchpad") && strings.Contains(s.URI, ".net/"+a.ppa()+"/")
	})
	if current != nil {
		change.before, change.after = describeSource(*current), describeSource(*current)
	}
	if wanted := present && a.enabled(); err == nil && wanted != (current != nil) {
		argv := []string{"add-apt-repository", "--yes", "--no-update", "ppa:" + a.ppa()}
		if !wanted {
			argv = slices.Insert(argv, 1, "--remove")
		}
		change.write = func(ctx context.Context) error {
			if _, err := run.Output(ctx, argv...); err != nil {
				return err
			}
			return m.refreshAfterEdit(ctx, call, a)
		}
	}
	return change, err
}

func (a repoArgs) hasKey() bool { return a.KeyURL != "" || a.KeyText != "" || len(a.Keyid) > 0 }

// insecureKey reports whether anyone on the network could replace the key, and so sign packages for this machine.
func (a repoArgs) insecureKey() bool {
	source, err := url.Parse(strings.TrimSpace(a.KeyURL))
	return err == nil && source.Scheme == "http" && source.Hostname() != "localhost" && !net.ParseIP(source.Hostname()).IsLoopback()
}

// lacksKey reports whether the keyring that the source names has yet to be written.
func (a repoArgs) lacksKey(s pkgmgr.Source) bool {
	_, err := os.Stat(s.Keyring())
	return a.hasKey() && s.Keyring() != "" && err != nil
}

func (a repoArgs) checkKeys(s pkgmgr.Source) error {
	fromServer := len(a.Keyid) > 0 || a.Keyserver != ""
	switch {
	case a.KeyURL != "" && fromServer:
		return errors.New(`You may not use both "keyid"/"keyserver" and "key_url" argument.`)
	case a.KeyText != "" && fromServer:
		return errors.New(`You may not use both "keyid"/"keyserver" and "key_text" argument.`)
	case a.KeyText != "" && a.KeyURL != "":
		return errors.New(`You may not use both "key_url" and "key_text" argument.`)
	case len(a.Keyid) > 0 && a.Keyserver == "":
		return errors.New("both keyserver and keyid options required.")
	case a.insecureKey() && !a.AllowInsecureKey:
		return errors.New("Cannot have 'key_url' using http, where anyone on the way can replace the key. Use HTTPS, salt:// or key_text, or set 'allow_insecure_key' to True.")
	case a.hasKey() && !a.Aptkey && s.Keyring() == "":
		return errors.New("missing 'signedby' or 'trusted' option when apt-key is missing")
	}
	return nil
}
