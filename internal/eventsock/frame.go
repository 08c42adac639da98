// Package eventsock speaks the framing of Salt's local event sockets: what is
// written to a pull socket becomes an event, and readers of a pub socket get every event.
package eventsock

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"brine/internal/codec"
	"brine/internal/value"
)

// Framing is how frames follow one another on a socket.
type Framing uint8

const (
	// Bare frames stand back to back, as on the pub socket of Salt 3008.
	Bare Framing = iota
	// Prefixed frames follow their length, as on the pub socket of Salt 3006 and on every pull socket.
	Prefixed
)

const (
	// MaxFrame is the longest frame that a Reader takes.
	MaxFrame = 256 << 20
	tagEnd   = "\n\n"
	// frameStart is msgpack for {head: {}, body: and the code of a bin32.
	frameStart = "\x82\xa4head\x80\xa4body\xc6"
	lengthSize = 4
)

// AppendFrame adds an event to out. data is a msgpack map.
func AppendFrame(out []byte, framing Framing, tag string, data []byte) []byte {
	return append(appendHead(out, framing, tag, len(data)), data...)
}

// appendHead adds all that comes before an event's data.
func appendHead(out []byte, framing Framing, tag string, dataSize int) []byte {
	body := len(tag) + len(tagEnd) + dataSize
	if framing == Prefixed {
		out = binary.BigEndian.AppendUint32(out, uint32(len(frameStart)+lengthSize+body))
	}
	out = binary.BigEndian.AppendUint32(append(out, frameStart...), uint32(body))
	return append(append(out, tag...), tagEnd...)
}

// Reader reads events in either framing.
type Reader struct {
	source *bufio.Reader
	bare   *codec.Stream
}

// NewReader reads from a pub socket, or from a connection to a pull socket.
func NewReader(source io.Reader) *Reader { return &Reader{source: bufio.NewReader(source)} }

// Next returns the next event, or io.EOF when the source ends between events.
func (r *Reader) Next() (tag string, data *value.Dict, err error) {
	raw, err := r.frame()
	if err != nil {
		return "", nil, err
	}
	decoded, err := raw.Unpack()
	if err != nil {
		return "", nil, err
	}
	frame, _ := decoded.(*value.Dict)
	body := frame.Text("body")
	if binaryBody, ok := frame.Get("body").(value.Bytes); ok {
		body = string(binaryBody)
	}
	tag, packed, found := strings.Cut(body, tagEnd)
	if !found {
		return "", nil, errors.New("event frame without a tag")
	}
	if decoded, err = codec.Packed(packed).Unpack(); err != nil {
		return "", nil, fmt.Errorf("event %q: %w", tag, err)
	}
	data, ok := decoded.(*value.Dict)
	if !ok {
		return "", nil, fmt.Errorf("event %q: the data is not a mapping", tag)
	}
	return tag, data, nil
}

func (r *Reader) frame() (codec.Packed, error) {
	if r.bare != nil {
		return r.bare.Take()
	}
	prefix, err := r.source.Peek(lengthSize)
	if err != nil {
		return "", err
	}
	if prefix[0] == frameStart[0] { // no length within MaxFrame starts so
		r.bare = codec.NewStream(r.source, MaxFrame)
		return r.bare.Take()
	}
	size := int64(binary.BigEndian.Uint32(prefix))
	if size > MaxFrame {
		return "", codec.ErrTooLarge
	}
	// ReadAll grows as bytes arrive, not by what the prefix announces.
	frame, err := io.ReadAll(io.LimitReader(r.source, lengthSize+size))
	if err != nil {
		return "", err
	}
	return codec.Adopt(frame[lengthSize:]), nil
}
