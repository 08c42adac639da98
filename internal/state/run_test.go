package state

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/value"
)

func seconds(v any) time.Duration {
	d, _ := bind.Duration(v)
	return d
}

func compileYAML(text string, states *Registry) (*Graph, error) {
	data, err := codec.LoadYAML(text)
	high, ok := data.(*value.Dict)
	if !ok {
		return nil, errors.Join(err, errors.New("not a mapping"))
	}
	if err := Normalize(high, "demo", "base"); err != nil {
		return nil, err
	}
	Number(high, FirstOrder)
	return Compile(high, CompileOptions{States: states})
}

func (b *bench) run(t *testing.T, text string, opts RunOptions) Report {
	t.Helper()
	graph, err := compileYAML(text, b.States)
	if err != nil {
		t.Fatal(err)
	}
	return b.Run(t.Context(), fn.Call{}, graph, opts)
}

func TestTiming(t *testing.T) {
	for name, c := range map[string]struct {
		sls   string
		opts  RunOptions
		acted string
		takes time.Duration
	}{
		"parallel states overlap, and one that waits holds up no other": {sls: `
slow: {fake.act: [takes: 10, parallel: true]}
follower: {fake.act: [takes: 1, parallel: true, require: [slow]]}
quick: {fake.act: [takes: 2]}`, acted: "quick slow follower", takes: 11 * time.Second},
		"state_max_parallel": {sls: `
a: {fake.act: [takes: 3, parallel: true, name: x]}
b: {fake.act: [takes: 3, parallel: true, name: x]}`, opts: RunOptions{MaxParallel: 1}, acted: "x x", takes: 6 * time.Second},
		"a parallel failhard starts nothing more, and waits for the rest": {sls: `
bad: {fake.act: [takes: 1, parallel: true, fails: true, failhard: true]}
slow: {fake.act: [takes: 5, parallel: true]}
busy: {fake.act: [takes: 2]}
never: fake.act`, acted: "bad busy slow", takes: 5 * time.Second},
		"retry waits between attempts only": {sls: `
a: {fake.act: [fails: true, retry: {attempts: 3, interval: 7}]}`, acted: "a a a", takes: 14 * time.Second},
		"earlier results stand in": {sls: `
a: fake.act
b: {fake.act: [onchanges: [a]]}`, acted: "b", opts: RunOptions{Earlier: value.DictOf(
			"fake_|-a_|-a_|-act", value.DictOf("result", true, "changes", value.DictOf("k", 1)))}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, start := newBench(), time.Now()
				b.run(t, c.sls, c.opts)
				if got := strings.Join(b.acted, " "); got != c.acted || time.Since(start) != c.takes {
					t.Errorf("%q acted in %v, want %q in %v", got, time.Since(start), c.acted, c.takes)
				}
			})
		})
	}
}

func TestArgumentsThatAreNotHonoured(t *testing.T) {
	for argument, want := range map[string]string{
		"colour: blue":  "'colour' is not an argument of 'fake.act' and was ignored",
		"provider: apt": "provider: Brine does not support",
		"runas: other":  "runas: Brine does not support",
		"umask: 9":      "invalid umask: 9",
	} {
		b := newBench()
		got := b.run(t, "a: {fake.act: ["+argument+"]}", RunOptions{}).Results.String()
		if ignored := strings.HasSuffix(want, "ignored"); !strings.Contains(got, want) || ignored != (len(b.acted) == 1) {
			t.Errorf("%s gave %s", argument, got)
		}
	}
}

func TestAWatchDoesNotHideARefusedArgument(t *testing.T) {
	b := newBench()
	idle := Def("fake.idle", "", func(context.Context, fn.Call, fn.None) (Plan, error) { return Plan{}, nil })
	b.States.Add(idle.OnWatch(idle).Strict())
	if report := b.run(t, "a: fake.act\nb: {fake.idle: [colour: blue, watch: [a]]}", RunOptions{}); !report.Failed {
		t.Error(report.Results)
	}
}

