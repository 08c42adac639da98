package minion

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"brine/internal/config"
	"brine/internal/host/atomicfile"
	"brine/internal/transport"
)

// A minion with a plain list of masters sends each event to all of them, and a
// cluster must hear it once. So the masters that turn out to be one cluster
// become one failover list, with the spool of the first. That is remembered,
// because the same spool must go on after a restart.

// clustersFile has a line for each cluster: its id, then its masters.
const clustersFile = "clusters"

// clusters knows which uplink serves each cluster. Its lock also guards each master's names.
type clusters struct {
	mu   sync.Mutex
	byID map[string]*master
}

// regroup merges the lists of one name each that are remembered as a cluster. Those come first, in the order of ids.
func regroup(cfg *config.Minion, lists [][]string) (regrouped [][]string, ids []string) {
	text, _ := os.ReadFile(filepath.Join(cfg.CacheDir, clustersFile)) // without it, they are found out again
	for line := range strings.Lines(string(text)) {
		id, names, _ := strings.Cut(line, " ")
		var merged []string
		for _, name := range strings.Fields(names) {
			if at := slices.IndexFunc(lists, func(list []string) bool { return list[0] == name }); at >= 0 {
				merged, lists = append(merged, name), slices.Delete(lists, at, at+1)
			}
		}
		if merged != nil {
			regrouped, ids = append(regrouped, merged), append(ids, id)
		}
	}
	return append(regrouped, lists...), ids
}

// carrierOf returns the master whose spool serves a session: to, unless another already has its cluster.
func (m *Minion) carrierOf(to *master, session transport.Session) *master {
	id := transport.ClusterOf(session)
	if id == "" || len(m.masters) == 1 {
		return to
	}
	m.clusters.mu.Lock()
	defer m.clusters.mu.Unlock()
	first := m.clusters.byID[id]
	switch {
	case first == nil:
		m.clusters.byID[id], first = to, to
		m.rememberClusters()
	case first != to && !first.retired.Load() && !to.retired.Swap(true):
		close(to.merged)
		to.spool.Delivered(to.spool.Last()) // the first's spool has had the same events
		first.names = append(first.names, to.names...)
		first.uplink.Add(to.names)
		m.log.Info("These masters are one cluster, so one of them is used at a time", "masters", first.names)
		m.rememberClusters()
	}
	return first
}

func (m *Minion) rememberClusters() {
	var text strings.Builder
	for id, to := range m.clusters.byID {
		text.WriteString(id + " " + strings.Join(to.names, " ") + "\n")
	}
	if err := atomicfile.Write(filepath.Join(m.cfg.CacheDir, clustersFile), []byte(text.String()), atomicfile.Options{}); err != nil {
		m.log.Error("Could not remember which masters are a cluster", "err", err)
	}
}
