package transport

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/value"
)

// identity is the master's own keys.
type identity struct {
	*pki.Pair
	// vouchers holds pub_sig for each algorithm; it is empty without master_sign_pubkey.
	vouchers map[pki.Signing]string
}

func loadIdentity(cfg *config.Master) (*identity, error) {
	pair, err := pki.LoadOrCreate(cfg.PKIDir, "master", cfg.KeySize, cfg.KeyPass)
	if err != nil || !cfg.MasterSignPubkey {
		return &identity{Pair: pair}, err
	}
	vouch, err := voucher(cfg, pair.Public)
	if err != nil {
		return nil, err
	}
	id := &identity{Pair: pair, vouchers: map[pki.Signing]string{}}
	for _, algorithm := range pki.Signings() {
		if id.vouchers[algorithm], err = vouch(algorithm); err != nil {
			return nil, err
		}
	}
	return id, nil
}

func voucher(cfg *config.Master, public string) (func(pki.Signing) (string, error), error) {
	if !cfg.UsePubkeySignature {
		signer, err := pki.LoadOrCreate(cfg.PKIDir, cfg.MasterSignKeyName, cfg.KeySize, cfg.SigningKeyPass)
		return func(algorithm pki.Signing) (string, error) { return pki.SignPublic(signer, algorithm, public) }, err
	}
	stored, err := os.ReadFile(filepath.Join(cfg.PKIDir, cfg.PubkeySignature))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: make it with salt-key --gen-signature", err)
	}
	return func(pki.Signing) (string, error) { return strings.TrimSpace(string(stored)), nil }, err
}

// signInRequest is the load of _auth.
type signInRequest struct {
	Cmd        string      `salt:"cmd"`
	ID         string      `salt:"id"`
	Nonce      string      `salt:"nonce"`
	Encryption string      `salt:"enc_algo"`
	Signing    string      `salt:"sig_algo"`
	Public     string      `salt:"pub"`
	Token      any         `salt:"token,omitempty"`
	Grains     *value.Dict `salt:"autosign_grains,omitempty"`
	Extension  int         `salt:"brine,omitempty"`
}

// grant is the right to turn a connection into a channel.
type grant struct {
	credential *pki.Credential
	key        []byte
}

// signIn returns the packed reply, and a grant if a Brine minion was let in.
func (s *Server) signIn(ctx context.Context, c *conn, load *value.Dict) ([]byte, *grant, error) {
	var req signInRequest
	if err := bind.Into(load, &req); err != nil || req.Nonce == "" || len(req.Nonce) > 64 || len(req.Public) > pki.MaxKeyText {
		return nil, nil, errBadLoad
	}
	signing, err := pki.ParseSigning(req.Signing)
	if err != nil {
		return clearReply(value.DictOf("ret", "bad sig algo")), nil, nil
	}
	encryption, err := pki.ParseEncryption(req.Encryption)
	if err != nil {
		return clearReply(value.DictOf("ret", "bad enc algo")), nil, nil
	}
	select {
	case s.rsaSlots <- struct{}{}:
		defer func() { <-s.rsaSlots }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	runtime.Gosched() // a slot passes from one sign-in straight to the next, ahead of all other work
	// In a storm, signatures for those who tired of waiting would keep out those who still wait.
	if c.hungUp() {
		return nil, nil, errBadLoad
	}
	inner, granted, err := s.decide(req, encryption)
	if err != nil {
		return nil, nil, fmt.Errorf("sign-in of %q: %w", req.ID, err)
	}
	if vouched, ok := s.identity.vouchers[signing]; ok && inner.Has("pub_key") {
		inner.Set("pub_sig", vouched)
	}
	inner.Set("nonce", req.Nonce)
	packed := codec.Pack(inner)
	signature, err := signing.Sign(s.identity.Private, packed)
	return codec.Pack(value.DictOf("enc", "clear", "load", value.Bytes(packed), "sig", value.Bytes(signature))), granted, err
}

func clearReply(load *value.Dict) []byte {
	return codec.Pack(value.DictOf("enc", "clear", "load", load))
}

// decide returns the inner map of the reply. In it "ret" is true for "wait" and false for "go away".
func (s *Server) decide(req signInRequest, encryption pki.Encryption) (*value.Dict, *grant, error) {
	if s.isFull(req.ID) {
		s.announceSignIn(req, proto.ActFull)
		return value.DictOf("ret", "full"), nil, nil
	}
	act, credential, err := s.gate.Admit(req.ID, req.Public, req.Grains)
	if errors.Is(err, pki.ErrInvalid) {
		s.log.Warn("Refused a sign-in", "err", err)
		return value.DictOf("ret", false), nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	s.announceSignIn(req, act)
	if credential == nil {
		return value.DictOf("ret", act == proto.ActPend || act == proto.ActFull), nil, nil
	}
	public, err := pki.ParsePublic(req.Public)
	if err != nil {
		return nil, nil, err
	}
	inner := value.DictOf("enc", "pub", "pub_key", s.identity.Public)
	var failed error
	wrap := func(field string, secret []byte) {
		wrapped, err := encryption.Wrap(public, secret)
		inner.Set(field, value.Bytes(wrapped))
		failed = errors.Join(failed, err)
	}
	if req.Extension >= extensionVersion {
		granted := &grant{credential: credential, key: pki.Random(channelKeySize)}
		inner.Update(value.DictOf(extension, extensionVersion, "id", req.ID))
		if s.Cluster != "" {
			inner.Set("cluster", s.Cluster)
		}
		wrap("channel", granted.key)
		return inner, granted, failed
	}
	shared, signature := s.broadcast.sharedKey(credential)
	inner.Update(value.DictOf("publish_port", s.broadcast.port(), "sig", value.Bytes(signature)))
	wrap("aes", []byte(shared))
	wrap("session", []byte(s.openSession(credential, public).crypticle.KeyString()))
	if req.Token != nil {
		// Only what has the form of a token is echoed: this must not decrypt other things for a minion.
		if token, err := encryption.Unwrap(s.identity.Private, bytesOf(req.Token)); err == nil && len(token) == len(shared) {
			wrap("token", token)
		}
	}
	return inner, nil, failed
}

func (s *Server) announceSignIn(req signInRequest, act string) {
	if act == proto.ActDenied {
		s.log.Error("A sign-in offered another key than the one on file", "minion", req.ID)
	}
	if s.cfg.AuthEvents {
		auth := proto.Auth{Result: act == proto.ActAccept || act == proto.ActPend, Act: act, ID: req.ID, Pub: req.Public}
		s.handler.Announce(proto.TagAuth, bind.Dict(auth))
	}
}

func (s *Server) isFull(id string) bool {
	if s.cfg.MaxMinions <= 0 || pki.CheckID(id) != nil || s.IsConnected(id) || s.session(id) != nil {
		return false
	}
	return len(s.Connected())+s.broadcast.count() >= s.cfg.MaxMinions
}
