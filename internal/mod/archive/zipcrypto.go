package archive

import (
	"errors"
	"hash/crc32"
	"io"
)

// checkedReader turns the noise that a wrong password yields into an error.
type checkedReader struct {
	source     io.Reader
	have, want uint32
}

func (c *checkedReader) Read(buf []byte) (int, error) {
	n, err := c.source.Read(buf)
	if c.have = crc32.Update(c.have, crc32.IEEETable, buf[:n]); err != nil && c.have != c.want {
		err = errors.New("Bad password for file")
	}
	return n, err
}

// zipCrypto undoes PKWARE's traditional encryption.
type zipCrypto struct {
	source io.Reader
	keys   [3]uint32
}

func newZipCrypto(source io.Reader, password string) *zipCrypto {
	z := &zipCrypto{source: source, keys: [3]uint32{0x12345678, 0x23456789, 0x34567890}}
	for _, b := range []byte(password) {
		z.update(b)
	}
	return z
}

func (z *zipCrypto) update(b byte) {
	z.keys[0] = crc32.IEEETable[byte(z.keys[0])^b] ^ z.keys[0]>>8
	z.keys[1] = (z.keys[1]+z.keys[0]&0xff)*134775813 + 1
	z.keys[2] = crc32.IEEETable[byte(z.keys[2])^byte(z.keys[1]>>24)] ^ z.keys[2]>>8
}

func (z *zipCrypto) Read(buf []byte) (int, error) {
	n, err := z.source.Read(buf)
	for i := range buf[:n] {
		k := z.keys[2] | 2
		buf[i] ^= byte(k * (k ^ 1) >> 8)
		z.update(buf[i])
	}
	return n, err
}
