package journal

import (
	"errors"
	"time"
)

// pruneChunk is the most rows of a table that one step removes, so that commits are not held up.
const pruneChunk = 1000

// prune takes one step of retention and reports whether another is due.
func (j *Journal) prune() (more bool) {
	err := j.writer.transaction(func() error {
		aged, agedErr := j.pruneByAge(j.clock.now(max(j.opts.EventAge, j.opts.JobAge)))
		full, fullErr := j.pruneBySize()
		more = aged || full
		return errors.Join(agedErr, fullErr, j.shares.save(j.writer))
	})
	if err != nil {
		j.opts.Log.Error("Could not remove old records from the store", "err", err)
	}
	return more && err == nil
}

// The last event always stays, because it carries the sequence on.
const (
	pruneEvents = `DELETE FROM events WHERE seq <= (SELECT max(seq) FROM (SELECT seq FROM events ORDER BY seq LIMIT ?2))
		AND seq < (SELECT max(seq) FROM events) AND horizon < ?1`
	pruneJobs        = "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs ORDER BY id LIMIT ?2) AND stamp < ?1"
	pruneExpiredRows = "DELETE FROM rows WHERE rowid IN (SELECT rowid FROM rows WHERE expires < ?1 LIMIT ?2)"
	pruneOldRows     = `DELETE FROM rows WHERE stamp < ?1
		AND rowid IN (SELECT rowid FROM rows WHERE expires IS NOT NULL ORDER BY expires LIMIT ?2)`
	oldestEvent = "SELECT horizon FROM events ORDER BY seq LIMIT 1"
	bytesInUse  = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)

func (j *Journal) pruneByAge(now time.Time) (more bool, err error) {
	remove := func(query string, before time.Time) {
		n, removeErr := j.writer.change(query, before.UnixMicro(), pruneChunk)
		more, err = more || n == pruneChunk, errors.Join(err, removeErr)
	}
	if j.opts.EventAge > 0 {
		remove(pruneEvents, now.Add(-j.opts.EventAge))
	}
	if j.opts.JobAge > 0 {
		remove(pruneJobs, now.Add(-j.opts.JobAge))
	}
	remove(pruneExpiredRows, now)
	return more, err
}

// pruneBySize takes room from the senders that are past their share. Failing those, it removes the
// oldest events, with the jobs and expiring rows of their time.
// It looks again after every few, since one event can be huge.
func (j *Journal) pruneBySize() (more bool, err error) {
	const step, anyTime = 20, int64(1<<63 - 1)
	if j.opts.MaxSize == 0 {
		return false, nil
	}
	for budget := 4 * pruneChunk; budget > 0; budget -= step {
		var used, oldest int64
		if err := j.writer.scan(bytesInUse, &used); err != nil || used <= j.opts.MaxSize {
			return false, err
		}
		if sender, found := j.shares.greediest(); found {
			if err := j.shares.reclaim(j.writer, sender); err != nil {
				return false, err
			}
			budget -= reclaimChunk
			continue
		}
		removed, err := j.writer.change(pruneEvents, anyTime, min(step, max(1, j.stored()/step)))
		if err = errors.Join(err, j.writer.scan(oldestEvent, &oldest)); err != nil || removed == 0 {
			return false, err
		}
		if err := errors.Join(j.writer.exec(pruneJobs, oldest, 2*step), j.writer.exec(pruneOldRows, oldest, 2*step)); err != nil {
			return false, err
		}
	}
	return true, nil
}

// stored is how many events the store holds, up to 400, or zero if it cannot be read.
func (j *Journal) stored() (n int64) {
	_ = j.writer.scan("SELECT count(*) FROM (SELECT 1 FROM events LIMIT 400)", &n)
	return n
}
