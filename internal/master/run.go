package master

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"

	"golang.org/x/sync/errgroup"

	"brine/internal/auth"
	"brine/internal/client"
	"brine/internal/config"
	"brine/internal/transport"
	"brine/internal/unixsock"
)

// Run is the daemon. It calls ready once it serves, and returns when ctx has ended and all is on disk.
func Run(ctx context.Context, cfg *config.Master, log *slog.Logger, ready func(), reloads <-chan os.Signal) (err error) {
	if cfg.Cluster != nil {
		return runClustered(ctx, cfg, log, ready, reloads)
	}
	m, err := open(cfg, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.store.Close()) }()
	return m.run(ctx, ready, reloads)
}

func (m *Master) run(ctx context.Context, ready func(), reloads <-chan os.Signal) error {
	// The local sockets come first, so that whoever sees the ports open can use them.
	local, err := unixsock.Listen(client.SocketPath(m.cfg.SockDir), 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = local.Close() }()
	closeAccess, err := m.openAccess()
	if err != nil {
		return err
	}
	defer closeAccess()
	events, err := m.listenEvents()
	if err != nil {
		return err
	}
	if m.wire, err = transport.Listen(m.cfg, m.keys, m.log); err != nil {
		return errors.Join(err, events.Close())
	}
	if err = m.resume(ctx); err == nil {
		err = m.listenMetrics()
	}
	if err != nil {
		return errors.Join(err, m.wire.Close(), events.Close())
	}
	if !m.cfg.JobCache || !m.cfg.RunnerReturns {
		m.log.Warn("job_cache and runner_returns cannot be turned off, because every event is stored: lower keep_jobs_seconds and keep_events_seconds instead")
	}
	ready()
	return m.supervise(ctx, append(m.services,
		events.Run,
		func(ctx context.Context) error {
			defer m.noteStop()
			return m.wire.Run(ctx, minionSide{m})
		},
		func(ctx context.Context) error { return m.reloadOn(ctx, reloads) },
		func(ctx context.Context) error {
			local.Serve(ctx, func(conn *net.UnixConn) { m.serveCommand(ctx, conn, conn, owner) })
			return nil
		},
	)...)
}

// resume takes up what the last master left.
func (m *Master) resume(ctx context.Context) error {
	if m.shared != nil {
		return m.shared.join(ctx)
	}
	m.services = append(m.services, m.duties...)
	m.recallRequests()
	return errors.Join(m.jobs.Recover(), m.runs.Recover())
}

// ServeOnce answers one command's request while no daemon is up. It reaches no minion.
func ServeOnce(ctx context.Context, cfg *config.Master, log *slog.Logger, in io.Reader, out io.Writer) (err error) {
	if cfg.Cluster != nil {
		return client.Serve(ctx, in, out, func(context.Context, string, *auth.Credentials) (client.Backend, error) { return nil, errNotServing })
	}
	m, err := open(cfg, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.store.Close()) }()
	ctx, served := context.WithCancel(ctx)
	defer served()
	return m.supervise(ctx, func(ctx context.Context) error {
		defer served()
		m.serveCommand(ctx, in, out, owner)
		return nil
	})
}

// supervise runs the services, and stops the store last so that it commits what they leave.
func (m *Master) supervise(ctx context.Context, services ...func(context.Context) error) error {
	storing, stopStore := context.WithCancel(context.Background())
	stored := make(chan error, 1)
	commit := m.store.Run
	if m.shared != nil {
		commit = m.shared.member.Run // it ends early if the lease is lost
	}
	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		stored <- commit(storing)
	}()
	group, ctx := errgroup.WithContext(ctx)
	for _, service := range append(services, m.jobs.Serve, m.runs.Serve) {
		group.Go(func() error {
			if err := service(ctx); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		})
	}
	err := group.Wait()
	stopStore()
	return errors.Join(err, <-stored)
}

func (m *Master) reloadOn(ctx context.Context, reloads <-chan os.Signal) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-reloads:
			for _, reload := range m.reloaders {
				reload()
			}
		}
	}
}
