// Package pip manages Python packages.
package pip

import (
	"cmp"
	"context"
	"encoding/json"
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

// Module is the pip execution and state module.
type Module struct {
	files *fileserver.Client
}

// New returns the module.
func New(files *fileserver.Client) *Module { return &Module{files: files} }

// Funcs lists the execution functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("pip.list", "Return the installed packages and their versions.", func(ctx context.Context, _ fn.Call, a listArgs) (*value.Dict, error) {
			installed, err := a.list(ctx)
			table := value.NewDict(0)
			for name, p := range installed {
				if strings.HasPrefix(name, canonical(a.Prefix)) {
					table.Set(p.Name, p.Version)
				}
			}
			return table.Sorted(), err
		}),
		fn.Def("pip.install", "Install packages.", func(ctx context.Context, call fn.Call, a installArgs) (fn.Result, error) {
			return printed(m.install(ctx, call, a, splitList(a.Pkgs)))
		}),
		fn.Def("pip.uninstall", "Remove packages.", func(ctx context.Context, _ fn.Call, a uninstallArgs) (fn.Result, error) {
			return printed(a.run(ctx, []string{"uninstall", "--yes"}, a.Pkgs...))
		}),
	}
}

// splitList takes apart Salt's "a,b>=1". A comma among versions or extras stays.
func splitList(pkgs []string) (split []string) {
	if len(pkgs) != 1 {
		return pkgs
	}
	for part := range strings.SplitSeq(pkgs[0], ",") {
		last := len(split) - 1
		if part = strings.TrimSpace(part); last >= 0 && (strings.IndexAny(part, "<>=!~") == 0 || strings.Count(split[last], "[") > strings.Count(split[last], "]")) {
			split[last] += "," + part
		} else {
			split = append(split, part)
		}
	}
	return split
}

func printed(result run.Result, err error) (fn.Result, error) {
	return fn.Result{
		Value:   value.DictOf("pid", result.PID, "retcode", result.Code, "stdout", strings.TrimSpace(result.Stdout), "stderr", strings.TrimSpace(result.Stderr)),
		Retcode: result.Code,
	}, err
}

// environment is which pip runs, and how.
type environment struct {
	BinEnv  string           `salt:"bin_env" doc:"A virtualenv, or the path of pip or python. By default, pip3 on PATH."`
	PipBin  string           `salt:"pip_bin" doc:"The same as bin_env."`
	User    string           `salt:"user,alias=runas"`
	Cwd     string           `salt:"cwd"`
	EnvVars bind.Map[string] `salt:"env_vars"`
	Target  string           `salt:"target" doc:"A directory to install into."`
}

type listArgs struct {
	Prefix string `salt:"prefix"`
	environment
}

type uninstallArgs struct {
	Pkgs bind.Names `salt:"pkgs,required"`
	environment
}

func (e environment) program() []string {
	path := cmp.Or(e.BinEnv, e.PipBin, run.Which("pip3"), "pip")
	if info, err := os.Stat(path); err == nil && info.IsDir() && e.BinEnv+e.PipBin != "" {
		path = filepath.Join(path, "bin", "python")
	}
	if strings.Contains(filepath.Base(path), "python") {
		return []string{path, "-m", "pip"}
	}
	return []string{path}
}

func (e environment) run(ctx context.Context, command []string, operands ...string) (run.Result, error) {
	if err := run.Operands("package", operands...); err != nil {
		return run.Result{}, err
	}
	cmd := run.Cmd{
		Argv: slices.Concat(e.program(), command, operands), Dir: cmp.Or(e.Cwd, "/"), KeepLocale: true,
		Env: []string{"PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_INPUT=1"},
	}
	for name, setting := range e.EnvVars.All() {
		cmd.Env = append(cmd.Env, name+"="+setting)
	}
	cmd, err := user.As(ctx, e.User, cmd)
	if err != nil {
		return run.Result{}, err
	}
	return cmd.Run(ctx)
}

type release struct {
	Name, Version string
}

// canonical is a project's name as PEP 503 compares it.
func canonical(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '-' || r == '_' || r == '.' }), "-")
}

// list gives the installed packages by canonical name.
func (e environment) list(ctx context.Context) (map[string]release, error) {
	command := []string{"list", "--format=json"}
	if e.Target != "" {
		command = append(command, "--path="+e.Target)
	}
	result, err := e.run(ctx, command)
	if err != nil {
		return nil, err
	} else if result.Code != 0 {
		return nil, errors.New(result.Complaint())
	}
	var releases []release
	err = json.NewDecoder(strings.NewReader(result.Stdout)).Decode(&releases)
	installed := make(map[string]release, len(releases))
	for _, r := range releases {
		installed[canonical(r.Name)] = r
	}
	return installed, err
}

type installArgs struct {
	Pkgs         []string `salt:"pkgs" doc:"Requirements as pip reads them."`
	Requirements []string `salt:"requirements" doc:"Requirements files: paths or salt:// URLs."`
	environment
	Editable        []string   `salt:"editable"`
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
	Proxy           string     `salt:"proxy"`
	Timeout         string     `salt:"timeout"`
	Cert            string     `salt:"cert"`
	TrustedHost     string     `salt:"trusted_host"`
	ExistsAction    string     `salt:"exists_action"`
	CacheDir        string     `salt:"cache_dir"`
	Log             string     `salt:"log"`
	ExtraArgs       []any      `salt:"extra_args" doc:"Further options of pip install: words, or option: value."`

	InstallOptions bind.Unsupported `salt:"install_options"`
	GlobalOptions  bind.Unsupported `salt:"global_options"`
}

func (a installArgs) options() (options []string) {
	for flag, on := range map[string]bool{
		"--no-index": a.NoIndex, "--upgrade": a.Upgrade, "--force-reinstall": a.ForceReinstall, "--ignore-installed": a.IgnoreInstalled,
		"--no-deps": a.NoDeps, "--no-cache-dir": a.NoCacheDir, "--pre": a.PreReleases,
	} {
		if on {
			options = append(options, flag)
		}
	}
	for option, settings := range map[string][]string{
		"--editable": a.Editable, "--find-links": a.FindLinks, "--no-binary": a.NoBinary, "--target": {a.Target}, "--timeout": {a.Timeout},
		"--cert": {a.Cert}, "--trusted-host": {a.TrustedHost}, "--exists-action": {a.ExistsAction}, "--cache-dir": {a.CacheDir}, "--log": {a.Log},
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

func (m *Module) install(ctx context.Context, call fn.Call, a installArgs, pkgs []string) (run.Result, error) {
	// These URLs may hold passwords, which a command line would show to every user.
	for name, url := range map[string]string{"PIP_INDEX_URL": a.IndexURL, "PIP_EXTRA_INDEX_URL": a.ExtraIndexURL, "PIP_PROXY": a.Proxy} {
		if url != "" {
			a.EnvVars = append(slices.Clone(a.EnvVars), bind.Entry[string]{Key: name, Value: url})
		}
	}
	command := append([]string{"install"}, a.options()...)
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
	return a.run(ctx, command, pkgs...)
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
