//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"brine/internal/proto"
	"brine/internal/value"
	"brine/test/harness"
)

// startMinion starts a real minion, with options that name its masters.
func (r *rig) startMinion(id, options string) {
	r.must(r.Write(id+"/minion.d/lab.conf", "sock_dir: /s\nlog_level: info\n"+options))
	r.must(r.Launch(id))
}

func (r *rig) masterList() string { return "master: [" + strings.Join(r.Masters, ", ") + "]\n" }

func (r *rig) call(id string, args ...string) {
	r.t.Helper()
	if output, err := r.Command(id, "salt-call", args...).CombinedOutput(); err != nil {
		r.t.Fatalf("salt-call %v on %s: %v\n%s", args, id, err, output)
	}
}

func (r *rig) checkTags(want map[string]int) {
	r.t.Helper()
	counts := map[string]int{}
	for _, e := range r.history() {
		counts[e.Tag]++
	}
	for tag, times := range want {
		if counts[tag] != times {
			r.t.Errorf("%s was stored %d times, not %d", tag, counts[tag], times)
		}
	}
}

func TestASingleMasterBecomesTheFirstMember(t *testing.T) {
	r := newRig(t)
	r.must(os.Rename(r.Path("m0/master.d/cluster.conf"), r.Path("cluster.conf")))
	r.must(r.LaunchMaster(0))
	r.startMinion("web", r.masterList()+"grains: {role: web}\n")
	r.eventually("'web': True", 0, "salt", "web", "test.ping")
	r.ask(0, "salt", "web", "test.echo", "from before")
	r.must(r.Stop(Master(0), syscall.SIGTERM))
	r.must(os.Rename(r.Path("cluster.conf"), r.Path("m0/master.d/cluster.conf")))
	r.must(r.ConfigureMasters(rules + "auto_accept: False\n"))
	r.must(r.Start())

	r.step("its keys, history and grains are on the others")
	r.eventually("from before", 1, "salt-run", "jobs.list_jobs")
	r.eventually("'minions': ['web']", 2, "salt-key", "-L")
	r.eventually("'web': True", 2, "salt", "-G", "role:web", "test.ping")

	r.step("a plain list of masters becomes one connection, and an event is stored once")
	r.until("the minion to know its cluster", func() bool {
		text, _ := os.ReadFile(r.Path("web/root/var/cache/salt/minion/clusters"))
		return len(strings.Fields(string(text))) == 1+Size
	})
	r.call("web", "event.send", "lab/before")
	r.must(r.Stop("web", syscall.SIGTERM))
	r.must(r.Launch("web"))
	r.eventually("'web': True", 1, "salt", "web", "test.ping")
	r.call("web", "event.send", "lab/after")

	r.step("grains, mine and presence are the same everywhere")
	for i := range Size {
		role := "role" + strconv.Itoa(i)
		r.ask(i, "salt", "web", "grains.setval", "duty", role)
		r.ask(i, "salt", "web", "mine.send", "said", "mine_function=test.echo", role)
		for j := range Size {
			r.eventually("'duty': '"+role, j, "salt-run", "cache.grains", "web")
			r.eventually("'web': '"+role, j, "salt-run", "mine.get", "web", "said")
			r.eventually("['web']", j, "salt-run", "manage.present")
		}
	}

	r.step("a key is accepted on one master and deleted on another")
	r.startMinion("db", "master: "+r.Masters[0]+"\n")
	r.eventually("'minions_pre': ['db']", 1, "salt-key", "-L")
	r.ask(1, "salt-key", "-y", "-a", "db")
	r.eventually("'db': True", 2, "salt", "db", "test.ping")
	r.ask(2, "salt-key", "-y", "-d", "db")
	for i := range Size {
		r.eventually("'minions': ['web']", i, "salt-key", "-L")
	}
	r.awaitLog("db", "Lost the master")
	for i := range Size {
		r.must(errors.Join(r.Stop("db", syscall.SIGTERM), os.Remove(r.Path("db.log"))))
		r.startMinion("db", "master: "+r.Masters[i]+"\n")
		r.awaitLog("db", "Not signed in")
	}
	r.must(r.Stop("db", syscall.SIGTERM))

	r.step("a master that is down changes nothing, and drops a key that was deleted meanwhile")
	r.must(r.Stop(Master(2), syscall.SIGTERM))
	r.eventually("only on a master that serves", 2, "salt-key", "-y", "-d", "web")
	r.eventually("salt-run: error: this master belongs to a cluster and is not serving", 2, "salt-run", "event.send", "lab/never")
	r.ask(0, "salt-key", "-y", "-d", "web")
	r.must(r.LaunchMaster(2))
	r.must(r.AwaitMembers(2, Size))
	r.eventually("'minions': []", 2, "salt-key", "-L")
	r.checkTags(map[string]int{"lab/before": 1, "lab/after": 1, "lab/never": 0})
}

