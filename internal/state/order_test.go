package state

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"brine/internal/fn"
	"brine/internal/host/clock"
	"brine/internal/value"
)

// bench is an engine whose one state, fake.act, notes when it acts.
type bench struct {
	*Engine
	mu    sync.Mutex
	acted []string
}

type fakeArgs struct {
	Name  string `salt:"name,required"`
	Fails bool   `salt:"fails"`
	Takes any    `salt:"takes"`
}

func newBench() *bench {
	b := &bench{Engine: &Engine{States: new(Registry), Funcs: new(fn.Registry), Log: slog.New(slog.DiscardHandler)}}
	b.States.Add(Def("fake.act", "", func(_ context.Context, _ fn.Call, a fakeArgs) (Plan, error) {
		return Plan{Apply: func(ctx context.Context) (Done, error) {
			err := clock.Sleep(ctx, seconds(a.Takes))
			b.mu.Lock()
			defer b.mu.Unlock()
			b.acted = append(b.acted, a.Name)
			return Done{Failed: a.Fails, Changes: value.DictOf("acted", true)}, err
		}}, nil
	}))
	return b
}

// TestRequisitesHold draws graphs without cycles, writes them in any order and
// with any mix of forms, and checks order and failure against a simple model.
func TestRequisitesHold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 12).Draw(t, "states")
		id := func(i int) string { return fmt.Sprint("s", i) }
		decls, needs := make([]*value.List, count), make([][]int, count)
		blocked, fails := make([]bool, count), make([]bool, count)
		for i := range count {
			fails[i] = rapid.IntRange(0, 5).Draw(t, "luck") == 0
			decls[i] = value.ListOf("act", value.DictOf("fails", fails[i]), value.DictOf("parallel", rapid.Bool().Draw(t, "parallel")),
				value.DictOf("order", rapid.SampledFrom([]any{nil, 1, 5, -1, "last", "first"}).Draw(t, "order")))
			for j := range i {
				kind := rapid.SampledFrom([]string{"", "", "", "require", "watch"}).Draw(t, "edge")
				if kind == "" {
					continue
				}
				needs[i], blocked[i] = append(needs[i], j), blocked[i] || blocked[j] || fails[j]
				if rapid.Bool().Draw(t, "reversed") {
					decls[j].Append(value.DictOf(kind+"_in", value.ListOf(value.DictOf("fake", id(i)))))
				} else {
					layOver(decls[i], value.DictOf(kind, value.ListOf(value.DictOf("fake.act", id(j)))))
				}
			}
		}
		high, written := value.NewDict(count), make([]int, count)
		for i := range written {
			written[i] = i
		}
		for _, i := range rapid.Permutation(written).Draw(t, "written") {
			high.Set(id(i), value.DictOf("fake", decls[i]))
		}
		b := newBench()
		graph, err := Compile(high, CompileOptions{States: b.States})
		if err != nil {
			t.Fatal(err)
		}
		report := b.Run(context.Background(), fn.Call{}, graph, RunOptions{})
		acted := value.ListFrom(b.acted)
		for i := range count {
			if at := acted.Index(id(i)); blocked[i] != (at < 0) {
				t.Fatalf("%s: blocked is %t, but these acted: %v", id(i), blocked[i], b.acted)
			}
			for _, j := range needs[i] {
				if !blocked[i] && acted.Index(id(j)) > acted.Index(id(i)) {
					t.Fatalf("%s acted before %s: %v", id(i), id(j), b.acted)
				}
			}
			if got := report.Results.Dict("fake_|-" + id(i) + "_|-" + id(i) + "_|-act").Get("result"); got != (!blocked[i] && !fails[i]) {
				t.Fatalf("%s has the result %v", id(i), got)
			}
		}
	})
}

func BenchmarkChain(b *testing.B) {
	for _, count := range []int{200, 2000, 20000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			engine := newBench()
			for b.Loop() {
				high := value.DictOf("end", value.DictOf("fake", value.ListOf("act", value.DictOf("name", "the end"))))
				for i := range count {
					high.Set(fmt.Sprint(i), value.DictOf("fake", value.ListOf("act",
						value.DictOf("require", value.ListOf(fmt.Sprint(i+1))), value.DictOf("watch_in", value.ListOf(value.DictOf("fake", "the end"))))))
				}
				high.Set(fmt.Sprint(count), value.DictOf("fake", value.ListOf("act")))
				graph, err := Compile(high, CompileOptions{States: engine.States})
				if err != nil {
					b.Fatal(err)
				}
				engine.Run(b.Context(), fn.Call{Test: true}, graph, RunOptions{})
			}
		})
	}
}
