package client

import (
	"context"
	"errors"
	"fmt"
	"io"

	"brine/internal/codec"
)

// errUnsent is a connection that was lost before the master had the whole request.
var errUnsent = fmt.Errorf("%w before it took the request", ErrCutOff)

// line is a connection to the master.
type line struct {
	io.ReadWriteCloser
	replies *codec.Stream
}

// Lines fires events on one master. It keeps connections open, as making one costs more than the event.
type Lines struct{ idle chan line }

// NewLines returns Lines without connections.
func NewLines() *Lines {
	const maxIdle = 64
	return &Lines{make(chan line, maxIdle)}
}

// Fire puts an event on the bus with c's rights, and returns its sequence number once it is on disk.
func (l *Lines) Fire(ctx context.Context, c Client, request FireRequest) (int64, error) {
	for {
		select {
		case kept := <-l.idle:
			if seq, err := l.fireOn(ctx, kept, c, request); !errors.Is(err, errUnsent) || ctx.Err() != nil {
				return seq, err
			}
		default:
			conn, err := c.dial(ctx)
			if err != nil {
				return 0, err
			}
			return l.fireOn(ctx, line{conn, newStream(conn)}, c, request)
		}
	}
}

func (l *Lines) fireOn(ctx context.Context, conn line, c Client, request FireRequest) (int64, error) {
	body, err := c.converse(ctx, conn, kindFire, request, nil, ignore)
	seq, _ := body.(int64)
	if err == nil && ctx.Err() == nil {
		select {
		case l.idle <- conn:
			return seq, nil
		default:
		}
	}
	_ = conn.Close()
	return seq, err
}
