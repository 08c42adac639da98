package master

import (
	"context"
	"fmt"
	"path/filepath"

	"brine/internal/eventsock"
	"brine/internal/journal"
	"brine/internal/value"
)

// listenEvents opens Salt's event sockets, for the listeners and senders that sites already have.
func (m *Master) listenEvents() (*eventsock.Server, error) {
	framing, known := map[int]eventsock.Framing{3008: eventsock.Bare, 3006: eventsock.Prefixed}[m.cfg.EventFraming]
	if !known {
		return nil, fmt.Errorf("event_socket_framing is %d, and must be 3008 or 3006", m.cfg.EventFraming)
	}
	return eventsock.Listen(eventsock.Options{
		PubPath:  filepath.Join(m.cfg.SockDir, "master_event_pub.ipc"),
		PullPath: m.pullSocket(),
		PubMode:  0o660, Framing: framing, Log: m.log,
		Feed: func(ctx context.Context, out *eventsock.Writer) error {
			return m.follow(ctx, m.bus.Head(), func(e *journal.Event) error { return out.Write(e.Tag, e.Packed) }, out.Flush)
		},
		Fire: func(ctx context.Context, tag string, data *value.Dict) error {
			g := &journal.Group{}
			g.Fire(tag, data, journal.Cause{})
			return m.store.Submit(ctx, g, nil)
		},
	})
}

// follow writes each event after a sequence number, and flushes before each wait.
func (m *Master) follow(ctx context.Context, after int64, write func(*journal.Event) error, flush func() error) error {
	subscription := m.bus.Subscribe(after)
	defer subscription.Close()
	for {
		if err := flush(); err != nil {
			return err
		}
		events, err := subscription.Next(ctx)
		if err != nil {
			return err
		}
		for _, event := range events {
			if err := write(event); err != nil {
				return err
			}
		}
	}
}
