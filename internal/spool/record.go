package spool

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// The file is fileMagic, a version byte and a newline, then records:
//
//	size uint32, crc32 of the size, crc32 of the rest, kind byte, seq int64,
//	number int64, length of name byte, name, payload
//
// The first sum lets a reader find the next record after damage. Past the
// origin it starts from the sum of the spool's id, so no payload can pose as a record.
const (
	fileMagic   = "brine spool "
	fileVersion = '1'
	fileHeader  = fileMagic + string(fileVersion) + "\n"

	recordPrefix = 12
	recordFixed  = 1 + 8 + 8 + 1
	maxName      = 255
)

// The kinds of record beyond the classes of entry.
const (
	// kindOrigin names the spool; its seq is above all that were given out before.
	kindOrigin = 16 + iota
	// kindStarted names a job, with the return that stands in if it never ends.
	kindStarted
	// kindFinished names a job whose return has been delivered.
	kindFinished
	// kindDelivered says that the master has every entry up to seq.
	kindDelivered
	// kindDropped says that beacon events up to seq are gone, and how many are yet to be announced.
	kindDropped
)

var errDamaged = errors.New("damaged record")

type record struct {
	kind        byte
	seq, number int64
	name        string
	payload     []byte
}

func (r record) append(out []byte, salt uint32) []byte {
	return append(r.appendHead(out, salt), r.payload...)
}

// appendHead adds all that comes before the payload.
func (r record) appendHead(out []byte, salt uint32) []byte {
	start := len(out)
	out = append(out, make([]byte, recordPrefix)...)
	out = binary.BigEndian.AppendUint64(append(out, r.kind), uint64(r.seq))
	out = binary.BigEndian.AppendUint64(out, uint64(r.number))
	out = append(append(out, byte(len(r.name))), r.name...)
	head := out[start+recordPrefix:]
	binary.BigEndian.PutUint32(out[start:], uint32(len(head)+len(r.payload)))
	binary.BigEndian.PutUint32(out[start+4:], crc32.Update(salt, crc32.IEEETable, out[start:start+4]))
	binary.BigEndian.PutUint32(out[start+8:], crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, r.payload))
	return out
}

func (r record) size() int64 {
	return int64(recordPrefix + recordFixed + len(r.name) + len(r.payload))
}

// readRecord reads one record from a source that has left bytes more. A record
// that the source ends within is io.ErrUnexpectedEOF. After errDamaged, a record
// may begin past the consumed bytes.
func readRecord(source *bufio.Reader, left int64, salt uint32) (r record, consumed int64, err error) {
	if left < recordPrefix {
		return r, 0, io.ErrUnexpectedEOF
	}
	prefix, err := source.Peek(recordPrefix)
	if err != nil {
		return r, 0, err
	}
	size, sum := int64(binary.BigEndian.Uint32(prefix)), binary.BigEndian.Uint32(prefix[8:])
	if size >= recordFixed && crc32.Update(salt, crc32.IEEETable, prefix[:4]) == binary.BigEndian.Uint32(prefix[4:]) {
		if size > left-recordPrefix {
			return r, 0, io.ErrUnexpectedEOF
		}
		whole := make([]byte, recordPrefix+size)
		if _, err := io.ReadFull(source, whole); err != nil {
			return r, 0, err
		}
		r, err = parseRecord(whole[recordPrefix:], sum)
		return r, recordPrefix + size, err
	}
	_, _ = source.Discard(1) // Peek has buffered it
	return r, 1, errDamaged
}

func parseRecord(body []byte, sum uint32) (record, error) {
	end := recordFixed + int(body[recordFixed-1])
	if end > len(body) || crc32.ChecksumIEEE(body) != sum {
		return record{}, errDamaged
	}
	return record{
		kind: body[0], seq: int64(binary.BigEndian.Uint64(body[1:])), number: int64(binary.BigEndian.Uint64(body[9:])),
		name: string(body[recordFixed:end]), payload: body[end:],
	}, nil
}
