// Package sysctl sets kernel parameters, now and at boot.
package sysctl

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/host/initsys"
	"brine/internal/state"
	"brine/internal/value"
)

// Module is the sysctl execution and state module.
type Module struct {
	proc    string
	editing sync.Mutex
}

// New returns the module.
func New() *Module { return &Module{proc: "/proc/sys"} }

// Funcs lists the execution functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("sysctl.get", "Return a parameter's value.", func(_ context.Context, _ fn.Call, a nameArgs) (string, error) { return m.get(a.Name) }),
		fn.Def("sysctl.show", "Return every parameter, or those that a file sets.", m.show),
		fn.Def("sysctl.assign", "Set a parameter until the next boot.", func(_ context.Context, _ fn.Call, a args) (*value.Dict, error) {
			return value.DictOf(a.Name, a.text()), m.assign(a)
		}),
		fn.Def("sysctl.persist", "Set a parameter, now and at boot.", func(_ context.Context, _ fn.Call, a args) (string, error) {
			if current, saved, _, err := m.inspect(a); err != nil || current && saved {
				return "Already set", err
			}
			return "Updated", m.persist(a)
		}),
		fn.Def("sysctl.default_config", "Return the file that sysctl.persist writes.", func(context.Context, fn.Call, fn.None) (string, error) {
			return args{}.config(), nil
		}),
	}
}

// States lists the state functions.
func (m *Module) States() []state.Func {
	return []state.Func{state.Def("sysctl.present", "Keep a kernel parameter set, now and at boot.", m.present)}
}

type nameArgs struct {
	Name string `salt:"name,required"`
}

type args struct {
	nameArgs
	Value  any    `salt:"value,required"`
	Config string `salt:"config" doc:"By default /etc/sysctl.d/99-salt.conf under systemd, and /etc/sysctl.conf otherwise."`
}

func (a args) text() string { return value.Str(a.Value) }

func (a args) config() string {
	if a.Config == "" && initsys.Booted() {
		return "/etc/sysctl.d/99-salt.conf"
	}
	return cmp.Or(a.Config, "/etc/sysctl.conf")
}

// swapSeparators turns a name into a path and back: a slash in a name is a dot in the path.
func swapSeparators(name string) string { return strings.NewReplacer(".", "/", "/", ".").Replace(name) }

// relativePath takes either form of name, by its first separator, as sysctl.d(5) says.
func relativePath(name string) string {
	if i := strings.IndexAny(name, "./"); i >= 0 && name[i] == '.' {
		return swapSeparators(name)
	}
	return name
}

// isNamed reports whether a file's key is this parameter. A leading hyphen only hides failures at boot.
func (a nameArgs) isNamed(key string) bool {
	return relativePath(strings.TrimPrefix(key, "-")) == relativePath(a.Name)
}

func (m *Module) path(name string) (string, error) {
	relative := relativePath(name)
	path := filepath.Join(m.proc, relative)
	if _, err := os.Stat(path); err != nil || !filepath.IsLocal(relative) {
		return "", fmt.Errorf("sysctl %s does not exist", name)
	}
	return path, nil
}

func (m *Module) get(name string) (string, error) {
	path, err := m.path(name)
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(path)
	return strings.TrimSpace(string(text)), err
}

func (m *Module) assign(a args) error {
	path, err := m.path(a.Name)
	if err != nil {
		return err
	} else if strings.ContainsAny(a.text(), "\r\n") {
		return fn.Invalidf("a value must be one line")
	}
	return os.WriteFile(path, []byte(a.text()+"\n"), 0o644)
}

func parseSetting(line string) (name, setting string, ok bool) {
	name, setting, ok = strings.Cut(strings.TrimSpace(line), "=")
	return strings.TrimSpace(name), strings.TrimSpace(setting), ok && !strings.HasPrefix(name, "#") && !strings.HasPrefix(name, ";")
}

type showArgs struct {
	ConfigFile string `salt:"config_file"`
}

func (m *Module) show(_ context.Context, _ fn.Call, a showArgs) (map[string]string, error) {
	settings := map[string]string{}
	if a.ConfigFile != "" {
		lines, err := atomicfile.ReadLines(a.ConfigFile)
		for _, line := range lines {
			if name, setting, ok := parseSetting(line); ok {
				settings[name] = setting
			}
		}
		return settings, err
	}
	return settings, fs.WalkDir(os.DirFS(m.proc), ".", func(path string, _ fs.DirEntry, _ error) error {
		// Reading stat_refresh has an effect, and some others cannot be read.
		if filepath.Base(path) != "stat_refresh" {
			if setting, err := m.get(path); err == nil {
				settings[swapSeparators(path)] = setting
			}
		}
		return nil
	})
}

// inspect tells whether the kernel and the file have the value, and whether the file names the parameter at all.
func (m *Module) inspect(a args) (current, saved, listed bool, err error) {
	wanted := func(setting string) bool { return slices.Equal(strings.Fields(setting), strings.Fields(a.text())) }
	lines, err := atomicfile.ReadLines(a.config())
	for _, line := range lines {
		if name, setting, ok := parseSetting(line); ok && a.isNamed(name) {
			saved, listed = wanted(setting), true
		}
	}
	setting, unreadable := m.get(a.Name)
	return unreadable == nil && wanted(setting), saved, listed, err
}

// persist asks the kernel first, so that the file never holds a value that it refuses.
func (m *Module) persist(a args) error {
	m.editing.Lock()
	defer m.editing.Unlock()
	current, saved, listed, err := m.inspect(a)
	if err == nil && !current {
		err = m.assign(a)
	}
	if err != nil || saved {
		return err
	}
	lines, err := atomicfile.ReadLines(a.config())
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(a.config()), 0o755)); err != nil {
		return err
	} else if lines == nil {
		lines = []string{"#", "# Kernel sysctl configuration", "#"}
	}
	wanted := a.Name + " = " + strings.Join(strings.FieldsFunc(a.text(), func(r rune) bool { return r == '\n' || r == '\r' }), " ")
	for i, line := range lines {
		if name, _, ok := parseSetting(line); ok && a.isNamed(name) {
			lines[i] = wanted
		}
	}
	if !listed {
		lines = append(lines, wanted)
	}
	return atomicfile.WriteLines(a.config(), lines, atomicfile.Options{Perm: 0o644})
}

func (m *Module) present(_ context.Context, _ fn.Call, a args) (plan state.Plan, err error) {
	current, saved, listed, err := m.inspect(a)
	switch {
	case err != nil || current && saved:
		return state.Unchanged("Sysctl value %s = %s is already set", a.Name, a.text()), err
	case listed:
		plan.Comment = fmt.Sprintf("Sysctl option %s would be changed to %s", a.Name, a.text())
	case current:
		plan.Comment = fmt.Sprintf("Sysctl value is currently set on the running system but not in a config file. "+
			"Sysctl option %s set to be changed to %s in config file.", a.Name, a.text())
	default:
		plan.Comment = fmt.Sprintf("Sysctl option %s set to be changed to %s", a.Name, a.text())
	}
	plan.Apply = func(context.Context) (state.Done, error) {
		if err := m.persist(a); err != nil {
			return state.Done{}, fmt.Errorf("Failed to set %s to %s: %w", a.Name, a.text(), err)
		}
		return state.Done{Comment: fmt.Sprintf("Updated sysctl value %s = %s", a.Name, a.text()), Changes: value.DictOf(a.Name, a.Value)}, nil
	}
	return plan, nil
}
