//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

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

	r.step("a master that is down changes nothing, and drops a key that was deleted meanwhile")
	r.must(r.Stop(Master(2), syscall.SIGTERM))
	r.eventually("only on a master that serves", 2, "salt-key", "-y", "-d", "web")
	r.eventually("is not serving", 2, "salt-run", "event.send", "lab/never")
	r.ask(0, "salt-key", "-y", "-d", "web")
	r.must(r.LaunchMaster(2))
	r.must(r.AwaitMembers(2, Size))
	r.eventually("'minions': []", 2, "salt-key", "-L")
	r.checkTags(map[string]int{"lab/before": 1, "lab/after": 1, "lab/never": 0})
}

func TestWorkIsSharedAndTakenOver(t *testing.T) {
	r := newRig(t)
	r.must(r.Write("srv/salt/orch.sls", `
first: {salt.runner: [{name: event.send}, {tag: lab/first}]}
wait: {salt.wait_for_event: [{name: lab/go}, {id_list: [sim00000]}, {timeout: 120}]}
last: {salt.runner: [{name: event.send}, {tag: lab/last}]}
`))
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
	r.must(r.Spawn("orch", r.Command(Master(1), "salt-run", "state.orch", "orch")))
	r.ask(2, "salt-run", "state.event", "salt/run/*/step/end", "count=1", "since=1h", "quiet=True")
	var jid string
	for _, run := range r.ask(2, "salt-run", "jobs.master").(*value.List).Items() {
		jid = run.(*value.Dict).Text("jid")
	}
	r.eventually("under way on m1", 2, "salt-run", "state.resume", jid)
	r.must(r.Stop(Master(1), syscall.SIGKILL))
	runs(6, 12) // some are offered to the dead master
	r.eventually(jid, 2, "salt-run", "state.interrupted")
	f.Minions[0].Fire("lab/go", value.NewDict(0))
	r.ask(2, "salt-run", "state.resume", jid)

	r.step("the status names what differs")
	r.must(r.Write("m1/master.d/odd.conf", "reactor_policies: {'*': {max_age: 60}}\npillar_roots: {base: ["+r.Path("srv/salt")+"]}\n"))
	r.must(r.LaunchMaster(1))
	r.eventually("'differ': ['reactor_rules', 'pillar_roots']", 0, "salt-run", "cluster.status")
	r.must(f.Flush(t.Context()))
	r.checkTags(want)
}

func TestMinionsLeaveAFrozenMaster(t *testing.T) {
	r := newRig(t)
	r.must(r.Start())
	f := r.newFleet(30, r.Masters...)
	r.must(syscall.Kill(r.PID(Master(0)), syscall.SIGSTOP))
	frozen := time.Now()
	want := map[string]int{"lab/work": len(f.Minions)}
	for _, m := range f.Minions {
		m.Fire("lab/work", value.DictOf("n", 0))
	}
	r.must(f.Flush(t.Context()))
	r.step("all minions were acknowledged %v after the freeze", time.Since(frozen))
	for _, m := range f.Minions {
		r.until("the reaction to "+m.ID, func() bool { return f.count(m.ID+"/0") == 1 })
	}
	r.step("all reactions ran %v after the freeze", time.Since(frozen))

	// It wakes up as the leader, with the same events unread in its sockets.
	r.must(syscall.Kill(r.PID(Master(0)), syscall.SIGCONT))
	r.must(r.AwaitMembers(1, Size))
	r.checkTags(want)
	if jobs := f.Jobs.Load(); jobs != int64(len(f.Minions)) {
		t.Errorf("%d jobs ran", jobs)
	}
}

func TestNothingIsAcknowledgedWithoutAMajority(t *testing.T) {
	r := newRig(t)
	r.must(r.Start())
	f := r.newFleet(3, r.Masters...)
	for i := range Size {
		r.must(r.Stop(Server(i), syscall.SIGKILL))
	}
	r.must(r.LaunchServer(0))
	f.Minions[0].Fire("lab/work", value.DictOf("n", 0))
	for i := range Size {
		r.awaitLog(Master(i), "has been committed for")
	}
	if f.Minions[0].Unsent() != 1 || f.Jobs.Load() != 0 {
		t.Fatal("an event was acknowledged or acted on")
	}
	r.must(r.LaunchServer(1))
	r.until("the reaction", func() bool { return f.count("sim00000/0") == 1 })
	r.must(r.AwaitMembers(0, Size))

	r.step("all of NATS's storage is lost")
	r.history()
	for i := range 2 {
		r.must(r.Stop(Server(i), syscall.SIGKILL))
	}
	for i := range Size {
		r.must(os.RemoveAll(r.Path(Server(i))))
		r.must(r.LaunchServer(i))
	}
	for i := Size - 1; i >= 0; i-- { // the one that stopped last is furthest on
		r.must(r.LaunchMaster(i))
		r.must(r.AwaitMembers(i, Size-i))
	}
	f.Minions[0].Fire("lab/work", value.DictOf("n", 1))
	r.until("the reaction", func() bool { return f.count("sim00000/1") == 1 })
	r.checkTags(map[string]int{"lab/work": 2})
}

