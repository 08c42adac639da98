package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// formatVersion is that of records and of the bookmark.
const formatVersion = 1

type kind uint8

const (
	// joining begins a member's term, and ends any earlier term under its name.
	joining kind = iota
	// leaving ends a term. The member writes it, or another does once its lease has run out.
	leaving
	// committing carries a batch, or its last part. With no payload it only renews the lease.
	committing
	// continuing carries a part of a batch that is too large for one message.
	continuing
)

// record is a message in the log.
type record struct {
	kind   kind
	member string
	// previous is the position of the member's last record.
	previous int64
	// parts are the positions of the records whose payloads go before this one's.
	parts   []int64
	payload []byte
}

func (r record) encode() []byte {
	out := append(make([]byte, 0, len(r.payload)+64), formatVersion, byte(r.kind))
	for _, n := range append([]int64{r.previous, int64(len(r.member)), int64(len(r.parts))}, r.parts...) {
		out = binary.AppendUvarint(out, uint64(n))
	}
	return append(append(out, r.member...), r.payload...)
}

var errDamaged = errors.New("it is damaged")

func decodeRecord(data []byte) (r record, err error) {
	if len(data) < 2 {
		return r, errDamaged
	}
	if data[0] != formatVersion || kind(data[1]) > continuing {
		return r, fmt.Errorf("its format is version %d and this release reads %d: upgrade this master", data[0], formatVersion)
	}
	r.kind, data = kind(data[1]), data[2:]
	number := func() int64 {
		n, size := binary.Uvarint(data)
		if size <= 0 || int64(n) < 0 {
			err = errDamaged
			return 0
		}
		data = data[size:]
		return int64(n)
	}
	r.previous = number()
	nameSize := number()
	for parts := number(); parts > 0 && err == nil; parts-- {
		r.parts = append(r.parts, number())
	}
	if err != nil || nameSize > int64(len(data)) {
		return r, errDamaged
	}
	r.member, r.payload = string(data[:nameSize]), data[nameSize:]
	return r, nil
}
