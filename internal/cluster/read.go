package cluster

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"brine/internal/journal"
)

const (
	// runBytes is how much of the log one transaction takes in, if that much is waiting.
	runBytes = 4 << 20
	// saveEvery is how often the bookmark is saved while the log brings nothing to store.
	saveEvery  = time.Minute
	pruneEvery = 5 * time.Second
)

// read applies the log until the term ends.
func (m *Member) read() error {
	for m.life.Err() == nil {
		run, beyond, err := m.listen()
		if err == nil {
			err = m.apply(m.life, run)
		}
		if err == nil {
			err = m.catchUp(m.life, beyond)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// listen returns the announced records that come next. If announcements were
// lost, it also returns a position up to which the log must be read.
func (m *Member) listen() (run [][]byte, beyond int64, err error) {
	written := m.written.Load()
	for size, waiting := 0, 1; waiting > 0 && size < runBytes; waiting, _, _ = m.live.Pending() {
		message, err := m.live.NextMsg(retryPause)
		if errors.Is(err, nats.ErrTimeout) || errors.Is(err, nats.ErrSlowConsumer) {
			return run, written, nil
		}
		if err != nil {
			return nil, 0, err
		}
		position, _ := strconv.ParseInt(message.Header.Get(nats.JSSequence), 10, 64)
		if next := m.mark.Position + int64(len(run)) + 1; position > next {
			return run, position, nil
		} else if position == next {
			run, size = append(run, message.Data), size+len(message.Data)
		}
	}
	return run, 0, nil
}

// catchUp reads and applies the log up to a position.
func (m *Member) catchUp(ctx context.Context, to int64) error {
	for m.mark.Position < to {
		run, err := m.stream.getRun(ctx, m.mark.Position+1, to)
		if err == nil {
			err = m.apply(ctx, run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// apply takes in the records that follow the bookmark. After an error the member is of no more use.
func (m *Member) apply(ctx context.Context, run [][]byte) error {
	if len(run) == 0 {
		return nil
	}
	// This comes first, as it may make the room that the records need.
	if time.Now().After(m.pruneAt) && !m.Store.Prune() {
		m.pruneAt = time.Now().Add(pruneEvery)
	}
	before := m.View()
	m.mark.Members, m.mark.Checksum = slices.Clone(m.mark.Members), checksum(run[len(run)-1])
	batches, own, err := m.unpack(ctx, run)
	if err == nil {
		err = m.store(batches)
	}
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.sent = slices.Delete(m.sent, 0, own)
	m.mu.Unlock()
	now := m.mark.View
	m.view.Store(&now)
	if !slices.EqualFunc(before.Members, now.Members, func(a, b Peer) bool { return a.Term == b.Term }) {
		m.endTerms(now)
		m.Changed(now)
	}
	return m.checkTerm(now)
}

// unpack advances the bookmark, and returns the batches that are not void and how many are this member's.
func (m *Member) unpack(ctx context.Context, run [][]byte) (batches []*journal.Batch, own int, err error) {
	for _, data := range run {
		r, err := decodeRecord(data)
		if err != nil {
			return nil, 0, unfitf("record %d of the log: %w", m.mark.Position+1, err)
		}
		term := m.mark.advance(r)
		if term == 0 {
			continue
		}
		if delete(m.silence, term); term == m.self.Term {
			m.chargeSilence()
		}
		if r.kind != committing || len(r.payload) == 0 {
			continue
		}
		var batch *journal.Batch
		if term == m.self.Term {
			m.mu.Lock()
			batch, own = m.sent[own], own+1
			m.mu.Unlock()
		} else if batch, err = m.assemble(ctx, r); err != nil {
			return nil, 0, err
		}
		batches = append(batches, batch)
	}
	return batches, own, nil
}

func (m *Member) assemble(ctx context.Context, last record) (*journal.Batch, error) {
	var payloads [][]byte
	for _, position := range last.parts {
		data, err := m.stream.get(ctx, position)
		if err != nil {
			return nil, err
		}
		part, err := decodeRecord(data)
		if err != nil {
			return nil, unfitf("record %d of the log: %w", position, err)
		}
		payloads = append(payloads, part.payload)
	}
	if payloads != nil {
		last.payload = slices.Concat(append(payloads, last.payload)...)
	}
	batch, err := journal.DecodeBatch(last.payload)
	if err != nil {
		return nil, unfitf("record %d of the log: %w", m.mark.Position, err)
	}
	return batch, nil
}

func (m *Member) store(batches []*journal.Batch) error {
	for _, batch := range batches {
		for _, g := range batch.Groups() {
			if err := m.Ahead(g, batch.Own()); err != nil {
				return err
			}
		}
	}
	save := time.Since(m.savedAt) > saveEvery
	if save {
		m.savedAt = time.Now()
	}
	return m.Store.Apply(batches, m.mark.row, save, m.Stored)
}

func (m *Member) checkTerm(now View) error {
	if _, current := now.Find(m.self.Term); current || m.self.Term == 0 {
		return nil
	}
	if slices.ContainsFunc(now.Members, func(p Peer) bool { return p.Name == m.self.Name }) {
		return unfitf("another master has joined as %s: give each its own member", m.self.Name)
	}
	return errFenced
}

// chargeSilence is called for each of this member's records. The others' leases run
// only while it can write, so that an outage of the log costs nobody theirs.
func (m *Member) chargeSilence() {
	now := time.Now()
	passed := min(now.Sub(*m.heard.Swap(&now)), 2*heartbeat)
	for _, peer := range m.mark.Members {
		if peer.Term == m.self.Term {
			continue
		}
		if m.silence[peer.Term] += passed; m.silence[peer.Term] < lease {
			continue
		}
		m.silence[peer.Term] -= 2 * heartbeat // until the next try
		m.work.Go(func() {
			if m.stream.expel(m.life, peer) == nil {
				m.opts.Log.Warn("A master has gone silent, and is out of the cluster", "member", peer.Name)
			}
		})
	}
}
