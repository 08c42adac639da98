// Package metrics is the master's Prometheus endpoint.
package metrics

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"brine/internal/journal"
	"brine/internal/reactor"
)

const (
	// maxConnections keeps whoever reaches the port from using up the descriptors that minions need.
	maxConnections = 16
	requestTimeout = 10 * time.Second
)

// Endpoint counts what it is told, and reads the rest at each scrape.
type Endpoint struct {
	registry  *prometheus.Registry
	events    [len(eventKinds)]prometheus.Counter
	reactions *prometheus.CounterVec
	delays    prometheus.Histogram
}

// New returns an endpoint whose counters are all at zero, so that the first increase of each shows as one.
func New(read func() (Snapshot, error)) *Endpoint {
	e := &Endpoint{
		registry: prometheus.NewRegistry(),
		reactions: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "brine_reactions_total", Help: "Reactions by outcome.",
		}, []string{"outcome"}),
		delays: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "brine_reaction_delay_seconds", Help: "Time from an event's arrival to the decision to run its reaction.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60, 600},
		}),
	}
	events := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "brine_events_total", Help: "Events stored, by kind."}, []string{"kind"})
	for i, kind := range eventKinds {
		e.events[i] = events.WithLabelValues(kind)
	}
	for _, outcome := range reactor.Outcomes() {
		e.reactions.WithLabelValues(string(outcome))
	}
	e.registry.MustRegister(events, e.reactions, e.delays, newSnapshots(read),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return e
}

// CountEvents counts the events of a commit.
func (e *Endpoint) CountEvents(events []*journal.Event) {
	for _, event := range events {
		e.events[kindOf(event.Tag)].Inc()
	}
}

// CountReaction counts an outcome that came delay after its event.
func (e *Endpoint) CountReaction(outcome reactor.Outcome, delay time.Duration) {
	e.reactions.WithLabelValues(string(outcome)).Inc()
	if outcome == reactor.Ran {
		e.delays.Observe(max(delay, 0).Seconds())
	}
}

// Serve answers scrapes until ctx ends.
func (e *Endpoint) Serve(ctx context.Context, listener net.Listener, log *slog.Logger) error {
	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	mux := http.NewServeMux()
	// A compressor takes more memory than the few kilobytes that it would save are worth.
	mux.Handle("GET /metrics", promhttp.HandlerFor(e.registry, promhttp.HandlerOpts{ErrorLog: errorLog, DisableCompression: true}))
	server := &http.Server{Handler: mux, ErrorLog: errorLog, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, MaxHeaderBytes: 16 << 10}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(netutil.LimitListener(listener, maxConnections)); ctx.Err() == nil {
		return err
	}
	return nil
}