func TestUmaskIsTheStatesAlone(t *testing.T) {
	dir := t.TempDir()
	create := func(name string) os.FileMode {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, nil, 0o666); err != nil {
			t.Error(err)
		}
		info, _ := os.Stat(path)
		return info.Mode()
	}
	usual := create("before")
	var inside, beside os.FileMode
	err := withUmask(t.Context(), "377", func(context.Context) error {
		inside = create("inside")
		other := make(chan os.FileMode)
		go func() { other <- create("beside") }()
		beside = <-other
		return nil
	})
	if errors.Is(err, os.ErrPermission) {
		t.Skip("this sandbox forbids unshare")
	}
	if err != nil || inside != 0o400 || beside != usual {
		t.Errorf("inside %v, beside %v, usual %v, error %v", inside, beside, usual, err)
	}
}

func TestACrashFailsOneState(t *testing.T) {
	b := newBench()
	b.States.Add(Def("fake.crash", "", func(context.Context, fn.Call, fn.None) (Plan, error) { panic("oops") }))
	report := b.run(t, "a: {fake.crash: [parallel: true]}\nb: fake.act", RunOptions{})
	if !report.Failed || !slices.Equal(b.acted, []string{"b"}) {
		t.Errorf("acted %v: %v", b.acted, report.Results)
	}
}

func TestGateAdmitsOneRun(t *testing.T) {
	dir := t.TempDir()
	// Each gate opens the lock file for itself, as another process would.
	gate, other := NewGate(dir), NewGate(dir)
	leave, err := gate.Enter(t.Context(), "state.apply", "123", Refuse)
	if err != nil {
		t.Fatal(err)
	}
	for _, g := range []*Gate{gate, other} {
		_, err := g.Enter(t.Context(), "state.sls", "456", Refuse)
		if busy, ok := errors.AsType[*BusyError](err); !ok || busy.Holder.JID != "123" || !g.Active() {
			t.Errorf("a second run got %v", err)
		}
	}
	queued := make(chan func())
	go func() {
		leave, _ := other.Enter(t.Context(), "state.sls", "456", Queue)
		queued <- leave
	}()
	leave()
	leave = <-queued
	if holder, held := gate.Holder(); !held || holder.JID != "456" {
		t.Errorf("the queued run does not hold the gate: %+v", holder)
	}
	if leave(); gate.Active() {
		t.Error("the gate is active after the last run")
	}
}

func TestControls(t *testing.T) {
	controls := NewControls(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		err := errors.Join(controls.Set("1", "held", Control{Duration: time.Second}), controls.Set("1", "last", Control{Kill: true}))
		start := time.Now()
		admitted := []bool{controls.Admit(t.Context(), "1", "free"), controls.Admit(t.Context(), "1", "held"), controls.Admit(t.Context(), "1", "last")}
		if err != nil || !slices.Equal(admitted, []bool{true, true, false}) || time.Since(start) != time.Second {
			t.Errorf("admitted %v in %v, error %v", admitted, time.Since(start), err)
		}
	})
	if controls.Set("../escape", "", Control{}) == nil {
		t.Error("a path was taken for a job id")
	}
}

// FuzzCompile checks that no SLS text crashes the compiler or the loop.
func FuzzCompile(f *testing.F) {
	f.Add("a: {fake.act: [prereq: [b], names: [x, {y: [k: v]}]]}\nb: {fake.act: [use_in: [a], listen: [fake: a]]}")
	f.Add("a: {fake: [act, require_in: {fake: a}, order: -1]}\n__extend__: [{a: {fake: [watch: [sls: '*']]}}]\n__exclude__: [id: b]")
	f.Fuzz(func(t *testing.T, text string) {
		b := newBench()
		if graph, err := compileYAML(text, b.States); err == nil {
			b.Run(t.Context(), fn.Call{Test: true}, graph, RunOptions{})
		}
	})
}

func FuzzSlot(f *testing.F) {
	f.Add(`__slot__:salt:test.arg('a\'b', k=[1, 2]).args.0 ~ "x"`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, ok := parseSlot(text); ok && !strings.HasPrefix(text, slotPrefix) {
			t.Errorf("%q was read as a slot", text)
		}
	})
}
