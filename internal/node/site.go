package node

import (
	"path/filepath"

	"brine/internal/site"
)

func (n *Node) siteStore() *site.Store {
	return &site.Store{Options: site.Options{
		ID: n.Config.ID, Dir: filepath.Join(n.Config.CacheDir, "site"), Files: n.Files, Log: n.Log,
		Funcs: n.Funcs, Allows: n.Allows, Timeout: n.Config.ModuleTimeout,
	}}
}
