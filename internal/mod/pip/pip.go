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
			installed, err := a.list(ctx, a.Target)
			table := value.NewDict(0)
			for name, version := range installed {
				if strings.HasPrefix(name, canonical(a.Prefix)) {
					table.Set(name, version)
				}
			}
			return table.Sorted(), err
		}),
		fn.Def("pip.install", "Install packages.", func(ctx context.Context, call fn.Call, a installArgs) (fn.Result, error) {
			if len(a.Pkgs)+len(a.Requirements)+len(a.Editable) == 0 {
				return fn.Result{Value: value.DictOf("retcode", 0, "stdout", "No packages to install.")}, nil
			}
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
	User    string           `salt:"user,alias=runas"`
	Cwd     string           `salt:"cwd"`
	EnvVars bind.Map[string] `salt:"env_vars"`
	PipBin  string           `salt:"pip_bin" doc:"The same as bin_env."`
}

type listArgs struct {
	Prefix string `salt:"prefix"`
	environment
	Target string `salt:"target" doc:"A directory to list instead."`
}

type uninstallArgs struct {
	Pkgs         bind.Names       `salt:"pkgs,required"`
	Requirements bind.Unsupported `salt:"requirements"`
	environment
	removal
}

// removal holds the other arguments of pip.uninstall and pip.removed.
type removal struct {
	Proxy   any  `salt:"proxy" doc:"Has no effect."`
	Timeout any  `salt:"timeout" doc:"Has no effect."`
	UseVT   bool `salt:"use_vt" doc:"Has no effect."`

	Log bind.Unsupported `salt:"log"`
	// Target is refused because pip would remove the environment's own copy instead.
	Target bind.Unsupported `salt:"target"`
}

// program gives the words that start pip, and the virtualenv if bin_env is one.
func (e environment) program() (argv []string, venv string, err error) {
	path := cmp.Or(e.BinEnv, e.PipBin)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		venv, _ = filepath.Abs(path)
		for _, name := range []string{"python", "bin/python", "bin/python3"} {
			if info, err := os.Stat(filepath.Join(venv, name)); err == nil && !info.IsDir() {
				return []string{filepath.Join(venv, name), "-m", "pip"}, venv, nil
			}
		}
		return nil, "", errors.New("Could not find a pip binary in virtualenv " + path)
	}
	if path = cmp.Or(path, run.Which("pip3"), "pip"); strings.Contains(filepath.Base(path), "python") {
		return []string{path, "-m", "pip"}, "", nil
	}
	return []string{path}, "", nil
}

// dir is where pip runs: as in Salt, the user's home unless cwd is given.
func (e environment) dir(ctx context.Context) string {
	home := user.ExpandHome(ctx, "~"+e.User)
	if info, err := os.Stat(home); err != nil || !info.IsDir() {
		home = "/"
	}
	return cmp.Or(e.Cwd, home)
}

func (e environment) run(ctx context.Context, command []string, operands ...string) (run.Result, error) {
	if err := run.Operands("package", operands...); err != nil {
		return run.Result{}, err
	}
	program, venv, err := e.program()
	if err != nil {
		return run.Result{}, err
	}
	cmd := run.Cmd{
		Argv: slices.Concat(program, command, operands), Dir: e.dir(ctx), KeepLocale: true,
		Env: []string{"PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_INPUT=1"},
	}
	if venv != "" {
		cmd.Env = append(cmd.Env, "VIRTUAL_ENV="+venv)
	}
	for name, setting := range e.EnvVars.All() {
		cmd.Env = append(cmd.Env, name+"="+setting)
	}
	cmd, err = user.As(ctx, e.User, cmd)
	if err != nil {
		return run.Result{}, err
	}
	return cmd.Run(ctx)
}

// list gives the versions of the installed packages by canonical name: those in target, if that is set.
func (e environment) list(ctx context.Context, target string, options ...string) (map[string]string, error) {
	command := append([]string{"list", "--format=json"}, options...)
	if target != "" {
		command = append(command, "--path="+target)
	}
	result, err := e.run(ctx, command)
	if err != nil {
		return nil, err
	} else if result.Code != 0 {
		return nil, errors.New(result.Complaint())
	}
	var releases []struct{ Name, Version string }
	err = json.NewDecoder(strings.NewReader(result.Stdout)).Decode(&releases)
	installed := make(map[string]string, len(releases))
	for _, r := range releases {
		installed[canonical(r.Name)] = r.Version
	}
	return installed, err
}
