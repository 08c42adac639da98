package beacon

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"brine/internal/codec"
	"brine/internal/state"
	"brine/internal/value"
)

// rig is a running supervisor whose events are kept as text.
type rig struct {
	*Supervisor
	t    *testing.T
	gate *state.Gate

	mu     sync.Mutex
	events []string
}

func start(t *testing.T, config string, kinds ...Kind) *rig {
	t.Helper()
	r := &rig{t: t, gate: state.NewGate(filepath.Join(t.TempDir(), "cache"))}
	r.Supervisor = NewSupervisor(Options{
		ID: "web1", Log: slog.New(slog.DiscardHandler), LoopInterval: time.Second, StateRuns: r.gate,
		Fire: func(tag string, data *value.Dict) {
			if id, _ := data.Delete("id"); id != "web1" {
				t.Errorf("%s has the id %v", tag, id)
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events = append(r.events, strings.TrimPrefix(tag, "salt/beacon/web1/")+" "+data.String())
		},
	}, kinds...)
	var running sync.WaitGroup
	running.Go(func() { _ = r.Run(t.Context()) })
	t.Cleanup(running.Wait)
	for r.Supervisor.mu.Lock(); r.ctx == nil; r.Supervisor.mu.Lock() {
		r.Supervisor.mu.Unlock()
		time.Sleep(time.Microsecond)
	}
	r.Supervisor.mu.Unlock()
	r.SetConfig(yaml(t, config))
	r.AwaitArmed(t.Context())
	return r
}

func yaml(t *testing.T, text string) *value.Dict {
	t.Helper()
	loaded, err := codec.LoadYAML(text)
	must(t, err)
	dict, _ := loaded.(*value.Dict)
	return dict
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) take() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.events
	r.events = nil
	return taken
}

// after lets fake time pass, and checks the events since the last check, in any order.
func (r *rig) after(wait time.Duration, want ...string) {
	r.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	got := r.take()
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		r.t.Errorf("after %v:\n got %q\nwant %q", wait, got, want)
	}
}

func (r *rig) hasState(name, want string) {
	r.t.Helper()
	if got := r.Statuses()[name]; got.State != want {
		r.t.Errorf("%s is %+v, want %s", name, got, want)
	}
}

// counter counts its polls, and fails on those listed.
func counter() Kind {
	type config struct {
		Fail  []int `salt:"fail"`
		Crash bool  `salt:"crash"`
		Stuck bool  `salt:"stuck"`
	}
	return Def("count", func(ctx context.Context, c config, out *Sink) error {
		n := 0
		return out.Poll(ctx, func() error {
			switch n++; {
			case c.Crash:
				panic("boom")
			case c.Stuck:
				<-ctx.Done()
			case slices.Contains(c.Fail, n):
				return errors.New("broken")
			}
			out.Emit("", value.DictOf("n", n))
			return nil
		})
	})
}

func TestOnlyChangedBeaconsRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, "{count: [interval: 3], b: [beacon_module: count, interval: 3]}", counter())
		r.after(2*time.Second, "count/ {'n': 1}", "b/ {'n': 1}")
		r.Edit(func(local *value.Dict) { local.Update(yaml(t, "added: [beacon_module: count, interval: 60]")) })
		r.SetPillar(yaml(t, "p: [beacon_module: count, interval: 60]"))
		r.SetConfig(yaml(t, "{count: [interval: 3, enabled: true], b: [beacon_module: count, interval: 9]}"))
		r.after(time.Second, "count/ {'n': 2}", "b/ {'n': 1}", "added/ {'n': 1}", "p/ {'n': 1}")
		r.SetConfig(nil)
		r.after(30 * time.Second)
		r.hasState("added", "running")
		r.SetConfig(yaml(t, "enabled: false"))
		r.after(time.Hour)
		r.hasState("p", "disabled")
	})
}

