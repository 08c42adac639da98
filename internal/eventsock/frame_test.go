package eventsock

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"testing"

	"pgregory.net/rapid"

	"brine/internal/codec"
	"brine/internal/value"
)

func TestFramesAreSaltsShape(t *testing.T) {
	data := codec.Pack(value.DictOf("n", 1))
	frame, err := codec.Unpack(AppendFrame(nil, Bare, "a/b", data))
	if want := value.DictOf("head", value.NewDict(0), "body", value.Bytes("a/b\n\n"+string(data))); err != nil || !value.Equal(frame, want) {
		t.Errorf("got %v, %v", frame, err)
	}
}

func TestFramesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		framing := rapid.SampledFrom([]Framing{Bare, Prefixed}).Draw(t, "framing")
		texts := rapid.SliceOf(rapid.String()).Draw(t, "texts")
		var stream []byte
		for _, text := range texts {
			stream = AppendFrame(stream, framing, "a/b", codec.Pack(value.DictOf("text", "\n\n"+text)))
		}
		reader := NewReader(bytes.NewReader(stream))
		for _, text := range texts {
			if tag, data, err := reader.Next(); err != nil || tag != "a/b" || data.Text("text") != "\n\n"+text {
				t.Fatal(tag, data, err)
			}
		}
		if _, _, err := reader.Next(); !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
	})
}

func FuzzReader(f *testing.F) {
	f.Add(AppendFrame(nil, Bare, "t", []byte{0x80}))
	f.Add(AppendFrame(nil, Prefixed, "t", []byte{0x80}))
	f.Add([]byte("\x0f\xff\xff\xff\x82"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		for reader := NewReader(bytes.NewReader(stream)); ; {
			_, data, err := reader.Next()
			if err != nil {
				return
			}
			if data == nil {
				t.Fatal("an event without data")
			}
		}
	})
}

func TestAFramePastTheLimitIsRefusedUnread(t *testing.T) {
	_, _, err := NewReader(bytes.NewReader(binary.BigEndian.AppendUint32(nil, MaxFrame+1))).Next()
	if err == nil || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		t.Error(err)
	}
}
