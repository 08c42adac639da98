package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"
	"time"

	"brine/internal/auth"
	"brine/internal/bind"
	"brine/internal/unixsock"
	"brine/internal/value"
)

// redialPause is how often Follow looks for a master that is down.
const redialPause = 100 * time.Millisecond

// Client makes requests of the master on this machine.
type Client struct {
	SockDir string
	// User is recorded with each job and run.
	User string
	// Credentials, unless nil, say who asks. Otherwise the master goes by the process's user.
	Credentials *auth.Credentials
	// Standalone is the command that serves Run when no master is up:
	// salt-master -c DIR --standalone. Without it, Run fails with ErrMasterDown.
	Standalone []string
}

// Publish starts a job and reports it until every minion has returned or is
// known to be silent. It fails with ErrNoMinions if the target matches none.
func (c Client) Publish(ctx context.Context, request PublishRequest, on JobObserver) error {
	_, err := c.call(ctx, kindPublish, request, on.Idle, func(kind string, body any) error {
		if kind == kindPublished {
			return deliver(body, on.Published)
		}
		return deliver(body, on.Returned)
	})
	return err
}

// Match lists the minions that the master expects a target to reach.
func (c Client) Match(ctx context.Context, target Target) (ids []string, err error) {
	body, err := c.call(ctx, kindMatch, target, nil, ignore)
	if err != nil {
		return nil, err
	}
	err = bind.Into(body, &ids)
	return ids, err
}

// Run calls a runner or wheel function. The run belongs to the master, and
// goes on if the caller leaves. For an Async request the result has only a JID.
func (c Client) Run(ctx context.Context, request RunRequest, on RunObserver) (result RunResult, err error) {
	conn, err := c.dial(ctx)
	if errors.Is(err, ErrMasterDown) && len(c.Standalone) > 0 {
		conn, err = spawn(c.Standalone)
	}
	if err != nil {
		return result, err
	}
	body, err := c.exchange(ctx, conn, kindRun, request, nil, func(kind string, body any) error {
		if kind == kindStarted {
			return deliver(body, on.Started)
		}
		event, err := eventOf(body)
		if err != nil || on.Progress == nil {
			return err
		}
		return on.Progress(event)
	})
	if err != nil {
		return result, err
	}
	err = bind.Into(body, &result)
	return result, err
}

// Follow delivers events in order until ctx ends or the observer fails. It
// waits for a master that is down, and misses nothing across a restart.
func (c Client) Follow(ctx context.Context, request FollowRequest, on EventObserver) error {
	body := followBody{FollowRequest: request}
	if !request.Since.IsZero() {
		body.SinceMicros = max(request.Since.UnixMicro(), 1)
	}
	began := time.Now()
	for {
		_, err := c.call(ctx, kindFollow, body, on.Idle, func(kind string, reply any) error {
			if kind == kindPosition {
				if after, _ := reply.(int64); after != body.After {
					body.After, body.AfterStamp = after, ""
				}
				if on.Began == nil {
					return nil
				}
				return on.Began()
			}
			event, err := eventOf(reply)
			if err != nil {
				return err
			}
			body.After, body.AfterStamp = event.Seq, event.Data.Text("_stamp")
			return on.Event(event)
		})
		if !errors.Is(err, ErrMasterDown) && !errors.Is(err, ErrCutOff) {
			return err
		}
		if body.SinceMicros == 0 {
			body.SinceMicros = began.UnixMicro()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(redialPause):
		}
	}
}

// KeysChanged returns once the master has acted on a change of keys and fired
// its salt/key events. A master that is down needs no telling.
func (c Client) KeysChanged(ctx context.Context, change KeyChange) error {
	if err := c.KeysShared(ctx, change); !errors.Is(err, ErrMasterDown) {
		return err
	}
	return nil
}

// KeysShared is KeysChanged in a cluster, where a change counts only once a master has stored it.
func (c Client) KeysShared(ctx context.Context, change KeyChange) error {
	_, err := c.call(ctx, kindKeys, change, nil, ignore)
	return err
}

// Session checks the client's credentials, and makes or revokes a token.
func (c Client) Session(ctx context.Context, request SessionRequest) (session auth.Session, err error) {
	body, err := c.call(ctx, kindSession, request, nil, ignore)
	if err != nil {
		return session, err
	}
	err = bind.Into(body, &session)
	return session, err
}

// replyHandler receives each reply but the last.
type replyHandler func(kind string, body any) error

func ignore(string, any) error { return nil }

func (c Client) dial(ctx context.Context) (io.ReadWriteCloser, error) {
	path := SocketPath(c.SockDir)
	conn, err := unixsock.Dial(ctx, path)
	if errors.Is(err, fs.ErrPermission) {
		if conn, err := unixsock.Dial(ctx, UserSocketPath(c.SockDir)); err == nil {
			return conn, nil
		}
	}
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return nil, &auth.Refusal{Reason: auth.Unavailable, Message: "The master has more connections waiting than it can queue."}
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return nil, fmt.Errorf("%w: nothing listens on %s", ErrMasterDown, path)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("only root and the master's user can use %s: %w", path, fs.ErrPermission)
	}
	return conn, err
}

func (c Client) call(ctx context.Context, kind string, request any, idle func() error, handle replyHandler) (any, error) {
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	return c.exchange(ctx, conn, kind, request, idle, handle)
}

// exchange sends a request and returns the body of the last reply. It closes conn.
func (c Client) exchange(ctx context.Context, conn io.ReadWriteCloser, kind string, request any, idle func() error, handle replyHandler) (any, error) {
	defer func() { _ = conn.Close() }()
	return c.converse(ctx, line{conn, newStream(conn)}, kind, request, idle, handle)
}

// converse is exchange on a line that stays open unless ctx ends first.
func (c Client) converse(ctx context.Context, conn line, kind string, request any, idle func() error, handle replyHandler) (any, error) {
	ctx, unwatch := c.watched(ctx)
	defer unwatch()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := conn.Write(encode(kind, envelope{protocolVersion, c.User, bind.From(request), c.Credentials})); err != nil {
		return nil, fmt.Errorf("%w: %w", errUnsent, err)
	}
	stream := conn.replies
	for {
		kind, body, err := receive(stream)
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err != nil:
			return nil, err
		case kind == kindDone:
			return body, nil
		case kind == kindNoMinions:
			return nil, ErrNoMinions
		case kind == kindRefused:
			return nil, deliver(body, func(refusal auth.Refusal) error { return &refusal })
		case kind == kindError:
			return nil, errors.New(value.Str(body))
		}
		if err := handle(kind, body); err != nil {
			return nil, err
		}
		if idle != nil && stream.Buffered() == 0 {
			if err := idle(); err != nil {
				return nil, err
			}
		}
	}
}
