package client

import (
	"errors"
	"fmt"
	"io"

	"brine/internal/auth"
	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/value"
)

const (
	protocolVersion = 1
	maxMessage      = 1 << 30
)

// The kinds of request.
const (
	kindPublish = "publish"
	kindMatch   = "match"
	kindRun     = "run"
	kindFollow  = "follow"
	kindKeys    = "keys"
	kindFire    = "fire"
	kindSession = "session"
)

// The kinds of reply.
const (
	kindPublished = "published"
	kindReturn    = "return"
	kindStarted   = "started"
	kindPosition  = "position"
	kindEvent     = "event"
	kindDone      = "done"
	kindNoMinions = "no_minions"
	kindRefused   = "refused"
	kindError     = "error"
)

// envelope is the body of every request.
type envelope struct {
	Version int    `salt:"version"`
	User    string `salt:"user"`
	Request any    `salt:"request"`
	// Credentials, even empty ones, replace the rights that the socket gives.
	Credentials *auth.Credentials `salt:"credentials,omitempty"`
}

// followBody is a FollowRequest with its time in microseconds since 1970.
type followBody struct {
	FollowRequest
	SinceMicros int64 `salt:"since,omitempty"`
}

func encode(kind string, body any) []byte {
	return codec.Pack(value.ListOf(kind, bind.From(body)))
}

func receive(stream *codec.Stream) (kind string, body any, err error) {
	raw, err := stream.Take()
	if err != nil {
		return "", nil, fmt.Errorf("%w: %w", ErrCutOff, err)
	}
	decoded, err := raw.Unpack()
	if err != nil {
		return "", nil, err
	}
	message, _ := decoded.(*value.List)
	if message.Len() != 2 {
		return "", nil, errors.New("malformed message on the master's socket")
	}
	return value.Str(message.At(0)), message.At(1), nil
}

func newStream(source io.Reader) *codec.Stream { return codec.NewStream(source, maxMessage) }

// deliver binds body to a T and hands it to the handler, if there is one.
func deliver[T any](body any, handler func(T) error) error {
	if handler == nil {
		return nil
	}
	var message T
	if err := bind.Into(body, &message); err != nil {
		return err
	}
	return handler(message)
}

func eventOf(body any) (Event, error) {
	parts, _ := body.(*value.List)
	if parts.Len() != 3 {
		return Event{}, errors.New("malformed event on the master's socket")
	}
	seq, _ := parts.At(0).(int64)
	data, _ := parts.At(2).(*value.Dict)
	return Event{Seq: seq, Tag: value.Str(parts.At(1)), Data: data}, nil
}
