package transport

import (
	"context"
	"fmt"
	"sync"

	"brine/internal/codec"
	"brine/internal/value"
)

// channelSession is a minion's end of a channel.
type channelSession struct {
	*lifetime
	channel *channel
	cluster string
	// slots leaves room under maxInFlight for acknowledgements.
	slots chan struct{}

	mu      sync.Mutex
	number  uint32
	waiting map[uint32]chan message
}

func (d *Dialer) openChannel(life *lifetime, c *conn, admitted *admission, onJob func(Session, *value.Dict)) (Session, error) {
	ch, err := newChannel(c, admitted.channelKey, minionSide)
	if err != nil {
		return nil, err
	}
	s := &channelSession{lifetime: life, channel: ch, slots: make(chan struct{}, maxInFlight/2), waiting: map[uint32]chan message{}}
	every := d.heartbeat()
	if s.cluster = admitted.cluster; s.cluster != "" {
		every = min(every, clusterHeartbeat)
	}
	life.listen(c, every, func() error { return s.read(onJob) })
	ctx, cancel := context.WithTimeout(life.ctx, d.cfg.AuthTimeout)
	defer cancel()
	_, err = s.call(ctx, kindHello, codec.Pack(value.DictOf("jobs", onJob != nil)))
	return s, err
}

func (s *channelSession) read(onJob func(Session, *value.Dict)) error {
	for {
		m, err := s.channel.receive()
		if err != nil {
			return err
		}
		if m.kind == kindJob {
			if load, err := unpackDict(m.body); err == nil && onJob != nil {
				onJob(s, load)
			}
			continue
		}
		s.mu.Lock()
		waiter := s.waiting[m.number]
		delete(s.waiting, m.number)
		s.mu.Unlock()
		if waiter != nil {
			waiter <- m
			<-s.slots
		}
	}
}

// call needs no time limit of its own: heartbeats end the session if the master is gone.
func (s *channelSession) call(ctx context.Context, k kind, body []byte) (any, error) {
	if err := checkSize(body); err != nil {
		return nil, err
	}
	select {
	case s.slots <- struct{}{}:
	case <-s.ctx.Done():
		return nil, s.lost()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	reply := make(chan message, 1)
	s.mu.Lock()
	s.number++
	number := s.number
	s.waiting[number] = reply
	s.mu.Unlock()
	s.channel.sendMessage(message{kind: k, number: number, body: body})
	var m message
	select {
	case m = <-reply:
	case <-s.ctx.Done():
		if len(reply) == 0 {
			return nil, s.lost()
		}
		m = <-reply
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	result, err := codec.Adopt(m.body).UnpackWire()
	if m.kind != kindReply {
		return nil, fmt.Errorf("the master could not answer: %s", value.Str(result))
	}
	return result, err
}

func (s *channelSession) Request(ctx context.Context, cmd string, load *value.Dict) (any, error) {
	load.Set("cmd", cmd)
	return s.call(ctx, kindRequest, codec.Pack(load))
}

func (s *channelSession) Deliver(ctx context.Context, spool string, entries []Outgoing) (int, error) {
	if _, err := s.call(ctx, kindDeliver, packBatch(spool, entries)); err != nil {
		return 0, err
	}
	return len(entries), nil
}

func (s *channelSession) Acknowledge(jid string, matched bool) {
	s.channel.postMessage(message{kind: kindAck, body: codec.Pack(value.DictOf("jid", jid, "matched", matched))})
}

func (s *channelSession) Brine() bool { return true }
