package journal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"brine/internal/value"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func opened(t testing.TB, opts Options) *Journal {
	t.Helper()
	if opts.Path == "" {
		opts.Path = filepath.Join(t.TempDir(), "odd ?#% name", "store.db")
	}
	opts.Log = slog.New(slog.DiscardHandler)
	j, err := Open(opts)
	must(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j
}

// running starts the writer and returns what stops it.
func running(t testing.TB, j *Journal) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var writing sync.WaitGroup
	writing.Go(func() { _ = j.Run(ctx) })
	stop = func() { cancel(); writing.Wait() }
	t.Cleanup(stop)
	return stop
}

func fired(tag string, pairs ...any) *Group {
	g := &Group{}
	g.Fire(tag, value.DictOf(pairs...), Cause{})
	return g
}

func all[T any](t *testing.T, items iter.Seq2[T, error]) (found []T) {
	t.Helper()
	for item, err := range items {
		must(t, err)
		found = append(found, item)
	}
	return found
}

func TestConcurrentCommitsAreNumberedAndStampedInOrder(t *testing.T) {
	j := opened(t, Options{})
	running(t, j)
	var senders sync.WaitGroup
	for sender := range 20 {
		senders.Go(func() {
			for n := range 40 {
				if err := j.Commit(t.Context(), fired("t", "sender", sender, "_stamp", "forged", "n", n)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	senders.Wait()
	events, next := all(t, j.Events(0)), map[int64]int64{}
	if len(events) != 800 || j.Head() != 800 {
		t.Fatalf("%d events, head %d", len(events), j.Head())
	}
	for i, e := range events {
		data := e.Data()
		if e.Seq != int64(i+1) || i > 0 && e.Stamp.Before(events[i-1].Stamp) || data.Int("n") != next[data.Int("sender")] {
			t.Fatalf("event %d is out of order: %v", i, data)
		}
		if want := e.Stamp.Format("2006-01-02T15:04:05.000000") + "+00:00"; data.Text("_stamp") != want {
			t.Fatalf("_stamp is %q, want %q", data.Text("_stamp"), want)
		}
		next[data.Int("sender")]++
	}
	middle := events[400]
	before, err := j.Before(middle.Stamp)
	must(t, err)
	if first := slices.IndexFunc(events, func(e *Event) bool { return e.Stamp.Equal(middle.Stamp) }); before != int64(first) {
		t.Errorf("Before = %d, want %d", before, first)
	}
}

func TestAGroupSurvivesARestartAndABackup(t *testing.T) {
	j := opened(t, Options{})
	stop := running(t, j)
	g := &Group{Jobs: []*Job{{JID: "7", Cause: Cause{Event: 3}, Load: value.DictOf("fun", "test.ping"), Minions: []string{"a"}, Closed: true}}}
	event := g.Fire("t", value.DictOf("raw", value.Bytes("\xff")), Cause{JID: "7"})
	event.Sender, event.Age = "a", time.Minute
	g.SetCursor("reactor", 9)
	must(t, j.Commit(t.Context(), g))
	backup := filepath.Join(t.TempDir(), "copy.db")
	must(t, j.Backup(t.Context(), backup))
	if j.Backup(t.Context(), backup) == nil {
		t.Error("a backup replaced a file")
	}
	j.Defer(fired("late"))
	stop()
	if err := j.Commit(t.Context(), fired("t")); !errors.Is(err, ErrClosed) {
		t.Errorf("commit after the stop: %v", err)
	}
	must(t, j.Close())
	for path, head := range map[string]int64{j.opts.Path: 2, backup: 1} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
		again := opened(t, Options{Path: path})
		cursor, _, err := again.Cursor("reactor")
		must(t, err)
		jobs, events := all(t, again.JobsCausedBy(Cause{Event: 3})), all(t, again.EventsCausedBy(Cause{JID: "7"}))
		if again.Head() != head || cursor != 9 || len(jobs) != 1 || !jobs[0].Closed || jobs[0].Minions[0] != "a" || len(events) != 1 ||
			events[0].Sender != "a" || events[0].Age != time.Minute || !value.Equal(events[0].Data(), event.Data()) {
			t.Errorf("%s: head %d, cursor %d, jobs %v, events %v", path, again.Head(), cursor, jobs, events)
		}
	}
}

func TestRangesCrossPages(t *testing.T) {
	j := opened(t, Options{})
	running(t, j)
	g := &Group{}
	for n := range 1200 {
		g.Put("b", fmt.Sprintf("k/%04d", n), n, time.Time{})
	}
	g.Put("b", "l", "outside", time.Time{})
	g.Put("other", "k/0001", "outside", time.Time{})
	g.Delete("b", "k/0000")
	must(t, j.Commit(t.Context(), g))
	span := Prefix("b", "k/")
	up := all(t, j.Rows(span))
	span.Descending = true
	down := all(t, j.Rows(span))
	slices.Reverse(down)
	if len(up) != 1199 || up[0].Value != int64(1) || !slices.Equal(up, down) || len(all(t, j.Rows(Range{Bucket: "b"}))) != 1200 {
		t.Errorf("%d rows up, %d down", len(up), len(down))
	}
}

func TestUnusableStoresAreRefusedUnchanged(t *testing.T) {
	j := opened(t, Options{})
	must(t, j.writer.exec("PRAGMA user_version = 99"))
	must(t, j.Close())
	damaged := filepath.Join(t.TempDir(), "store.db")
	must(t, os.WriteFile(damaged, []byte(strings.Repeat("not a database ", 500)), 0o600))
	for path, want := range map[string]string{j.opts.Path: "version 99", damaged: "not a database"} {
		before, _ := os.ReadFile(path)
		_, err := Open(Options{Path: path})
		after, _ := os.ReadFile(path)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) || string(before) != string(after) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestRetentionByAgeKeepsTheSequence(t *testing.T) {
	j := opened(t, Options{EventAge: time.Hour, JobAge: time.Hour})
	stop := running(t, j)
	g := fired("old")
	g.Fire("last", nil, Cause{})
	g.Jobs = []*Job{{JID: "1"}}
	g.Put("b", "brief", 1, time.Now().Add(time.Hour))
	g.Put("b", "lasting", 1, time.Time{})
	must(t, j.Commit(t.Context(), g))
	stop()
	for _, step := range []struct {
		later              time.Duration
		events, jobs, rows int
	}{{time.Minute, 2, 1, 2}, {2 * time.Hour, 1, 0, 1}} {
		_, err := j.pruneByAge(time.Now().Add(step.later))
		must(t, err)
		events, jobs, rows := all(t, j.Events(0)), all(t, j.Jobs()), all(t, j.Rows(Range{Bucket: "b"}))
		if len(events) != step.events || len(jobs) != step.jobs || len(rows) != step.rows || events[len(events)-1].Seq != 2 {
			t.Errorf("after %v: %d events, %d jobs, %d rows", step.later, len(events), len(jobs), len(rows))
		}
	}
}

func TestRetentionBySizeRemovesOnlyWhatItMust(t *testing.T) {
	j := opened(t, Options{MaxSize: 1 << 20})
	stop := running(t, j)
	for range 30 {
		must(t, j.Commit(t.Context(), fired("big", "text", strings.Repeat("x", 100<<10))))
	}
	stop()
	for j.prune() {
		t.Log("pruning")
	}
	if events := all(t, j.Events(0)); len(events) < 8 || len(events) > 10 || events[len(events)-1].Seq != 30 {
		t.Errorf("%d events are left", len(events))
	}
}

func TestAFullDiskFailsCommitsAndDelaysSubmissions(t *testing.T) {
	j := opened(t, Options{})
	limit := func(pages int) {
		_, err := j.writer.conn.ExecContext(t.Context(), fmt.Sprint("PRAGMA max_page_count = ", pages))
		must(t, err)
	}
	limit(20)
	running(t, j)
	stored := make(chan error, 1)
	must(t, j.Submit(t.Context(), fired("kept", "text", strings.Repeat("x", queueLimit)), func(err error) { stored <- err }))
	if err := j.Commit(t.Context(), fired("refused")); err == nil || !strings.Contains(err.Error(), "full") {
		t.Errorf("commit on a full disk: %v", err)
	}
	impatient, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := j.Submit(impatient, fired("pushed back"), nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("submission to a full queue: %v", err)
	}
	limit(1 << 20)
	must(t, <-stored)
	if events := all(t, j.Events(0)); len(events) != 1 || events[0].Tag != "kept" || events[0].Seq != 1 {
		t.Errorf("%d events", len(events))
	}
}

func TestAGroupPastTheLimitIsRefused(t *testing.T) {
	g := &Group{Rows: slices.Repeat([]Row{{Value: make([]byte, 1<<20)}}, MaxGroupSize>>20)}
	if err := opened(t, Options{}).Commit(t.Context(), g); err == nil || !strings.Contains(err.Error(), "more than the store takes") {
		t.Error(err)
	}
}

func TestLookUpsAndRetentionUseIndexes(t *testing.T) {
	j := opened(t, Options{})
	for query, index := range map[string]string{
		eventsWhere("cause_jid = ?"): "events_by_jid", eventsWhere("cause_event = ?"): "events_by_event",
		jobsWhere("cause_jid = ?"): "jobs_by_jid", jobsWhere("cause_event = ?"): "jobs_by_event",
		pruneExpiredRows: "rows_by_expiry", pruneOldRows: "rows_by_expiry", pruneEvents: "INTEGER PRIMARY KEY (rowid<?)",
	} {
		if plan := planOf(t, j, query, 1, 1); !strings.Contains(plan, index) {
			t.Errorf("%s: %s", query, plan)
		}
	}
}

func planOf(t *testing.T, j *Journal, query string, args ...any) string {
	steps, _, err := page(j.readers, func(rows *sql.Rows) (step string, _ int, err error) {
		err = rows.Scan(new(int), new(int), new(int), &step)
		return step, 0, err
	}, "EXPLAIN QUERY PLAN "+query, args...)
	must(t, err)
	return strings.Join(steps, "; ")
}

func BenchmarkLoneCommit(b *testing.B) {
	j := opened(b, Options{})
	running(b, j)
	for b.Loop() {
		must(b, j.Commit(b.Context(), fired("salt/beacon/web1/service/nginx", "text", strings.Repeat("x", 250))))
	}
}

func BenchmarkFiftySenders(b *testing.B) {
	j := opened(b, Options{})
	running(b, j)
	b.SetParallelism(25)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := j.Commit(b.Context(), fired("salt/beacon/web1/service/nginx", "text", strings.Repeat("x", 250))); err != nil {
				b.Error(err)
			}
		}
	})
}
