package transport

import (
	"errors"
	"time"

	"brine/internal/codec"
	"brine/internal/proto"
	"brine/internal/value"
)

// Outgoing is a spooled load on its way to the master.
type Outgoing struct {
	Seq   int64
	Age   time.Duration
	Cause string
	// Load is msgpack.
	Load []byte
}

// packBatch writes [spool, [seq, age, cause, load]...]. Each load stays packed,
// so that one which the master cannot read holds up no other.
func packBatch(spool string, entries []Outgoing) []byte {
	size := 64
	for _, e := range entries {
		size += len(e.Load) + 64
	}
	out := codec.AppendPack(codec.AppendListStart(make([]byte, 0, size), 1+len(entries)), spool)
	for _, e := range entries {
		out = codec.AppendPack(codec.AppendListStart(out, 4), e.Seq)
		out = codec.AppendBinary(codec.AppendPack(codec.AppendPack(out, e.Age.Microseconds()), e.Cause), e.Load)
	}
	return out
}

var errBadBatch = errors.New("malformed batch")

// unpackBatch leaves out, and counts, the entries that are not an event or a return.
func unpackBatch(id string, body []byte) (batch proto.Batch, skipped int, err error) {
	v, err := codec.Adopt(body).Unpack()
	list, _ := v.(*value.List)
	if err != nil || list.Len() == 0 {
		return batch, 0, errBadBatch
	}
	if batch.Spool, _ = list.At(0).(string); batch.Spool == "" || len(batch.Spool) > 64 {
		return batch, 0, errBadBatch
	}
	for _, item := range list.Items()[1:] {
		fields, _ := item.(*value.List)
		if fields.Len() < 4 {
			return batch, 0, errBadBatch
		}
		seq, _ := fields.At(0).(int64)
		age, _ := fields.At(1).(int64)
		cause, _ := fields.At(2).(string)
		packed, _ := fields.At(3).(value.Bytes)
		load, _ := dictOf(codec.Packed(packed))
		if cmd := load.Text("cmd"); cmd != proto.CmdReturn && cmd != proto.CmdEvent {
			skipped++
			continue
		}
		if !proto.ValidJID(cause) {
			cause = ""
		}
		const century = 100 * 365 * 24 * time.Hour
		entry := proto.Entry{Seq: seq, Age: time.Duration(min(max(age, 0), century.Microseconds())) * time.Microsecond, Cause: cause, Load: load}
		attribute(load, id, time.Now().Add(-entry.Age))
		batch.Entries = append(batch.Entries, entry)
	}
	return batch, skipped, nil
}

// attribute gives a load the fields that every version 3 request has.
func attribute(load *value.Dict, id string, made time.Time) {
	load.Set("id", id)
	load.Set("ts", made.Unix())
}
