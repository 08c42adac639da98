package transport

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"brine/internal/codec"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/value"
)

var (
	errRevoked  = errors.New("the minion's key is no longer accepted")
	errReplaced = errors.New("the minion has connected again")
)

// peer is a Brine minion that has connected since the master started.
type peer struct {
	// delivering orders the batches of an old connection and its successor.
	delivering sync.Mutex
	budget     *budget
	// The rest is under Server.mu.
	link *minionLink
	// brine is cleared when a Python program signs in under the id.
	brine bool
}

// minionLink is the master's end of a channel.
type minionLink struct {
	*channel
	credential *pki.Credential
	peer       *peer
	inFlight   chan struct{}
}

func (s *Server) serveChannel(ctx context.Context, c *conn, granted *grant) error {
	ch, err := newChannel(c, granted.key, masterSide)
	if err != nil {
		return err
	}
	c.limit, c.idle = maxSmallFrame, missedHeartbeats*heartbeatInterval
	hello, err := ch.receive()
	if err != nil {
		return err
	}
	if hello.kind != kindHello {
		return errors.New("a channel did not begin with hello")
	}
	link := &minionLink{channel: ch, credential: granted.credential, inFlight: make(chan struct{}, maxInFlight)}
	options, _ := unpackDict(hello.body)
	takesJobs := value.Truth(options.Get("jobs"))
	s.attach(link, takesJobs)
	if c.limit, c.budget = MaxMessage, link.peer.budget; takesJobs {
		s.conns.trust(c)
	} else {
		s.conns.trustFor(link.credential.ID, c)
	}
	defer func() {
		if s.detach(link) && ctx.Err() == nil {
			s.handler.Disconnected(link.credential.ID)
		}
	}()
	link.sendMessage(message{kind: kindReply, number: hello.number, body: codec.Pack(nil)})
	if takesJobs {
		s.work.Go(func() { s.handler.Connected(link.credential.ID) })
	}
	for {
		m, err := ch.receive()
		if err != nil {
			return err
		}
		if !link.credential.Valid() {
			return errRevoked
		}
		s.dispatch(ctx, link, m)
	}
}

// dispatch has a message answered. It waits only while the minion has too much under way.
func (s *Server) dispatch(ctx context.Context, link *minionLink, m message) {
	link.inFlight <- struct{}{}
	held := link.held.Swap(0)
	answer := func() {
		s.answerMessage(ctx, link, m)
		link.peer.budget.give(held)
		<-link.inFlight
	}
	if m.kind != kindDeliver {
		s.work.Go(answer)
		return
	}
	carry := func() {
		s.porters.run(func() {
			defer link.peer.delivering.Unlock()
			answer()
		})
	}
	if link.peer.delivering.TryLock() {
		carry()
		return
	}
	s.work.Go(func() {
		link.peer.delivering.Lock()
		carry()
	})
}

func (s *Server) attach(link *minionLink, takesJobs bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := link.credential.ID
	if s.peers[id] == nil {
		s.peers[id] = &peer{budget: newBudget(stallTimeout, nil)}
	}
	link.peer = s.peers[id]
	if !takesJobs {
		return
	}
	if old := link.peer.link; old != nil {
		s.log.Info("A minion connected again before its old connection ended", "minion", id, "old", old.raw.RemoteAddr(), "new", link.raw.RemoteAddr())
		old.close(errReplaced)
	}
	link.peer.link, link.peer.brine = link, true
}

// detach reports whether link was the one that took the minion's jobs.
func (s *Server) detach(link *minionLink) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := link.peer.link == link
	if current {
		link.peer.link = nil
	}
	return current
}

func (s *Server) answerMessage(ctx context.Context, link *minionLink, m message) {
	var body []byte
	err := s.guarded(func() error {
		result, err := s.handleMessage(ctx, link, m)
		body = codec.Pack(result)
		return errors.Join(err, checkSize(body))
	})
	send := link.sendMessage
	if m.kind == kindDeliver { // a minion that does not read must not hold a porter
		send = link.postMessage
	}
	switch {
	case m.kind == kindAck || ctx.Err() != nil:
	case err != nil:
		// The cause may quote the master's files, so it stays in the master's log.
		s.log.Error("A request failed", "minion", link.credential.ID, "err", err)
		send(message{kind: kindFailure, number: m.number, body: codec.Pack("see the master's log")})
	default:
		send(message{kind: kindReply, number: m.number, body: body})
	}
}

