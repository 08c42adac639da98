package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"brine/internal/bind"
	"brine/internal/value"
)

const tokenFormat = 1

// TokenStore keeps each token's record under its hash.
type TokenStore interface {
	// Get returns nil for an unknown key.
	Get(key string) (any, error)
	Put(ctx context.Context, key string, record any, expires time.Time) error
	Delete(ctx context.Context, key string) error
}

type tokenRecord struct {
	Format int `salt:"format"`
	Session
}

func keyOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Issue makes a token for a session that came by password. A wish for its lifetime counts if the user may choose.
func (s *Service) Issue(ctx context.Context, session Session, wish time.Duration) (Session, error) {
	if session.Token != "" || session.Eauth == "" { // or a token could renew itself for ever
		return Session{}, &Refusal{Unauthenticated, "A token needs eauth, username and password."}
	}
	lifetime := s.cfg.TokenExpire
	choosers, _ := s.cfg.TokenExpireOverride.(*value.Dict)
	if wish > 0 && (s.cfg.TokenExpireOverride == true || choosers.List(session.Eauth).Contains(session.Name)) {
		lifetime = wish
	}
	session.Start = float64(time.Now().UnixMicro()) / 1e6
	session.Expire = session.Start + lifetime.Seconds()
	record := tokenRecord{tokenFormat, session}
	if !s.cfg.KeepACLInToken {
		record.Perms = nil
	}
	var secret [32]byte
	_, _ = rand.Read(secret[:]) // never fails
	session.Token = hex.EncodeToString(secret[:])
	return session, s.tokens.Put(ctx, keyOf(session.Token), bind.From(record), session.ExpiresAt())
}

// Resume returns the session of a token that has not expired or been revoked.
func (s *Service) Resume(token string) (Session, error) {
	stored, err := s.tokens.Get(keyOf(token))
	if err != nil {
		return Session{}, err
	}
	var record tokenRecord
	valid := stored != nil && bind.Into(stored, &record) == nil && record.Format == tokenFormat &&
		time.Now().Before(record.ExpiresAt()) && s.methods[record.Eauth] != nil
	kept := s.cfg.KeepACLInToken && record.Perms != nil
	if !valid || !kept && !s.permit(&record.Session) {
		return Session{}, &Refusal{Unauthenticated, `Authentication failure of type "token" occurred.`}
	}
	record.Token = token
	return record.Session, nil
}

// Revoke ends a token, and reports whether there was one.
func (s *Service) Revoke(ctx context.Context, token string) (bool, error) {
	if stored, err := s.tokens.Get(keyOf(token)); stored == nil {
		return false, err
	}
	return true, s.tokens.Delete(ctx, keyOf(token))
}
