package master

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"brine/internal/codec"
	"brine/internal/journal"
	"brine/internal/transport"
	"brine/internal/value"
)

// A Python minion that hears no reply sends the same load again under a new
// nonce. A load that names its job or its time is known by that alone. Any
// other may well be meant twice, so it counts as resent only if the first reply is in doubt.
const (
	// resendAfter is just under the least time that a Python minion waits for a reply.
	resendAfter = 4 * time.Second
	// resendWindow is how long a request is remembered, and recentLimit how many of each minion.
	resendWindow = 2 * time.Minute
	recentLimit  = 64
	// lastMoment is how long before the master's end a reply may not have left.
	lastMoment = 100 * time.Millisecond

	uniqueBit   = 1
	stateBucket = "master"
	stoppedKey  = "stopped"
)

// request is a Python minion's recent request. Its sender's lock guards it.
type request struct {
	identity int64
	// sent is when it left the minion, by the master's clock, and answered is zero until the reply.
	sent, answered time.Time
	// waited is how long this master has had it in hand. No jump of a clock moves that.
	waited time.Duration
}

// identify hashes what stays the same when a load is resent.
func identify(load *value.Dict) int64 {
	stable := load.Copy()
	stable.Delete("ts")
	sum := sha256.Sum256(codec.Pack(stable))
	identity := int64(binary.BigEndian.Uint64(sum[:])) &^ uniqueBit
	if load.Has("_stamp") || load.Dict("data").Has("__pub_jid") {
		identity |= uniqueBit
	}
	return identity
}

// receiveOnce stores a request, unless it is a resend.
func (m *Master) receiveOnce(ctx context.Context, r transport.Request, current *request) error {
	in := &intake{Master: m, id: r.ID}
	err := in.commit(ctx, func(from *sender) (func(), error) {
		return func() { from.remember(current) }, in.takeUnlessResent(from, r, current)
	})
	if err == nil {
		from := m.sender(r.ID)
		from.mu.Lock()
		defer from.mu.Unlock()
		current.answered = time.Now()
	}
	return err
}

func (in *intake) takeUnlessResent(from *sender, r transport.Request, current *request) error {
	if current.sent = from.sentAt(r.Load, time.Now()); current.repeats(from.latest(current.identity)) {
		return nil
	}
	in.request = current.identity
	return in.take(r.Cmd, r.Load)
}

// sentAt places a request's ts on the master's clock, by the least delay that its sender's requests have shown.
func (s *sender) sentAt(load *value.Dict, now time.Time) time.Time {
	ts := time.Unix(load.Int("ts"), 0)
	if delay := now.Sub(ts); s.skewUntil.Before(now) || delay <= s.skew+time.Second {
		s.skew, s.skewUntil = delay, now.Add(resendWindow)
	}
	return ts.Add(s.skew)
}

// latest is the last that was sent of the recent requests with an identity, or nil.
func (s *sender) latest(identity int64) (found *request) {
	for _, r := range s.recent {
		if r.identity == identity && (found == nil || !r.sent.Before(found.sent)) {
			found = r
		}
	}
	return found
}

// repeats reports whether r and a request that is stored already are tries of one load.
func (r *request) repeats(stored *request) bool {
	if stored == nil {
		return false
	}
	age := r.sent.Sub(stored.sent)
	inDoubt := stored.answered.IsZero() || stored.answered.Sub(stored.sent) >= resendAfter
	overtaken := age <= -resendAfter && r.waited >= resendAfter // by its own resend, through another master
	return age <= resendWindow && (r.identity&uniqueBit != 0 || overtaken || inDoubt && age >= resendAfter)
}

func (s *sender) remember(r *request) {
	for len(s.recent) == recentLimit || len(s.recent) > 0 && r.sent.Sub(s.recent[0].sent) > resendWindow {
		s.recent = slices.Delete(s.recent, 0, 1)
	}
	s.recent = append(s.recent, r)
}

// recallRequests remembers the last requests that the previous master stored.
// The master serves without them if it must.
func (m *Master) recallRequests() {
	if err := m.readRequests(); err != nil {
		m.log.Error("A Python minion's resent request may count twice", "err", err)
	}
}

func (m *Master) readRequests() error {
	const tail = 5000
	last, err := m.store.Event(m.store.Head())
	if last == nil || time.Since(last.Stamp) > resendWindow {
		return err
	}
	stopped, err := m.store.Get(stateBucket, stoppedKey)
	if err != nil {
		return err
	}
	ended := last.Stamp
	if micros, _ := stopped.(int64); micros > ended.UnixMicro() {
		ended = time.UnixMicro(micros)
	}
	for event, err := range m.store.Events(max(last.Seq-tail, 0)) {
		if err != nil {
			return err
		}
		if event.Request != 0 {
			r := &request{identity: event.Request, sent: event.Stamp}
			if ended.Sub(event.Stamp) > lastMoment {
				r.answered = event.Stamp
			}
			m.sender(event.Sender).remember(r)
		}
	}
	return nil
}

// noteStop records an orderly stop, so that the next master doubts only the replies of its last moment.
func (m *Master) noteStop() {
	g := &journal.Group{}
	g.Put(stateBucket, stoppedKey, time.Now().UnixMicro(), time.Time{})
	m.store.Post(g)
}
