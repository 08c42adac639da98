package pkg

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/host/pkgmgr"
	"brine/internal/value"
)

// queryOptions say where to look for packages.
type queryOptions struct {
	Refresh         *bool         `salt:"refresh" doc:"Fetch the indexes first. A state does so by default once in a run, and only if it needs them."`
	Fromrepo        string        `salt:"fromrepo,alias=repo" doc:"The release (apt) or repository (dnf) to use."`
	CacheValidTime  time.Duration `salt:"cache_valid_time" doc:"Seconds for which apt's indexes need no refresh."`
	Enablerepo      bind.Names    `salt:"enablerepo"`
	Disablerepo     bind.Names    `salt:"disablerepo"`
	Disableexcludes string        `salt:"disableexcludes"`
}

func (q queryOptions) repos() pkgmgr.Repos {
	return pkgmgr.Repos{
		From: q.Fromrepo, Enable: strings.Join(q.Enablerepo, ","), Disable: strings.Join(q.Disablerepo, ","), DisableExcludes: q.Disableexcludes,
	}
}

func (q queryOptions) refreshOr(fallback bool) bool {
	if q.Refresh == nil {
		return fallback
	}
	return *q.Refresh
}

// changeOptions adjust what the package manager does.
type changeOptions struct {
	queryOptions
	SkipVerify          bool             `salt:"skip_verify" default:"False" doc:"Accept packages that are not signed."`
	InstallRecommends   *bool            `salt:"install_recommends"`
	ForceConfNew        bool             `salt:"force_conf_new" default:"False" doc:"Replace edited configuration files."`
	ForceYes            bool             `salt:"force_yes" default:"False"`
	AllowDowngrades     bool             `salt:"allow_downgrades" default:"False"`
	OnlyUpgrade         bool             `salt:"only_upgrade" default:"False"`
	DownloadOnly        bool             `salt:"downloadonly,alias=download_only" default:"False"`
	UpdateHolds         bool             `salt:"update_holds" default:"False" doc:"Under dnf, change held packages too."`
	Setopt              bind.Names       `salt:"setopt" doc:"dnf settings, as NAME=value."`
	Env                 packageList      `salt:"env" doc:"Variables for the package manager."`
	Debconf             bind.Unsupported `salt:"debconf"`
	ResolveCapabilities bind.Unsupported `salt:"resolve_capabilities"`
}

func (c changeOptions) options() pkgmgr.Options {
	opts := pkgmgr.Options{
		Repos: c.repos(), SkipVerify: c.SkipVerify, Recommends: c.InstallRecommends, NewConfig: c.ForceConfNew, Force: c.ForceYes,
		AllowDowngrades: c.AllowDowngrades, OnlyUpgrade: c.OnlyUpgrade, DownloadOnly: c.DownloadOnly, UpdateHolds: c.UpdateHolds, Setopt: c.Setopt,
	}
	for _, variable := range c.Env.items {
		opts.Env = append(opts.Env, variable.name+"="+variable.detail)
	}
	return opts
}

// item is a package's name with its wanted version or its source, if any.
type item struct {
	name, detail string
}

// String is how Salt's comments show a package.
func (i item) String() string {
	if i.detail == "" || strings.ContainsAny(i.detail[:1], "<>=") {
		return i.name + i.detail
	}
	return i.name + "=" + i.detail
}

// packageList is a list of names and one-entry mappings.
type packageList struct {
	items []item
	given bool
}

func (p *packageList) UnmarshalValue(v any) error {
	if text, ok := v.(string); ok {
		if parsed, err := codec.LoadYAML(text); err == nil {
			v = parsed
		}
	}
	entries := []any{v}
	if list, ok := v.(*value.List); ok {
		entries = list.Items()
	}
	p.given = true
	for _, entry := range entries {
		switch t := entry.(type) {
		case *value.Dict:
			for name, detail := range t.Named() {
				if detail == nil {
					detail = ""
				}
				p.items = append(p.items, item{name, value.Str(detail)})
			}
		case nil, *value.List:
			return errors.New("want a list of names, or of name: version")
		default:
			p.items = append(p.items, item{name: value.Str(t)})
		}
	}
	return nil
}

func (p packageList) empty() bool { return p.given && len(p.items) == 0 }

// selection names the packages of a call.
type selection struct {
	Name      string      `salt:"name" doc:"A package. Ignored when pkgs or sources is given."`
	Version   string      `salt:"version" doc:"Exact, a glob, 'latest', or comparisons such as '>=1.2, <2'."`
	Pkgs      packageList `salt:"pkgs" doc:"A list of names, or of name: version."`
	Sources   packageList `salt:"sources" doc:"A list of name: URL or path of a package file."`
	Normalize bool        `salt:"normalize" default:"True"`
	// IgnoreEpoch is by default true for an exact version that names no epoch.
	IgnoreEpoch *bool `salt:"ignore_epoch"`
}

func (s selection) fromFiles() bool { return len(s.Sources.items) > 0 }

// wanted lists the selected packages, each once.
func (m *Module) wanted(ctx context.Context, s selection) ([]item, error) {
	listed := append(s.Pkgs.items[:len(s.Pkgs.items):len(s.Pkgs.items)], s.Sources.items...)
	if len(s.Pkgs.items) > 0 && s.fromFiles() {
		return nil, errors.New(`Only one of "pkgs" and "sources" is permitted.`)
	} else if len(listed) == 0 && s.Name != "" && !s.Pkgs.given {
		for name := range strings.SplitSeq(s.Name, ",") {
			listed = append(listed, item{name, s.Version})
		}
	}
	var items []item
	details := map[string]string{}
	for _, next := range listed {
		if s.Normalize {
			next.name = m.manager.Normalize(ctx, next.name)
		}
		if earlier, repeated := details[next.name]; !repeated {
			items, details[next.name] = append(items, next), next.detail
		} else if earlier != next.detail {
			return nil, fmt.Errorf("The package %s is listed twice, with different versions", next.name)
		}
	}
	return items, nil
}

func names(items []item) (list []string) {
	for _, i := range items {
		list = append(list, i.name)
	}
	return list
}
