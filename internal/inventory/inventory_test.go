package inventory

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"brine/internal/codec"
	"brine/internal/journal"
	"brine/internal/pki"
	"brine/internal/value"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func options(t *testing.T, ids ...string) Options {
	opts := Options{Keys: pki.NewDir(t.TempDir()), CacheDir: t.TempDir()}
	must(t, opts.Keys.Create())
	for _, id := range ids {
		must(t, opts.Keys.Write(pki.Accepted, id, "key"))
	}
	store, err := journal.Open(journal.Options{Path: filepath.Join(t.TempDir(), "store.db"), Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var writing sync.WaitGroup
	writing.Go(func() { _ = store.Run(ctx) })
	t.Cleanup(func() { cancel(); writing.Wait(); _ = store.Close() })
	opts.Store = store
	return opts
}

func TestSelect(t *testing.T) {
	v := New(options(t, "db", "new", "web"))
	for _, id := range []string{"db", "web"} {
		must(t, v.Set(t.Context(), Grains, id, value.DictOf("role", id)))
		must(t, v.Set(t.Context(), Pillar, id, value.DictOf("secret", id+"-1")))
	}
	for query, want := range map[Query]string{
		{Tgt: "web,gone", TgtType: "list"}:                         "[web] [web] [gone] true",
		{Tgt: "../minions/web"}:                                    "[] [] [] true",
		{Tgt: "role:web", TgtType: "grain"}:                        "[new web] [new web] [] false",
		{Tgt: "not G@role:web", TgtType: "compound", Strict: true}: "[db] [db new] [] false",
		{Tgt: "secret:w*", TgtType: "pillar"}:                      "[new web] [db new web] [] false",
		{Tgt: "secret:w*", TgtType: "pillar", Strict: true}:        "[] [db new web] [] false",
	} {
		s, err := v.Select(query)
		if got := fmt.Sprint(s.Minions, s.Recipients, s.Missing, s.ByID); err != nil || got != want {
			t.Errorf("%+v: got %s, %v; want %s", query, got, err, want)
		}
	}
}

func TestPythonsCacheIsReadAndNeverChanged(t *testing.T) {
	opts := options(t, "old", "new")
	files := map[string]*value.Dict{
		"minions/old/data.p": value.DictOf("grains", value.DictOf("of", 3006)), "minions/old/mine.p": value.DictOf("f", 3006),
		"grains/new.p": value.DictOf("of", 3008), "mine/new.p": value.DictOf("f", 3008),
	}
	for name, data := range files {
		path := filepath.Join(opts.CacheDir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, codec.Pack(data), 0o600))
	}
	seen := func() string {
		v := New(opts)
		mine, err := v.MineGet(Query{Tgt: "*"}, "f", Reader{})
		must(t, err)
		old, _ := v.Get(Grains, "old")
		fresh, _ := v.Get(Grains, "new")
		return fmt.Sprint(old.Get("of"), fresh.Get("of"), mine)
	}
	if got := seen(); got != "3006 3008 {'new': 3008, 'old': 3006}" {
		t.Errorf("taken over: %s", got)
	}
	must(t, New(opts).Set(t.Context(), Grains, "new", value.DictOf("of", 1)))
	must(t, New(opts).Forget(t.Context(), "old"))
	if got := seen(); got != "<nil> 1 {'new': 3008}" {
		t.Errorf("changed: %s", got)
	}
	for name, data := range files {
		if kept, _ := os.ReadFile(filepath.Join(opts.CacheDir, name)); string(kept) != string(codec.Pack(data)) {
			t.Errorf("%s was changed", name)
		}
	}
	must(t, os.Chtimes(filepath.Join(opts.CacheDir, "grains/new.p"), time.Time{}, time.Now().Add(time.Minute)))
	if got := seen(); got != "<nil> 3008 {'new': 3008}" {
		t.Errorf("after Python ran again: %s", got)
	}
}

func TestMineHonoursAllowTgt(t *testing.T) {
	v := New(options(t, "db", "unknown", "web"))
	must(t, v.Set(t.Context(), Grains, "web", value.DictOf("role", "web")))
	guarded := value.DictOf("__data__", "s", "__saltmine_acl__", 1, "allow_tgt", "role:web", "allow_tgt_type", "grain")
	must(t, v.Set(t.Context(), Mine, "db", value.DictOf("open", "o", "closed", guarded)))
	const both = "{'open': {'db': 'o'}, 'closed': {'db': 's'}}"
	for reader, want := range map[string]string{"web": both, "": both, "unknown": "{'open': {'db': 'o'}}"} {
		if got, err := v.MineGet(Query{Tgt: "*"}, "open,closed", Reader{ID: reader}); err != nil || got.String() != want {
			t.Errorf("%q reads %v, %v", reader, got, err)
		}
	}
}

func TestFactsPastTheDecodedBudgetReadTheSame(t *testing.T) {
	v := New(options(t, "large", "small"))
	must(t, v.Set(t.Context(), Pillar, "large", value.DictOf("text", string(make([]byte, decodedBudget)))))
	for _, role := range []string{"web", "db"} {
		must(t, v.Set(t.Context(), Grains, "small", value.DictOf("role", role)))
		if grains, err := v.Get(Grains, "small"); err != nil || grains.Text("role") != role || !grains.Frozen() {
			t.Errorf("got %v, %v; want the role %s, frozen", grains, err, role)
		}
	}
}

func TestFactsPastTheMemoryBudgetAreReadFromTheStore(t *testing.T) {
	v := New(options(t, "web1"))
	v.held = memoryBudget
	must(t, v.Set(t.Context(), Grains, "web1", value.DictOf("role", "web")))
	if grains, err := v.Get(Grains, "web1"); err != nil || grains.Text("role") != "web" || len(v.memory) > 0 {
		t.Errorf("got %v, %v, with %d in memory", grains, err, len(v.memory))
	}
}
