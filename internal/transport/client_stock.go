package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zeromq/zmq4"

	"brine/internal/codec"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/value"
)

const (
	// stockConnections is how many requests may be open at a Python master.
	stockConnections   = 8
	defaultPublishPort = 4505
)

// stockSession speaks Salt's own protocol.
type stockSession struct {
	*lifetime
	dialer *Dialer
	// address is the one that the name gave at sign-in.
	address *net.TCPAddr
	slots   chan struct{}
	idle    chan *conn

	signingIn sync.Mutex
	keys      atomic.Pointer[admission]
}

func (d *Dialer) openStock(life *lifetime, c *conn, admitted *admission, onJob func(Session, *value.Dict)) (Session, error) {
	s := &stockSession{
		lifetime: life, dialer: d, address: c.raw.RemoteAddr().(*net.TCPAddr),
		slots: make(chan struct{}, stockConnections), idle: make(chan *conn, stockConnections),
	}
	s.keys.Store(admitted)
	s.idle <- c
	if onJob == nil {
		return s, nil
	}
	port := admitted.publishPort
	if d.cfg.PublishPort != defaultPublishPort {
		port = d.cfg.PublishPort
	}
	host, _, _ := net.SplitHostPort(s.address.String())
	sub, err := d.connect(life.ctx, net.JoinHostPort(host, strconv.Itoa(port)), zmq4.Sub)
	if err != nil {
		return nil, err
	}
	life.own(sub)
	// The empty topic also hears a master with zmq_filtering; serials weed out its copies.
	sub.send(appendFrame(nil, 0, []byte{1}))
	life.listen(sub, d.heartbeat(), func() error { return s.readJobs(sub, onJob) })
	return s, nil
}

func (s *stockSession) readJobs(sub *conn, onJob func(Session, *value.Dict)) error {
	var key string
	var serial int64
	for {
		payload, err := sub.next()
		if err != nil {
			return err
		}
		load, keys, err := s.openJob(payload)
		if err != nil {
			s.dialer.log.Error("Ignored a job", "err", err)
			continue
		}
		if keys.shared.KeyString() != key {
			key, serial = keys.shared.KeyString(), 0
		}
		if next, numbered := load.Delete("serial"); numbered {
			if n, _ := next.(int64); n > serial {
				serial = n
			} else {
				continue
			}
		}
		onJob(s, load)
	}
}

// openJob signs in again when a job is sealed with a key that is news to us.
func (s *stockSession) openJob(payload []byte) (*value.Dict, *admission, error) {
	e, err := parseEnvelope(payload)
	if err != nil || e.enc != "aes" {
		return nil, nil, errors.New("it is not encrypted")
	}
	keys := s.keys.Load()
	if signing, err := pki.ParseSigning(e.sigAlgo); s.dialer.cfg.VerifyPublishes && (err != nil || !signing.Verify(keys.master, e.sealed, e.sig)) {
		return nil, nil, errors.New("it is not signed by the master; if the master has sign_pub_messages off, turn it on")
	}
	packed, err := keys.shared.Open("", e.sealed)
	if err != nil {
		if keys, err = s.signInAgain(s.ctx, keys); err != nil {
			s.end(err)
			return nil, nil, err
		}
		if packed, err = keys.shared.Open("", e.sealed); err != nil {
			return nil, nil, err
		}
	}
	load, err := unpackDict(packed)
	return load, keys, err
}

// signInAgain replaces stale keys, unless another goroutine just has.
func (s *stockSession) signInAgain(ctx context.Context, stale *admission) (*admission, error) {
	s.signingIn.Lock()
	defer s.signingIn.Unlock()
	if current := s.keys.Load(); current != stale {
		return current, nil
	}
	c, err := s.dialer.connect(ctx, s.address.String(), zmq4.Req)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLost, err)
	}
	defer c.close(net.ErrClosed)
	fresh, err := s.dialer.signIn(ctx, c, false)
	if errors.Is(err, ErrPending) || errors.Is(err, ErrRejected) || errors.Is(err, ErrUntrusted) {
		s.end(err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLost, err)
	}
	s.keys.Store(fresh)
	return fresh, nil
}

func (s *stockSession) Request(ctx context.Context, cmd string, load *value.Dict) (any, error) {
	load.Set("cmd", cmd)
	keys := s.keys.Load()
	result, err := s.request(ctx, keys, load)
	if _, refused := errors.AsType[refusal](err); refused {
		if keys, err = s.signInAgain(ctx, keys); err != nil {
			return nil, err
		}
		result, err = s.request(ctx, keys, load)
	}
	return result, err
}

