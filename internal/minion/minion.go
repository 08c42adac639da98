// Package minion is the salt-minion daemon: it keeps a node connected to its
// masters, runs their jobs and sends what the node has to say.
package minion

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"brine/internal/config"
	"brine/internal/daemon"
	"brine/internal/fn"
	"brine/internal/node"
	"brine/internal/transport"
	"brine/internal/value"
)

// ErrRestart ends Run when a job has asked the minion to start afresh.
var ErrRestart = errors.New("a restart was asked for")

// flushTimeout is how long a stopping minion tries to empty its spools.
const flushTimeout = 500 * time.Millisecond

// Minion is a running daemon.
type Minion struct {
	cfg      *config.Minion
	log      *slog.Logger
	control  *daemon.Control
	node     *node.Node
	masters  masters
	clusters clusters
	jobs     *jobTable
	bus      *localBus

	inbox *inbox
	// sense is closed when beacons should start, and ready when jobs may.
	sense, ready         chan struct{}
	senseOnce, readyOnce sync.Once
	stop                 context.CancelCauseFunc
	// reporting keeps older grains from overtaking newer ones.
	reporting sync.Mutex
}

// Run runs the minion until ctx ends. It is ready once its local sockets
// listen, whether or not a master answers.
func Run(ctx context.Context, cfg *config.Minion, log *slog.Logger, control *daemon.Control) error {
	m := &Minion{
		cfg: cfg, log: log, control: control, jobs: newJobTable(cfg.ProcessCountMax), bus: new(localBus),
		inbox: newInbox(), sense: make(chan struct{}), ready: make(chan struct{}),
	}
	ctx, m.stop = context.WithCancelCause(ctx)
	defer m.stop(nil)
	if err := cfg.RememberID(); err != nil {
		return err
	}
	if err := m.openMasters(); err != nil {
		return errors.Join(err, m.masters.close())
	}
	err := m.wire(ctx)
	if err == nil {
		err = m.serve(ctx)
	}
	return errors.Join(err, m.masters.close())
}

func (m *Minion) wire(ctx context.Context) error {
	opts := node.Options{Config: m.cfg, Log: m.log, Process: m}
	if len(m.masters) > 0 {
		opts.Link, opts.Outbox = m.masters, m.masters
	}
	m.node = node.New(opts)
	if err := m.node.RefreshGrains(ctx); err != nil {
		return err
	}
	m.node.SetPillar(ctx, value.NewDict(0))
	m.node.OnFacts(m.factsChanged)
	return nil
}

// serve stops in order: intake and sensors, running jobs, the spools' last entries, the links.
func (m *Minion) serve(ctx context.Context) error {
	reactor, err := m.newReactor()
	if err != nil {
		return err
	}
	sockets, err := m.listen()
	if err != nil {
		return err
	}
	m.control.Ready()
	var intake, links errgroup.Group
	linked, unlink := context.WithCancel(context.WithoutCancel(ctx))
	defer unlink()
	start := func(group *errgroup.Group, ctx context.Context, run func(context.Context) error) {
		group.Go(func() error {
			if err := run(ctx); err != nil && ctx.Err() == nil {
				m.stop(err)
			}
			return nil
		})
	}
	for _, run := range sockets {
		start(&links, linked, run)
	}
	for _, master := range m.masters {
		start(&links, linked, func(ctx context.Context) error { return m.stayConnected(ctx, master) })
	}
	for _, run := range []func(context.Context) error{m.takeJobs, m.runSensors, m.keepHouse, m.followReloads, reactor} {
		start(&intake, ctx, run)
	}

	<-ctx.Done()
	m.finishJobs()
	_ = intake.Wait() // start has passed every error to stop
	m.masters.flush(flushTimeout)
	unlink()
	_ = links.Wait()
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}

func (m *Minion) stayConnected(ctx context.Context, to *master) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	go func() {
		await(ctx, to.merged)
		disconnect()
	}()
	rejected := to.uplink.Run(ctx, transport.Watcher{
		Job: func(session transport.Session, load *value.Dict) { m.receive(m.carrierOf(to, session), session, load) },
		Serve: func(name string, session transport.Session) {
			if m.carrierOf(to, session) == to {
				m.serveSession(to, name, session)
			}
		},
		Unreachable: m.senseWithoutMaster,
	})
	if to.gaveUp.Store(true); rejected == nil || !m.masters.allGaveUp() {
		return nil
	}
	return fmt.Errorf("%w. Delete the key %s on the master and start the minion again, or set rejected_retry", rejected, m.cfg.ID)
}

func (m *Minion) followReloads(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-m.control.Reloads:
			if err := m.reload(ctx); err != nil {
				m.log.Error("Reloading the configuration", "err", err)
			}
		}
	}
}

// reload takes up grains, beacons, the schedule and what config.get sees. The
// id, the masters and the paths need a restart.
func (m *Minion) reload(ctx context.Context) error {
	fresh, err := m.cfg.Reload()
	if err != nil {
		return err
	}
	fresh.Warn(m.log)
	m.node.SetOpts(fresh.Opts)
	return errors.Join(m.node.RefreshGrains(ctx), m.node.RefreshBeacons(ctx), m.node.RefreshPillar(ctx))
}

// call runs a function outside any job.
func (m *Minion) call(ctx context.Context, fun string, args []any, kwargs *value.Dict) (fn.Result, error) {
	return m.guardedCall(ctx, m.node.NewCall("", ""), fun, args, kwargs)
}

func await(ctx context.Context, event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}

func happened(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}
