package minion

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/proto"
	"brine/internal/spool"
	"brine/internal/transport"
	"brine/internal/unixsock"
	"brine/internal/value"
)

// The call socket serves salt-call. A connection carries one question and its answer, in msgpack.
const (
	// opMasters asks which masters the daemon serves.
	opMasters = "masters"
	// opRequest passes a command to the master.
	opRequest = "request"
	// opSend spools an event and waits for the master; opPost only spools an event or a return.
	opSend = "send"
	opPost = "post"
	// opCall runs a function in the daemon.
	opCall = "call"
)

type question struct {
	Op string `salt:"op"`
	// Name is the command or the function.
	Name string      `salt:"name"`
	Load *value.Dict `salt:"load,omitempty"`
	Args []any       `salt:"args"`
	// Session is the asker's. A job whose command leads it is the cause of the asker's events.
	Session int `salt:"session"`
}

type answer struct {
	Value any    `salt:"value"`
	Error string `salt:"error,omitempty"`
}

func readMessage(source io.Reader, message any) error {
	packed, err := codec.NewStream(source, transport.MaxMessage).Next()
	if err != nil {
		return err
	}
	v, err := codec.Unpack(packed)
	if err != nil {
		return err
	}
	return bind.Into(v, message)
}

func (m *Minion) serveCalls(ctx context.Context, listener *unixsock.Listener) error {
	listener.Serve(ctx, func(c *net.UnixConn) {
		var q question
		if readMessage(c, &q) != nil {
			return
		}
		var a answer
		var err error
		if a.Value, err = m.answer(ctx, q); err != nil {
			a.Error = err.Error()
		}
		_, _ = c.Write(codec.Pack(bind.From(a))) // salt-call may have gone
	})
	return nil
}

func (m *Minion) answer(ctx context.Context, q question) (any, error) {
	switch {
	case q.Op == opCall:
		result, err := m.call(ctx, q.Name, q.Args, q.Load)
		return result.Value, err
	case len(m.masters) == 0:
		return nil, errors.New("the running minion has no master")
	case q.Op == opMasters:
		return describeMasters(m.cfg), nil
	case q.Op == opRequest:
		return m.masters.Request(ctx, q.Name, q.Load.Copy())
	case q.Op == opSend:
		return m.masters.Send(ctx, m.jobs.behind(q.Session), q.Load)
	case q.Op == opPost && q.Load.Text("cmd") == proto.CmdReturn:
		// As an Event it is refused when the spool is full: salt-call must not hang for its record.
		_, err := m.masters.of(ctx).spool.Add(ctx, spool.Event, "", codec.Pack(q.Load))
		return nil, err
	case q.Op == opPost:
		_, err := m.masters.add(ctx, spool.Event, m.jobs.behind(q.Session), q.Load)
		return nil, err
	}
	return nil, fmt.Errorf("the running minion does not know %q: restart it", q.Op)
}
