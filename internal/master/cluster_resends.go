package master

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"brine/internal/bind"
	"brine/internal/journal"
	"brine/internal/transport"
)

// A Python minion's resend may reach another master than its first try did, even while
// that is still being stored. So its last requests are stored too, and each takes a turn.
const (
	// turnBucket holds a number for each Python minion, which each of its requests changes.
	turnBucket = "cluster_turns"
	// requestBucket holds the last sharedRequests of them.
	requestBucket  = "cluster_requests"
	sharedRequests = 8
	// answerBucket holds when a request was answered. It needs no turn, so no later request can void it.
	answerBucket = "cluster_answers"
)

// storedRequest is a request, with its times in microseconds.
type storedRequest struct {
	Identity int64 `salt:"id"`
	Sent     int64 `salt:"sent"`
	Answered int64 `salt:"answered,omitempty"`
}

// receiveOnce is a single master's, for a sender that other masters may hear too.
func (s *membership) receiveOnce(ctx context.Context, r transport.Request, current *request) error {
	from, arrived := s.sender(r.ID), time.Now()
	from.requesting.Lock() // or its requests to this master would spoil each other's turns
	defer from.requesting.Unlock()
	err := journal.ErrConflict
	for errors.Is(err, journal.ErrConflict) {
		in := &intake{Master: s.Master, id: r.ID}
		err = in.commit(ctx, func(from *sender) (func(), error) {
			current.waited = time.Since(arrived)
			turn, err := in.takeTurn(from)
			if err == nil {
				err = in.learnAnswer(from.latest(current.identity))
			}
			if err == nil {
				err = in.takeUnlessResent(from, r, current)
			}
			putRequests(&in.group, r.ID, append(from.recent, current))
			return func() { from.turn = turn; from.remember(current) }, err
		})
	}
	if err != nil {
		return err
	}
	from.mu.Lock()
	defer from.mu.Unlock()
	if current.answered = time.Now(); current.identity&uniqueBit == 0 {
		// Until this is in the log, the other masters doubt that the reply has left.
		g := &journal.Group{}
		g.Put(answerBucket, current.key(r.ID), current.answered.UnixMicro(), current.answered.Add(resendWindow))
		s.store.Defer(g)
	}
	return nil
}

func (r *request) key(id string) string {
	return fmt.Sprintf("%s/%x/%d", id, r.identity, r.sent.UnixMicro())
}

// learnAnswer lifts the doubt about a request, or nil, that another master has answered.
func (in *intake) learnAnswer(r *request) error {
	if r == nil || !r.answered.IsZero() || r.identity&uniqueBit != 0 {
		return nil
	}
	stored, err := in.store.Get(answerBucket, r.key(in.id))
	if micros, ok := stored.(int64); ok {
		r.answered = time.UnixMicro(micros)
	}
	return err
}

// takeTurn makes the group void if another request is stored first, and learns of those that have been.
func (in *intake) takeTurn(from *sender) (turn int64, err error) {
	last, err := in.store.Get(turnBucket, in.id)
	if err == nil && last != from.turn {
		from.recent, err = in.storedRequests()
	}
	turn = rand.Int64()
	in.group.Guards = []journal.Row{unchanged(turnBucket, in.id, last)}
	in.group.Put(turnBucket, in.id, turn, time.Time{})
	return turn, err
}

func (in *intake) storedRequests() (recent []*request, err error) {
	row, err := in.store.Get(requestBucket, in.id)
	if row == nil {
		return nil, err
	}
	var stored []storedRequest
	err = bind.Into(row, &stored)
	for _, s := range stored {
		r := &request{identity: s.Identity, sent: time.UnixMicro(s.Sent)}
		if recent = append(recent, r); s.Answered != 0 {
			r.answered = time.UnixMicro(s.Answered)
		}
	}
	return recent, err
}

func putRequests(g *journal.Group, id string, recent []*request) {
	var stored []storedRequest
	for _, r := range recent[max(0, len(recent)-sharedRequests):] {
		s := storedRequest{Identity: r.identity, Sent: r.sent.UnixMicro()}
		if !r.answered.IsZero() {
			s.Answered = r.answered.UnixMicro()
		}
		stored = append(stored, s)
	}
	g.Put(requestBucket, id, bind.From(stored), time.Now().Add(resendWindow))
}
