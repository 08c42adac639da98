package codec

import (
	"errors"
	"fmt"
	"io"
)

// ErrTooLarge is a value longer than a Stream's limit.
var ErrTooLarge = errors.New("msgpack: value too large")

const streamChunk = 4096

// Stream splits a socket or file of back-to-back msgpack values. Its buffer
// grows as bytes arrive, never by what a header announces.
type Stream struct {
	source io.Reader
	limit  uint64
	buf    []byte
	start  int // of the first byte not yet handed out
}

// NewStream reads values of at most limit bytes from source.
func NewStream(source io.Reader, limit int) *Stream {
	return &Stream{source: source, limit: uint64(limit)}
}

// Buffered is how many bytes have arrived beyond the last value returned.
func (s *Stream) Buffered() int { return len(s.buf) - s.start }

// Next returns the next value's bytes, which are valid until the following
// call. It returns io.EOF when the source ends between values. After a read
// error such as a timeout it can be called again.
func (s *Stream) Next() ([]byte, error) {
	var size uint64
	for pending := uint64(1); pending > 0; pending-- {
		h, err := readHeader(s.buf[s.start+int(size):])
		for errors.Is(err, io.ErrUnexpectedEOF) {
			if err := s.fill(0); err != nil {
				return nil, err
			}
			h, err = readHeader(s.buf[s.start+int(size):])
		}
		if err != nil {
			return nil, err
		}
		body, values := h.follows()
		size += uint64(h.size) + body
		pending += values
		if size+pending-1 > s.limit {
			return nil, fmt.Errorf("%w: over %d bytes", ErrTooLarge, s.limit)
		}
		for uint64(s.Buffered()) < size {
			if err := s.fill(int(size)); err != nil {
				return nil, err
			}
		}
	}
	s.start += int(size)
	return s.buf[s.start-int(size) : s.start], nil
}

// Take is Next for a caller that keeps the value. A long one takes the buffer with it.
func (s *Stream) Take() (Packed, error) {
	raw, err := s.Next()
	if len(raw) < max(longText, cap(s.buf)/2) {
		return Packed(raw), err
	}
	s.buf, s.start = append([]byte(nil), s.buf[s.start:]...), 0
	return Adopt(raw), nil
}

// fill reads once. needed is how long the value in hand is known to be.
func (s *Stream) fill(needed int) error {
	busy := len(s.buf) == cap(s.buf) && cap(s.buf) < 16*streamChunk
	if s.start > 0 {
		unread := s.buf[s.start:]
		if cap(s.buf) > 64*streamChunk && len(unread) < cap(s.buf)/4 {
			s.buf = nil // an idle connection should not keep its largest message
		}
		s.buf, s.start = append(s.buf[:0], unread...), 0
	}
	if busy || len(s.buf) == cap(s.buf) {
		const leap = 8 // a long value is then copied less than a sixth again
		s.buf = append(make([]byte, 0, max(2*cap(s.buf), min(needed, leap*cap(s.buf)))+streamChunk), s.buf...)
	}
	n, err := io.ReadAtLeast(s.source, s.buf[len(s.buf):cap(s.buf)], 1)
	s.buf = s.buf[:len(s.buf)+n]
	if errors.Is(err, io.EOF) && len(s.buf) > 0 {
		return errTruncated
	}
	return err
}
