package metrics

import "github.com/prometheus/client_golang/prometheus"

// Snapshot is what the master's parts report at one moment.
type Snapshot struct {
	Minions int
	// Queues has each queue's depth, and Drops each reason's count since the start.
	Queues, Drops map[string]int64
}

// snapshots is a collector that takes one Snapshot for each scrape.
type snapshots struct {
	read                   func() (Snapshot, error)
	minions, queues, drops *prometheus.Desc
}

func newSnapshots(read func() (Snapshot, error)) snapshots {
	return snapshots{
		read:    read,
		minions: prometheus.NewDesc("brine_minions_connected", "Minions connected to this master or its cluster.", nil, nil),
		queues:  prometheus.NewDesc("brine_queue_depth", "Work that waits or is under way.", []string{"queue"}, nil),
		drops:   prometheus.NewDesc("brine_drops_total", "What was dropped or refused at a limit.", []string{"reason"}, nil),
	}
}

func (s snapshots) Describe(out chan<- *prometheus.Desc) {
	out <- s.minions
	out <- s.queues
	out <- s.drops
}

func (s snapshots) Collect(out chan<- prometheus.Metric) {
	now, err := s.read()
	if err != nil {
		out <- prometheus.NewInvalidMetric(s.minions, err)
		return
	}
	out <- prometheus.MustNewConstMetric(s.minions, prometheus.GaugeValue, float64(now.Minions))
	for queue, depth := range now.Queues {
		out <- prometheus.MustNewConstMetric(s.queues, prometheus.GaugeValue, float64(depth), queue)
	}
	for reason, count := range now.Drops {
		out <- prometheus.MustNewConstMetric(s.drops, prometheus.CounterValue, float64(count), reason)
	}
}
