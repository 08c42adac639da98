package transport

import (
	"encoding/binary"

	"brine/internal/codec"
	"brine/internal/value"
)

const (
	protocolVersion = 3
	// maxClear bounds what is decoded for a peer that has proved nothing.
	maxClear = 1 << 20
)

// refusal is an answer that goes back as bare text. A Python minion that gets
// one signs in again and repeats its request.
type refusal string

func (r refusal) Error() string { return string(r) }

// Salt's refusals.
const (
	errBadLoad   refusal = "bad load"
	errNotADict  refusal = "payload and load must be a dict"
	errException refusal = "Some exception handling minion payload"
)

// envelope is the outer map of a request or a broadcast.
type envelope struct {
	enc, id, encAlgo, sigAlgo string
	version                   int64
	sealed, sig               []byte
	// clear is the load when it is a map.
	clear *value.Dict
}

// parseEnvelope reads an outer map. The result shares memory with payload.
func parseEnvelope(payload []byte) (envelope, error) {
	if e, ok := parseFlat(payload); ok {
		return e, nil
	}
	if len(payload) > maxClear {
		return envelope{}, errBadLoad
	}
	outer, err := unpackDict(payload)
	if err != nil || !outer.Has("load") {
		return envelope{}, errBadLoad
	}
	return envelope{
		enc: outer.Text("enc"), id: outer.Text("id"), encAlgo: outer.Text("enc_algo"), sigAlgo: outer.Text("sig_algo"),
		version: outer.Int("version"), sealed: bytesOf(outer.Get("load")), sig: bytesOf(outer.Get("sig")), clear: outer.Dict("load"),
	}, nil
}

// parseFlat reads the usual envelope, a small map of strings and a version,
// without copying or expanding what a stranger sent.
func parseFlat(b []byte) (e envelope, ok bool) {
	if len(b) == 0 || b[0]&0xf0 != 0x80 {
		return e, false
	}
	count, b := int(b[0]&0x0f), b[1:]
	for range count {
		var key, text []byte
		if key, b, ok = cutString(b); !ok {
			return e, false
		}
		if string(key) == "version" && len(b) > 0 && b[0] < 0x80 {
			e.version, b = int64(b[0]), b[1:]
			continue
		}
		if text, b, ok = cutString(b); !ok || len(text) > maxClear && string(key) != "load" {
			return e, false
		}
		switch string(key) {
		case "enc":
			e.enc = string(text)
		case "id":
			e.id = string(text)
		case "enc_algo":
			e.encAlgo = string(text)
		case "sig_algo":
			e.sigAlgo = string(text)
		case "load":
			e.sealed = text
		case "sig":
			e.sig = text
		}
	}
	return e, len(b) == 0 && e.sealed != nil
}

// cutString splits a msgpack str or bin off the front of b.
func cutString(b []byte) (text, rest []byte, ok bool) {
	var size, header uint64
	switch {
	case len(b) >= 1 && b[0]&0xe0 == 0xa0:
		size, header = uint64(b[0]&0x1f), 1
	case len(b) >= 2 && (b[0] == 0xd9 || b[0] == 0xc4):
		size, header = uint64(b[1]), 2
	case len(b) >= 3 && (b[0] == 0xda || b[0] == 0xc5):
		size, header = uint64(binary.BigEndian.Uint16(b[1:])), 3
	case len(b) >= 5 && (b[0] == 0xdb || b[0] == 0xc6):
		size, header = uint64(binary.BigEndian.Uint32(b[1:])), 5
	default:
		return nil, nil, false
	}
	if header+size > uint64(len(b)) {
		return nil, nil, false
	}
	return b[header : header+size], b[header+size:], true
}

// unpackDict may keep packed, which must not change afterwards.
func unpackDict(packed []byte) (*value.Dict, error) { return dictOf(codec.Adopt(packed)) }

func dictOf(packed codec.Packed) (*value.Dict, error) {
	v, err := packed.UnpackWire()
	if err != nil {
		return nil, err
	}
	dict, ok := v.(*value.Dict)
	if !ok {
		return nil, errNotADict
	}
	return dict, nil
}

// bytesOf reads binary data, which the network's rule turns into text whenever it happens to be UTF-8.
func bytesOf(v any) []byte {
	switch t := v.(type) {
	case string:
		return []byte(t)
	case value.Bytes:
		return []byte(t)
	}
	return nil
}
