package node

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"brine/internal/beacon"
	"brine/internal/fn"
	"brine/internal/host/clock"
	"brine/internal/host/fswatch"
	"brine/internal/mod/beacons"
	"brine/internal/mod/disk"
	"brine/internal/mod/network"
	"brine/internal/mod/ps"
	modschedule "brine/internal/mod/schedule"
	"brine/internal/mod/status"
	"brine/internal/schedule"
	"brine/internal/value"
)

// Sensors is what RunSensors needs of the daemon.
type Sensors struct {
	// RunJob runs a scheduled job to its end and returns it.
	RunJob func(context.Context, schedule.Job)
	// FireLocally puts a beacon's event on the minion's own bus.
	FireLocally func(tag string, data *value.Dict)
}

type sensorParts struct {
	supervisor func() *beacon.Supervisor
	scheduler  func() *schedule.Scheduler
	// daemon is set before the beacons and the scheduler run.
	daemon Sensors
	// rereading keeps an older reading of the files from replacing a newer one.
	rereading sync.Mutex
}

func (n *Node) wireSensors() {
	n.supervisor, n.scheduler = sync.OnceValue(n.newSupervisor), sync.OnceValue(n.newScheduler)
	dropIns := filepath.Join(n.Config.Dir, "minion.d")
	if include := n.Config.Opts.Text("default_include"); filepath.IsAbs(include) {
		dropIns = filepath.Dir(include)
	} else if include != "" {
		dropIns = filepath.Join(n.Config.Dir, filepath.Dir(include))
	}
	n.Add(
		&beacons.Module{Supervisor: n.supervisor, Daemon: n.Daemon, Registry: n.Funcs, File: filepath.Join(dropIns, "beacons.conf")},
		&modschedule.Module{
			Scheduler: n.scheduler, Daemon: n.Daemon, Registry: n.Funcs, File: filepath.Join(dropIns, "_schedule.conf"),
			Reload: func(ctx context.Context) error { return errors.Join(n.rereadSensors(), n.RefreshPillar(ctx)) },
		},
		network.Module{}, disk.Module{}, status.Module{}, ps.Module{})
}

func (n *Node) newSupervisor() *beacon.Supervisor {
	supervisor := beacon.NewSupervisor(beacon.Options{
		ID: n.Config.ID, Log: n.Log, LoopInterval: n.Config.LoopInterval, StateRuns: n.Gate,
		Fire: func(tag string, data *value.Dict) {
			if n.daemon.FireLocally(tag, data); n.Link == nil {
				return
			}
			if err := n.Link.Fire(context.Background(), fn.Call{}, tag, data); err != nil {
				n.Log.Warn("Beacon event was not sent", "tag", tag, "err", err)
			}
		},
	}, beacon.Builtin(n.Services, beaconFunctions{n})...)
	n.Site.Attach(supervisor)
	supervisor.SetConfig(n.Config.Beacons)
	supervisor.SetPillar(n.Pillar().Dict("beacons"))
	return supervisor
}

func (n *Node) newScheduler() *schedule.Scheduler {
	scheduler := schedule.New(schedule.Options{Log: n.Log, Run: func(ctx context.Context, job schedule.Job) { n.daemon.RunJob(ctx, job) }})
	scheduler.SetConfig(n.Config.Schedule)
	scheduler.SetFacts(n.Grains(), n.Pillar())
	return scheduler
}

// RunSensors runs the beacons and the scheduler until ctx ends. They follow the pillar and the configuration files.
func (n *Node) RunSensors(ctx context.Context, daemon Sensors) error {
	n.daemon = daemon
	n.OnFacts(func(context.Context, Change) { n.followFacts() })
	n.followFacts()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return n.supervisor().Run(ctx) })
	group.Go(func() error { return n.scheduler().Run(ctx) })
	group.Go(func() error {
		err := fswatch.OnEdit(ctx, n.Config.Sources, func() {
			if err := n.rereadSensors(); err != nil {
				n.Log.Error("Beacons and schedule stay as they were", "err", err)
			}
		})
		if err != nil {
			n.Log.Warn("Edits of the configuration take effect only after saltutil.refresh_beacons", "err", err)
		}
		return nil
	})
	if minutes := n.Config.GrainsRefreshEvery; minutes > 0 {
		group.Go(func() error {
			return n.refreshGrainsEvery(ctx, max(time.Duration(minutes*float64(time.Minute)), time.Second))
		})
	}
	return group.Wait()
}

func (n *Node) refreshGrainsEvery(ctx context.Context, interval time.Duration) error {
	for clock.Sleep(ctx, interval) == nil {
		if err := n.RefreshGrains(ctx); err != nil {
			n.Log.Error("Grains stay as they were", "err", err)
		}
	}
	return nil
}

func (n *Node) followFacts() {
	n.rereading.Lock()
	defer n.rereading.Unlock()
	facts := n.NewCall("", "")
	for _, key := range []string{"beacons", "schedule"} {
		if facts.Pillar.Get(key) != nil && facts.Pillar.Dict(key) == nil {
			n.Log.Error("Pillar key is ignored, since it is not a mapping", "key", key)
		}
	}
	// A pillar that failed to render must not switch off the monitoring.
	if !facts.Pillar.Has("_errors") {
		n.supervisor().SetPillar(facts.Pillar.Dict("beacons"))
		n.scheduler().SetFacts(facts.Grains, facts.Pillar)
	}
}

func (n *Node) rereadSensors() error {
	n.rereading.Lock()
	defer n.rereading.Unlock()
	fresh, err := n.Config.Reload()
	if err != nil {
		return err
	}
	n.supervisor().SetConfig(fresh.Beacons)
	n.scheduler().SetConfig(fresh.Schedule)
	return nil
}

// RefreshBeacons reads the configuration files again. Its error names each beacon that cannot run; the others do.
func (n *Node) RefreshBeacons(ctx context.Context) error {
	if err := n.rereadSensors(); err != nil {
		return err
	}
	n.supervisor().AwaitArmed(ctx)
	return n.supervisor().Misconfigured()
}

// beaconFunctions lets beacons call the node's functions.
type beaconFunctions struct {
	node *Node
}

func (b beaconFunctions) Has(name string) bool {
	_, ok := b.node.Funcs.Lookup(name)
	return ok
}

func (b beaconFunctions) Call(ctx context.Context, name string, args []any, kwargs *value.Dict) (any, error) {
	result, err := b.node.Funcs.Call(ctx, b.node.NewCall("", ""), name, args, kwargs)
	return result.Value, err
}
