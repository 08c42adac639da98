package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"reflect"
	"strings"

	"brine/internal/bind"
	"brine/internal/value"
)

// DefaultDir is the configuration directory of a command without -c.
func DefaultDir() string { return cmp.Or(os.Getenv("SALT_CONFIG_DIR"), "/etc/salt") }

// LoadMaster reads dir/master and its drop-ins. The flags, which may be nil, win over the files.
func LoadMaster(dir string, flags *value.Dict) (*Master, error) { return loadMaster(dir, flags, false) }

func loadMaster(dir string, flags *value.Dict, tolerant bool) (*Master, error) {
	m := new(Master)
	tree, err := load(dir, "master", flags, m, &m.Common, tolerant)
	if err != nil {
		return nil, err
	}
	if m.ID == "" {
		if m.ID, err = os.Hostname(); err != nil {
			return nil, fmt.Errorf("naming the master: %w", err)
		}
	}
	m.Opts = tree.opts(m, &m.Common)
	return m, nil
}

// LoadMinion reads dir/minion and its drop-ins. The flags, which may be nil, win over the files.
func LoadMinion(dir string, flags *value.Dict) (*Minion, error) { return loadMinion(dir, flags, false) }

func loadMinion(dir string, flags *value.Dict, tolerant bool) (*Minion, error) {
	m := new(Minion)
	tree, err := load(dir, "minion", flags, m, &m.Common, tolerant)
	if err != nil {
		return nil, err
	}
	if err := m.identify(); err != nil {
		return nil, err
	}
	m.Opts = tree.opts(m, &m.Common)
	return m, nil
}

// Reload reads the same files again, with the same flags.
func (m *Master) Reload() (*Master, error) {
	if err := m.checkListable(); err != nil {
		return nil, err
	}
	return LoadMaster(m.Dir, m.flags)
}

// checkListable is for a daemon that has given up root since it read its files: a glob finds nothing in a closed directory.
func (c *Common) checkListable() error {
	for _, source := range c.Sources {
		if !strings.ContainsAny(filepath.Base(source), "*?[") {
			continue
		}
		if _, err := os.ReadDir(filepath.Dir(source)); errors.Is(err, os.ErrPermission) {
			return err
		}
	}
	return nil
}

// Reload reads the same files again, with the same flags. The id does not change.
func (m *Minion) Reload() (*Minion, error) {
	if err := m.checkListable(); err != nil {
		return nil, err
	}
	flags := m.flags.Copy()
	flags.Set("id", m.ID)
	return LoadMinion(m.Dir, flags)
}

// AsMinion is the configuration with which the master calls execution
// functions itself: in pillar, reaction and orchestration templates.
func (m *Master) AsMinion() (*Minion, error) {
	minion := new(Minion)
	own := value.DictOf("file_client", "local", "grains", m.Opts.Get("grains"))
	for _, name := range []string{"disable_modules", "whitelist_modules", "grains_blacklist"} {
		own.Set(name, m.Opts.Get(name))
	}
	if err := bind.Into(own, minion); err != nil {
		return nil, err
	}
	minion.Common = m.Common
	minion.ID = m.ID + "_master"
	opts := bind.Dict(minion)
	opts.Update(m.Opts)
	opts.Set("id", minion.ID)
	minion.Opts = value.Freeze(opts)
	return minion, nil
}

func load(dir, role string, flags *value.Dict, into any, common *Common, tolerant bool) (*tree, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("configuration directory: %w", err)
	}
	t := readTree(dir, role)
	t.review(into)
	for key, item := range flags.Named() {
		t.merged.Set(key, item)
		delete(t.origin, key)
	}
	t.fill(into)
	for _, engine := range common.Engines {
		if engine != "reactor" {
			t.remark(Unsupported, "engines", "Brine does not support the engine %s, so it does not run", engine)
		}
	}
	common.Dir, common.Sources, common.flags = dir, t.sources, flags
	if tolerant {
		common.Inspection = &t.Inspection
	} else if common.Warnings, err = t.verdict(); err != nil {
		return nil, err
	}
	if common.User == "" {
		common.User = "root" // also for an id that has no account
		if me, err := user.Current(); err == nil {
			common.User = me.Username
		}
	}
	return t, common.placePaths(role)
}

// fill binds the options, less each one that it refuses.
func (t *tree) fill(into any) {
	for {
		err := bind.Into(t.merged, into)
		if err == nil {
			return
		}
		bad, ok := errors.AsType[*bind.Error](err)
		if !ok || len(bad.Path) == 0 || !t.merged.Has(bad.Path[0]) {
			t.refuse(t.main, err)
			return
		}
		t.remark(Fatal, bad.Path[0], "%v", err)
		t.merged.Delete(bad.Path[0])
		reflect.ValueOf(into).Elem().SetZero()
	}
}

func (c *Common) placePaths(role string) (err error) {
	if c.RootDir, err = filepath.Abs(c.RootDir); err != nil {
		return fmt.Errorf("root_dir: %w", err)
	}
	for path, standard := range map[*string]string{
		&c.PKIDir:   "etc/salt/pki/" + role,
		&c.CacheDir: "var/cache/salt/" + role,
		&c.SockDir:  "var/run/salt/" + role,
		&c.PidFile:  "var/run/salt-" + role + ".pid",
		&c.LogFile:  "var/log/salt/" + role,
	} {
		*path = c.Rooted(cmp.Or(*path, standard))
	}
	return nil
}

// opts lays what the user wrote over the defaults, and what was worked out over that.
func (t *tree) opts(typed any, c *Common) *value.Dict {
	opts := bind.Dict(typed)
	opts.Update(t.merged)
	opts.Update(value.DictOf(
		"id", c.ID, "user", c.User, "root_dir", c.RootDir, "pki_dir", c.PKIDir, "cachedir", c.CacheDir, "sock_dir", c.SockDir,
		"pidfile", c.PidFile, "log_file", c.LogFile, "config_dir", c.Dir, "conf_file", t.main, "__role", t.role,
	))
	return value.Freeze(opts)
}
