// Package journal is the master's store: events in order, jobs, and rows in
// named buckets, in one SQLite file. One writer commits all that is queued
// with one sync of the disk, and never waits for more to arrive.
package journal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"
)

// formatVersion is kept in SQLite's user_version.
const formatVersion = 1

// horizon is the latest stamp so far, which stays in order when the clock jumps back.
const schema = `
CREATE TABLE events (seq INTEGER PRIMARY KEY, stamp INTEGER, horizon INTEGER, tag TEXT, sender TEXT,
	age INTEGER, cause_jid TEXT, cause_event INTEGER, request INTEGER, data BLOB);
CREATE INDEX events_by_jid ON events (cause_jid) WHERE cause_jid IS NOT NULL;
CREATE INDEX events_by_event ON events (cause_event) WHERE cause_event IS NOT NULL;
CREATE TABLE jobs (id INTEGER PRIMARY KEY, jid TEXT UNIQUE, stamp INTEGER, cause_jid TEXT, cause_event INTEGER,
	closed INTEGER, load BLOB, minions BLOB);
CREATE INDEX jobs_by_jid ON jobs (cause_jid) WHERE cause_jid IS NOT NULL;
CREATE INDEX jobs_by_event ON jobs (cause_event) WHERE cause_event IS NOT NULL;
CREATE TABLE rows (bucket TEXT, key TEXT, stamp INTEGER, expires INTEGER, value BLOB, UNIQUE (bucket, key));
CREATE INDEX rows_by_expiry ON rows (expires) WHERE expires IS NOT NULL;
`

// ErrClosed is a commit that the journal stopped before making.
var ErrClosed = errors.New("the store is closed")

// Options describes a store.
type Options struct {
	Path string
	// EventAge and JobAge are how long each is kept, and MaxSize the most bytes in use. Zero is no limit.
	EventAge, JobAge time.Duration
	MaxSize          int64
	Log              *slog.Logger
}

// Journal is an open store. Commits are made while Run runs.
type Journal struct {
	opts      Options
	db        *sql.DB
	readers   *readers
	writer    *writer
	queue     queue
	clock     steadyClock
	shares    shares
	head      atomic.Int64
	observers []func([]*Event)
}

// setUpSQLite spares each commit the sync of the file's timestamps. It also asks for locks that
// hold when a function on the master opens and closes the store's file, which ends POSIX ones.
var setUpSQLite = sync.OnceValue(func() error {
	_, syncErr := sqlite.Fdatasync(true)
	_, lockErr := sqlite.OFDLocking(true)
	return errors.Join(syncErr, lockErr)
})

// Open opens the store, or creates it for the current user alone.
func Open(opts Options) (*Journal, error) {
	j, err := open(opts)
	if err != nil {
		return nil, fmt.Errorf("opening the store %s: %w", opts.Path, explain(err))
	}
	return j, nil
}

func open(opts Options) (*Journal, error) {
	if err := errors.Join(setUpSQLite(), createPrivate(opts.Path), dropForeignLog(opts.Path)); err != nil {
		return nil, err
	}
	pragmas := url.Values{"_pragma": {"busy_timeout(5000)", "synchronous(FULL)", "cache_size(-1024)", "journal_size_limit(16777216)"}}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", OmitHost: true, Path: opts.Path, RawQuery: pragmas.Encode()}).String())
	if err != nil {
		return nil, err
	}
	const writerAndReaders = 4
	db.SetMaxOpenConns(writerAndReaders)
	db.SetConnMaxIdleTime(time.Minute)
	j := &Journal{opts: opts, db: db, readers: &readers{db: db}}
	j.queue.init()
	j.clock.last = time.Now()
	if j.writer, err = newWriter(db, opts.Path); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	head, _, err := j.writer.last()
	if err = errors.Join(err, j.shares.load(j)); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	j.head.Store(head)
	return j, nil
}

// createPrivate makes the file, whose mode SQLite gives to the log beside it.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(file.Chmod(0o600), file.Close())
}

// migrate creates the tables of a new store and refuses a newer one before changing anything.
func migrate(conn *sql.Conn) error {
	ctx := context.Background()
	version := func() (n int, err error) {
		err = conn.QueryRowContext(ctx, "PRAGMA user_version").Scan(&n)
		return n, err
	}
	found, err := version()
	if err != nil {
		return err
	}
	if found > formatVersion {
		return fmt.Errorf("its format is version %d and this release reads up to %d: upgrade, or move the file away", found, formatVersion)
	}
	if _, err := conn.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil || found == formatVersion {
		return err
	}
	if _, err := conn.ExecContext(ctx, "BEGIN IMMEDIATE"); err != nil {
		return err
	}
	script := "COMMIT"
	if found, err = version(); err != nil { // another process may have been first
		return err
	} else if found == 0 {
		script = fmt.Sprintf("%s PRAGMA user_version = %d; COMMIT", schema, formatVersion)
	}
	_, err = conn.ExecContext(ctx, script)
	return err
}

// Close releases the file, after Run has returned.
func (j *Journal) Close() error { return errors.Join(j.writer.close(), j.db.Close()) }

// Head is the sequence number of the last committed event.
func (j *Journal) Head() int64 { return j.head.Load() }

// Observe has the writer pass each commit's events to f, which must be quick
// and must not wait for a commit. Call it before Run.
func (j *Journal) Observe(f func([]*Event)) { j.observers = append(j.observers, f) }