func TestWorkIsSharedAndTakenOver(t *testing.T) {
	r := newRig(t)
	r.must(r.Start())
	f := r.newFleet(3, r.Masters...)
	want := map[string]int{"lab/first": 1, "lab/last": 1, "lab/large": 1}
	runs := func(from, to int) {
		for n := from; n < to; n++ {
			f.Minions[0].Fire("lab/run", value.DictOf("n", n))
			want["lab/ran/sim00000/"+strconv.Itoa(n)] = 1
		}
		for n := from; n < to; n++ {
			r.ask(0, "salt-run", "state.event", "lab/ran/sim00000/"+strconv.Itoa(n), "count=1", "since=1h", "quiet=True")
		}
	}
	runs(0, 6)
	status, _ := r.Status(2)
	for name, member := range status.Dict("members").Named() {
		if member.(*value.Dict).Int("ran") == 0 {
			t.Errorf("%s took no share of the runs: %s", name, value.Repr(status))
		}
	}
	f.Minions[1].Fire("lab/large", value.DictOf("text", strings.Repeat("larger than a message", 200_000)))

	r.step("the leader's rules are changed from another master")
	r.ask(1, "salt-run", "reactor.add", "lab/more", "reactors=[salt://work.sls]")
	f.Minions[2].Fire("lab/more", value.DictOf("n", 7))
	r.until("the added rule to act", func() bool { return f.count("sim00002/7") == 1 })
	r.eventually("lab/more", 2, "salt-run", "reactor.history")

	r.step("an orchestration outlives its master")
	jid := r.orchestrate(1)
	if listed := value.Repr(r.ask(2, "salt-run", "state.interrupted")); listed != "{}" {
		t.Errorf("another master's run counts as interrupted: %s", listed)
	}
	r.must(r.Stop(Master(1), syscall.SIGKILL))
	runs(6, 12) // some are offered to the dead master
	r.eventually(jid, 2, "salt-run", "state.interrupted")
	f.Minions[0].Fire("lab/go", value.NewDict(0))
	r.ask(2, "salt-run", "state.resume", jid)

	r.step("the status names what differs")
	r.must(r.Write("m1/master.d/odd.conf", "reactor_policies: {'*': {max_age: 60}}\npillar_roots: {base: ["+r.Path("srv/salt")+"]}\nfile_roots: {base: []}\n"))
	r.must(r.LaunchMaster(1))
	r.eventually("'differ': ['reactor_rules', 'file_roots', 'pillar_roots']", 0, "salt-run", "cluster.status")
	r.must(f.Flush(t.Context()))
	r.checkTags(want)
}

func (r *rig) awaitEvent(i int, tag string) {
	r.t.Helper()
	r.must(r.Spawn("listener", r.Command(Master(i), "salt-run", "state.event", tag, "count=1", "since=1h")))
	r.awaitLog("listener", "_stamp")
	r.must(errors.Join(r.Stop("listener", syscall.SIGTERM), os.Remove(r.Path("listener.log"))))
}

// orchestrate starts a run on a master, and returns its jid once it waits for lab/go.
func (r *rig) orchestrate(i int) string {
	r.must(r.Write("srv/salt/orch.sls", `
first: {salt.runner: [{name: event.send}, {tag: lab/first}]}
wait: {salt.wait_for_event: [{name: lab/go}, {id_list: [sim00000]}, {timeout: 120}]}
last: {salt.runner: [{name: event.send}, {tag: lab/last}]}
`))
	jid := proto.NewJID()
	r.must(r.Spawn("orch"+jid, r.Command(Master(i), "salt-run", "--jid", jid, "state.orch", "orch")))
	r.awaitEvent((i+1)%Size, "salt/run/"+jid+"/step/end")
	return jid
}

func TestAnOrchestrationIsSteeredFromAnyMaster(t *testing.T) {
	r := newRig(t)
	r.must(r.Start())
	f := r.newFleet(1, r.Masters...)
	paused, killed := r.orchestrate(1), r.orchestrate(2)
	r.ask(0, "salt-run", "state.pause", paused, "last")
	r.ask(1, "salt-run", "state.soft_kill", killed)
	f.Minions[0].Fire("lab/go", value.NewDict(0))
	r.awaitLog("orch"+killed, "state.soft_kill stopped")
	r.eventually("no orchestration with jid", 0, "salt-run", "state.pause", killed)
	r.ask(0, "salt-run", "event.send", "lab/resuming")
	r.ask(2, "salt-run", "state.resume", paused)
	r.awaitLog("orch"+paused, "Succeeded: 3")
	var tags []string
	for _, e := range r.history() {
		if e.Tag == "lab/resuming" || e.Tag == "lab/last" {
			tags = append(tags, e.Tag)
		}
	}
	if fmt.Sprint(tags) != "[lab/resuming lab/last]" {
		t.Errorf("the runs fired %v", tags)
	}
}

