// Package config reads the master's and the minion's options into typed structs.
//
// Each topic has a struct in a file of its own. A component takes its own small
// Options, which the wiring fills in from these.
package config

import (
	"io"
	"log/slog"
	"path/filepath"
	"strings"

	"brine/internal/logging"
	"brine/internal/value"
)

// Common holds the options of both roles. Its paths are absolute once loaded.
type Common struct {
	ID       string `salt:"id"`
	User     string `salt:"user" doc:"The account to run as. By default, the one that starts the command."`
	RootDir  string `salt:"root_dir" default:"/"`
	PKIDir   string `salt:"pki_dir"`
	CacheDir string `salt:"cachedir"`
	SockDir  string `salt:"sock_dir"`
	PidFile  string `salt:"pidfile"`
	HashType string `salt:"hash_type" default:"sha256"`

	LogFile         string `salt:"log_file"`
	LogLevel        string `salt:"log_level" default:"warning"`
	LogLevelLogfile string `salt:"log_level_logfile"`

	Nodegroups *value.Dict `salt:"nodegroups"`

	CLI
	Render
	States
	Files
	System
	Sensors
	Reactor
	Site

	// Dir is the configuration directory.
	Dir string
	// Opts is every option, with defaults and unknown ones, frozen: Salt's opts.
	Opts *value.Dict
	// Warnings name the options that have no effect.
	Warnings []string
	// Inspection is set only by InspectMaster and InspectMinion.
	Inspection *Inspection
	// Sources are the files that were read, and the patterns that would add more.
	Sources []string

	flags *value.Dict
}

// Master is the configuration of salt-master and of the commands that talk to it.
type Master struct {
	Common
	MasterTransport
	Metrics
	MasterService
	MasterCluster
	Access
}

// Minion is the configuration of salt-minion and salt-call.
type Minion struct {
	Common
	Identity
	MinionTransport

	// FileClient is "remote", or "local" for a minion without a master.
	FileClient         string `salt:"file_client" default:"remote"`
	UseMasterWhenLocal bool   `salt:"use_master_when_local"`

	Grains          *value.Dict `salt:"grains"`
	GrainsDeepMerge bool        `salt:"grains_deep_merge"`
	GrainsBlacklist []string    `salt:"grains_blacklist" doc:"Names, globs or regular expressions of grains to leave out."`

	DisableModules   []string `salt:"disable_modules"`
	WhitelistModules []string `salt:"whitelist_modules"`
}

// Rooted places a path below root_dir, unless it is there already or is a URL.
func (c *Common) Rooted(path string) string {
	if path == "" || strings.Contains(path, "://") || strings.HasPrefix(path+"/", c.RootDir+"/") {
		return path
	}
	return filepath.Join(c.RootDir, path)
}

// Logger returns the logger that the options describe. A nil console is standard error.
func (c *Common) Logger(console io.Writer) (*slog.Logger, error) {
	return logging.New(logging.Options{Console: console, Level: c.LogLevel, File: c.LogFile, FileLevel: c.LogLevelLogfile})
}

// Warn logs the warnings.
func (c *Common) Warn(log *slog.Logger) {
	for _, warning := range c.Warnings {
		log.Warn(warning)
	}
}
