package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"

	"brine/internal/bind"
	"brine/internal/codec"
)

// errorHeader carries a failure in place of an answer.
const errorHeader = "Brine-Error"

// term lasts as long as another member's does.
type term struct {
	context.Context
	end context.CancelFunc
}

func (m *Member) termOf(number int64) context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	known, ok := m.terms[number]
	if !ok {
		known.Context, known.end = context.WithCancel(m.life)
		m.terms[number] = known
	}
	if m.View().Ended(number) {
		known.end()
	}
	return known
}

func (m *Member) endTerms(now View) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for number, known := range m.terms {
		if now.Ended(number) {
			known.end()
			delete(m.terms, number)
		}
	}
}

// Question is something that one member can ask another, outside of the log. Both Q and A are bound by their salt tags.
type Question[Q, A any] string

func (q Question[Q, A]) subject(m *Member, to Peer) string {
	return m.opts.subject("ask." + strconv.FormatInt(to.Term, 10) + "." + string(q))
}

// Answer has a member that has joined answer the question, each time in a goroutine of its own.
func (q Question[Q, A]) Answer(m *Member, answer func(context.Context, Q) (A, error)) error {
	_, err := m.stream.conn.Subscribe(q.subject(m, m.self), func(request *nats.Msg) {
		go func() {
			defer func() {
				if problem := recover(); problem != nil {
					respond(request, nil, fmt.Errorf("internal error: %v", problem))
				}
			}()
			var reply A
			asked, err := unpack[Q](request.Data)
			if err == nil {
				reply, err = answer(m.life, asked)
			}
			respond(request, codec.Pack(bind.From(reply)), err)
		}()
	})
	return classify(err)
}

// Ask puts the question once. It fails when the other's term ends, or if either message is above NATS's max_payload.
func (q Question[Q, A]) Ask(ctx context.Context, m *Member, to Peer, asked Q) (A, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.termOf(to.Term), cancel)()
	reply, err := m.request(ctx, q.subject(m, to), codec.Pack(bind.From(asked)))
	if err != nil {
		return *new(A), fmt.Errorf("asking %s: %w", to.Name, err)
	}
	return unpack[A](reply)
}

func unpack[T any](packed []byte) (T, error) {
	var into T
	decoded, err := codec.Unpack(packed)
	if err == nil {
		err = bind.Into(decoded, &into)
	}
	return into, err
}

func (m *Member) request(ctx context.Context, subject string, data []byte) ([]byte, error) {
	reply, err := m.stream.conn.RequestWithContext(ctx, subject, data)
	if err != nil {
		return nil, err
	}
	if reply.Header.Get(errorHeader) != "" {
		return nil, errors.New(string(reply.Data))
	}
	return reply.Data, nil
}

func respond(request *nats.Msg, data []byte, err error) {
	if err == nil {
		err = request.Respond(data)
	}
	if err != nil {
		// If this fails too, the asker's time runs out.
		_ = request.RespondMsg(&nats.Msg{Header: nats.Header{errorHeader: {"1"}}, Data: []byte(err.Error())})
	}
}
