package spool

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"brine/internal/host/atomicfile"
)

const (
	// slack is how much spent data the file may hold beyond as much as is live.
	slack = 2 << 20
	// restartGap spans more entries than can have been sent but lost from the disk in a power cut.
	restartGap = 1 << 38
)

// Open reads the spool at path, or starts one. limit bounds the bytes that wait.
// A damaged file gives its sound records, and is kept as path.damaged.
func Open(path string, limit int64, log *slog.Logger) (*Spool, error) {
	s := &Spool{path: path, limit: limit, log: log, running: map[string][]byte{}, returned: map[string]struct{}{}}
	if err := s.replay(); err != nil {
		return nil, errors.Join(fmt.Errorf("reading the spool %s: %w", path, err), s.file.Close())
	}
	if s.id == "" {
		s.id = rand.Text()
	}
	// The clock carries the numbers past those of a copy restored from a backup.
	s.seq = max(s.seq+restartGap, time.Now().UnixNano())
	s.inherited = s.seq
	s.returnUnfinished()
	s.compact()
	return s, nil
}

func (s *Spool) replay() (err error) {
	if s.file, err = os.OpenFile(s.path, os.O_RDWR, 0); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	in := bufio.NewReader(s.file)
	header, _ := in.Peek(len(fileHeader))
	if text := string(header); len(text) == len(fileHeader) && strings.HasPrefix(text, fileMagic) && text[len(fileMagic)] > fileVersion {
		return errors.New("a newer version of Brine wrote it")
	}
	_, _ = in.Discard(len(header))
	s.end = int64(len(header))
	gaps, err := s.replayRecords(in, info.Size())
	if gaps > 0 {
		s.dropped += gaps
		aside := s.path + ".damaged"
		_ = os.Remove(aside)
		s.log.Error("The spool is damaged, and what it held in those places is not sent", "places", gaps, "copy", aside, "err", os.Link(s.path, aside))
	}
	return err
}

// replayRecords applies each sound record, and counts the damaged stretches between them.
func (s *Spool) replayRecords(in *bufio.Reader, size int64) (gaps int64, _ error) {
	for sound := true; s.end < size; {
		r, consumed, err := readRecord(in, size-s.end, s.salt())
		s.end += consumed
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF):
			s.log.Warn("The spool's last record was cut short", "path", s.path, "bytes", size-s.end)
			return gaps, nil
		case errors.Is(err, errDamaged):
			if sound {
				gaps++
			}
		case err != nil:
			return gaps, err
		default:
			s.apply(r)
		}
		sound = err == nil
	}
	return gaps, nil
}

// salt is zero until the origin has been read.
func (s *Spool) salt() uint32 { return crc32.ChecksumIEEE([]byte(s.id)) }

func (s *Spool) apply(r record) {
	s.seq = max(s.seq, r.seq)
	switch r.kind {
	case kindOrigin:
		s.id = r.name
	case kindStarted:
		s.running[r.name] = r.payload
	case kindFinished:
		s.remember(r.name)
	case kindDelivered:
		s.deliverThrough(r.seq)
	case kindDropped:
		s.beacons, s.dropped = s.release(s.beacons, r.seq), r.number
	default:
		size := int64(len(r.payload))
		if Class(r.kind) == Return && r.name != "" {
			s.running[r.name] = nil // a rewrite leaves out the start of a job that has returned
		}
		s.push(slot{Entry: Entry{Seq: r.seq, Added: time.Unix(0, r.number), Cause: r.name}, class: Class(r.kind), offset: s.end - size, size: size})
	}
}

// write reports whether the record is in the file. After one failure nothing
// more is appended until a rewrite has succeeded.
func (s *Spool) write(r record) bool {
	s.writes++
	if s.diskErr != nil {
		return false
	}
	if err := s.writeAtEnd(r); err != nil {
		s.fail(err)
		return false
	}
	s.end += r.size()
	return true
}

