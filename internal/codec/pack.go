package codec

import (
	"encoding/binary"
	"math"
	"math/big"
	"time"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"brine/internal/value"
)

// Salt's msgpack extension types.
const (
	extDatetime = 78
	extConstant = 79

	datetimeLayout = "20060102T15:04:05.000000"
)

// Pack encodes v as msgpack. Text becomes str and Bytes bin, which suits both
// the network and the event bus.
func Pack(v any) []byte { return AppendPack(make([]byte, 0, 256), v) }

// AppendPack is Pack onto the end of out.
func AppendPack(out []byte, v any) []byte {
	trail := make(Trail, 0, 8)
	return appendPacked(out, value.Of(v), &trail)
}

// AppendBinary packs b as bin, without first making Bytes of it.
func AppendBinary(out, b []byte) []byte {
	return appendLong(out, borrow(b), msgpcode.Bin8, msgpcode.Bin16)
}

// AppendListStart begins a list, whose count items the caller appends.
func AppendListStart(out []byte, count int) []byte {
	return appendCount(out, count, msgpcode.FixedArrayLow, msgpcode.Array16)
}

func appendPacked(out []byte, v any, trail *Trail) []byte {
	switch t := v.(type) {
	case string:
		return appendString(out, t)
	case nil:
		return append(out, msgpcode.Nil)
	case bool:
		if t {
			return append(out, msgpcode.True)
		}
		return append(out, msgpcode.False)
	case int64:
		return appendInt(out, t)
	case float64:
		return binary.BigEndian.AppendUint64(append(out, msgpcode.Double), math.Float64bits(t))
	case *big.Int:
		if t.IsUint64() {
			return binary.BigEndian.AppendUint64(append(out, msgpcode.Uint64), t.Uint64())
		}
	case value.Bytes:
		return appendLong(out, string(t), msgpcode.Bin8, msgpcode.Bin16)
	case Packed:
		return append(out, t...)
	case time.Time:
		text := t.Format(datetimeLayout)
		return append(append(out, msgpcode.Ext8, byte(len(text)), extDatetime), text...)
	case *value.List, *value.Dict:
		return appendContainer(out, v, trail)
	}
	return appendString(out, value.Str(v))
}

func appendContainer(out []byte, v any, trail *Trail) []byte {
	if marker, ok := trail.Enter(v); !ok {
		return appendString(out, marker)
	}
	defer trail.Leave()
	out = value.Reserve(out, 32)
	switch t := v.(type) {
	case *value.List:
		out = AppendListStart(out, t.Len())
		for _, item := range t.Items() {
			out = appendPacked(out, item, trail)
		}
	case *value.Dict:
		out = appendCount(out, t.Len(), msgpcode.FixedMapLow, msgpcode.Map16)
		for key, val := range t.All() {
			out = appendPacked(appendPacked(out, key, trail), val, trail)
		}
	}
	return out
}

func appendString(out []byte, text string) []byte {
	if len(text) <= int(msgpcode.FixedStrMask) {
		return append(append(out, msgpcode.FixedStrLow|byte(len(text))), text...)
	}
	return appendLong(out, text, msgpcode.Str8, msgpcode.Str16)
}

func appendLong(out []byte, text string, code8, code16 byte) []byte {
	return append(appendLength(value.Reserve(out, len(text)+5), len(text), code8, code16), text...)
}

func appendLength(out []byte, n int, code8, code16 byte) []byte {
	if n <= math.MaxUint8 {
		return append(out, code8, byte(n))
	}
	return appendWide(out, n, code16)
}

func appendCount(out []byte, n int, fixed, code16 byte) []byte {
	if n <= int(msgpcode.FixedArrayMask) {
		return append(out, fixed|byte(n))
	}
	return appendWide(out, n, code16)
}

// appendWide relies on each 32-bit code following its 16-bit one.
func appendWide(out []byte, n int, code16 byte) []byte {
	if n <= math.MaxUint16 {
		return binary.BigEndian.AppendUint16(append(out, code16), uint16(n))
	}
	return binary.BigEndian.AppendUint32(append(out, code16+1), uint32(n))
}

// appendInt picks the shortest form, as Python does, so that signed bytes agree.
func appendInt(out []byte, n int64) []byte {
	switch {
	case n > math.MaxUint32:
		return binary.BigEndian.AppendUint64(append(out, msgpcode.Uint64), uint64(n))
	case n > math.MaxUint16:
		return binary.BigEndian.AppendUint32(append(out, msgpcode.Uint32), uint32(n))
	case n > math.MaxInt8:
		return appendLength(out, int(n), msgpcode.Uint8, msgpcode.Uint16)
	case n >= -32:
		return append(out, byte(n))
	case n >= math.MinInt8:
		return append(out, msgpcode.Int8, byte(n))
	case n >= math.MinInt16:
		return binary.BigEndian.AppendUint16(append(out, msgpcode.Int16), uint16(n))
	case n >= math.MinInt32:
		return binary.BigEndian.AppendUint32(append(out, msgpcode.Int32), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(out, msgpcode.Int64), uint64(n))
}
