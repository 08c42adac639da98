// Package saltutil manages the minion itself: its jobs, its facts and its cache.
package saltutil

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"brine/internal/config"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/mod/resident"
	"brine/internal/site"
	"brine/internal/value"
)

// Node is the machine's facts.
type Node interface {
	RefreshGrains(ctx context.Context) error
	RefreshPillar(ctx context.Context) error
	RefreshBeacons(ctx context.Context) error
}

// Process is the minion daemon.
type Process interface {
	// Running returns the load of each job that has not ended, with a pid.
	Running() []*value.Dict
	// Signal reports whether there is such a job.
	Signal(jid string, signal syscall.Signal) bool
	// Restart has the daemon start afresh, in place or through systemd, once the job of ctx has returned.
	Restart(ctx context.Context, bySystemd bool)
}

// Module is saltutil.*, and minion.restart.
type Module struct {
	Node Node
	// Process is set in the daemon, and Daemon in salt-call.
	Process Process
	Daemon  resident.Daemon
	// Master is nil without one.
	Master     fileserver.Requester
	Log        *slog.Logger
	CacheDir   string
	Masterless bool

	Site    *site.Store
	Syncing config.Site
	// TopEnvs returns the environments that a sync reads unless it is told others.
	TopEnvs func(context.Context, fn.Call) ([]string, error)
}

// Funcs lists the functions.
func (m *Module) Funcs() []fn.Func {
	refreshPillar := fn.Def("saltutil.refresh_pillar", "Collect the grains and compile the pillar again. Both are in force when it returns.", m.refreshPillar)
	return slices.Concat(m.jobFuncs(), m.syncFuncs(), []fn.Func{
		refreshPillar,
		refreshPillar.Alias("saltutil.pillar_refresh"),
		fn.Def("saltutil.refresh_grains", "Collect the grains again, and then the pillar.", m.refreshGrains),
		fn.Def("saltutil.refresh_modules", "Take up the site's synced programs, and collect the grains again.", m.refreshModules),
		fn.Def("saltutil.refresh_matchers", "Return True: matchers are built in.", func(context.Context, fn.Call, fn.None) (bool, error) { return true, nil }),
		resident.Def(m.Daemon, resident.AlsoAlone, "saltutil.refresh_beacons", "Read the beacons from the configuration files again.", m.refreshBeacons),
		fn.Def("saltutil.clear_cache", "Remove the files cached from the master and the web.", m.clearCache),
		fn.Def("saltutil.revoke_auth", "Have the master delete this minion's key.", m.revokeAuth),
		resident.Def(m.Daemon, resident.NeedsDaemon, "minion.restart", "Start the minion afresh, from its program on disk, after this job has returned.", m.restart),
	})
}

type refreshPillarArgs struct {
	Wait       bool `salt:"wait" default:"False" doc:"Has no effect: it always waits."`
	Timeout    any  `salt:"timeout" default:"30" doc:"Has no effect."`
	CleanCache bool `salt:"clean_cache" default:"True" doc:"Has no effect: the pillar is always compiled afresh."`
}

func (m *Module) refreshPillar(ctx context.Context, call fn.Call, _ refreshPillarArgs) (bool, error) {
	return m.refreshGrains(ctx, call, refreshGrainsArgs{RefreshPillar: true})
}

type refreshGrainsArgs struct {
	RefreshPillar bool `salt:"refresh_pillar" default:"True"`
	CleanCache    bool `salt:"clean_pillar_cache" default:"False" doc:"Has no effect."`
}

func (m *Module) refreshGrains(ctx context.Context, _ fn.Call, a refreshGrainsArgs) (bool, error) {
	err := m.Node.RefreshGrains(ctx)
	if err == nil && a.RefreshPillar {
		err = m.Node.RefreshPillar(ctx)
	}
	return err == nil, err
}

type refreshModulesArgs struct {
	Async bool `salt:"async" default:"True" doc:"Has no effect: it always waits."`
}

func (m *Module) refreshModules(ctx context.Context, call fn.Call, _ refreshModulesArgs) (bool, error) {
	return m.refreshGrains(ctx, call, refreshGrainsArgs{})
}

func (m *Module) refreshBeacons(ctx context.Context, _ fn.Call, _ fn.None) (bool, error) {
	if m.Process == nil {
		return false, nil
	}
	err := m.Node.RefreshBeacons(ctx)
	return err == nil, err
}

// clearCache leaves the rest of the directory alone: the spool and the locks are no cache.
func (m *Module) clearCache(context.Context, fn.Call, fn.None) (bool, error) {
	var err error
	for _, name := range []string{"files", "extrn_files", "localfiles", "extmods"} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(m.CacheDir, name)))
	}
	return err == nil, err
}

type revokeArgs struct {
	PreserveCache bool `salt:"preserve_minion_cache" default:"False" doc:"Keep the grains, pillar and mine that the master has cached."`
}

func (m *Module) revokeAuth(ctx context.Context, _ fn.Call, a revokeArgs) (bool, error) {
	if m.Master == nil {
		return false, errors.New("there is no master")
	}
	revoked, err := m.Master.Request(ctx, "revoke_auth", value.DictOf("preserve_minion_cache", a.PreserveCache))
	return value.Truth(revoked), err
}

type restartArgs struct {
	Systemd       bool `salt:"systemd" default:"False" doc:"Have systemd restart the unit salt-minion instead."`
	WinService    bool `salt:"win_service" default:"True" doc:"Has no effect."`
	ScheduleRetry bool `salt:"schedule_retry" default:"False" doc:"Has no effect."`
	RetryDelay    int  `salt:"retry_delay" default:"180" doc:"Has no effect."`
}

func (m *Module) restart(ctx context.Context, _ fn.Call, a restartArgs) (*value.Dict, error) {
	if m.Process == nil {
		return nil, errors.New("salt-minion is not running")
	}
	m.Process.Restart(ctx, a.Systemd)
	return value.DictOf("comment", value.ListOf("The minion restarts once the job has returned"), "retcode", 0), nil
}
