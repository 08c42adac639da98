package codec

import (
	"errors"
	"io"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

type packKind uint8

const (
	packNil packKind = iota
	packBool
	packUint
	packInt
	packFloat32
	packFloat64
	packStr
	packBin
	packExt
	packArray
	packMap
)

// header is the start of a msgpack value.
type header struct {
	kind packKind
	size uint8  // bytes that the header takes
	n    uint64 // a scalar's bits, a body's length or a container's count
}

var errReservedCode = errors.New("msgpack: reserved code 0xc1")

// readHeader returns io.ErrUnexpectedEOF when b ends inside the header.
func readHeader(b []byte) (header, error) {
	if len(b) == 0 {
		return header{}, io.ErrUnexpectedEOF
	}
	code := b[0]
	switch {
	case msgpcode.IsFixedString(code):
		return header{packStr, 1, uint64(code & msgpcode.FixedStrMask)}, nil
	case msgpcode.IsFixedNum(code):
		return header{packInt, 1, uint64(int8(code))}, nil
	case msgpcode.IsFixedMap(code):
		return header{packMap, 1, uint64(code & msgpcode.FixedMapMask)}, nil
	case msgpcode.IsFixedArray(code):
		return header{packArray, 1, uint64(code & msgpcode.FixedArrayMask)}, nil
	case msgpcode.IsFixedExt(code):
		return header{packExt, 1, 1<<(code-msgpcode.FixExt1) + 1}, nil
	case code == msgpcode.Nil:
		return header{packNil, 1, 0}, nil
	case code == msgpcode.False, code == msgpcode.True:
		return header{packBool, 1, uint64(code - msgpcode.False)}, nil
	case code < msgpcode.Bin8:
		return header{}, errReservedCode
	}
	kind, width := wideForm(code)
	if len(b) <= int(width) {
		return header{}, io.ErrUnexpectedEOF
	}
	var n uint64
	for _, c := range b[1 : 1+width] {
		n = n<<8 | uint64(c)
	}
	switch kind {
	case packInt:
		unused := 64 - 8*width
		n = uint64(int64(n<<unused) >> unused)
	case packExt:
		n++ // the type byte counts as body
	}
	return header{kind, 1 + width, n}, nil
}

// wideForm describes a code that is followed by a big-endian number.
func wideForm(code byte) (kind packKind, width uint8) {
	switch {
	case code <= msgpcode.Bin32:
		return packBin, 1 << (code - msgpcode.Bin8)
	case code <= msgpcode.Ext32:
		return packExt, 1 << (code - msgpcode.Ext8)
	case code == msgpcode.Float:
		return packFloat32, 4
	case code == msgpcode.Double:
		return packFloat64, 8
	case code <= msgpcode.Uint64:
		return packUint, 1 << (code - msgpcode.Uint8)
	case code <= msgpcode.Int64:
		return packInt, 1 << (code - msgpcode.Int8)
	case code <= msgpcode.Str32:
		return packStr, 1 << (code - msgpcode.Str8)
	case code <= msgpcode.Array32:
		return packArray, 2 << (code - msgpcode.Array16)
	}
	return packMap, 2 << (code - msgpcode.Map16)
}

// follows says how many bytes of body and how many further values come after the header.
func (h header) follows() (body, values uint64) {
	switch h.kind {
	case packStr, packBin, packExt:
		return h.n, 0
	case packArray:
		return 0, h.n
	case packMap:
		return 0, 2 * h.n
	}
	return 0, 0
}

// CountValues is how many values msgpack holds at most, found without decoding it.
func CountValues(b []byte) (count int64) {
	for ; len(b) > 0; count++ {
		h, err := readHeader(b)
		if err != nil {
			break
		}
		body, _ := h.follows()
		if h.kind == packExt {
			count += int64(min(body, uint64(len(b)))) // a constant is msgpack itself
		}
		b = b[min(uint64(h.size)+body, uint64(len(b))):]
	}
	return count
}
