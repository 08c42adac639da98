package transport

import (
	"context"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"time"

	"brine/internal/codec"
	"brine/internal/pki"
	"brine/internal/value"
)

const (
	// A generation of remembered requests ends at this count or age.
	generationSize = 16384
	generationAge  = 5 * time.Minute
	recentEvents   = 32
	// resendDelay is just under the shortest time after which a Python minion gives up on a request.
	resendDelay = 4 * time.Second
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
	floor  int64
	events []*sentEvent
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

// sentEvent is a recent _minion_event.
type sentEvent struct {
	digest [sha256.Size]byte
	conn   uint64
	made   time.Time // by the minion's clock
	done   chan struct{}
	// Both are set before done is closed.
	answered time.Time
	err      error
}

// once runs store unless the event is a resend. A Python minion that gets no
// answer in time sends the same load on a new connection, with a new nonce and
// ts. It is known by its _stamp or, lacking one, by arriving sooner after the
// first was answered than the minion could have made a second event.
func (sess *session) once(ctx context.Context, c *conn, load *value.Dict, store func() error) error {
	content := load.Copy()
	content.Delete("ts")
	event := &sentEvent{digest: sha256.Sum256(codec.Pack(content)), conn: c.number, made: time.Unix(load.Int("ts"), 0), done: make(chan struct{})}
	arrived := time.Now()
	defer close(event.done)
	for _, earlier := range sess.twins(event) {
		select {
		case <-earlier.done:
		case <-ctx.Done():
			event.err = ctx.Err()
			return event.err
		}
		overdue := event.made.Sub(earlier.made).Abs()-max(arrived.Sub(earlier.answered), 0) >= resendDelay
		if earlier.err == nil && (overdue || load.Has("_stamp")) {
			event.answered = time.Now()
			return nil
		}
	}
	event.err = store()
	event.answered = time.Now()
	return event.err
}

// twins records event, and returns those of the same content that came on other connections.
func (sess *session) twins(event *sentEvent) (twins []*sentEvent) {
	sess.mu.Lock()
	defer sess.mu.Unlock()
	for _, earlier := range sess.events {
		if earlier.digest == event.digest && earlier.conn != event.conn {
			twins = append(twins, earlier)
		}
	}
	if len(sess.events) == recentEvents {
		sess.events = slices.Delete(sess.events, 0, 1)
	}
	sess.events = append(sess.events, event)
	return twins
}
