package reactor

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"brine/internal/bus"
	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/fn"
	"brine/internal/inventory"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/reaction"
	"brine/internal/render"
	"brine/internal/value"
)

// rig is a reactor on a real store and job manager, with minions that only record what they are sent.
type rig struct {
	*testing.T
	*Reactor
	dir     string
	cfg     config.Common
	funcs   fn.Registry
	stop    func()
	offline bool

	mu   sync.Mutex
	sent []*value.Dict
}

const echoData = "echo:\n  local.test.echo:\n    - tgt: {{ data['id'] }}\n    - arg: [{{ data['n'] }}]\n"

// inRig runs a test on synthetic time. Every tag under app/ and salt/beacon/ goes to one reaction file.
func inRig(t *testing.T, file, policy string, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, dir: t.TempDir()}
		for i := range 30 {
			r.write(fmt.Sprintf("pki/minions/web%d", i), "key")
		}
		r.write("r.sls", file)
		r.cfg.ReactorRules = r.yaml(fmt.Sprintf("['app/*': [%[1]s/r.sls], 'salt/beacon/*': [%[1]s/r.sls]]", r.dir))
		r.cfg.ReactorPolicies = value.DictOf("*/r.sls", r.yaml("{"+policy+"}"))
		r.start()
		defer func() { r.stop() }()
		test(r)
	})
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) yaml(text string) any {
	loaded, err := codec.LoadYAML(text)
	r.check(err)
	return loaded
}

func (r *rig) write(name, text string) {
	path := filepath.Join(r.dir, name)
	r.check(os.MkdirAll(filepath.Dir(path), 0o700))
	r.check(os.WriteFile(path, []byte(text), 0o600))
}

func (r *rig) start() {
	log := slog.New(slog.DiscardHandler)
	store, err := journal.Open(journal.Options{Path: filepath.Join(r.dir, "store.db"), Log: log})
	r.check(err)
	minions := inventory.New(inventory.Options{Keys: pki.NewDir(filepath.Join(r.dir, "pki")), Store: store, CacheDir: r.dir})
	events := bus.New(store)
	jobs := job.New(job.Options{Store: store, Inventory: minions, Transport: r, Timeout: 24 * time.Hour, GatherTimeout: time.Minute, Log: log})
	r.Reactor = New(Options{
		Store: store, Bus: events, Jobs: jobs, Inventory: minions, Runs: noRuns{}, MinionFuncs: &r.funcs, Workers: 4, Log: log,
		Compiler: reaction.Compiler{Renderer: render.New(render.Options{Funcs: &r.funcs})},
		NewCall:  func() fn.Call { return fn.Call{} },
	})
	_, err = r.Configure(&r.cfg)
	r.check(err)
	r.check(jobs.Recover())
	serve := func(services ...func(context.Context) error) func() {
		ctx, cancel := context.WithCancel(context.Background())
		var all sync.WaitGroup
		for _, service := range services {
			all.Go(func() {
				if err := service(ctx); err != nil {
					r.Error(err)
				}
			})
		}
		return func() { cancel(); all.Wait() }
	}
	stopStore, stopServices := serve(store.Run), serve(jobs.Serve, r.Reactor.Run)
	r.stop = func() { stopServices(); stopStore(); r.check(store.Close()) }
	synctest.Wait()
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

func (r *rig) Publish(load *value.Dict, _ []string, _ bool) error {
	r.Send("", load)
	return nil
}

func (r *rig) Send(_ string, load *value.Dict) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.offline {
		r.sent = append(r.sent, load)
	}
	return !r.offline
}

func (r *rig) IsConnected(string) bool { return !r.offline }

type noRuns struct{}

func (noRuns) Lookup(reaction.Kind, string) (fn.Func, bool) { return fn.Func{}, false }

func (noRuns) Prepare(*journal.Group, reaction.Call, journal.Cause) (string, func() error, error) {
	return "", nil, os.ErrNotExist
}

func event(sender, tag string, cause string, pairs ...any) *journal.Event {
	data := value.DictOf(pairs...)
	data.Set("id", sender)
	e := journal.NewEvent(tag, data, journal.Cause{JID: cause})
	e.Sender = sender
	return e
}

func (r *rig) fire(events ...*journal.Event) {
	r.check(r.opts.Store.Commit(r.Context(), &journal.Group{Events: events}))
	synctest.Wait()
}

// send fires one event after another from web1, each with its number.
func (r *rig) send(numbers ...any) {
	for _, n := range numbers {
		r.fire(event("web1", "app/x", "", "n", n))
	}
}

func (r *rig) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) jobs() []*value.Dict {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.sent)
}

func (r *rig) lastJID() string { return r.jobs()[len(r.jobs())-1].Text("jid") }

// answer has a job's minion return.
func (r *rig) answer(load *value.Dict) {
	jid, id := load.Text("jid"), load.Text("tgt")
	r.check(r.opts.Jobs.Admit(jid, id))
	r.fire(event(id, proto.JobTag(jid, "ret/"+id), jid, "jid", jid, "return", true, "success", true, "retcode", 0))
}

// published checks the first argument of every job so far.
func (r *rig) published(want string) {
	r.Helper()
	var got []string
	for _, load := range r.jobs() {
		got = append(got, value.Str(load.List("arg").At(0)))
	}
	if strings.Join(got, " ") != want {
		r.Fatalf("jobs %q, want %q", strings.Join(got, " "), want)
	}
}

func (r *rig) recorded(want string) {
	r.Helper()
	r.fire() // history rides on the next commit
	entries, err := r.history(r.Context(), fn.Call{}, historyArgs{Tag: "*", File: "*", Sender: "*", All: true})
	r.check(err)
	var got []string
	for _, e := range entries {
		got = append(got, string(e.Outcome))
	}
	if strings.Join(got, " ") != want {
		r.Fatalf("history %q, want %q", strings.Join(got, " "), want)
	}
}

// announced checks how many events have a tag, and returns their data.
func (r *rig) announced(tag string, want int) (found []*value.Dict) {
	r.Helper()
	for e, err := range r.opts.Store.Events(0) {
		if r.check(err); e.Tag == tag {
			found = append(found, e.Data())
		}
	}
	if len(found) != want {
		r.Fatalf("%d events %s, want %d: %v", len(found), tag, want, found)
	}
	return found
}

func (r *rig) Ready() error { return nil }
