// Package master wires the master: it builds the parts, answers minions and
// local commands, runs and stops.
package master

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"

	"brine/internal/bus"
	"brine/internal/config"
	"brine/internal/fileserver"
	"brine/internal/inventory"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/metrics"
	"brine/internal/node"
	"brine/internal/pki"
	"brine/internal/runner"
	"brine/internal/transport"
)

// Master is one master. Without a transport it serves a single command while no daemon is up.
type Master struct {
	cfg *config.Master
	log *slog.Logger

	keys      *pki.Dir
	store     *journal.Journal
	bus       *bus.Bus
	inventory *inventory.Inventory
	jobs      *job.Manager
	runs      *runner.Service
	roots     *fileserver.Roots
	wire      *transport.Server
	metrics   *metrics.Endpoint
	// node returns the master's own node, with its grains. It is built at first use.
	node func() (*node.Node, error)

	// services run in the daemon until it stops. An error from one stops it.
	services []func(context.Context) error
	// duties are the services that only one master of a cluster runs.
	duties []func(context.Context) error
	// shared is nil for a single master.
	shared *membership
	// reloaders are called at each SIGHUP.
	reloaders []func()

	senders  sync.Map // *sender by minion id
	presence presence

	reactorParts
	accessParts
}

// StorePath is where the master keeps events, jobs and minions' data.
func StorePath(cfg *config.Master) string { return filepath.Join(cfg.CacheDir, "brine", "store.db") }

func storeOptions(cfg *config.Master, log *slog.Logger) journal.Options {
	return journal.Options{Path: StorePath(cfg), EventAge: cfg.EventAge(), JobAge: cfg.JobAge(), MaxSize: cfg.StoreSize, Log: log}
}

func inventoryOptions(cfg *config.Master, keys *pki.Dir, store *journal.Journal) inventory.Options {
	return inventory.Options{
		Keys: keys, Store: store, CacheDir: cfg.CacheDir, Nodegroups: cfg.Nodegroups,
		NoFacts: !cfg.MinionDataCache, NoMine: !cfg.MinionDataCache && !cfg.EnforceMineCache,
	}
}

// open builds a single master. The caller closes the store.
func open(cfg *config.Master, log *slog.Logger) (*Master, error) {
	store, err := journal.Open(storeOptions(cfg, log))
	if err != nil {
		return nil, err
	}
	m, err := build(cfg, log, store, nil)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return m, nil
}

// build puts the parts on a store.
func build(cfg *config.Master, log *slog.Logger, store *journal.Journal, shared *membership) (*Master, error) {
	if err := fileserver.CheckConfig(&cfg.Common); err != nil {
		return nil, err
	}
	m := &Master{cfg: cfg, log: log, keys: pki.NewDir(cfg.PKIDir), store: store, bus: bus.New(store), roots: fileserver.FileRoots(&cfg.Common)}
	m.node = sync.OnceValues(m.newNode)
	m.presence.changed = make(chan struct{}, 1)
	known := inventoryOptions(cfg, m.keys, store)
	if shared != nil {
		known.CacheDir = "" // only this member would see what Python left there
	}
	m.inventory = inventory.New(known)
	jobs := job.Options{
		Store: store, Inventory: m.inventory, Transport: carrier{m},
		Timeout: cfg.Timeout, GatherTimeout: cfg.GatherJobTimeout, User: cfg.User, Log: log,
	}
	if m.shared = shared; shared != nil {
		shared.Master, jobs.Transport, jobs.Enclose = m, courier{shared}, courier{shared}.enclose
	}
	m.jobs = job.New(jobs)
	m.duties, m.services = append(m.duties, m.watchPresence), append(m.services, m.watchDeparted)
	m.runs = runner.NewService(runner.Options{Store: store, Jobs: m.jobs, ID: cfg.ID + "_master", Opts: cfg.Opts, Log: log})
	m.wireRunners()
	m.wireCluster()
	if err := errors.Join(m.wireAccess(), m.wirePillar(), m.wireOrchestrate(), m.wireReactor(), m.wireSchedule()); err != nil {
		return nil, err
	}
	return m, nil
}
