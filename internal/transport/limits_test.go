package transport

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"

	"brine/internal/codec"
	"brine/internal/pki"
	"brine/internal/value"
)

func TestAKeyRemovedByHandCannotReadTheNextBroadcast(t *testing.T) {
	r := newRig(t)
	session, _ := r.join("gone", true)
	_, jids := r.join("stays", true)
	known := session.(*stockSession).keys.Load().shared.KeyString()
	session.Close()
	must(t, r.keys.Delete(pki.Accepted, "gone"))
	r.publish("1", false)
	receive(t, jids)
	r.broadcast.keyMu.Lock()
	defer r.broadcast.keyMu.Unlock()
	if r.broadcast.shared.KeyString() == known {
		t.Error("the job was sealed with the old key")
	}
}

func TestAStrangersEndlessMessageGivesWayToAMinions(t *testing.T) {
	r := newRig(t)
	session, _ := r.join("web1", true)
	const room = 1<<20 - freeBytes
	must(t, r.budget.Acquire(t.Context(), budgetSize-room))
	stranger, err := (&Dialer{cfg: r.dialer("x", true).cfg}).connect(t.Context(), r.Addr().String(), zmq4.Req)
	must(t, err)
	defer stranger.close(net.ErrClosed)
	stranger.send(append(appendHeader(nil, 0, MaxMessage), make([]byte, 512<<10)...))
	for r.budget.TryAcquire(1) {
		r.budget.Release(1)
		time.Sleep(time.Millisecond)
	}
	_, err = session.Request(t.Context(), "echo", value.DictOf("large", value.Bytes(make([]byte, 100<<10))))
	must(t, err)
}

func TestAMinionPastItsBudgetIsCutOffAlone(t *testing.T) {
	r := newRig(t)
	greedy, _ := r.join("greedy", false)
	other, _ := r.join("other", false)
	spent := newBudget(time.Millisecond, nil)
	must(t, spent.Acquire(t.Context(), budgetSize-1<<20))
	greedy.Close()
	r.mu.Lock()
	r.peers["greedy"] = &peer{budget: spent}
	r.mu.Unlock()
	greedy, _ = r.join("greedy", false)
	send := func(session Session, size int) error {
		_, err := session.Request(t.Context(), "echo", value.DictOf("large", value.Bytes(make([]byte, size))))
		return err
	}
	must(t, send(greedy, 512<<10))
	if send(greedy, 2<<20) == nil {
		t.Error("a request past the budget was read")
	}
	must(t, send(other, 2<<20))
	must(t, spent.Acquire(t.Context(), 1<<20)) // what it held comes back
}

func TestSubscribersAreLimited(t *testing.T) {
	b := &broadcaster{server: &Server{}, subscribers: map[*conn]bool{}}
	for range maxSubscribers {
		must(t, b.subscribe(new(conn), false))
	}
	if b.subscribe(new(conn), false) == nil {
		t.Error("one more was taken")
	}
}

func TestAStrangersValuesCountAsMemory(t *testing.T) {
	r := newRig(t)
	must(t, r.budget.Acquire(t.Context(), budgetSize-1<<20))
	load := value.DictOf("cmd", "ping", "padding", value.ListFrom(make([]any, 10_000)))
	if reply := r.ask(codec.Pack(value.DictOf("enc", "clear", "version", 3, "load", load))); reply != "bad load" {
		t.Errorf("got %.60s", value.Repr(reply))
	}
}

func TestAMinionsSurplusConnectionsCountAsStrangers(t *testing.T) {
	conns := newConnSet()
	for range maxOwned + 2 {
		c := new(conn)
		conns.add(c)
		conns.trustFor("web1", c)
	}
	if conns.strangers.Len() != 2 {
		t.Errorf("%d strangers", conns.strangers.Len())
	}
}

// playback is a peer that sends fixed bytes and takes anything.
type playback struct {
	net.Conn
	sent io.Reader
}

func (p playback) Read(b []byte) (int, error)     { return p.sent.Read(b) }
func (playback) Write(b []byte) (int, error)      { return len(b), nil }
func (playback) Close() error                     { return nil }
func (playback) SetDeadline(time.Time) error      { return nil }
func (playback) SetReadDeadline(time.Time) error  { return nil }
func (playback) SetWriteDeadline(time.Time) error { return nil }

func FuzzConnection(f *testing.F) {
	v, _ := loadVectors(f)
	ready := slices.Concat(v.ZMTP["greeting_hex"], v.ZMTP["ready_req_hex"])
	f.Add(slices.Concat([]byte(ready), appendFrame(nil, flagCommand, []byte(commandPing+"\x00\x01x")), requestFrames([]byte("payload"))))
	f.Fuzz(func(t *testing.T, stream []byte) {
		c := newConn(playback{sent: bytes.NewReader(stream)}, MaxMessage)
		err := c.handshake(zmq4.Router)
		for messages := 0; err == nil; messages++ {
			if _, err = c.next(); messages > len(stream) || errors.Is(err, errNoBudget) {
				t.Fatal("more came out than went in")
			}
		}
	})
}
