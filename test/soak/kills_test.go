//go:build soak

package soak

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"brine/internal/config"
	"brine/internal/journal"
	"brine/internal/minion"
	"brine/internal/value"
	"brine/test/harness"
)

// streams is how many senders each minion has. Each waits for its answer before the next event.
const streams = 4

// One job in twenty takes a while, so that kills find some at work.
const reaction = `
act:
  local.test.{{ 'sleep' if data.data.n % 20 == 0 else 'echo' }}:
    - tgt: {{ data.data.to }}
    - arg: [0.2]
`

// sender is one ordered source of events, numbered from 1.
type sender struct {
	name         string
	acknowledged []int64
}

type storm struct {
	lab     *harness.Lab
	ids     []string
	senders []*sender
	count   atomic.Int64
}

// TestKills sends events while daemons are killed, then a quarter as many again in peace, for the memory.
func TestKills(t *testing.T) {
	lab, ids := newLab(t, "log_level: info\nlog_level_logfile: quiet\n", map[string]string{
		"master/master.d/soak.conf": "reactor: [soak/event: [salt://act.sls]]\n", "srv/salt/act.sls": reaction,
	})
	lab.Env = []string{"GOGC=100"} // the headroom that a busy daemon takes and gives back would hide a leak, or feign one
	must(t, lab.StartMaster())
	must(t, lab.Join(ids...))
	s := &storm{lab: lab, ids: ids}
	stop := s.send(t)
	defer stop()

	began := time.Now()
	kills := s.kill(t)
	t.Logf("seed %d: %d events in %v, with kills: %v", *seed, s.count.Load(), time.Since(began).Round(time.Second), kills)

	all, gauges := append([]string{harness.Master, "events"}, ids...), history{}
	const samples = 100
	for range samples {
		s.await(t, int64(*events/4/samples))
		gauges.sample(t, lab, all...)
	}
	stop()
	store := s.drain(t)
	audit(t, s, store)
	gauges.checkFlat(t, all...)
}

// send starts the senders, and returns what stops them.
func (s *storm) send(t *testing.T) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, id := range s.ids {
		cfg, err := config.LoadMinion(s.lab.Path(id), nil)
		must(t, err)
		for stream := range streams {
			from := &sender{name: fmt.Sprint(id, "/", stream)}
			s.senders = append(s.senders, from)
			caller := minion.NewCaller(ctx, cfg, slog.New(slog.DiscardHandler))
			running.Go(func() { s.run(ctx, from, caller) })
		}
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// run uses the socket that salt-call does. An event that gets no True may or may not arrive, and its number is not used again.
func (s *storm) run(ctx context.Context, from *sender, caller *minion.Caller) {
	for n := int64(1); ctx.Err() == nil; n++ {
		data := value.DictOf("from", from.name, "n", n, "to", s.ids[int(n/3)%len(s.ids)])
		if result, err := caller.Call(ctx, "event.send", []any{"soak/event", data}, nil); err != nil || result != true {
			time.Sleep(20 * time.Millisecond)
			continue
		}
		from.acknowledged = append(from.acknowledged, n)
		s.count.Add(1)
	}
}

// await waits until more events have been acknowledged.
func (s *storm) await(t *testing.T, more int64) {
	for goal := s.count.Load() + more; s.count.Load() < goal; {
		before := s.count.Load()
		must(t, harness.Until("another event to be acknowledged", func() bool { return s.count.Load() > before }))
	}
}

// kill counts time in events, so that a run is alike on any machine. It never has all minions down.
func (s *storm) kill(t *testing.T) (kills map[string]int) {
	random := rand.New(rand.NewPCG(*seed, 0))
	kills = map[string]int{}
	for s.count.Load() < int64(*events) {
		s.await(t, random.Int64N(int64(*spacing)))
		one := s.ids[random.IntN(len(s.ids))]
		victims := [][]string{{harness.Master}, {one}, {one}, {harness.Master, one}}[random.IntN(4)]
		for _, name := range victims {
			must(t, s.lab.Stop(name, syscall.SIGKILL))
			kills[name]++
		}
		for _, i := range random.Perm(len(victims)) {
			s.await(t, random.Int64N(int64(*spacing/len(victims))))
			must(t, s.lab.Launch(victims[i]))
		}
	}
	return kills
}

// drain waits until the fleet has nothing left to do, and stops the master.
func (s *storm) drain(t *testing.T) *journal.Journal {
	store, err := journal.Open(journal.Options{Path: s.lab.Path("master/root/var/cache/salt/master/brine/store.db")})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	var last int64
	for quiet := time.Now(); time.Since(quiet) < 10*time.Second; time.Sleep(time.Second) {
		for event, err := range store.Events(last) {
			must(t, err)
			last, quiet = event.Seq, time.Now()
		}
	}
	must(t, s.lab.Stop(harness.Master, syscall.SIGTERM))
	return store
}
