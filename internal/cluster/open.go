// Package cluster makes several masters' stores one, through a log on NATS JetStream.
//
// Each master writes its batches to the log, and applies all that the log holds
// in the log's order. Every write names the master's last one, and JetStream
// refuses it if anything else has been written in that master's name. So one
// record from another master ends a lease, and nothing can follow it.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"brine/internal/journal"
)

// ErrApart wraps the errors that may pass: the master should close all and begin again.
var ErrApart = errors.New("this master is out of its cluster")

// unfit is an error that only the operator can mend.
type unfit struct{ error }

func unfitf(format string, args ...any) error { return unfit{fmt.Errorf(format, args...)} }

func classify(err error) error {
	if lasting, ok := errors.AsType[unfit](err); ok {
		return fmt.Errorf("cluster: %w", lasting.error)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrApart, err)
	}
	return nil
}

// Options describes a member.
type Options struct {
	Settings
	Store journal.Options
	// MasterKey is the fingerprint of the master's key, which all members share. It is empty if there is none yet.
	MasterKey string
	// Found is called on the master that begins a cluster. It returns the fingerprint of its key, and the rows to begin with.
	Found func(*journal.Journal) (masterKey string, rows []journal.Row, err error)
	Log   *slog.Logger
}

// Open connects, and returns once the store has caught up with the log. Close the member after use.
func Open(ctx context.Context, opts Options) (*Member, error) {
	m := newMember(opts)
	if err := m.open(ctx); err != nil {
		return nil, errors.Join(classify(err), m.Close())
	}
	return m, nil
}

func (m *Member) open(ctx context.Context) error {
	if err := errors.Join(removeCopies(m.opts.Store.Path), m.openStore(), m.connect()); err != nil {
		return err
	}
	if err := m.findStream(ctx); err != nil {
		return err
	}
	err := m.checkStore(ctx)
	if err == nil {
		err = m.catchUp(ctx, int64(m.stream.CachedInfo().State.LastSeq))
	}
	if !errors.Is(err, errTrimmed) {
		return err
	}
	if err := m.replaceStore(ctx); err != nil {
		return fmt.Errorf("copying the store of another master: %w", err)
	}
	info, err := m.stream.Info(ctx)
	if err != nil {
		return err
	}
	return m.catchUp(ctx, int64(info.State.LastSeq))
}

func (m *Member) openStore() (err error) {
	if m.Store, err = journal.Open(m.opts.Store); err == nil {
		m.mark, err = readBookmark(m.Store)
	}
	if err != nil {
		return unfit{err}
	}
	m.view.Store(new(m.mark.View))
	return nil
}

func (m *Member) connect() error {
	opts, err := m.opts.connectOptions()
	if err != nil {
		return unfit{err}
	}
	opts.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) {
		m.opts.Log.Warn("NATS reports a fault", "err", err)
	}
	if m.stream.conn, err = opts.Connect(); err != nil {
		return err
	}
	m.stream.api, err = jetstream.New(m.stream.conn)
	return err
}

func (m *Member) findStream(ctx context.Context) (err error) {
	asking, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if m.stream.Stream, err = m.stream.api.Stream(asking, m.opts.Name); errors.Is(err, jetstream.ErrStreamNotFound) {
		err = m.found(ctx)
	}
	if err != nil {
		return fmt.Errorf("opening the stream %s: %w", m.opts.Name, err)
	}
	if group := m.stream.CachedInfo().Cluster; group != nil && group.Leader == "" {
		return errors.New("the stream has no leader")
	}
	return nil
}

// found makes the log, beginning where this store stands. The store is marked
// first, so that there is never a log that no store belongs to.
func (m *Member) found(ctx context.Context) (err error) {
	if m.mark.Cluster == "" {
		var rows []journal.Row
		if m.opts.MasterKey, rows, err = m.opts.Found(m.Store); err != nil {
			return unfit{err}
		}
		m.mark.Cluster = rand.Text()
		if err := m.Store.Apply([]*journal.Batch{journal.NewBatch(rows)}, m.mark.row, true, m.Stored); err != nil {
			return err
		}
	} else if len(m.mark.Members) > 0 || m.mark.Checksum != 0 {
		m.opts.Log.Warn("The cluster's log is gone, and begins again from this master's store", "position", m.mark.Position)
	}
	if m.opts.MasterKey == "" {
		return errNoMasterKey
	}
	ctx, cancel := context.WithTimeout(ctx, lease)
	defer cancel()
	m.stream.Stream, err = m.stream.api.CreateStream(ctx, m.stream.config(m.mark.Cluster, m.opts.MasterKey, m.mark.Position+1))
	return err
}

var errNoMasterKey = unfitf("all members need the same key: copy master.pem and master.pub from a member's pki_dir to this one's")

// checkStore returns errTrimmed if the store needs to be replaced by a copy.
func (m *Member) checkStore(ctx context.Context) error {
	info := m.stream.CachedInfo()
	ours := m.mark.Cluster == info.Config.Metadata[clusterKey]
	switch {
	case info.Config.Metadata[clusterKey] == "" || info.Config.RePublish == nil:
		return unfitf("the stream %s belongs to another program: choose another name", m.opts.Name)
	case info.Config.Metadata[masterKeyKey] != m.opts.MasterKey:
		return errNoMasterKey
	case !ours && m.Store.Head() > 0:
		return unfitf("%s holds a history that is not this cluster's: move its directory away to join with a copy of the cluster's", m.opts.Store.Path)
	case !ours:
		return errTrimmed
	case m.mark.Position > int64(info.State.LastSeq):
		// A leader that has been cut off may answer for a while, so this is no proof.
		return fmt.Errorf("the log ends at %d and this store is at %d. %s", info.State.LastSeq, m.mark.Position, lostWrites)
	case m.mark.Position < int64(info.State.FirstSeq) || m.mark.Position == 0:
		return nil
	}
	last, err := m.stream.get(ctx, m.mark.Position)
	if err == nil && checksum(last) != m.mark.Checksum {
		return unfitf("record %d of the log is not the one that this store applied. %s", m.mark.Position, lostWrites)
	}
	return err
}

const lostWrites = "If NATS has lost writes, stop all masters, delete the stream and start first the one whose store is to be kept"

func checksum(data []byte) int64 { return int64(crc32.ChecksumIEEE(data)) }
