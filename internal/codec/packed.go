package codec

import "unsafe"

// Packed is msgpack that cannot change. Pack copies it into its output as it is,
// which saves decoding a value only to pass it on.
type Packed string

// longText is the size from which a copy costs more than its bookkeeping: it needs fresh pages.
const longText = 64 << 10

// Adopt takes b over without copying it. Nobody may change b afterwards.
func Adopt(b []byte) Packed { return Packed(borrow(b)) }

// Unpack is like the function, but a long text that is most of p shares its memory.
func (p Packed) Unpack() (any, error) { return p.unpacker(false).whole() }

// UnpackWire is Unpack by the network's rule.
func (p Packed) UnpackWire() (any, error) { return p.unpacker(true).whole() }

// unpacker shares only a text that keeps at most twice its own size alive.
func (p Packed) unpacker(wire bool) *unpacker {
	return &unpacker{rest: unsafe.Slice(unsafe.StringData(string(p)), len(p)), wire: wire, shareFrom: max(longText, len(p)/2)}
}

func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