func TestPoliciesOutliveTheLeader(t *testing.T) {
	r := newRig(t)
	r.must(r.ConfigureMasters(`
reactor:
  - lab/held: [salt://held.sls]
  - lab/broken: [salt://broken.sls]
  - lab/loop: [salt://loop.sls]
reactor_policies:
  salt://held.sls: {key: all, gather: 5}
  salt://broken.sls: {key: all, breaker: {runs: 4, within: 1h}}
`))
	r.must(r.Write("srv/salt/held.sls", "tell: {runner.event.send: [{tag: 'lab/gathered/{{ events | length }}'}]}\n"))
	r.must(r.Write("srv/salt/broken.sls", "tell: {runner.event.send: [{tag: lab/passed}]}\n"))
	r.must(r.Write("srv/salt/loop.sls", "tell: {runner.event.send: [{tag: lab/loop}]}\n"))
	r.must(r.Start())
	r.ask(1, "salt-run", "event.send", "lab/loop")
	r.awaitEvent(2, "salt/reactor/loop")
	passed := func(count int) {
		r.until("the runs to end", func() bool {
			return r.ask(0, "salt-run", "reactor.history", "tag=lab/broken", "result=succeeded").(*value.List).Len() == count
		})
	}
	for i := range Size {
		r.ask(i, "salt-run", "event.send", "lab/broken")
	}
	passed(Size)
	for i := range Size {
		r.ask(i, "salt-run", "event.send", "lab/held")
	}
	// One that the leader had not yet seen would begin the next period: the takeover outlasts this one.
	r.until("all to be held", func() bool {
		return r.ask(2, "salt-run", "reactor.history", "tag=lab/held").(*value.List).Len() == Size
	})
	r.must(r.Stop(Master(0), syscall.SIGKILL))
	for i := 1; i < Size; i++ {
		r.ask(i, "salt-run", "event.send", "lab/broken")
	}
	r.awaitEvent(2, "lab/gathered/*")
	r.awaitEvent(2, "salt/reactor/breaker")
	r.must(r.LaunchMaster(0))
	r.must(r.AwaitMembers(0, Size))
	r.ask(0, "salt-run", "reactor.reset")
	r.ask(2, "salt-run", "event.send", "lab/broken")
	passed(5)
	r.checkTags(map[string]int{"lab/gathered/3": 1, "lab/passed": 5, "salt/reactor/breaker": 1, "lab/loop": 11, "salt/reactor/loop": 1})
}

func TestAMinionMovesWithItsSpool(t *testing.T) {
	r := newRig(t)
	r.must(r.Start())
	r.startMinion("web", r.masterList())
	r.eventually("'web': True", 0, "salt", "web", "test.ping")
	for i := range Size {
		r.CutMaster(i, true)
	}
	for i := range Size {
		r.awaitLog(Master(i), "Not serving")
	}
	r.call("web", "event.send", "lab/spooled")
	for i := range Size {
		r.CutMaster(i, false)
	}
	r.must(r.AwaitMembers(0, Size))
	for i := range Size {
		r.must(r.Stop(Master(i), syscall.SIGKILL))
		r.call("web", "event.send", "lab/moving")
		r.eventually("'web': True", (i+1)%Size, "salt", "web", "test.ping")
		r.must(r.LaunchMaster(i))
		r.must(r.AwaitMembers(i, Size))
	}
	r.checkTags(map[string]int{"lab/spooled": 1, "lab/moving": Size})
}

func TestOnlyTheLeaderSchedulesAndAnnounces(t *testing.T) {
	r := newRig(t)
	r.must(r.ConfigureMasters("presence_events: True\nschedule: {tick: {function: event.send, args: [lab/tick], seconds: 3600, run_on_start: True}}\n"))
	r.must(r.Start())
	r.newFleet(1, r.Masters[2])
	r.awaitEvent(1, "salt/presence/change")
	r.awaitEvent(1, "lab/tick")

	r.step("the status shows a member that lags")
	r.must(syscall.Kill(r.PID(Master(1)), syscall.SIGSTOP))
	status, well := r.Status(0)
	if frozen := status.Dict("members").Dict(Master(1)); well || frozen.Int("lag") == 0 || !frozen.Has("error") {
		t.Errorf("the status is %s", value.Repr(status))
	}
	r.must(syscall.Kill(r.PID(Master(1)), syscall.SIGCONT))
	r.awaitLog(Master(1), "Not serving")
	r.must(r.AwaitMembers(1, Size))
	counts := map[string]int{}
	for _, e := range r.stopAndRead(0) {
		if e.Tag == "lab/tick" || e.Tag == "salt/presence/change" && e.Data().List("new").Len() > 0 {
			counts[e.Tag]++
		}
	}
	if fmt.Sprint(counts) != "map[lab/tick:1 salt/presence/change:1]" {
		t.Errorf("the events are %v", counts)
	}
}

// TestDemo runs what make run-cluster does.
func TestDemo(t *testing.T) {
	r := newRig(t)
	demo := exec.Command("../../etc/demo/run-cluster")
	demo.Env = append(os.Environ(), harness.RaceOptions, "BRINE_BIN="+r.Bin, "DEMO_DIR="+r.Path("d"), "DEMO_PORT="+strconv.Itoa(r.SparePort))
	r.must(r.Spawn("demo", demo))
	r.awaitLog("demo", "The minion is still in reach:\x1b[0m\nweb1:\n    True")
	r.awaitLog("demo", "In another terminal")
	r.must(r.Stop("demo", syscall.SIGTERM))
}
