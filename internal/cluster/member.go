package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"brine/internal/host/clock"
	"brine/internal/journal"
	"brine/internal/proto"
)

// Member is a master's place in a cluster, for one term.
type Member struct {
	Store *journal.Journal
	// Ahead hears each group just before the store takes it, and Stored just after, unless
	// it was void. Changed hears of other members. Set them before Join. None may wait for a commit.
	Ahead   func(g *journal.Group, own bool) error
	Stored  func(g *journal.Group, own bool)
	Changed func(View)

	opts   Options
	stream stream
	id     string
	self   Peer
	view   atomic.Pointer[View]
	// life ends with the term, and its cause says why.
	life context.Context
	end  context.CancelCauseFunc
	// written is the position of this member's last record, and heard when one was last applied.
	written atomic.Int64
	heard   atomic.Pointer[time.Time]
	work    sync.WaitGroup

	// The reader's own.
	live    *nats.Subscription
	mark    bookmark
	savedAt time.Time
	pruneAt time.Time
	silence map[int64]time.Duration

	mu sync.Mutex
	// sent are this member's batches that the reader has not applied yet.
	sent []*journal.Batch
	// terms ends the requests to a member when its term does.
	terms map[int64]term
}

func newMember(opts Options) *Member {
	m := &Member{
		opts: opts, silence: map[int64]time.Duration{}, terms: map[int64]term{},
		Ahead: func(*journal.Group, bool) error { return nil }, Stored: func(*journal.Group, bool) {}, Changed: func(View) {},
	}
	m.stream.Settings = &m.opts.Settings
	m.life, m.end = context.WithCancelCause(context.Background())
	return m
}

// Self is this member, once it has joined.
func (m *Member) Self() Peer { return m.self }

// ID is the cluster's, which no other has.
func (m *Member) ID() string { return m.id }

// View is the cluster as of all that the store has applied.
func (m *Member) View() View { return *m.view.Load() }

// Done is closed when the term has ended.
func (m *Member) Done() <-chan struct{} { return m.life.Done() }

// Close releases the connection and the store, after Run has returned.
func (m *Member) Close() error {
	m.end(errLeft)
	if m.stream.conn != nil {
		m.stream.conn.Close()
	}
	if m.work.Wait(); m.Store == nil {
		return nil
	}
	return m.Store.Close()
}

// Join begins a term. Run must follow at once, to keep the lease.
func (m *Member) Join(ctx context.Context) error { return classify(m.join(ctx)) }

func (m *Member) join(ctx context.Context) (err error) {
	if m.live, err = m.stream.conn.SubscribeSync(m.stream.CachedInfo().Config.RePublish.Destination); err != nil {
		return err
	}
	last, _, err := m.stream.lastOf(ctx, m.opts.Member)
	if err != nil {
		return err
	}
	// The random text tells this record from that of another master with the same name.
	position, err := m.stream.append(ctx, record{kind: joining, member: m.opts.Member, previous: last, payload: []byte(rand.Text())})
	if err == nil {
		err = m.catchUp(ctx, position)
	}
	if err != nil {
		return err
	}
	m.self, _ = m.View().Find(position)
	m.id = m.mark.Cluster
	m.written.Store(position)
	m.heard.Store(new(time.Now()))
	if m.self.Lane >= proto.JIDLanes {
		_ = m.append(record{kind: leaving}) // failing that, it is listed until its lease runs out
		return unfitf("a cluster has at most %d masters", proto.JIDLanes)
	}
	_, err = m.stream.conn.QueueSubscribe(m.opts.subject(copySubject), copySubject, m.offerCopy)
	return err
}

var errLeft = errors.New("this master has left the cluster")

// Run takes the place of the store's. When ctx ends, it commits what is queued
// and leaves. It returns an error as soon as it knows that the term is over.
func (m *Member) Run(ctx context.Context) error {
	var running sync.WaitGroup
	running.Go(func() { m.end(m.read()) })
	running.Go(func() { m.end(m.watch()) })
	defer context.AfterFunc(ctx, func() { time.AfterFunc(attemptTimeout, func() { m.end(errLeft) }) })()
	if err := m.write(ctx); err != nil {
		// The reader may know more: who has taken the lease away.
		_ = clock.Sleep(m.life, heartbeat)
		m.end(err)
	}
	running.Wait()
	if last := m.Store.Take(true); last != nil {
		m.sent = append(m.sent, last)
	}
	for _, batch := range m.sent {
		m.Store.Abandon(batch)
	}
	if ctx.Err() != nil {
		return nil
	}
	return classify(context.Cause(m.life))
}

// watch ends a term that is surely or probably lost, so that minions go elsewhere.
func (m *Member) watch() error {
	for reached := time.Now(); clock.Sleep(m.life, retryPause) == nil; {
		if m.stream.conn.IsConnected() {
			reached = time.Now()
		}
		if time.Since(reached) > lease {
			return fmt.Errorf("no NATS server has answered for %v", lease)
		}
		if time.Since(*m.heard.Load()) > patience {
			return fmt.Errorf("nothing that it wrote has been committed for %v", patience)
		}
	}
	return nil
}

// write keeps one record under way. What is queued meanwhile goes in the next.
func (m *Member) write(ctx context.Context) error {
	beat := time.NewTimer(0)
	defer beat.Stop()
	for {
		batch, due := (*journal.Batch)(nil), false
		select {
		case <-m.life.Done():
			return nil
		case <-ctx.Done():
			if err := m.send(m.Store.Take(true)); err != nil {
				return err
			}
			return m.append(record{kind: leaving})
		case <-m.Store.Wanted():
		case <-beat.C:
			due = true
		}
		if batch = m.Store.Take(false); batch == nil && !due {
			continue
		}
		if err := m.send(batch); err != nil {
			return err
		}
		beat.Reset(heartbeat)
	}
}

// send only renews the lease if batch is nil.
func (m *Member) send(batch *journal.Batch) error {
	last := record{kind: committing}
	if batch != nil {
		last.payload = batch.Encode()
		m.mu.Lock()
		m.sent = append(m.sent, batch)
		m.mu.Unlock()
	}
	for size := m.stream.partSize(); len(last.payload) > size; last.payload = last.payload[size:] {
		if err := m.append(record{kind: continuing, payload: last.payload[:size]}); err != nil {
			return err
		}
		last.parts = append(last.parts, m.written.Load())
	}
	return m.append(last)
}

func (m *Member) append(r record) error {
	r.member, r.previous = m.self.Name, m.written.Load()
	position, err := m.stream.append(m.life, r)
	if err == nil {
		m.written.Store(position)
	}
	return err
}
