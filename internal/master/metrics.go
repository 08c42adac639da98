package master

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"brine/internal/metrics"
	"brine/internal/reactor"
)

// listenMetrics opens the Prometheus endpoint, if there is to be one, before the store runs.
func (m *Master) listenMetrics() error {
	if m.cfg.MetricsPort == 0 {
		return nil
	}
	// An empty address would mean every interface.
	host := cmp.Or(m.cfg.MetricsInterface, "127.0.0.1")
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(m.cfg.MetricsPort)))
	if err != nil {
		return fmt.Errorf("metrics_interface and metrics_port: %w", err)
	}
	m.metrics = metrics.New(m.snapshot)
	m.store.Observe(m.metrics.CountEvents)
	m.services = append(m.services, func(ctx context.Context) error { return m.metrics.Serve(ctx, listener, m.log) })
	return nil
}

func (m *Master) countReaction(outcome reactor.Outcome, delay time.Duration) {
	if m.metrics != nil {
		m.metrics.CountReaction(outcome, delay)
	}
}

func (m *Master) snapshot() (metrics.Snapshot, error) {
	present, err := m.present()
	depths := m.reactor.Depths()
	return metrics.Snapshot{
		Minions: len(present),
		Drops:   m.bus.Drops(),
		Queues: map[string]int64{
			"store": int64(m.store.Queued()), "jobs": int64(m.jobs.Pending()),
			"reactor_events": depths.Events, "reactor_held": depths.Held, "reactor_runs": depths.Runs,
		},
	}, err
}
