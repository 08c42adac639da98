//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"brine/internal/value"
	"brine/test/harness"
)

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

// jetStream is an operator's connection to NATS.
func (r *rig) jetStream() jetstream.JetStream {
	conn, err := nats.Connect(r.servers[0])
	r.must(err)
	r.t.Cleanup(conn.Close)
	api, err := jetstream.New(conn)
	r.must(err)
	return api
}

// work has the first minion fire events of some size, and waits for their reactions.
func (r *rig) work(f *fleet, from, to, size int) {
	r.t.Helper()
	for n := from; n < to; n++ {
		f.Minions[0].Fire("lab/work", value.DictOf("n", n, "text", strings.Repeat("x", size)))
		r.until("the reaction", func() bool { return f.count(fmt.Sprint("sim00000/", n)) == 1 })
	}
	r.must(f.Flush(r.t.Context()))
}

func TestAMasterJoinsAfterTheLogHasBeenTrimmed(t *testing.T) {
	r := newRig(t)
	r.must(r.Start())
	f := r.newFleet(2, r.Masters[0])
	r.work(f, 0, 1, 0)
	r.must(r.Stop(Master(1), syscall.SIGKILL))
	r.must(r.Stop(Master(2), syscall.SIGKILL))
	r.must(os.RemoveAll(r.Path(Master(2), "root")))
	r.must(r.CopyKey(0, 2))
	r.must(r.AwaitMembers(0, 1))
	status, _ := r.Status(0)

	api := r.jetStream()
	stream, err := api.Stream(t.Context(), "brine")
	r.must(err)
	config := stream.CachedInfo().Config
	config.MaxBytes = 1 << 20
	_, err = api.UpdateStream(t.Context(), config)
	r.must(err)
	r.ask(0, "salt-key", "-y", "-d", "sim00001")
	r.must(r.Write("m0/root/etc/salt/pki/master/minions_rejected/stranger", "a key"))
	r.work(f, 1, 40, 100_000)
	if now, _ := r.Status(0); now.Dict("log").Int("first") <= status.Dict("log").Int("last") {
		t.Fatalf("the log has not been trimmed: %s", value.Repr(now))
	}

	leftover := r.StorePath(1) + ".cluster-draft-x"
	r.must(os.WriteFile(leftover, nil, 0o600))
	r.must(r.LaunchMaster(1))
	r.must(r.LaunchMaster(2))
	r.work(f, 40, 60, 0)
	r.must(r.AwaitMembers(0, Size))
	for i := 1; i < Size; i++ {
		r.eventually("'minions_rejected': ['stranger']", i, "salt-key", "-L")
		r.eventually("'sim00000': True", i, "salt", "sim00000", "test.ping")
	}
	if _, err := os.Stat(leftover); err == nil {
		t.Error("half a copy was kept")
	}
	r.checkTags(map[string]int{"lab/work": 60})
}

func TestMembersOfALostLogDoNotFollowTheNextOne(t *testing.T) {
	r := newRig(t)
	r.must(r.Start())
	f := r.newFleet(1, r.Masters...)
	r.must(r.Stop(Master(2), syscall.SIGTERM))
	r.work(f, 0, 3, 0)
	f.Close()
	r.must(r.jetStream().DeleteStream(t.Context(), "brine"))
	r.must(r.LaunchMaster(2))
	r.must(r.AwaitMembers(2, 1))
	for range 40 { // the new log passes where the others stand
		r.ask(2, "salt-run", "event.send", "lab/new")
	}
	for i := range 2 {
		r.awaitLog(Master(i), "is not the one that this store applied")
	}
}

func TestAMastersDiskIsFull(t *testing.T) {
	if !harness.InPrivateMounts(t) {
		return
	}
	r := newRig(t)
	fill, free := harness.SmallDisk(t, r.Path("m0/root/var/cache"))
	fillKeys, freeKeys := harness.SmallDisk(t, r.Path("m0/root/etc"))
	r.must(r.Start())
	f := r.newFleet(9, r.Masters...)
	fill()
	r.work(f, 0, 20, 100_000)
	r.awaitLog(Master(0), "disk is full")
	r.must(r.AwaitMembers(1, Size-1))
	r.work(f, 20, 30, 0)
	free()
	r.must(r.AwaitMembers(0, Size))

	r.step("it fills up while the master is stopped")
	r.must(r.Stop(Master(0), syscall.SIGTERM))
	fill()
	r.must(os.Remove(r.Path("m0.log")))
	r.must(r.LaunchMaster(0))
	r.awaitLog(Master(0), "Not serving")
	free()
	r.must(r.AwaitMembers(0, Size))

	r.step("a key cannot be written")
	fillKeys()
	r.startMinion("web", "master: "+r.Masters[1]+"\n")
	r.awaitLog(Master(0), "writing the cluster's keys")
	r.eventually("'web': True", 1, "salt", "web", "test.ping")
	freeKeys()
	r.must(r.AwaitMembers(0, Size))
	r.eventually("'web': True", 0, "salt", "web", "test.ping")
	r.checkTags(map[string]int{"lab/work": 30})
}

func TestAServersDiskIsFull(t *testing.T) {
	if !harness.InPrivateMounts(t) {
		return
	}
	r := newRig(t)
	var fill, free [Size]func()
	for i := range Size {
		fill[i], free[i] = harness.SmallDisk(t, r.Path(Server(i)))
	}
	r.must(r.Start())
	f := r.newFleet(3, r.Masters...)
	full := int(r.logLeader()[1] - '0')
	fill[full]()
	r.work(f, 0, 10, 20_000)
	r.eventually("'behind': ['"+Server(full), 0, "salt-run", "cluster.status")
	free[full]()
	r.must(r.Stop(Server(full), syscall.SIGTERM))
	r.must(r.LaunchServer(full))
	r.awaitReplicas()
	r.checkTags(map[string]int{"lab/work": 10})
}
