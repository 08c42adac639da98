// Package transport connects minions and masters.
//
// With Python peers it speaks Salt's protocol version 3 over ZeroMQ: requests on
// one port and signed broadcasts on another. When both ends are Brine, the
// connection that signed in becomes a channel: it carries that minion's jobs and
// pipelined requests under a key of its own.
package transport

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
)

// MaxMessage is the size of the largest request, reply or job.
const MaxMessage = 256 << 20

const (
	flagMore    = 1
	flagLong    = 2
	flagCommand = 4

	longHeader = 9
	// maxSmallFrame bounds commands, topics and routing frames.
	maxSmallFrame = 512
	maxFrames     = 4
	// freeBytes of a frame are read without asking the budget.
	freeBytes = 16 << 10
)

var errTooLarge = errors.New("message too large")

// frameReader reads ZMTP frames. A body grows as its bytes arrive, never by
// what the header announces.
type frameReader struct {
	in    *bufio.Reader
	limit int
	// budget is nil on a minion.
	budget *budget
	held   atomic.Int64
}

// peekHeader returns the next frame's flags and size, and the header's length.
func (r *frameReader) peekHeader() (flags byte, size uint64, length int, err error) {
	header, err := r.in.Peek(2)
	if err != nil {
		return 0, 0, 0, err
	}
	if header[0]&flagLong == 0 {
		return header[0], uint64(header[1]), 2, nil
	}
	if header, err = r.in.Peek(longHeader); err != nil {
		return 0, 0, 0, err
	}
	return header[0], binary.BigEndian.Uint64(header[1:]), longHeader, nil
}

func (r *frameReader) frame() (flags byte, body []byte, err error) {
	flags, announced, length, err := r.peekHeader()
	if err != nil {
		return 0, nil, err
	}
	limit := r.limit
	if flags&(flagMore|flagCommand) != 0 {
		limit = maxSmallFrame
	}
	if announced > uint64(limit) {
		return 0, nil, fmt.Errorf("%w: %d bytes, and the limit is %d", errTooLarge, announced, limit)
	}
	_, _ = r.in.Discard(length) // already buffered
	size := int(announced)
	body = make([]byte, min(size, freeBytes))
	for filled := 0; ; {
		if _, err := io.ReadFull(r.in, body[filled:]); err != nil {
			return 0, nil, err
		}
		if filled = len(body); filled == size {
			return flags, body, nil
		}
		next := 4 * filled
		if size < 5*filled { // a file's chunk and its envelope are just over a power of four
			next = size
		}
		if body, err = r.grow(body, next); err != nil {
			return 0, nil, err
		}
	}
}

func (r *frameReader) grow(body []byte, size int) ([]byte, error) {
	if err := r.hold(int64(size - len(body))); err != nil {
		return nil, err
	}
	grown := make([]byte, size)
	copy(grown, body)
	return grown, nil
}

func appendHeader(out []byte, flags byte, size int) []byte {
	if size > 255 {
		return binary.BigEndian.AppendUint64(append(out, flags|flagLong), uint64(size))
	}
	return append(out, flags, byte(size))
}

func appendFrame(out []byte, flags byte, body []byte) []byte {
	return append(appendHeader(out, flags, len(body)), body...)
}

// requestFrames is a message on the request port: an empty frame, then the payload.
func requestFrames(payload []byte) []byte {
	out := make([]byte, 0, 2+longHeader+len(payload))
	return appendFrame(append(out, flagMore, 0), 0, payload)
}
