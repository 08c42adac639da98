//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"brine/internal/journal"
	"brine/internal/value"
)

const (
	chaosMinions = 300
	eventPause   = 10 * time.Millisecond
	// mostBehind is how many events may await their jobs, so that a slow machine is not swamped.
	mostBehind = 1000
)

// TestEveryEventIsActedOnOnce kills and cuts off each master and each server in turn, under steady events.
func TestEveryEventIsActedOnOnce(t *testing.T) {
	r := newRig(t)
	r.must(r.Start())
	f := r.newFleet(chaosMinions, r.Masters...)
	r.checkSpread()
	firing, stop := context.WithCancel(t.Context())
	var fired []string
	var fire sync.WaitGroup
	fire.Go(func() {
		for tick := time.Tick(eventPause); firing.Err() == nil; <-tick {
			if len(fired)-int(f.Jobs.Load()) > mostBehind {
				continue
			}
			m, n := f.Minions[len(fired)%chaosMinions], len(fired)/chaosMinions
			if m.Fire("lab/work", value.DictOf("n", n)); m.Index%30 == 0 {
				m.Fire("lab/once", value.NewDict(0))
			}
			fired = append(fired, m.ID+"/"+strconv.Itoa(n))
		}
	})
	for i := range Size {
		r.killMaster(f, i)
	}
	for i := range Size {
		r.step("cutting off %s", Master(i))
		r.CutMaster(i, true)
		r.must(r.AwaitMembers((i+1)%Size, Size-1))
		r.awaitReactions(f)
		r.CutMaster(i, false)
		r.must(r.AwaitMembers(i, Size))
	}
	for i := range Size {
		r.step("killing %s; %s leads the log", Server(i), r.logLeader())
		r.must(r.Stop(Server(i), syscall.SIGKILL))
		r.awaitReactions(f)
		r.must(r.LaunchServer(i))
		r.awaitReplicas()
	}
	for i := range Size {
		r.step("cutting off %s; %s leads the log", Server(i), r.logLeader())
		r.CutServer(i, true)
		r.awaitReactions(f)
		r.CutServer(i, false)
		r.awaitReplicas()
	}
	stop()
	fire.Wait()
	r.step("waiting for the last of %d events", len(fired))
	r.must(f.Flush(t.Context()))
	for _, job := range fired {
		r.until("the job for "+job, func() bool { return f.count(job) > 0 })
	}
	r.must(f.Flush(t.Context()))
	r.must(r.AwaitMembers(0, Size))
	r.checkOnce(f, fired, r.history())
	r.step("%d sign-ins; minions were offered %d jobs a second time and ran none", f.SignIns.Load(), f.Repeats.Load())
}

func (r *rig) checkSpread() {
	status, _ := r.Status(0)
	for name, member := range status.Dict("members").Named() {
		if share := member.(*value.Dict).Int("minions"); share < chaosMinions/Size/2 {
			r.t.Errorf("%s has only %d of the minions", name, share)
		}
	}
}

// killMaster also takes the disk of the second.
func (r *rig) killMaster(f *fleet, i int) {
	other := (i + 1) % Size
	status, _ := r.Status(other)
	r.step("killing %s; %s leads", Master(i), status.Text("leader"))
	r.must(r.Stop(Master(i), syscall.SIGKILL))
	r.must(r.AwaitMembers(other, Size-1))
	if r.awaitReactions(f); i == 1 {
		r.must(os.RemoveAll(r.Path(Master(i), "root")))
		r.must(r.CopyKey(other, i))
	}
	r.must(r.LaunchMaster(i))
	r.must(r.AwaitMembers(i, Size))
}

// awaitReactions returns once an event from now has been acted on, and a second has passed.
func (r *rig) awaitReactions(f *fleet) {
	m, n := f.Minions[0], -time.Now().UnixMicro()
	m.Fire("lab/work", value.DictOf("n", n))
	time.Sleep(time.Second)
	r.until("reactions to go on", func() bool { return f.count(m.ID+"/"+value.Str(n)) > 0 })
	r.step("  reactions go on")
}

func (r *rig) logLeader() string {
	status, _ := r.Status(0)
	return status.Dict("log").Text("leader")
}

func (r *rig) awaitReplicas() {
	r.until("all replicas to be current", func() bool {
		status, well := r.Status(0)
		return well && status.Dict("members").Len() == Size && status.Dict("log").List("behind").Len() == 0
	})
}

// checkOnce wants each event stored once, in its sender's order, with one job in that order, one run and one return.
func (r *rig) checkOnce(f *fleet, fired []string, events []*journal.Event) {
	counts, last := map[string]int{}, map[string]int64{}
	note := func(what, id string, number any) {
		n, _ := number.(int64)
		counts[fmt.Sprintf("%s of %s/%d", what, id, n)]++
		if n < 0 || what == "return" {
			return
		}
		if n != last[what+id] {
			r.t.Errorf("%s %d of %s came in place %d", what, n, id, last[what+id])
		}
		last[what+id] = n + 1
	}
	for _, e := range events {
		switch data := e.Data(); {
		case e.Tag == "lab/work":
			note("event", e.Sender, data.Dict("data").Get("n"))
		case data.Text("fun") != "test.echo":
		case strings.HasSuffix(e.Tag, "/new"):
			note("job", data.Text("tgt"), data.List("arg").At(0))
		case e.Sender != "":
			note("return", e.Sender, data.List("fun_args").At(0))
		}
	}
	for _, job := range fired {
		got := [...]int{counts["event of "+job], counts["job of "+job], f.count(job), counts["return of "+job]}
		if got != [...]int{1, 1, 1, 1} {
			r.t.Fatalf("%s has these numbers of events, jobs, runs and returns: %v", job, got)
		}
	}
	if times := f.count("test.arg"); times != 1 {
		r.t.Errorf("the throttled reaction ran %d times", times)
	}
}