func TestTroubleIsAnnouncedOnceAndDelaysNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, `
count: [fail: [4, 5, 6]]
crash: [beacon_module: count, crash: true]
stuck: [beacon_module: count, stuck: true]
typo: [beacon_module: count, interval: soon]
nope: []`, counter())
		r.after(0, "count/ {'n': 1}", "count/ {'n': 2}", "count/ {'n': 3}",
			"error/crash {'beacon': 'crash', 'beacon_module': 'count', 'error': 'the beacon crashed: boom'}",
			`error/nope {'beacon': 'nope', 'beacon_module': 'nope', 'error': 'Beacon "nope" is not available.'}`,
			"error/typo {'beacon': 'typo', 'beacon_module': 'count', 'error': "+
				"'Configuration for count beacon is invalid: interval: want seconds or a duration such as 10m'}")
		r.after(3*time.Second, "error/count {'beacon': 'count', 'beacon_module': 'count', 'error': 'broken'}")
		r.hasState("count", "failing")
		r.hasState("nope", "invalid")
		r.after(time.Second, "count/ {'n': 7}")
		r.hasState("count", "running")
		if err := r.Misconfigured(); err == nil || !strings.Contains(err.Error(), "beacon typo is not running") {
			t.Errorf("Misconfigured() = %v", err)
		}
		late := counter()
		late.Name = "nope"
		r.AddKinds(late)
		r.after(0, "nope/ {'n': 1}")
	})
}

func TestRunOnceAndStateRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, "{count: [disable_during_state_run: true], once: [beacon_module: count, run_once: true]}", counter())
		r.after(0, "count/ {'n': 1}", "once/ {'n': 1}")
		leave, err := r.gate.Enter(t.Context(), "state.apply", "1", state.Refuse)
		must(t, err)
		r.after(5 * time.Second)
		r.hasState("count", "paused")
		leave()
		r.Edit(func(local *value.Dict) { local.Set("once", WithEnabled(local.Get("once"), true)) })
		r.after(time.Second, "count/ {'n': 2}", "once/ {'n': 1}")
		r.hasState("once", "disabled")
	})
}

func TestInvalidConfigurations(t *testing.T) {
	s := NewSupervisor(Options{}, Builtin(nil, &fakeFunctions{})...)
	for config, want := range map[string]string{
		"memusage: {percent: 1}":                           "Configuration for memusage beacon must be a list.",
		"memusage: [limit: 1]":                             "requires percent",
		"memusage: [percent: lots]":                        "want a percentage",
		"memusage: [percent: 1, interval: -1]":             "must be at least",
		"diskusage: ['(': 1]":                              "is invalid: (",
		"service: [services: [nginx]]":                     "must be a dictionary",
		"inotify: [files: {/a: {mask: [write]}}]":          "invalid mask option write",
		"inotify: [files: {a: {recurse: true}}]":           "not an absolute path",
		"watchdog: [directories: {/a: {mask: [x]}}]":       "invalid mask",
		"load: [averages: {1m: [1]}]":                      "two items",
		"log: [file: /a, tags: {t: {regex: '['}}]":         "bad regex for tag t",
		"journald: [services: {a: {--merge: b}}]":          "no journal field",
		"salt_monitor: [salt_fun: [no.such]]":              "no.such not in __salt__",
		"salt_monitor: [salt_fun: [a.b: [args: [hi]]]]":    "a.b must be a mapping",
		"wtmp: [users: {a: {time_range: {start: 8am}}}]":   "end: is required",
		"network_info: [interfaces: {lo: {bytes: 1}}]":     "no counter bytes",
		"network_settings: [interfaces: {lo: {size: {}}}]": "size cannot be watched",
	} {
		for name, written := range yaml(t, config).Named() {
			if err := s.Validate(name, written); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", config, err, want)
			}
		}
	}
}

func FuzzValidate(f *testing.F) {
	f.Add("[files: {/a: {mask: [modify], exclude: [{x: {regex: true}}, ~]}}, averages: {1m: [0, ~]}, percent: ~, salt_fun: [{a: 1}]]")
	s := NewSupervisor(Options{}, Builtin(nil, &fakeFunctions{})...)
	f.Fuzz(func(_ *testing.T, text string) {
		config, _ := codec.LoadYAML(text)
		for _, kind := range s.Kinds() {
			_ = s.Validate(kind, config) // it must not panic
		}
	})
}
