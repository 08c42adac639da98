package transport

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/go-zeromq/zmq4"

	"brine/internal/codec"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/value"
)

// serveRequests answers one request at a time, as ZeroMQ's REQ sockets expect.
func (s *Server) serveRequests(ctx context.Context, c *conn) error {
	if err := c.handshake(zmq4.Router); err != nil {
		return err
	}
	for {
		// A connection may rest for ever between requests, but not within one.
		c.idle = 0
		if err := c.raw.SetReadDeadline(time.Time{}); err != nil {
			return err
		}
		if _, err := c.in.Peek(1); err != nil {
			return err
		}
		c.idle = stallTimeout
		payload, err := c.next()
		if err != nil {
			return err
		}
		reply, granted, err := s.answer(ctx, c, payload)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			reply = s.refuse(c, err)
		}
		c.send(requestFrames(reply))
		c.release()
		if granted != nil && err == nil {
			// A new goroutine sheds the stack that RSA grew.
			s.attend(c, func() error { return s.serveChannel(ctx, c, granted) })
			return errHandedOver
		}
	}
}

func (s *Server) refuse(c *conn, err error) []byte {
	answer, expected := errors.AsType[refusal](err)
	if expected {
		s.log.Debug("Refused a request", "peer", c.raw.RemoteAddr(), "err", err)
	} else {
		s.log.Error("A request failed", "peer", c.raw.RemoteAddr(), "err", err)
		answer = errException
	}
	return codec.Pack(string(answer))
}

func (s *Server) answer(ctx context.Context, c *conn, payload []byte) ([]byte, *grant, error) {
	// Decoded, a byte can take a hundred. A sign-in's few values are free.
	const valueSize, freeValues = 128, 64
	if len(payload) <= maxClear {
		if err := c.hold(valueSize * (codec.CountValues(payload) - freeValues)); err != nil {
			return nil, nil, errBadLoad
		}
	}
	e, err := parseEnvelope(payload)
	switch {
	case err != nil || e.version < protocolVersion:
		return nil, nil, errBadLoad
	case e.enc == "aes":
		reply, err := s.answerSealed(ctx, c, e)
		return reply, nil, err
	case e.enc != "clear":
		return nil, nil, errBadLoad
	case e.clear == nil:
		return nil, nil, errNotADict
	case e.clear.Text("cmd") == proto.CmdAuth:
		return s.signIn(ctx, c, e.clear)
	}
	return codec.Pack(s.handler.Clear(ctx, e.clear.Text("cmd"), e.clear, isLocal(c.raw))), nil, nil
}

func isLocal(conn net.Conn) bool {
	near, _ := conn.LocalAddr().(*net.TCPAddr)
	far, _ := conn.RemoteAddr().(*net.TCPAddr)
	return near != nil && far != nil && (far.IP.IsLoopback() || far.IP.Equal(near.IP))
}

func (s *Server) answerSealed(ctx context.Context, c *conn, e envelope) ([]byte, error) {
	sess, load, err := s.authenticate(e)
	if err != nil {
		return nil, err
	}
	s.conns.trustFor(e.id, c)
	nonce := load.Text("nonce")
	load.Delete("nonce")
	load.Delete("tok")
	req := Request{ID: e.id, Cmd: load.Text("cmd"), Load: load}
	var result any = false
	if s.signatureHolds(sess, e, req) {
		result, err = s.request(ctx, req)
	}
	switch {
	case err != nil && (req.Cmd == proto.CmdEvent || req.Cmd == proto.CmdReturn || req.Cmd == proto.CmdPillar):
		return nil, err // any sealed answer would count as an acknowledgement
	case err != nil:
		s.log.Error("A request failed", "minion", req.ID, "cmd", req.Cmd, "err", err)
		result = ""
	case req.Cmd == proto.CmdPillar:
		return s.sealPillar(sess, e, nonce, result)
	}
	return codec.Pack(value.Bytes(sess.crypticle.Seal(nonce, codec.Pack(result)))), nil
}

// authenticate is the one place where a Python minion's request gets its sender.
func (s *Server) authenticate(e envelope) (*session, *value.Dict, error) {
	sess := s.session(e.id)
	if sess == nil {
		return nil, nil, errBadLoad
	}
	packed, err := sess.crypticle.Open("", e.sealed)
	if err != nil {
		return nil, nil, errBadLoad
	}
	load, err := unpackDict(packed)
	if err != nil {
		return nil, nil, errNotADict
	}
	made, stamped := load.Get("ts").(int64)
	if !stamped || load.Text("id") != e.id || !sess.tokenHolds(bytesOf(load.Get("tok"))) {
		return nil, nil, errBadLoad
	}
	if s.cfg.RequestTTL > 0 && time.Since(time.Unix(made, 0)) > s.cfg.RequestTTL {
		s.log.Warn("Refused a request older than request_server_ttl", "minion", e.id)
		return nil, nil, errBadLoad
	}
	switch sess.witness(e.sealed, made) {
	case tooOld:
		// Either a replay or a clock that went back. A new key tells them apart:
		// only the true minion can sign in and seal the request again.
		s.endSession(sess)
		return nil, nil, errBadLoad
	case replayed:
		s.log.Warn("Refused a replayed request", "minion", e.id)
		return nil, nil, errBadLoad
	}
	return sess, load, nil
}

// signatureHolds applies the options for minion_sign_messages, and takes sig out of the load.
func (s *Server) signatureHolds(sess *session, e envelope, req Request) bool {
	signature, signed := req.Load.Delete("sig")
	if req.Cmd != proto.CmdReturn || !signed && !s.cfg.RequireSigned {
		return true
	}
	signing, err := pki.ParseSigning(e.sigAlgo)
	if signed && err == nil && signing.Verify(sess.public, codec.Pack(req.Load), bytesOf(signature)) {
		return true
	}
	s.log.Warn("A return is not properly signed", "minion", req.ID, "dropped", s.cfg.DropBadlySigned)
	return !s.cfg.DropBadlySigned
}

// sealPillar encrypts to the minion's RSA key, and signs.
func (s *Server) sealPillar(sess *session, e envelope, nonce string, pillar any) ([]byte, error) {
	encryption, err := pki.ParseEncryption(e.encAlgo)
	if err != nil {
		return nil, errBadLoad
	}
	signing, err := pki.ParseSigning(e.sigAlgo)
	if err != nil {
		return nil, errBadLoad
	}
	once := pki.NewCrypticle()
	key, err := encryption.Wrap(sess.public, []byte(once.KeyString()))
	if err != nil {
		return nil, err
	}
	data := codec.Pack(value.DictOf("key", value.Bytes(key), "pillar", pillar, "nonce", nonce))
	signature, err := signing.Sign(s.identity.Private, data)
	sealed := once.Seal("", codec.Pack(value.DictOf("data", value.Bytes(data), "sig", value.Bytes(signature))))
	return codec.Pack(value.DictOf("key", value.Bytes(key), "pillar", value.Bytes(sealed))), err
}
