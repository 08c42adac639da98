package client

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// A request can rightly be silent for hours, so the master is asked on the side whether it still serves.
	probeInterval = 10 * time.Second
	probeTimeout  = 20 * time.Second
)

var errFrozen = fmt.Errorf("%w: the master is not responding, and may still carry out the request", ErrCutOff)

// watched returns a context that also ends when the master accepts connections and answers none.
func (c Client) watched(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancelCause(ctx)
	timer := time.AfterFunc(probeInterval, func() {
		for c.responds(ctx) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(probeInterval):
			}
		}
		end(errFrozen)
	})
	return ctx, func() {
		timer.Stop()
		end(nil)
	}
}

// responds sends a request of no kind. Any answer will do, and a master that is down shows itself to the request.
func (c Client) responds(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := c.dial(ctx)
	if err != nil {
		return true
	}
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	if _, err = conn.Write(encode("", envelope{Version: protocolVersion})); err == nil {
		_, _, err = receive(newStream(conn))
	}
	return err == nil || !errors.Is(ctx.Err(), context.DeadlineExceeded)
}
