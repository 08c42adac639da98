package transport

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"

	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/pki"
	"brine/internal/pki/pkitest"
	"brine/internal/proto"
	"brine/internal/value"
)

const patience = 30 * time.Second

var quiet = slog.New(slog.DiscardHandler)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case item := <-from:
		return item
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// echo answers each request with its load.
type echo struct {
	batches chan proto.Batch
	release chan struct{}
}

func (h echo) Request(ctx context.Context, req Request) (any, error) {
	switch {
	case req.Cmd == "hold":
		select {
		case <-h.release:
		case <-ctx.Done():
		}
	case req.Cmd == "panic":
		panic("a fault in a handler")
	case req.Load.Has("fail"):
		return nil, errors.New("the disk is full")
	}
	return req.Load, nil
}

func (h echo) Deliver(_ context.Context, _ string, batch proto.Batch) error {
	h.batches <- batch
	return nil
}

func (echo) Clear(_ context.Context, _ string, load *value.Dict, _ bool) any { return load }
func (echo) Announce(string, *value.Dict)                                    {}
func (echo) Connected(string)                                                {}
func (echo) Disconnected(string)                                             {}
func (echo) Acknowledged(string, string, bool)                               {}

// rig is a master on loopback that accepts every key.
type rig struct {
	*Server
	echo
	t     *testing.T
	pairs map[string]*pki.Pair
}

func options(t *testing.T, pairs []any) *value.Dict {
	all := value.DictOf("root_dir", t.TempDir(), "master", "127.0.0.1", "interface", "127.0.0.1")
	all.Update(value.DictOf(pairs...))
	return all
}

func newRig(t *testing.T, settings ...any) *rig {
	cfg, err := config.LoadMaster(t.TempDir(), options(t, append([]any{"auto_accept", true, "ret_port", 0, "publish_port", 0}, settings...)))
	must(t, err)
	r := &rig{echo: echo{make(chan proto.Batch, 1), make(chan struct{})}, t: t, pairs: pkitest.Load(t, new(any))}
	must(t, r.pairs["master"].Save(cfg.PKIDir, "master", ""))
	must(t, r.pairs["minion"].Save(cfg.PKIDir, "master_sign", ""))
	r.Server, err = Listen(cfg, pki.NewDir(cfg.PKIDir), quiet)
	must(t, err)
	done := make(chan error)
	go func() { done <- r.Run(t.Context(), r.echo) }()
	t.Cleanup(func() { must(t, receive(t, done)) })
	return r
}

func (r *rig) dialer(id string, stock bool, settings ...any) *Dialer {
	cfg, err := config.LoadMinion(r.t.TempDir(), options(r.t, append(settings, "id", id)))
	must(r.t, err)
	must(r.t, r.pairs["minion"].Save(cfg.PKIDir, "minion", ""))
	d, err := NewDialer(cfg, quiet)
	must(r.t, err)
	d.Stock = stock
	return d
}

// join returns a session and the jids that come over it.
func (r *rig) join(id string, stock bool, settings ...any) (Session, <-chan string) {
	jids, before := make(chan string, 1024), r.broadcast.count()
	session, err := r.dialer(id, stock, settings...).Dial(r.t.Context(), r.Addr().String(), func(_ Session, job *value.Dict) { jids <- job.Text("jid") })
	must(r.t, err)
	r.t.Cleanup(session.Close)
	for stock && r.broadcast.count() == before {
		time.Sleep(time.Millisecond)
	}
	return session, jids
}

func (r *rig) publish(jid string, byID bool, recipients ...string) {
	must(r.t, r.Publish(value.DictOf("jid", jid), recipients, byID))
}

// ask sends bytes on a connection of its own, and decodes the reply.
func (r *rig) ask(payload []byte) any {
	c, err := (&Dialer{cfg: new(config.Minion)}).connect(r.t.Context(), r.Addr().String(), zmq4.Req)
	must(r.t, err)
	defer c.close(net.ErrClosed)
	packed, err := c.roundTrip(r.t.Context(), payload, patience)
	must(r.t, err)
	reply, err := codec.UnpackWire(packed)
	must(r.t, err)
	return reply
}

func (r *rig) expectService(session Session) {
	r.t.Helper()
	reply, err := session.Request(r.t.Context(), "echo", value.DictOf("n", 1))
	if load, _ := reply.(*value.Dict); load.Int("n") != 1 {
		r.t.Fatalf("the master answered %v, %v", reply, err)
	}
}

func bothWays(t *testing.T, test func(t *testing.T, stock bool)) {
	t.Run("channel", func(t *testing.T) { test(t, false) })
	t.Run("stock", func(t *testing.T) { test(t, true) })
}
