package pip

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/host/user"
	"brine/internal/value"
)

type installArgs struct {
	Pkgs         []string   `salt:"pkgs" doc:"Requirements as pip reads them."`
	Requirements bind.Names `salt:"requirements" doc:"Requirements files: paths or salt:// URLs."`
	environment
	Target          string     `salt:"target" doc:"A directory to install into."`
	Editable        bind.Names `salt:"editable"`
	FindLinks       bind.Names `salt:"find_links"`
	IndexURL        string     `salt:"index_url"`
	ExtraIndexURL   string     `salt:"extra_index_url"`
	NoIndex         bool       `salt:"no_index" default:"False"`
	Upgrade         bool       `salt:"upgrade" default:"False"`
	ForceReinstall  bool       `salt:"force_reinstall" default:"False"`
	IgnoreInstalled bool       `salt:"ignore_installed" default:"False"`
	NoDeps          bool       `salt:"no_deps" default:"False"`
	NoBinary        bind.Names `salt:"no_binary"`
	NoCacheDir      bool       `salt:"no_cache_dir" default:"False"`
	PreReleases     bool       `salt:"pre_releases" default:"False"`
	Proxy           any        `salt:"proxy" doc:"By default, the minion's proxy_host. False is none."`
	Timeout         string     `salt:"timeout"`
	Cert            string     `salt:"cert"`
	TrustedHost     string     `salt:"trusted_host"`
	ExistsAction    string     `salt:"exists_action"`
	CacheDir        string     `salt:"cache_dir,alias=download_cache"`
	Log             string     `salt:"log"`
	ExtraArgs       []any      `salt:"extra_args" doc:"Further options of pip install: words, or option: value."`
	Saltenv         string     `salt:"saltenv"`
	UseVT           bool       `salt:"use_vt" doc:"Has no effect."`
	NoVersionCheck  bool       `salt:"disable_version_check" doc:"Has no effect: pip never checks its own version."`

	InstallOptions         bind.Unsupported `salt:"install_options"`
	GlobalOptions          bind.Unsupported `salt:"global_options"`
	Env                    bind.Unsupported `salt:"env"`
	UseWheel               bind.Unsupported `salt:"use_wheel"`
	NoUseWheel             bind.Unsupported `salt:"no_use_wheel"`
	Mirrors                bind.Unsupported `salt:"mirrors"`
	Build                  bind.Unsupported `salt:"build"`
	Download               bind.Unsupported `salt:"download"`
	Source                 bind.Unsupported `salt:"source"`
	NoInstall              bind.Unsupported `salt:"no_install"`
	NoDownload             bind.Unsupported `salt:"no_download"`
	AllowAllExternal       bind.Unsupported `salt:"allow_all_external"`
	AllowExternal          bind.Unsupported `salt:"allow_external"`
	AllowUnverified        bind.Unsupported `salt:"allow_unverified"`
	ProcessDependencyLinks bind.Unsupported `salt:"process_dependency_links"`
}

func (a installArgs) options() (options []string) {
	for flag, on := range map[string]bool{
		"--upgrade": a.Upgrade, "--force-reinstall": a.ForceReinstall, "--ignore-installed": a.IgnoreInstalled,
		"--no-deps": a.NoDeps, "--no-cache-dir": a.NoCacheDir,
	} {
		if on {
			options = append(options, flag)
		}
	}
	for option, settings := range map[string][]string{
		"--editable": a.Editable, "--no-binary": a.NoBinary, "--target": {a.Target},
		"--exists-action": {a.ExistsAction}, "--cache-dir": {a.CacheDir}, "--log": {a.Log},
	} {
		for _, setting := range settings {
			if setting != "" {
				options = append(options, option+"="+setting)
			}
		}
	}
	for _, extra := range a.ExtraArgs {
		pairs, isMapping := extra.(*value.Dict)
		for option, setting := range pairs.Named() {
			options = append(options, option, value.Str(setting))
		}
		if !isMapping {
			options = append(options, value.Str(extra))
		}
	}
	return options
}

func (m *Module) proxy(given any) string {
	if value.Truth(given) {
		return value.Str(given)
	} else if given == false || m.files == nil || m.files.Options().HTTP.Proxy == nil {
		return ""
	}
	return m.files.Options().HTTP.Proxy.String()
}

// sources gives the options that say where packages come from. An address with a password goes into the environment
// instead, because every user can read a command line.
func (m *Module) sources(a installArgs) (e environment, options []string, err error) {
	if e = a.environment; a.NoIndex && a.IndexURL+a.ExtraIndexURL != "" {
		return e, nil, errors.New("'no_index' and ('index_url' or 'extra_index_url') are mutually exclusive.")
	}
	for name, settings := range map[string][]string{
		"index-url": {a.IndexURL}, "extra-index-url": {a.ExtraIndexURL}, "find-links": a.FindLinks, "proxy": {m.proxy(a.Proxy)},
		"timeout": {a.Timeout}, "cert": {a.Cert}, "trusted-host": {a.TrustedHost},
	} {
		if all := strings.Join(settings, " "); fileserver.Redact(all) != all || name == "proxy" && strings.Contains(all, "@") {
			if slices.Contains(a.ExtraArgs, any("--isolated")) {
				return e, nil, errors.New("--isolated in extra_args would hide the " + name + " that has a password from pip")
			}
			variable := "PIP_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
			e.EnvVars = append(slices.Clone(e.EnvVars), bind.Entry[string]{Key: variable, Value: all})
			continue
		}
		for _, setting := range settings {
			if setting != "" {
				options = append(options, "--"+name+"="+setting)
			}
		}
	}
	if a.NoIndex {
		options = append(options, "--no-index")
	}
	if a.PreReleases {
		options = append(options, "--pre")
	}
	return e, options, nil
}

func (m *Module) install(ctx context.Context, call fn.Call, a installArgs, pkgs []string) (run.Result, error) {
	e, sources, err := m.sources(a)
	if err != nil {
		return run.Result{}, err
	}
	call.Saltenv = cmp.Or(a.Saltenv, call.Saltenv)
	command := slices.Concat([]string{"install"}, sources, a.options())
	for _, path := range a.Requirements {
		if fileserver.Scheme(path) == "salt" {
			dir, err := m.stage(ctx, call, path, a.User)
			defer func() { _ = os.RemoveAll(dir) }()
			if err != nil {
				return run.Result{}, err
			}
			path = filepath.Join(dir, stagedName)
		}
		command = append(command, "--requirement="+path)
	}
	operands := make([]string, len(pkgs))
	for i, pkg := range pkgs {
		operands[i] = semicolon().ReplaceAllString(pkg, ",$1")
	}
	return e.run(ctx, command, operands...)
}

const stagedName = "requirements.txt"

// stage copies a served file to a directory of its own, since the user cannot read the minion's cache.
func (m *Module) stage(ctx context.Context, call fn.Call, source, owner string) (dir string, err error) {
	cached, err := m.files.Fetch(ctx, call, source, fileserver.FetchOptions{Saltenv: call.Saltenv})
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(cached)
	if err != nil {
		return "", err
	} else if dir, err = os.MkdirTemp("", "salt-pip"); err != nil {
		return "", err
	}
	path := filepath.Join(dir, stagedName)
	if err := os.WriteFile(path, text, 0o600); err != nil || owner == "" {
		return dir, err
	}
	account, err := user.Lookup(ctx, owner)
	if err != nil {
		return dir, err
	}
	return dir, errors.Join(os.Chown(path, account.UID, -1), os.Chown(dir, account.UID, -1))
}
