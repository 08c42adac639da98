package job

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"brine/internal/inventory"
	"brine/internal/journal"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/value"
)

// minion is a simulated one. Its job takes work, and fails with retcode.
type minion struct {
	python, down, frozen bool
	work                 time.Duration
	retcode              int
	running              map[string]bool
}

// fleet is a Transport with simulated minions, on a real store.
type fleet struct {
	*Manager
	t    *testing.T
	dir  string
	stop func()

	mu      sync.Mutex
	minions map[string]*minion
	ran     []string
}

func newFleet(t *testing.T, minions map[string]*minion) *fleet {
	f := &fleet{t: t, dir: t.TempDir(), minions: minions}
	keys := pki.NewDir(f.dir)
	f.check(keys.Create())
	for id, m := range minions {
		m.running = map[string]bool{}
		f.check(keys.Write(pki.Accepted, id, "key"))
	}
	f.start(nil)
	t.Cleanup(func() {
		f.stop()
		time.Sleep(24 * time.Hour) // lets the simulated work and the probes end
	})
	return f
}

func (f *fleet) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) start(onDone func(*journal.Group, Outcome)) {
	log := slog.New(slog.DiscardHandler)
	store, err := journal.Open(journal.Options{Path: filepath.Join(f.dir, "store.db"), Log: log})
	f.check(err)
	manager := New(Options{
		Store: store, Transport: f, Timeout: 5 * time.Second, GatherTimeout: 10 * time.Second, Log: log,
		Inventory: inventory.New(inventory.Options{Keys: pki.NewDir(f.dir), Store: store}),
	})
	f.Manager = manager
	f.OnDone(onDone)
	f.check(f.Recover())
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { _ = store.Run(ctx) })
	serving.Go(func() { _ = manager.Serve(ctx) })
	f.stop = func() { cancel(); serving.Wait(); _ = store.Close() }
	for id, m := range f.minions {
		if !m.down {
			f.bringUp(id)
		}
	}
}

func (f *fleet) setDown(id string, down bool) (python bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.minions[id].down = down
	return f.minions[id].python
}

func (f *fleet) bringUp(id string) {
	if f.SignedIn(id); f.setDown(id, false) {
		f.Started(id)
	} else {
		f.Connected(id)
	}
}

func (f *fleet) kill(id string) {
	if !f.setDown(id, true) {
		f.Disconnected(id)
	}
}

func (f *fleet) started() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.ran)
}

func (f *fleet) Ready() error { return nil }

func (f *fleet) IsConnected(id string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.minions[id].down && !f.minions[id].python
}

func (f *fleet) Publish(load *value.Dict, recipients []string, _ bool) error {
	for _, id := range recipients {
		f.Send(id, load)
	}
	return nil
}

func (f *fleet) Send(id string, load *value.Dict) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	m, jid, store := f.minions[id], load.Text("jid"), f.opts.Store
	if m.down || m.frozen {
		return false
	}
	answer := func(returned any, retcode int) {
		g := &journal.Group{}
		g.Fire(proto.ReturnTag(jid, id), value.DictOf("return", returned, "retcode", retcode), journal.Cause{JID: jid}).Sender = id
		store.Post(g)
	}
	switch load.Text("fun") {
	case "test.ping":
		answer(true, 0)
	case "saltutil.find_job":
		found := value.NewDict(0)
		if m.running[value.Str(load.List("arg").At(0))] {
			found.Set("pid", 1)
		}
		answer(found, 0)
	default:
		f.ran, m.running[jid] = append(f.ran, id), true
		time.AfterFunc(m.work, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			if delete(m.running, jid); !m.down {
				answer("done", m.retcode)
			}
		})
	}
	return true
}