func (s *stockSession) request(ctx context.Context, keys *admission, load *value.Dict) (any, error) {
	nonce := pki.NewNonce()
	payload, err := s.seal(keys, load.Copy(), nonce)
	if err != nil {
		return nil, err
	}
	packed, err := s.exchange(ctx, payload)
	if err != nil {
		return nil, err
	}
	reply, err := codec.UnpackWire(packed)
	if err != nil {
		return nil, err
	}
	if wrapped, ok := reply.(*value.Dict); ok && load.Text("cmd") == proto.CmdPillar && wrapped.Has("key") {
		return s.openPillar(keys, wrapped, nonce)
	}
	plain, err := keys.session.Open(nonce, bytesOf(reply))
	if err != nil {
		text, _ := reply.(string)
		return nil, refusal(fmt.Sprintf("the master refused %s: %.80q", load.Text("cmd"), text))
	}
	return codec.Adopt(plain).UnpackWire()
}

func (s *stockSession) seal(keys *admission, load *value.Dict, nonce string) ([]byte, error) {
	d := s.dialer
	attribute(load, d.cfg.ID, time.Now())
	if d.cfg.SignMessages {
		// The master checks its own re-encoding, in which bytes that are UTF-8 have become text.
		received, err := codec.UnpackWire(codec.Pack(load))
		if err != nil {
			return nil, err
		}
		signature, err := d.signing.Sign(d.key.Private, codec.Pack(received))
		if err != nil {
			return nil, err
		}
		load.Set("sig", value.Bytes(signature))
	}
	load.Set("nonce", nonce)
	load.Set("tok", value.Bytes(d.token()))
	payload := codec.Pack(value.DictOf(
		"enc", "aes", "load", value.Bytes(keys.session.Seal("", codec.Pack(load))), "version", protocolVersion,
		"id", d.cfg.ID, "enc_algo", d.encryption.String(), "sig_algo", d.signing.String()))
	return payload, checkSize(payload)
}

// exchange borrows a connection for one round trip.
func (s *stockSession) exchange(ctx context.Context, payload []byte) (reply []byte, err error) {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-s.ctx.Done():
		return nil, s.lost()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	var c *conn
	select {
	case c = <-s.idle:
	default:
		if c, err = s.dialer.connect(ctx, s.address.String(), zmq4.Req); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrLost, err)
		}
		s.own(c)
	}
	if reply, err = c.roundTrip(ctx, payload, s.dialer.cfg.RequestTimeout); err != nil {
		c.disown()
		return nil, fmt.Errorf("%w: %w", ErrLost, err)
	}
	s.idle <- c
	return reply, nil
}

func (s *stockSession) openPillar(keys *admission, reply *value.Dict, nonce string) (any, error) {
	errForged := errors.New("the pillar is not signed by the master for this request")
	wrappedKey := bytesOf(reply.Get("key"))
	key, err := s.dialer.encryption.Unwrap(s.dialer.key.Private, wrappedKey)
	if err != nil {
		return nil, errForged
	}
	once, err := pki.ParseCrypticle(string(key))
	if err != nil {
		return nil, errForged
	}
	packed, _ := once.Open("", bytesOf(reply.Get("pillar")))
	signed, _ := unpackDict(packed)
	data := bytesOf(signed.Get("data"))
	if !s.dialer.signing.Verify(keys.master, data, bytesOf(signed.Get("sig"))) {
		return nil, errForged
	}
	inner, err := unpackDict(data)
	if err != nil || inner.Text("nonce") != nonce || !bytes.Equal(bytesOf(inner.Get("key")), wrappedKey) {
		return nil, errors.Join(errForged, err)
	}
	return inner.Get("pillar"), nil
}

// Deliver sends only the first entry: a Python master cannot tell a repeat, so
// the spool must record each one as it goes.
func (s *stockSession) Deliver(ctx context.Context, _ string, entries []Outgoing) (int, error) {
	load, err := unpackDict(entries[0].Load)
	if err != nil {
		s.dialer.log.Error("Dropped a spooled entry that cannot be read", "err", err)
		return 1, nil
	}
	if _, err := s.Request(ctx, load.Text("cmd"), load); err != nil {
		return 0, err
	}
	return 1, nil
}

func (s *stockSession) Acknowledge(string, bool) {}

func (s *stockSession) Brine() bool { return false }