func (s *Server) handleMessage(ctx context.Context, link *minionLink, m message) (any, error) {
	id := link.credential.ID
	if m.kind == kindDeliver {
		return nil, s.deliver(ctx, link, m.body)
	}
	load, err := unpackDict(m.body)
	switch {
	case err != nil:
		return nil, err
	case m.kind == kindRequest:
		attribute(load, id, time.Now())
		return s.request(ctx, Request{ID: id, Cmd: load.Text("cmd"), Load: load, Brine: true})
	case m.kind == kindAck && proto.ValidJID(load.Text("jid")):
		s.handler.Acknowledged(id, load.Text("jid"), value.Truth(load.Get("matched")))
		return nil, nil
	}
	return nil, fmt.Errorf("unknown message of kind %d", m.kind)
}

func (s *Server) deliver(ctx context.Context, link *minionLink, body []byte) error {
	batch, skipped, err := unpackBatch(link.credential.ID, body)
	if skipped > 0 {
		s.log.Error("Dropped spooled entries that cannot be read", "minion", link.credential.ID, "count", skipped)
	}
	if err != nil || len(batch.Entries) == 0 {
		return err
	}
	return s.handler.Deliver(ctx, link.credential.ID, batch)
}

// longTarget is the size in bytes past which a Brine minion is sent only its own part of a target.
const longTarget = 1024

// Publish sends a job. Each Brine minion among the recipients gets it directly.
// It is broadcast as well unless no Python minion can be concerned, which is
// sure only when the target depends on ids alone. load is not changed.
func (s *Server) Publish(load *value.Dict, recipients []string, byID bool) error {
	job := message{kind: kindJob, body: codec.Pack(load)}
	if err := checkSize(job.body); err != nil {
		return err
	}
	stock := !byID
	// With the whole of a long list in every copy, the cost would grow with the square of the fleet.
	narrow := byID && len(codec.Pack(load.Get("tgt"))) > longTarget
	for _, id := range recipients {
		if narrow {
			job.body = codec.Pack(proto.Narrowed(load, id))
		}
		if sent, brine := s.sendJob(id, job); !sent && !brine {
			stock = true
		}
	}
	if stock {
		s.broadcast.publish(load)
	}
	return nil
}

// Send gives a job to one Brine minion, and reports whether it is connected.
func (s *Server) Send(id string, load *value.Dict) bool {
	job := message{kind: kindJob, body: codec.Pack(load)}
	if checkSize(job.body) != nil {
		return false
	}
	sent, _ := s.sendJob(id, job)
	return sent
}

func (s *Server) sendJob(id string, job message) (sent, brine bool) {
	link, brine := s.linkOf(id)
	if link != nil {
		link.postMessage(job)
	}
	return link != nil, brine
}

// linkOf returns id's channel, if it has one and its key is still accepted.
func (s *Server) linkOf(id string) (link *minionLink, brine bool) {
	if link, brine = s.anyLinkOf(id); link != nil && !link.credential.Valid() {
		link.close(errRevoked)
		return nil, brine
	}
	return link, brine
}

func (s *Server) anyLinkOf(id string) (link *minionLink, brine bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if known := s.peers[id]; known != nil {
		return known.link, known.brine
	}
	return nil, false
}

// IsConnected reports whether id is a Brine minion that can take a job now.
func (s *Server) IsConnected(id string) bool {
	link, _ := s.linkOf(id)
	return link != nil
}

// IsLinked is IsConnected without the look at the key's file, which sending a job takes anyway.
func (s *Server) IsLinked(id string) bool {
	link, _ := s.anyLinkOf(id)
	return link != nil
}

// AddrOf returns the address from which a Brine minion is connected.
func (s *Server) AddrOf(id string) (netip.Addr, bool) {
	link, _ := s.linkOf(id)
	if link == nil {
		return netip.Addr{}, false
	}
	peer, err := netip.ParseAddrPort(link.raw.RemoteAddr().String())
	return peer.Addr().Unmap(), err == nil
}

// Connected returns the Brine minions that can take a job now, sorted.
func (s *Server) Connected() []string {
	s.mu.RLock()
	ids := make([]string, 0, len(s.peers))
	for id, known := range s.peers {
		if known.link != nil {
			ids = append(ids, id)
		}
	}
	s.mu.RUnlock()
	ids = slices.DeleteFunc(ids, func(id string) bool { return !s.IsConnected(id) })
	slices.Sort(ids)
	return ids
}
