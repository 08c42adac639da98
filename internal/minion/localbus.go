package minion

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"brine/internal/codec"
	"brine/internal/eventsock"
	"brine/internal/proto"
	"brine/internal/spool"
	"brine/internal/unixsock"
	"brine/internal/value"
)

// listenerQueue events may wait for one reader of the local bus; then it is cut off.
const listenerQueue = 1024

type localEvent struct {
	tag  string
	data []byte
}

// localBus is the minion's own event bus, for programs on the same machine.
type localBus struct {
	mu        sync.Mutex
	listeners map[chan localEvent]struct{}
}

func (b *localBus) publish(tag string, data *value.Dict) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.listeners) == 0 {
		return
	}
	if !data.Has("_stamp") {
		data = data.Copy()
		data.Set("_stamp", proto.Stamp(time.Now()))
	}
	event := localEvent{tag, codec.Pack(data)}
	for listener := range b.listeners {
		select {
		case listener <- event:
		default:
			delete(b.listeners, listener)
			close(listener)
		}
	}
}

// subscribe returns a queue of events, which is closed if it overflows.
func (b *localBus) subscribe(size int) chan localEvent {
	queue := make(chan localEvent, size)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.listeners == nil {
		b.listeners = map[chan localEvent]struct{}{}
	}
	b.listeners[queue] = struct{}{}
	return queue
}

func (b *localBus) feed(ctx context.Context, out *eventsock.Writer) error {
	queue := b.subscribe(listenerQueue)
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.listeners, queue)
	}()
	for {
		select {
		case <-ctx.Done():
			return nil
		case event, open := <-queue:
			if !open {
				return errors.New("a listener on the minion's bus does not keep up")
			}
			if err := errors.Join(out.Write(event.tag, event.data), out.Flush()); err != nil {
				return err
			}
		}
	}
}

// listen opens the local sockets, and returns what serves them.
func (m *Minion) listen() ([]func(context.Context) error, error) {
	if err := os.MkdirAll(m.cfg.SockDir, 0o755); err != nil {
		return nil, err
	}
	socket := func(role string) string { return proto.MinionSocket(m.cfg.SockDir, m.cfg.ID, role) }
	calls, err := unixsock.Listen(socket("call"), 0o600)
	if err != nil {
		return nil, err
	}
	events, err := eventsock.Listen(eventsock.Options{
		PubPath: socket("pub"), PullPath: socket("pull"), PubMode: 0o600, Feed: m.bus.feed, Fire: m.hearLocal, Log: m.log,
	})
	if err != nil {
		return nil, errors.Join(err, calls.Close())
	}
	return []func(context.Context) error{events.Run, func(ctx context.Context) error { return m.serveCalls(ctx, calls) }}, nil
}

// hearLocal passes an event on, and acts on the tags by which Salt's tools drive a minion.
func (m *Minion) hearLocal(ctx context.Context, tag string, data *value.Dict) error {
	m.bus.publish(tag, data)
	var err error
	switch is := func(prefix string) bool { return strings.HasPrefix(tag, prefix) }; {
	case is("fire_master") && len(m.masters) > 0:
		load := proto.EventLoad(m.cfg.ID, data.Text("tag"), data.Get("data"))
		if events := data.List("events"); events.Len() > 0 {
			load = value.DictOf("id", m.cfg.ID, "cmd", proto.CmdEvent, "events", events)
		}
		load.Set("pretag", data.Get("pretag"))
		_, err = m.masters.add(ctx, spool.Event, "", load)
	case is("pillar_refresh"), is("grains_refresh"):
		err = m.node.Load(ctx)
	case is("module_refresh"):
		err = m.node.RefreshGrains(ctx)
	case is("beacons_refresh"):
		err = m.node.RefreshBeacons(ctx)
	}
	if err != nil {
		m.log.Error("A local event had no effect", "tag", tag, "err", err)
	}
	return nil
}
