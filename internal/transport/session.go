package transport

import (
	"crypto/rsa"
	"crypto/subtle"
	"encoding/binary"
	"maps"
	"math"
	"sync"
	"time"

	"brine/internal/pki"
)

const (
	// A generation of remembered requests ends at this count or age.
	generationSize = 16384
	generationAge  = 5 * time.Minute
)

// tokenText is what a minion signs to make its "tok".
const tokenText = "salt"

// session is what the master shares with one Python minion. It lives in memory
// only, so nothing captured before a restart can be replayed after it.
type session struct {
	credential *pki.Credential
	public     *rsa.PublicKey
	crypticle  *pki.Crypticle
	opened     time.Time

	mu                sync.Mutex
	token             []byte
	current, previous generation
	// floor is the latest ts among the requests that have been forgotten.
	floor int64
}

type generation struct {
	seen    map[uint64]struct{}
	newest  int64
	started time.Time
}

// openSession returns the same session while it lasts: salt-call and the daemon share one.
func (s *Server) openSession(credential *pki.Credential, public *rsa.PublicKey) *session {
	live := s.session(credential.ID)
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.peers[credential.ID]; known != nil {
		known.brine = false
	}
	if sess := s.sessions[credential.ID]; sess != nil && (sess == live || sess.public.Equal(public)) {
		return sess
	}
	sess := &session{credential: credential, public: public, crypticle: pki.NewCrypticle(), opened: time.Now(), floor: math.MinInt64}
	s.sessions[credential.ID] = sess
	return sess
}

// session returns id's session, if its key is still accepted.
func (s *Server) session(id string) *session {
	s.mu.RLock()
	sess := s.sessions[id]
	s.mu.RUnlock()
	if sess != nil && (s.outlived(sess.opened) || !sess.credential.Valid()) {
		s.endSession(sess)
		return nil
	}
	return sess
}

// Retain forgets the other minions than those to keep, unless they are still connected.
func (s *Server) Retain(keep func(id string) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.sessions, func(id string, _ *session) bool { return !keep(id) })
	maps.DeleteFunc(s.peers, func(id string, known *peer) bool { return known.link == nil && !keep(id) })
}

func (s *Server) outlived(made time.Time) bool {
	return s.cfg.PublishSession > 0 && time.Since(made) > s.cfg.PublishSession
}

func (s *Server) endSession(sess *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions[sess.credential.ID] == sess {
		delete(s.sessions, sess.credential.ID)
	}
}

// tokenHolds verifies tok once; it is the same in every request.
func (sess *session) tokenHolds(token []byte) bool {
	sess.mu.Lock()
	defer sess.mu.Unlock()
	if sess.token != nil && subtle.ConstantTimeCompare(sess.token, token) == 1 {
		return true
	}
	valid := pki.VerifyX931(sess.public, []byte(tokenText), token)
	if valid {
		sess.token = token
	}
	return valid
}

type freshness int

const (
	fresh freshness = iota
	replayed
	tooOld
)

// witness remembers a request by its MAC. One whose ts is as old as a
// forgotten request's cannot be told from a replay.
func (sess *session) witness(sealed []byte, ts int64) freshness {
	mac := binary.BigEndian.Uint64(sealed[len(sealed)-8:])
	sess.mu.Lock()
	defer sess.mu.Unlock()
	if len(sess.current.seen) >= generationSize || time.Since(sess.current.started) > generationAge {
		if len(sess.previous.seen) > 0 {
			sess.floor = max(sess.floor, sess.previous.newest)
		}
		sess.previous, sess.current = sess.current, generation{seen: map[uint64]struct{}{}, newest: math.MinInt64, started: time.Now()}
	}
	for _, g := range []generation{sess.current, sess.previous} {
		if _, ok := g.seen[mac]; ok {
			return replayed
		}
	}
	if ts <= sess.floor {
		return tooOld
	}
	sess.current.seen[mac] = struct{}{}
	sess.current.newest = max(sess.current.newest, ts)
	return fresh
}
