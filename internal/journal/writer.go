package journal

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"slices"
	"time"

	"brine/internal/codec"
	"brine/internal/value"
)

// writer is the one connection that changes the store.
type writer struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	path       string
	file       os.FileInfo
}

func newWriter(db *sql.DB, path string) (*writer, error) {
	file, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(context.Background())
	if err != nil {
		return nil, err
	}
	if err := migrate(conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &writer{conn, map[string]*sql.Stmt{}, path, file}, nil
}

func (w *writer) close() (err error) {
	for _, statement := range w.statements {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, w.conn.Close())
}

func (w *writer) prepared(query string) (statement *sql.Stmt, err error) {
	if statement = w.statements[query]; statement != nil {
		return statement, nil
	}
	if statement, err = w.conn.PrepareContext(context.Background(), query); err == nil {
		w.statements[query] = statement
	}
	return statement, err
}

// change runs a statement and returns how many rows it changed.
func (w *writer) change(query string, args ...any) (int64, error) {
	statement, err := w.prepared(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (w *writer) exec(query string, args ...any) error {
	_, err := w.change(query, args...)
	return err
}

// scan reads the first row of a query, and leaves dest alone if there is none.
func (w *writer) scan(query string, dest ...any) error {
	statement, err := w.prepared(query)
	if err != nil {
		return err
	}
	if err := statement.QueryRow().Scan(dest...); !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	return nil
}

func (w *writer) last() (seq, horizon int64, err error) {
	err = w.scan("SELECT seq, horizon FROM events ORDER BY seq DESC LIMIT 1", &seq, &horizon)
	return seq, horizon, err
}

func (w *writer) transaction(body func() error) error {
	// SQLite would go on committing to a file that no later master can find.
	if file, err := os.Stat(w.path); errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(file, w.file) {
		return errors.New("the file has been removed or replaced: restart the master")
	}
	if err := w.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := body()
	if err == nil {
		err = w.exec("COMMIT")
	}
	if err != nil {
		_ = w.exec("ROLLBACK") // fails when SQLite has rolled back by itself
	}
	return err
}

// commit stores the entries in one transaction and returns their events.
func (w *writer) commit(entries []entry) (events []*Event, err error) {
	if !slices.ContainsFunc(entries, func(e entry) bool { return len(e.group.Events)+len(e.group.Jobs)+len(e.group.Rows) > 0 }) {
		return nil, nil
	}
	err = w.transaction(func() error {
		for _, e := range entries {
			events = append(events, e.group.Events...)
			if err := errors.Join(w.putJobs(e.group.Jobs), w.putRows(e.group.Rows)); err != nil {
				return err
			}
		}
		return w.putEvents(events)
	})
	return events, err
}

func (w *writer) putEvents(events []*Event) error {
	// Read each time, because a command that began while no master was up writes too.
	seq, horizon, err := w.last()
	for _, e := range events {
		if err != nil {
			break
		}
		seq++
		e.Seq, horizon = seq, max(horizon, e.Stamp.UnixMicro())
		err = w.exec("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", seq, e.Stamp.UnixMicro(), horizon,
			e.Tag, e.Sender, e.Age.Microseconds(), orNull(e.Cause.JID), orNull(e.Cause.Event), e.Request, e.Packed)
	}
	return err
}

func (w *writer) putJobs(jobs []*Job) error {
	for _, job := range jobs {
		err := w.exec("INSERT OR REPLACE INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", job.JID, job.Stamp.UnixMicro(),
			orNull(job.Cause.JID), orNull(job.Cause.Event), job.Closed, codec.Pack(job.Load), codec.Pack(value.ListFrom(job.Minions)))
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) putRows(rows []Row) error {
	for _, row := range rows {
		if err := w.putRow(row); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) putRow(row Row) error {
	if row.Value == nil {
		return w.exec("DELETE FROM rows WHERE bucket = ? AND key = ?", row.Bucket, row.Key)
	}
	var expires any
	if !row.Expires.IsZero() {
		expires = row.Expires.UnixMicro()
	}
	return w.exec(`INSERT INTO rows VALUES (?, ?, ?, ?, ?) ON CONFLICT (bucket, key)
		DO UPDATE SET stamp = excluded.stamp, expires = excluded.expires, value = excluded.value`,
		row.Bucket, row.Key, time.Now().UnixMicro(), expires, row.Value)
}

// orNull keeps zero values out of the indexes.
func orNull[T comparable](v T) any {
	var zero T
	if v == zero {
		return nil
	}
	return v
}
