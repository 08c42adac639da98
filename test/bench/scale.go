package main

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"brine/test/swarm"
)

var wantedFleet = 10_000

// openFiles is the limit of this process and of the master. Go raises it to the hard limit.
func openFiles() int {
	var files syscall.Rlimit
	check(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	return int(min(files.Cur, 1<<30))
}

// largestFleet leaves room for other files beside one connection for each minion.
func largestFleet() int { return min(wantedFleet, openFiles()-500) }

func scaleStages() []stage {
	fleet := new(bigFleet)
	stages := []stage{
		{prepare: fleet.prepare, rows: []row{
			{key: "fleet-size", title: fmt.Sprintf("Minions in the large fleet, with %s open files allowed", rounded(float64(openFiles()))), unit: number,
				measure: func(s *site) float64 { return float64(s.swarm.Ready()) }},
			{key: "fleet-join", title: "Master start until all have signed in and have their pillar", limit: 30, measure: func(*site) float64 { return fleet.joining.Seconds() }},
			{key: "fleet-command", title: "Slowest `salt-run` command meanwhile", measure: func(*site) float64 { return fleet.slowest.Seconds() }},
			{key: "fleet-ping", title: "Ping of all", limit: 1, measure: pingAll},
			{key: "fleet-grain", title: "Ping of a quarter, by grain", measure: pingByGrain},
			{key: "fleet-compound", title: "Ping of a quarter, by a compound of grain, pillar and id", measure: pingByCompound},
			{key: "fleet-list", title: "Ping of all, by a list of their ids", measure: pingByList},
			{key: "fleet-batch", title: "Ping of all, in batches of 10%", measure: func(s *site) float64 {
				return command("\n    True", len(s.swarm.Minions), "salt", "--batch-size=10%", "*", "test.ping")(s)
			}},
			{key: "fleet-up", title: "`manage.up`", measure: func(s *site) float64 { return command("sim", len(s.swarm.Minions), "salt-run", "manage.up")(s) }},
			{key: "fleet-lookup", title: "`jobs.lookup_jid` of all returns", measure: lookUpJob},
			{key: "fleet-reaction", title: "Master CPU for a reaction aimed at one minion, in the large fleet", measure: reactionCPU},
			{key: "fleet-delete", title: "Deleting one key, and a ping of the rest", measure: deleteAndPing},
			{key: "fleet-memory", title: "Peak master memory through all of this (RSS)", unit: megabytes, limit: 300, measure: func(s *site) float64 { return s.peakMemory(master) }},
		}},
		{prepare: joined(10, false), rows: []row{
			{key: "ten-reaction", title: "Master CPU for that reaction in a fleet of ten", measure: reactionCPU},
		}},
		rulesStage(10), rulesStage(1000), storeStage(10_000), storeStage(10_000_000),
		{prepare: prepareBeacons, rows: []row{
			{key: "idle-cpu", title: "Idle minion with five beacons, share of a core", unit: percent, limit: 0.1, measure: idleCPU},
		}},
	}
	for i := range stages {
		stages[i].brineOnly = true
	}
	return stages
}

// bigFleet is a swarm that is already knocking when its master starts.
type bigFleet struct{ joining, slowest time.Duration }

func (f *bigFleet) prepare(s *site) {
	writeFleet(s)
	s.write("master/master.d/keys.conf", "auto_accept: False\n")
	s.newSwarm(largestFleet(), false)
	s.swarm.Start()
	began := time.Now()
	s.startMaster()
	s.until("the fleet", 100*time.Millisecond, func() bool {
		f.slowest = max(f.slowest, s.printing("alive", 1, "salt-run", "test.arg", "alive"))
		return s.swarm.Ready() == len(s.swarm.Minions)
	})
	f.joining = time.Since(began)
	s.checkPillars()
}

func (s *site) withRole(role string) (count int) {
	for _, m := range s.swarm.Minions {
		if swarm.Roles[m.Index%len(swarm.Roles)] == role {
			count++
		}
	}
	return count
}

func pingByGrain(s *site) float64 {
	return command("True", s.withRole("db"), "salt", "-G", "role:db", "test.ping")(s)
}

func pingByList(s *site) float64 {
	var ids []string
	for _, m := range s.swarm.Minions {
		ids = append(ids, m.ID)
	}
	return command("True", len(ids), "salt", "-L", strings.Join(ids, ","), "test.ping")(s)
}

func pingByCompound(s *site) float64 {
	return command("True", s.withRole("db"), "salt", "-C", "G@os:Debian and I@backup:True and not E@^web", "test.ping")(s)
}

// reactionCPU takes reactions one at a time, so that none shares another's commit.
func reactionCPU(s *site) float64 {
	const count = 1000
	return s.masterCPU(func() {
		for range count {
			s.burst(1, 1, "bench/react", returnOf("test.echo"))
		}
	}).Seconds() / count
}

func deleteAndPing(s *site) float64 {
	last := s.swarm.Minions[len(s.swarm.Minions)-1].ID
	_, deleting := s.run("salt-key", "--yes", "--delete", last)
	return (deleting + s.printing("True", len(s.swarm.Minions)-1, "salt", "*", "test.ping")).Seconds()
}

func rulesStage(count int) stage {
	prepare := func(s *site) {
		var rules strings.Builder
		for n := range count {
			shape := []string{"app/%d/deploy", "salt/beacon/*/service/unit%d", "*/team%d/*", "bench/zone%d-[a-c]/*"}[n%4]
			fmt.Fprintf(&rules, "  - '"+shape+"': [@LAB@/react.sls]\n", n)
		}
		s.write("master/master.d/rules.conf", "reactor:\n"+rules.String())
		joined(10, false)(s)
	}
	measure := func(s *site) float64 {
		const minions, each = 10, 10_000
		return s.masterCPU(func() {
			const tag = "salt/beacon/%s/service/other"
			for _, m := range s.swarm.Minions[:minions] {
				for range each {
					m.Fire(fmt.Sprintf(tag, m.ID), nil)
				}
			}
			check(s.swarm.Flush(s.ctx))
			// The reactor takes events in order, so this return comes after it has seen them all.
			s.burst(1, 1, "bench/react", returnOf("test.echo"))
			s.samples = minions * each
		}).Seconds() / (minions * each)
	}
	title := fmt.Sprintf("Master CPU for an event, with %s reactor entries", rounded(float64(count)))
	return stage{prepare: prepare, rows: []row{{key: fmt.Sprint("rules-", count), title: title, measure: measure}}}
}

func prepareBeacons(s *site) {
	s.write("watched/file", "", minion+"/minion.d/beacons.conf", `beacons:
  inotify: [files: {@LAB@/watched: {recurse: True}}]
  diskusage: [/: 100%]
  memusage: [percent: 100%]
  load: [averages: {1m: [0.0, 10000.0]}, emitatstartup: False, onchangeonly: True]
  log: [file: @LAB@/watched/file, tags: {error: {regex: .*error.*}}]
`)
	s.startMaster()
	s.startMinion()
	listed, _ := s.data("salt", minion, "beacons.list", "return_yaml=False")
	require(listed.Dict(minion).Len() == 5, "the beacons are %v", listed)
}

func idleCPU(s *site) float64 {
	const period = 30 * time.Second
	s.sleep(10 * time.Second)
	before := s.cpu(minion)
	s.sleep(period)
	return 100 * (s.cpu(minion) - before).Seconds() / period.Seconds()
}
