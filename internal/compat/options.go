package compat

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/config"
	"brine/internal/fileserver"
	"brine/internal/pillar"
	"brine/internal/pki"
	"brine/internal/render"
)

// outlineFile gives an empty outline of a file that cannot be read: whoever needs its data reports that.
func outlineFile(path string) *entry {
	text, _ := os.ReadFile(path)
	return outline(string(text))
}

// addOption reports at the line that sets an option, or at that of a word below it.
func (c *Checker) addOption(option, word string, kind Kind, format string, args ...any) {
	file, line := c.cfg.Inspection.Place(option)
	for _, candidate := range c.cfg.Inspection.Files {
		for _, e := range outlineFile(candidate).named(option) {
			if found := e.find(word); found != nil && word != "" {
				file, line = candidate, found.line
			}
		}
	}
	c.add(place{file, c.self}, line, kind, format, args...)
}

// checkOptions covers what both daemons have.
func (c *Checker) checkOptions() {
	kinds := map[config.Weight]Kind{config.Ignored: Note, config.Unsupported: Unsupported, config.Fatal: Blocks}
	for _, remark := range c.cfg.Inspection.Remarks {
		c.add(place{remark.File, c.self}, remark.Line, kinds[remark.Weight], "%s", remark.Text)
	}
	if len(c.cfg.Inspection.Files) == 0 {
		c.addOption("", "", Note, "no file sets an option, so the defaults were checked")
	}
	for _, file := range c.cfg.Inspection.Files {
		c.read[file] = true
		at, root := place{file, c.self}, outlineFile(file)
		c.checkSensors(at, root)
		root.walk(func(e *entry) {
			if strings.HasPrefix(e.text(), "sdb://") {
				c.add(at, e.line, Unsupported, "sdb:// values are not looked up")
			}
		})
	}
	if _, err := c.Renderer.Check(render.Request{Text: "{}"}); err != nil {
		c.addOption("renderer", "", Unsupported, "%v", err)
	}
}

// checkOwnTrees covers the options of a daemon that serves files and compiles pillar.
func (c *Checker) checkOwnTrees() {
	if err := fileserver.CheckConfig(c.cfg); err != nil {
		option, _, _ := strings.Cut(err.Error(), ":")
		c.addOption(option, "", Blocks, "%v", err)
	} else {
		for _, backend := range c.cfg.FileserverBackend {
			if backend != "roots" {
				c.addOption("fileserver_backend", backend, Unsupported, "the file server back end %s is not supported, so its files are not served", backend)
			}
		}
	}
	for _, source := range c.cfg.ExtPillar {
		for kind := range source.Named() {
			if !pillar.HasExternal(kind) && !slices.Contains(c.cfg.ExcludeExtPillar, kind) {
				c.addOption("ext_pillar", kind, Unsupported, "the external pillar %s is not supported, so no state would run", kind)
			}
		}
	}
}

func (c *Checker) checkMasterOptions(cfg *config.Master) {
	c.checkOwnTrees()
	c.checkKey("master", cfg.KeyPass)
	accepted, _ := pki.NewDir(cfg.PKIDir).List(pki.Accepted) // checkKey reports a directory that cannot be read
	for _, id := range accepted {
		if err := pki.CheckID(id); err != nil {
			c.add(place{filepath.Join(cfg.PKIDir, string(pki.Accepted), id), OnMaster}, 0, Unsupported, "this minion could not sign in: %v", err)
		}
	}
}

func (c *Checker) checkMinionOptions(cfg *config.Minion) {
	if cfg.FileClient == "local" {
		c.checkOwnTrees()
	}
	c.checkKey("minion", "")
	if !slices.Contains([]string{"str", "failover", "distributed", "disable"}, cfg.MasterType) {
		c.addOption("master_type", "", Blocks, "master_type %s is not supported", cfg.MasterType)
	}
	if cfg.MasterType == "distributed" && len(cfg.Masters) > 1 {
		c.addOption("master_type", "", Differs, "this minion may pick another master of the list than it does under Salt")
	}
	if err := pki.CheckID(cfg.ID); err != nil {
		c.addOption("id", "", Blocks, "%v", err)
	}
}

func (c *Checker) checkKey(name, passphrase string) {
	at := place{filepath.Join(c.cfg.PKIDir, name+".pem"), c.self}
	switch _, err := pki.Load(c.cfg.PKIDir, name, passphrase); {
	case err == nil || errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, fs.ErrPermission):
		c.add(at, 0, Note, "the keys were not checked, as this user cannot read them")
	default:
		c.add(at, 0, Blocks, "%v", err)
	}
}
