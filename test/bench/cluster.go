package main

import (
	"os"
	"time"

	"brine/internal/value"
	"brine/test/cluster"
	"brine/test/swarm"
)

// clusterStages does the same work on a single master and on three, with their NATS servers.
func clusterStages() []stage {
	const minions = 30
	loads := []struct {
		key, title string
		work       func(*site) (count int)
	}{
		{"burst", "an event in a burst", func(s *site) int { return s.fireAll("bench/plain", 1000) }},
		{"lone", "an event that comes alone", loneEvents},
		{"reaction", "a reaction in a burst, with its job and return", reactions},
	}
	var stages []stage
	for _, size := range []int{1, cluster.Size} {
		st := stage{brineOnly: true, prepare: func(s *site) { s.startCluster(size, minions) }}
		for _, load := range loads {
			var busiest, all float64
			measure := func(s *site, figure *float64) float64 {
				if all == 0 {
					busiest, all = s.clusterCPU(load.work)
				}
				return *figure
			}
			add := func(key, title string, figure *float64) {
				st.rows = append(st.rows, row{key: key + load.key, title: title + load.title, measure: func(s *site) float64 { return measure(s, figure) }})
			}
			if size == 1 {
				add("single-", "Single master: CPU for ", &busiest)
				continue
			}
			add("busiest-", "Cluster, busiest master: CPU for ", &busiest)
			add("all-", "Cluster, three masters and three servers: CPU for ", &all)
		}
		stages = append(stages, st)
	}
	return stages
}

func (s *site) startCluster(size, minions int) {
	lab := must(cluster.NewLab(s.Dir, s.Bin, false))
	s.Lab = lab.Lab
	check(lab.ConfigureMasters("log_level: warning\nreactor: [bench/react: [salt://react.sls]]\n"))
	s.write("srv/salt/react.sls", "echo:\n  local.test.echo:\n    - tgt: {{ data.id }}\n    - arg: [{{ data.data.n }}]\n")
	if size == 1 {
		check(os.Remove(s.Path(cluster.Master(0), "master.d/cluster.conf")))
		check(lab.LaunchMaster(0))
	} else {
		check(lab.Start())
	}
	s.swarm = must(swarm.New(swarm.Options{Masters: lab.Masters[:size], Dir: s.Path("swarm"), Count: minions}))
	s.swarm.Start()
	s.until("the fleet", 10*time.Millisecond, func() bool { return s.swarm.Ready() == minions })
}

// clusterCPU is what one piece of the work costs the busiest master, and all daemons together.
func (s *site) clusterCPU(work func(*site) (count int)) (busiest, all float64) {
	before := map[string]time.Duration{}
	for i := range cluster.Size {
		before[cluster.Master(i)], before[cluster.Server(i)] = s.cpu(cluster.Master(i)), s.cpu(cluster.Server(i))
	}
	count := work(s)
	cost := func(name string) float64 { return (s.cpu(name) - before[name]).Seconds() / float64(count) }
	for i := range cluster.Size {
		busiest, all = max(busiest, cost(cluster.Master(i))), all+cost(cluster.Master(i))+cost(cluster.Server(i))
	}
	return busiest, all
}

func (s *site) fireAll(tag string, each int) int {
	for _, m := range s.swarm.Minions {
		for n := range each {
			m.Fire(tag, value.DictOf("n", n))
		}
	}
	check(s.swarm.Flush(s.ctx))
	return each * len(s.swarm.Minions)
}

func loneEvents(s *site) int {
	const count = 150
	for n := range count {
		m := s.swarm.Minions[n%len(s.swarm.Minions)]
		m.Fire("bench/plain", value.DictOf("n", n))
		s.until("the acknowledgement", time.Millisecond, func() bool { return m.Unsent() == 0 })
	}
	return count
}

func reactions(s *site) int {
	before := s.swarm.Jobs.Load()
	count := s.fireAll("bench/react", 50)
	s.until("the jobs", 10*time.Millisecond, func() bool { return s.swarm.Jobs.Load() == before+int64(count) })
	check(s.swarm.Flush(s.ctx))
	return count
}
