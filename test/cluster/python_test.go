//go:build cluster

package cluster

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"brine/internal/codec"
	"brine/internal/proto"
	"brine/internal/value"
	"brine/test/harness"
	"brine/test/swarm"
)

func TestPythonMinionFailsOver(t *testing.T) {
	peer := harness.Peer(t)
	r := newRig(t)
	r.Bins["py"] = peer
	// A Python minion wants the same ports on all of its masters.
	for i := range Size {
		r.must(r.Write(Master(i)+"/master.d/ports.conf", fmt.Sprintf("interface: 127.0.0.%d\nret_port: %d\npublish_port: %d\n", i+1, r.ReturnPort, r.PublishPort)))
	}
	r.must(r.Start())
	r.startMinion("py", "master: [127.0.0.1, 127.0.0.2, 127.0.0.3]\nmaster_type: failover\nmaster_alive_interval: 10\nretry_dns: 0\nrandom_master: True\n")
	r.awaitEvent(0, "salt/minion/py/start")
	for n := range 2 {
		var home int
		r.until("the minion to be on a master", func() bool {
			status, _ := r.Status(0)
			for home = range Size {
				if status.Dict("members").Dict(Master(home)).Int("minions") == 1 {
					return true
				}
			}
			return false
		})
		for i := range Size {
			r.eventually("'py': True", i, "salt", "-t", "5", "py", "test.ping")
			r.eventually("['py']", i, "salt-run", "manage.present")
		}
		other := (home + 1) % Size
		r.ask(other, "salt", "py", "event.send", "lab/work", fmt.Sprintf("{n: reaction%d}", n))
		r.eventually(fmt.Sprint("reaction", n), home, "salt-run", "jobs.list_jobs", "search_function=test.echo")
		r.step("killing %s, which has the minion", Master(home))
		r.must(r.Stop(Master(home), syscall.SIGKILL))
		r.must(r.AwaitMembers(other, Size-1))
		r.eventually("'py': True", other, "salt", "-t", "2", "py", "test.ping")
		r.step("it has moved")
		r.must(r.LaunchMaster(home))
		r.must(r.AwaitMembers(home, Size))
	}
	r.checkTags(map[string]int{"lab/work": 2})
}

// twins returns one simulated Python minion's sessions with each of the masters.
func (r *rig) twins() (twins []*swarm.Minion) {
	for _, master := range r.Masters {
		s, err := swarm.New(swarm.Options{Masters: []string{master}, Dir: r.Path("swarm"), Count: 1, Stock: true})
		r.must(err)
		r.t.Cleanup(s.Close)
		r.must(s.Join(r.t.Context(), 1))
		twins = append(twins, s.Minions[0])
	}
	return twins
}

func TestAPythonMinionsResendCountsOnceOnAnyMaster(t *testing.T) {
	const rounds = 20
	r := newRig(t)
	r.must(r.Start())
	twins := r.twins()
	send := func(to int, cmd string, load *value.Dict) {
		if _, err := twins[to].Request(t.Context(), cmd, load.Copy()); err != nil {
			t.Error(err)
		}
	}
	everywhere := func(cmd string, load *value.Dict) {
		var sending sync.WaitGroup
		for i := range Size {
			sending.Go(func() { send(i, cmd, load) })
		}
		sending.Wait()
	}
	want := map[string]int{"lab/sent": rounds, "lab/answered": 2, "lab/doubted": 1}
	for n := range rounds {
		everywhere(proto.CmdEvent, proto.EventLoad("sim00000", "lab/sent", value.DictOf("__pub_jid", fmt.Sprint(n+1))))
		said, err := r.Command(Master(n%Size), "salt", "--async", "sim00000", "test.ping").Output()
		r.must(err)
		jid := strings.TrimSpace(string(said[bytes.LastIndexByte(said, ' '):]))
		everywhere(proto.CmdReturn, value.DictOf("jid", jid, "return", true))
		want[proto.ReturnTag(jid, "sim00000")] = 1
	}

	r.step("a load that may be meant twice is a resend only if its master may not have answered")
	answered, doubted := proto.EventLoad("sim00000", "lab/answered", value.NewDict(0)), proto.EventLoad("sim00000", "lab/doubted", value.NewDict(0))
	send(0, proto.CmdEvent, answered)
	// Another request must not hide that the first was answered.
	send(2, proto.CmdEvent, proto.EventLoad("sim00000", "lab/between", value.NewDict(0)))
	time.Sleep(5 * time.Second) // a Python minion waits this long for a reply
	send(1, proto.CmdEvent, answered)
	for i := range Size {
		r.CutServer(i, true)
	}
	var stalled sync.WaitGroup
	stalled.Go(func() { send(1, proto.CmdEvent, doubted) })
	time.Sleep(5 * time.Second)
	stalled.Go(func() { send(2, proto.CmdEvent, doubted) })
	time.Sleep(time.Second / 2)
	for i := range Size {
		r.CutServer(i, false)
	}
	stalled.Wait()
	r.must(r.AwaitMembers(0, Size))
	r.checkTags(want)
}

func TestWhatPythonHadCachedIsOnEveryMaster(t *testing.T) {
	r := newRig(t)
	r.must(r.Write("m0/root/etc/salt/pki/master/minions/old", "a key"))
	r.must(r.Write("m0/root/var/cache/salt/master/mine/old.p", string(codec.Pack(value.DictOf("address", "from Salt")))))
	r.must(r.Write("m1/root/var/cache/salt/master/grains/old.p", string(codec.Pack(value.DictOf("role", "stale")))))
	r.must(r.Start())
	for i := range Size {
		mine, grains := r.ask(i, "salt-run", "mine.get", "old", "address"), r.ask(i, "salt-run", "cache.grains", "old")
		if got := value.Repr(mine) + value.Repr(grains); !strings.Contains(got, "from Salt") || strings.Contains(got, "stale") {
			t.Errorf("%s has %s", Master(i), got)
		}
	}
}
