package schedule

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"brine/internal/codec"
	"brine/internal/value"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC // fake time then starts at midnight on Saturday, 1 January 2000
	os.Exit(m.Run())
}

func yaml(t *testing.T, text string) *value.Dict {
	t.Helper()
	loaded, err := codec.LoadYAML(text)
	if err != nil {
		t.Fatal(err)
	}
	return loaded.(*value.Dict)
}

// start runs a scheduler. The function that it returns waits, and gives the times of the runs so far.
func start(t *testing.T, config string) (*Scheduler, func(time.Duration) string) {
	var mu sync.Mutex
	var runs []string
	began := time.Now()
	s := New(Options{Log: slog.New(slog.DiscardHandler), Run: func(ctx context.Context, job Job) {
		mu.Lock()
		runs = append(runs, time.Since(began).String())
		mu.Unlock()
		if job.Function == "slow" {
			select {
			case <-time.After(25 * time.Second):
			case <-ctx.Done():
			}
		}
	}})
	s.SetFacts(yaml(t, "whens: {tea time: '4pm'}"), nil)
	s.SetConfig(yaml(t, config))
	go func() { _ = s.Run(t.Context()) }()
	return s, func(wait time.Duration) string {
		time.Sleep(wait)
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(runs, " ")
	}
}

func TestTimes(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		entry string
		wait  time.Duration
		want  string
	}{
		{"minutes: 1, seconds: 5", 3 * time.Minute, "0s 1m5s 2m10s"},
		{"hours: 1, run_on_start: false", 2 * time.Hour, "1h0m0s 2h0m0s"},
		{"hours: 1, enabled: false", day, ""},
		{"hours: 1, dry_run: true", day, ""},
		{"cron: '30 6 * * 7'", 9 * day, "30h30m0s 198h30m0s"},
		{"cron: '* * * * * */20', run_on_start: true", 50 * time.Second, "0s 20s 40s"},
		{"cron: '@daily', splay: {start: 5, end: 5}", 2*day + time.Minute, "24h0m5s 48h0m5s"},
		{"when: ['Sunday 1:00am', tea time]", 2 * day, "16h0m0s 25h0m0s 40h0m0s"},
		{"once: '2000-01-01T00:10:00'", day, "10m0s"},
		{"once: '02.01.2000', once_fmt: '%d.%m.%Y'", 3 * day, "24h0m0s"},
		{"once: '1999-01-01T00:10:00'", day, ""},
		{"hours: 2, range: {start: 9am, end: 12pm}", day, "9h0m0s 11h0m0s"},
		{"hours: 8, range: {start: 7am, end: 5pm, invert: true}", day, "0s 24h0m0s"},
		{"hours: 1, after: '2000-01-01 1:30', until: '2000-01-01 3:30'", day, "2h0m0s 3h0m0s"},
		{"when: 2am, skip_during_range: {start: 1am, end: 3am}, run_after_skip_range: true", day, "3h0m1s"},
		{"cron: '0 * * * *', skip_explicit: [time: '2000-01-01T01:00:00'], run_explicit: [time: '2000-01-01T01:20:00']", 2 * time.Hour, "1h20m0s 2h0m0s"},
		{"seconds: 10, function: slow", time.Minute, "0s 30s 1m0s"},
		{"seconds: 10, function: slow, maxrunning: 2", 45 * time.Second, "0s 10s 30s 40s"},
		{"seconds: 10, function: slow, jid_include: false", 25 * time.Second, "0s 10s 20s"},
		{"seconds: 1, cron: '* * * * *'", time.Hour, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, runs := start(t, "job: {fun: quick, "+c.entry+"}")
			if got := runs(c.wait); got != c.want {
				t.Errorf("%s:\n got %s\nwant %s", c.entry, got, c.want)
			}
		})
	}
}

func TestChangesLeaveOtherTimersAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, runs := start(t, "job: {function: f, seconds: 10}")
		runs(4 * time.Second)
		s.SetConfig(yaml(t, "{job: {function: f, seconds: 10, enabled: true}, broken: 3, __mine_interval: {function: f, minutes: 60}}"))
		s.SetFacts(nil, yaml(t, "schedule: {extra: {function: f, hours: 1}}"))
		runs(7 * time.Second)
		s.SetConfig(yaml(t, "{job: {function: f, seconds: 10}, enabled: false}"))
		if got := runs(time.Minute); got != "0s 4s 10s" {
			t.Errorf("ran at %s", got)
		}
		if status := s.Status("job"); status.SkipReason != "disabled" || time.Until(status.Next) != 9*time.Second {
			t.Errorf("status is %+v", status)
		}
	})
}

func FuzzEntry(f *testing.F) {
	f.Add("{function: f, cron: '1-5/2 * ? JAN fri-sun', splay: {start: 0, end: 2147483647}, range: {start: 1am, end: 2am}}")
	f.Fuzz(func(_ *testing.T, text string) {
		written, _ := codec.LoadYAML(text)
		var j job
		j.configure(written, time.Now(), slog.New(slog.DiscardHandler)) // it must not panic
	})
}
