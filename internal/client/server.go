package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"brine/internal/auth"
	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/value"
)

// Backend is the master's side of each request. Its ctx ends when the caller leaves.
type Backend interface {
	Publish(ctx context.Context, request PublishRequest, reply *Replies) error
	Match(target Target) ([]string, error)
	Run(ctx context.Context, request RunRequest, reply *Replies) (RunResult, error)
	Follow(ctx context.Context, request FollowRequest, reply *Replies) error
	KeysChanged(ctx context.Context, change KeyChange) error
	Fire(ctx context.Context, request FireRequest) (seq int64, err error)
	Session(ctx context.Context, request SessionRequest) (auth.Session, error)
}

// Gate returns the Backend for a caller, who claims to be user and may have sent credentials.
type Gate func(ctx context.Context, user string, credentials *auth.Credentials) (Backend, error)

// Replies writes one request's replies. They are buffered until Flush or the
// request's end. It is for one goroutine at a time.
type Replies struct {
	out *bufio.Writer
}

// Published reports a job or a wave.
func (r *Replies) Published(p Published) error { return r.write(encode(kindPublished, p)) }

// Returned reports a minion's answer.
func (r *Replies) Returned(ret Return) error { return r.write(encode(kindReturn, ret)) }

// Started reports the start of a run.
func (r *Replies) Started(s Started) error { return r.write(encode(kindStarted, s)) }

// Position reports the sequence number after which events will follow.
func (r *Replies) Position(after int64) error { return r.write(encode(kindPosition, after)) }

// Event passes an event on without decoding its data.
func (r *Replies) Event(seq int64, tag string, data []byte) error {
	head := codec.AppendPack(codec.AppendListStart(r.out.AvailableBuffer(), 2), kindEvent)
	head = codec.AppendPack(codec.AppendPack(codec.AppendListStart(head, 3), seq), tag)
	if err := r.write(head); err != nil {
		return err
	}
	return r.write(data)
}

// Flush sends what is buffered.
func (r *Replies) Flush() error { return r.out.Flush() }

func (r *Replies) write(message []byte) error {
	_, err := r.out.Write(message)
	return err
}

// Serve answers the one request that arrives on in, after any number of events to fire. The caller closes in afterwards.
func Serve(ctx context.Context, in io.Reader, out io.Writer, gate Gate) error {
	stream, reply := newStream(in), &Replies{bufio.NewWriterSize(out, 32<<10)}
	kind, body, err := receive(stream)
	for ; err == nil && kind == kindFire; kind, body, err = receive(stream) {
		if err := answer(ctx, kind, body, reply, gate); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	attended, leave := context.WithCancel(ctx)
	defer leave()
	go func() {
		_, _ = io.Copy(io.Discard, in) // ends when the caller hangs up
		leave()
	}()
	return answer(attended, kind, body, reply, gate)
}

func answer(ctx context.Context, kind string, body any, reply *Replies, gate Gate) error {
	result, err := dispatch(ctx, kind, body, reply, gate)
	last := encode(kindDone, result)
	refusal, refused := errors.AsType[*auth.Refusal](err)
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err() // to the caller, a stopping master is a lost connection
	case refused:
		last = encode(kindRefused, refusal)
	case errors.Is(err, ErrNoMinions):
		last = encode(kindNoMinions, nil)
	case err != nil:
		last = encode(kindError, err.Error())
	}
	return errors.Join(reply.write(last), reply.Flush())
}

func dispatch(ctx context.Context, kind string, body any, reply *Replies, gate Gate) (result any, err error) {
	var sent envelope
	if err := bind.Into(body, &sent); err != nil {
		return nil, err
	}
	if sent.Version != protocolVersion {
		return nil, errors.New("this command and the running master are different releases: restart the master")
	}
	if kind == "" { // a probe for signs of life, which brings no credentials
		return nil, errors.New("empty request")
	}
	backend, err := gate(ctx, sent.User, sent.Credentials)
	if err != nil {
		return nil, err
	}
	switch kind {
	case kindFire:
		err = deliver(sent.Request, func(r FireRequest) (err error) {
			result, err = backend.Fire(ctx, r)
			return err
		})
	case kindSession:
		err = deliver(sent.Request, func(r SessionRequest) (err error) {
			result, err = backend.Session(ctx, r)
			return err
		})
	case kindPublish:
		err = deliver(sent.Request, func(r PublishRequest) error { return backend.Publish(ctx, r, reply) })
	case kindMatch:
		err = deliver(sent.Request, func(t Target) error {
			ids, err := backend.Match(t)
			result = value.ListFrom(ids)
			return err
		})
	case kindRun:
		err = deliver(sent.Request, func(r RunRequest) (err error) {
			result, err = backend.Run(ctx, r, reply)
			return err
		})
	case kindFollow:
		err = deliver(sent.Request, func(f followBody) error {
			if f.SinceMicros != 0 {
				f.Since = time.UnixMicro(f.SinceMicros)
			}
			return backend.Follow(ctx, f.FollowRequest, reply)
		})
	case kindKeys:
		err = deliver(sent.Request, func(c KeyChange) error { return backend.KeysChanged(ctx, c) })
	default:
		err = fmt.Errorf("unknown request %q", kind)
	}
	return result, err
}
