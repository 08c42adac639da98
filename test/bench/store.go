package main

import (
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"syscall"
	"time"

	"brine/internal/codec"
	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/value"
)

// recentReactions happen after the old events, and are what the commands look for.
const recentReactions = 100

func storeStage(count int) stage {
	var jid string
	prepare := func(s *site) {
		check(fillStore(s.Path(master, "root/var/cache/salt/master/brine/store.db"), count))
		joined(1, false)(s)
		returns := s.bus.expect(recentReactions, returnOf("test.echo"))
		s.burst(1, recentReactions, "bench/react", returnOf("test.echo"))
		returns.wait()
		jid = returns.last.Text("jid")
	}
	named := func(key, title string, measure func(*site) float64) row {
		return row{key: fmt.Sprintf("store-%d-%s", count, key), title: fmt.Sprintf("With %s stored events: %s", rounded(float64(count)), title), measure: measure}
	}
	return stage{prepare: prepare, rows: []row{
		named("replay", "replay of the last minute", command("bench/react\t", recentReactions,
			"salt-run", "state.event", "bench/react", "since=1m", fmt.Sprint("count=", recentReactions))),
		named("lookup", "`jobs.lookup_jid`", func(s *site) float64 { return command("True", 1, "salt-run", "jobs.lookup_jid", jid)(s) }),
		named("trace", "`reactor.trace`", func(s *site) float64 { return command("bench/react", 1, "salt-run", "reactor.trace", jid)(s) }),
		named("start", "master start to its first answer", startUp),
	}}
}

func startUp(s *site) float64 {
	return s.medianOf(9, func() time.Duration {
		check(s.Stop(master, syscall.SIGTERM))
		s.until("the bus to close", time.Millisecond, func() bool { return !s.bus.connected.Load() })
		began := time.Now()
		s.startMaster()
		s.printing("alive", 1, "salt-run", "test.arg", "alive")
		return time.Since(began)
	})
}

// fillStore writes old returns, twenty to a job, straight into a new store: through a master they would take minutes.
func fillStore(path string, count int) (err error) {
	store, err := journal.Open(journal.Options{Path: path, Log: slog.Default()})
	if err != nil {
		return err
	}
	if err := store.Close(); err != nil {
		return err
	}
	db, err := sql.Open("sqlite", "file:"+path+"?_pragma=journal_mode(OFF)&_pragma=cache_size(-65536)")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	const numbers = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < ?1) "
	// The old events are 100 microseconds apart, and all older than ten minutes.
	first := time.Now().Add(-10*time.Minute).UnixMicro() - 100*int64(count)
	data := codec.Pack(value.DictOf("cmd", proto.CmdReturn, "id", "old", "fun", "test.ping", "fun_args", value.NewList(0), "return", true, "retcode", 0, "success", true))
	if _, err := db.Exec(numbers+`INSERT INTO events (seq, stamp, horizon, tag, sender, age, cause_jid, request, data)
		SELECT i, ?2 + 100 * i, ?2 + 100 * i, 'salt/job/20200101' || (100000000000 + i / 20) || '/ret/old' || (i % 20), 'old' || (i % 20), 0,
		'20200101' || (100000000000 + i / 20), 0, ?3 FROM n`, count, first, data); err != nil {
		return err
	}
	_, err = db.Exec(numbers+`INSERT INTO jobs (jid, stamp, closed, load, minions)
		SELECT '20200101' || (100000000000 + i), ?2 + 2000 * i, 1, ?3, ?4 FROM n`,
		count/20, first, codec.Pack(value.DictOf("fun", "test.ping", "tgt", "old*")), codec.Pack(value.ListOf("old0")))
	return err
}