func TestAMasterThatDoesNotBelongIsRefused(t *testing.T) {
	r := newRig(t)
	r.must(r.Start())
	r.must(r.Stop(Master(2), syscall.SIGTERM))
	refused := func(want string) {
		t.Helper()
		if output, err := r.Command(Master(2), "salt-master").CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Fatalf("want %q, got %v: %s", want, err, output)
		}
	}
	r.must(os.Remove(filepath.Join(r.PKI(2), "master.pem")))
	refused("all members need the same key")
	r.must(r.CopyKey(0, 2))

	r.must(os.Rename(r.Path("m2/master.d/cluster.conf"), r.Path("cluster.conf")))
	r.ask(2, "salt-run", "event.send", "lab/alone")
	r.must(os.Rename(r.Path("cluster.conf"), r.Path("m2/master.d/cluster.conf")))
	refused("holds a history that is not this cluster's")

	r.must(os.RemoveAll(filepath.Dir(r.StorePath(2))))
	r.must(r.Write("m2/master.d/twin.conf", "id: m1\n"))
	r.must(r.LaunchMaster(2))
	r.awaitLog(Master(1), "another master has joined as m1")
}

func TestPythonMinion(t *testing.T) {
	peer := harness.Peer(t)
	r := newRig(t)
	r.Bins["py"] = peer
	// A Python minion wants the same ports on all of its masters.
	for i := 1; i < Size; i++ {
		r.must(r.Write(Master(i)+"/master.d/ports.conf", fmt.Sprintf("interface: 127.0.0.%d\nret_port: %d\npublish_port: %d\n", i+1, r.ReturnPort, r.PublishPort)))
	}
	r.must(r.Start())
	r.startMinion("py", "master: [127.0.0.2, 127.0.0.3]\nmaster_type: failover\nmaster_alive_interval: 5\nretry_dns: 0\n")
	r.ask(0, "salt-run", "state.event", "salt/minion/py/start", "count=1", "since=1h", "quiet=True")
	for i := range Size {
		r.eventually("'py': True", i, "salt", "-t", "5", "py", "test.ping")
		r.eventually("['py']", i, "salt-run", "manage.present")
	}
	r.ask(2, "salt", "py", "event.send", "lab/work", "{n: 5}")
	r.eventually("'test.echo'", 0, "salt-run", "jobs.list_jobs")
	r.must(r.Stop(Master(1), syscall.SIGKILL))
	r.must(r.AwaitMembers(0, Size-1))
	r.eventually("'py': True", 0, "salt", "-t", "2", "py", "test.ping")
	r.must(r.LaunchMaster(1))
	r.must(r.AwaitMembers(1, Size))
	r.checkTags(map[string]int{"lab/work": 1})
}

func TestATokenHoldsOnEveryMaster(t *testing.T) {
	r := newRig(t)
	r.must(r.ConfigureMasters("sharedsecret: sesame\nexternal_auth: {sharedsecret: {ann: ['@runner']}}\n"))
	r.must(r.Start())
	withToken := []string{"-a", "sharedsecret", "test.arg", "admitted"}
	if _, err := r.Ask(1, "salt-run", withToken...); err == nil {
		t.Fatal("a command ran without a password or a token")
	}
	r.ask(0, "salt-run", "-a", "sharedsecret", "-T", "--username=ann", "--password=sesame", "test.arg")
	r.eventually("{'args': ['admitted']", 1, "salt-run", withToken...)
	token, err := os.ReadFile(r.Path(".salt_token"))
	r.must(err)
	r.ask(2, "salt-run", "auth.del_token", strings.TrimSpace(string(token)))
	r.until("the token to be refused", func() bool {
		_, err := r.Ask(1, "salt-run", withToken...)
		return err != nil
	})
}
