package codec

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"math"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"brine/internal/value"
)

var errTruncated = fmt.Errorf("msgpack: %w", io.ErrUnexpectedEOF)

// Unpack decodes one msgpack value by the event bus's rule: str is text and
// bin is Bytes. The result shares no memory with b.
func Unpack(b []byte) (any, error) { return (&unpacker{rest: b}).whole() }

// UnpackWire decodes one msgpack value by the network's rule: str and bin
// alike are text when they are valid UTF-8, and Bytes otherwise.
func UnpackWire(b []byte) (any, error) { return (&unpacker{rest: b, wire: true}).whole() }

type unpacker struct {
	rest   []byte
	wire   bool
	values uint64 // announced so far
	// shareFrom, unless zero, is the size from which a text is not copied.
	shareFrom int
}

func (u *unpacker) whole() (any, error) {
	v, err := u.value(0, false)
	if err == nil && len(u.rest) > 0 {
		return nil, fmt.Errorf("msgpack: %d bytes after the value", len(u.rest))
	}
	return v, err
}

func (u *unpacker) value(depth int, isKey bool) (any, error) {
	h, err := readHeader(u.rest)
	if err != nil {
		return nil, err
	}
	u.rest = u.rest[h.size:]
	size, values := h.follows()
	if size+values > uint64(len(u.rest)) {
		return nil, errTruncated
	}
	body := u.rest[:size]
	u.rest = u.rest[size:]
	switch h.kind {
	case packStr, packBin:
		return u.text(body, h.kind == packBin, isKey), nil
	case packBool:
		return h.n == 1, nil
	case packInt:
		return int64(h.n), nil
	case packUint:
		if h.n <= math.MaxInt64 {
			return int64(h.n), nil
		}
		return value.Of(h.n), nil
	case packFloat32:
		return float64(math.Float32frombits(uint32(h.n))), nil
	case packFloat64:
		return math.Float64frombits(h.n), nil
	case packNil:
		return nil, nil
	}
	if depth >= MaxDepth {
		return nil, errors.New("msgpack: " + tooDeep)
	}
	if u.values += values; u.values > maxValues {
		return nil, fmt.Errorf("msgpack: more than %d values", maxValues)
	}
	switch h.kind {
	case packArray:
		return u.list(int(h.n), depth+1, isKey)
	case packMap:
		return u.dict(int(h.n), depth+1)
	}
	return u.extension(body[0], body[1:], depth+1)
}

func (u *unpacker) text(body []byte, binary, isKey bool) any {
	switch {
	case binary && !u.wire || !utf8.Valid(body):
		return value.Bytes(u.keep(body))
	case isKey:
		return sharedKey(body)
	}
	return u.keep(body)
}

func (u *unpacker) keep(body []byte) string {
	if u.shareFrom > 0 && len(body) >= u.shareFrom {
		return borrow(body)
	}
	return string(body)
}

// A count is only a claim until its items have been read.
const maxPreallocated = 1024

func (u *unpacker) list(count, depth int, isKey bool) (any, error) {
	list := value.NewList(min(count, maxPreallocated))
	for range count {
		item, err := u.value(depth, isKey)
		if err != nil {
			return nil, err
		}
		list.Append(item)
	}
	if isKey {
		return value.TupleOf(list.Items()...), nil
	}
	return list, nil
}

func (u *unpacker) dict(count, depth int) (any, error) {
	dict := value.NewDict(min(count, maxPreallocated))
	for range count {
		key, err := u.value(depth, true)
		if err != nil {
			return nil, err
		}
		if !value.Hashable(key) {
			return nil, errors.New("msgpack: a map cannot be a key")
		}
		val, err := u.value(depth, false)
		if err != nil {
			return nil, err
		}
		dict.Set(key, val)
	}
	return dict, nil
}

func (u *unpacker) extension(kind byte, body []byte, depth int) (any, error) {
	switch kind {
	case extDatetime:
		t, err := time.Parse(datetimeLayout, string(body))
		if err != nil {
			return nil, errors.New("msgpack: malformed datetime")
		}
		return t, nil
	case extConstant:
		after := u.rest
		u.rest = body
		v, err := u.value(depth, false)
		u.rest = after
		if pair, ok := v.(*value.List); ok && pair.Len() == 2 {
			return pair.At(1), nil
		}
		return nil, errors.Join(errors.New("msgpack: malformed constant"), err)
	}
	return u.text(body, true, false), nil
}

// recentKeys spares two allocations for each of the few keys that fill most messages.
var (
	recentKeys [512]atomic.Pointer[any]
	keySeed    = maphash.MakeSeed()
)

func sharedKey[T string | []byte](text T) any {
	if len(text) > 24 {
		return string(text)
	}
	slot := &recentKeys[maphash.String(keySeed, string(text))%uint64(len(recentKeys))]
	if key := slot.Load(); key != nil && (*key).(string) == string(text) {
		return *key
	}
	var key any = strings.Clone(string(text))
	slot.Store(&key)
	return key
}
