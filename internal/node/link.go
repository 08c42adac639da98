package node

import (
	"path/filepath"

	"brine/internal/mod/event"
	"brine/internal/mod/key"
	"brine/internal/mod/mine"
	"brine/internal/mod/publish"
	"brine/internal/mod/saltutil"
	"brine/internal/proto"
)

func (n *Node) wireLink() {
	cfg := n.Config
	mined := &mine.Module{ID: cfg.ID, Log: n.Log, Registry: n.Funcs, LocalFile: filepath.Join(cfg.CacheDir, "datastore")}
	if !n.Masterless() {
		mined.Master = n.Link
	}
	util := &saltutil.Module{
		Node: n, Process: n.Process, Daemon: n.Daemon, Master: n.Link, Log: n.Log, CacheDir: cfg.CacheDir, Masterless: n.Masterless(),
		Site: n.Site, Syncing: cfg.Site, TopEnvs: n.Runs.TopEnvs,
	}
	if n.Allows("saltutil.sync_all") {
		n.Runs.Sync = util.Autoload
	}
	n.Add(
		mined,
		&event.Module{ID: cfg.ID, Log: n.Log, Outbox: n.Outbox, LocalSocket: proto.MinionSocket(cfg.SockDir, cfg.ID, "pull")},
		key.Module{Dir: cfg.PKIDir, HashType: cfg.HashType},
		publish.Module{Master: n.Link},
		util)
}
