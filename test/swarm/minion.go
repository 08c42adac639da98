package swarm

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/target"
	"brine/internal/transport"
	"brine/internal/value"
)

const (
	// maxBatch entries go to a Brine master at once.
	maxBatch = 512
	// A minion knows a repeat among its last rememberedJobs jobs, at the least.
	rememberedJobs = 10_000
)

// Minion is one simulated minion.
type Minion struct {
	ID string
	// Index is its place in Swarm.Minions.
	Index int

	swarm  *Swarm
	uplink *transport.Uplink
	pillar atomic.Pointer[value.Dict]
	grains *value.Dict
	// spool names the outbox to the master, which then knows what is sent twice.
	spool string
	wake  chan struct{}

	mu            sync.Mutex
	outbox        []queued
	seq           int64
	recent, older map[string]bool
}

type queued struct {
	transport.Outgoing
	added time.Time
}

func newMinion(s *Swarm, index int, id string, uplink *transport.Uplink) *Minion {
	return &Minion{
		ID: id, Index: index, swarm: s, uplink: uplink, grains: grainsOf(id, index),
		spool: pki.NewNonce(), wake: make(chan struct{}, 1), recent: map[string]bool{},
	}
}

// Fire queues an event as event.send makes it: a listener finds data under "data".
// It is sent, and sent again, until a master acknowledges it.
func (m *Minion) Fire(tag string, data *value.Dict) { m.queue(proto.EventLoad(m.ID, tag, data), "") }

// Request sends any command, and waits for a session and for the answer.
func (m *Minion) Request(ctx context.Context, cmd string, load *value.Dict) (any, error) {
	return m.uplink.Request(ctx, cmd, load)
}

// Pillar is nil until the first sign-in has fetched it.
func (m *Minion) Pillar() *value.Dict { return m.pillar.Load() }

// Unsent is how many events and returns no master has acknowledged.
func (m *Minion) Unsent() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.outbox)
}

func (m *Minion) run() {
	err := m.uplink.Run(m.swarm.life, transport.Watcher{Job: m.receive, Serve: m.serve, Unreachable: func() {}})
	if err != nil {
		m.swarm.opts.Log.Error("A minion gave up", "minion", m.ID, "err", err)
	}
}

func (m *Minion) serve(_ string, session transport.Session) {
	err := m.greet(session)
	if err == nil {
		m.swarm.SignIns.Add(1)
		m.swarm.ready.Add(1)
		defer m.swarm.ready.Add(-1)
	}
	for err == nil {
		err = m.deliver(session)
	}
	m.swarm.opts.Log.Debug("A session ended", "minion", m.ID, "err", err)
}

// greet asks for the pillar once, as a real minion does, and later reports only its grains.
func (m *Minion) greet(session transport.Session) error {
	ctx := session.Context()
	switch {
	case m.Pillar() == nil:
		answer, err := session.Request(ctx, proto.CmdPillar, value.DictOf("grains", m.grains, "saltenv", nil, "pillarenv", nil,
			"pillar_override", value.NewDict(0), "extra_minion_data", value.NewDict(0), "ver", "2"))
		pillar, ok := answer.(*value.Dict)
		if !ok {
			return fmt.Errorf("the pillar is %s: %w", value.Repr(answer), err)
		}
		m.pillar.Store(value.Freeze(pillar))
	case session.Brine():
		if _, err := session.Request(ctx, proto.CmdGrains, value.DictOf("grains", m.grains)); err != nil {
			return err
		}
	}
	for _, tag := range []string{proto.TagLegacyStart, proto.StartTag(m.ID)} {
		text := fmt.Sprintf("Minion %s started at %s", m.ID, time.Now().Format(time.ANSIC))
		if _, err := session.Request(ctx, proto.CmdEvent, proto.EventLoad(m.ID, tag, text)); err != nil {
			return err
		}
	}
	return nil
}

func (m *Minion) queue(load *value.Dict, cause string) {
	entry := queued{transport.Outgoing{Cause: cause, Load: codec.Pack(load)}, time.Now()}
	m.mu.Lock()
	m.seq++
	entry.Seq = m.seq
	m.outbox = append(m.outbox, entry)
	m.mu.Unlock()
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// deliver sends the front of the outbox, or waits for it to have one.
func (m *Minion) deliver(session transport.Session) error {
	limit := 1
	if session.Brine() {
		limit = maxBatch
	}
	m.mu.Lock()
	batch := make([]transport.Outgoing, min(limit, len(m.outbox)))
	for i := range batch {
		batch[i] = m.outbox[i].Outgoing
		batch[i].Age = time.Since(m.outbox[i].added)
	}
	m.mu.Unlock()
	ctx := session.Context()
	if len(batch) == 0 {
		select {
		case <-m.wake:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	done, err := session.Deliver(ctx, m.spool, batch)
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.outbox[:done])
	m.outbox = m.outbox[done:]
	return err
}

func (m *Minion) receive(session transport.Session, load *value.Dict) {
	jid := load.Text("jid")
	if !m.matches(load) {
		session.Acknowledge(jid, false)
		return
	}
	if m.repeats(jid) {
		m.swarm.Repeats.Add(1)
		session.Acknowledge(jid, true)
		return
	}
	var job proto.Job
	if err := bind.Into(load, &job); err != nil {
		m.swarm.opts.Log.Error("Ignored a malformed job", "minion", m.ID, "err", err)
		return
	}
	m.queue(bind.Dict(proto.Return{
		Cmd: proto.CmdReturn, ID: m.ID, JID: jid, Fun: job.Fun, FunArgs: job.Arg.Copy(), User: job.User,
		Value: m.answer(job), Retcode: 0, Success: true,
	}), jid)
	m.swarm.Jobs.Add(1)
}

func (m *Minion) answer(job proto.Job) any {
	switch {
	case job.Fun == "saltutil.find_job":
		return value.NewDict(0)
	case m.swarm.opts.Answer != nil:
		return m.swarm.opts.Answer(m, job)
	}
	return true
}

func (m *Minion) matches(load *value.Dict) bool {
	parsed, err := target.Parse(load.Get("tgt"), load.Text("tgt_type"), target.Options{Delimiter: load.Text("delimiter")})
	return err == nil && parsed.Match(target.Facts{ID: m.ID, Grains: m.grains, Pillar: m.Pillar()}) == target.Yes
}

func (m *Minion) repeats(jid string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.recent[jid] || m.older[jid] {
		return true
	}
	if len(m.recent) == rememberedJobs {
		m.older, m.recent = m.recent, map[string]bool{}
	}
	m.recent[jid] = true
	return false
}