// writeAtEnd joins a short record into one write, and does not copy a long one.
func (s *Spool) writeAtEnd(r record) error {
	if r.size() < batchBytes {
		_, err := s.file.WriteAt(r.append(make([]byte, 0, r.size()), s.salt()), s.end)
		return err
	}
	out := io.NewOffsetWriter(s.file, s.end)
	_, err := (&net.Buffers{r.appendHead(nil, s.salt()), r.payload}).WriteTo(out)
	return err
}

func (s *Spool) fail(err error) {
	if s.diskErr == nil {
		s.log.Error("The spool cannot be written; events and returns wait in memory", "path", s.path, "err", err)
	}
	s.diskErr, s.failed = err, time.Now()
}

func (s *Spool) load(entry *slot) ([]byte, error) {
	if entry.Load != nil {
		return entry.Load, nil
	}
	load := make([]byte, entry.size)
	_, err := s.file.ReadAt(load, entry.offset)
	return load, err
}

// Sync waits until all that was added is on the disk.
func (s *Spool) Sync() error {
	s.mu.Lock()
	wanted := s.writes
	s.mu.Unlock()
	s.compactIfSpent()
	if _, err := os.Lstat(s.path); errors.Is(err, fs.ErrNotExist) { // someone has cleared the cache directory
		s.compact()
	}
	s.syncing.Lock()
	defer s.syncing.Unlock()
	if s.synced >= wanted {
		return nil
	}
	s.mu.Lock()
	file, writes, err := s.file, s.writes, s.diskErr
	s.mu.Unlock()
	if err == nil {
		err = syscall.Fdatasync(int(file.Fd()))
	}
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.diskErr == nil {
			s.fail(err)
		}
		return fmt.Errorf("writing the spool: %w", err)
	}
	s.synced = writes
	return nil
}

// compactIfSpent also retries, now and then, a disk that has failed.
func (s *Spool) compactIfSpent() {
	s.mu.Lock()
	due := s.end > s.base+2*s.weight+slack
	if s.diskErr != nil {
		due = !s.closed && time.Since(s.failed) > time.Second
	}
	s.mu.Unlock()
	if due {
		s.compact()
	}
}

func (s *Spool) compact() {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	if err := s.rewrite(); err != nil {
		s.fail(err)
		return
	}
	s.synced, s.diskErr = s.writes, nil
}

// rewrite replaces the file with one that holds only what is live.
func (s *Spool) rewrite() error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	fresh, err := atomicfile.Create(s.path, atomicfile.Options{Perm: 0o600})
	if err != nil {
		return err
	}
	defer fresh.Discard()
	head := record{kind: kindOrigin, seq: s.seq, name: s.id}.append([]byte(fileHeader), 0)
	head = record{kind: kindDropped, number: s.dropped}.append(head, s.salt())
	for _, jid := range s.finished {
		head = record{kind: kindFinished, name: jid}.append(head, s.salt())
	}
	for jid, note := range s.running {
		head = record{kind: kindStarted, name: jid, payload: note}.append(head, s.salt())
	}
	out := bufio.NewWriter(fresh)
	_, _ = out.Write(head) // Flush reports a failure
	for entry := range s.pending {
		load, err := s.load(entry)
		if err != nil {
			return err
		}
		_, _ = out.Write(entry.record(load).appendHead(out.AvailableBuffer(), s.salt()))
		if _, err := out.Write(load); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if err := fresh.Commit(); err != nil {
		return err
	}
	return s.adopt(int64(len(head)))
}

// adopt switches to the rewritten file, whose entries start at base.
func (s *Spool) adopt(base int64) error {
	file, err := os.OpenFile(s.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	_ = s.file.Close() // nothing in it is needed now, and at first there is none
	s.file, s.base, s.end = file, base, base
	for entry := range s.pending {
		s.end += entry.record(nil).size() + entry.size
		entry.offset, entry.Load = s.end-entry.size, nil
	}
	return nil
}

// Close syncs and closes the file.
func (s *Spool) Close() error {
	err := s.Sync()
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed, s.diskErr = true, fs.ErrClosed
	_ = s.file.Close() // Sync has told of any loss
	return err
}
