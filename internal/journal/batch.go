package journal

import (
	"encoding/binary"
	"errors"
	"time"

	"brine/internal/codec"
)

// ErrDamaged is bytes that are not an encoded batch.
var ErrDamaged = errors.New("the batch is damaged")

// form reads or writes the fields that it is shown, so that a batch's layout is written down once.
// Numbers are varints, and texts and lists begin with their length.
type form struct {
	bytes           []byte
	reading, broken bool
}

// Encode returns the batch as bytes. Whoever stores them adds a version.
func (b *Batch) Encode() []byte {
	var f form
	list(&f, &b.entries, f.entry)
	return f.bytes
}

// DecodeBatch reads what Encode wrote, and keeps parts of encoded.
func DecodeBatch(encoded []byte) (*Batch, error) {
	f, b := form{bytes: encoded, reading: true}, new(Batch)
	if list(&f, &b.entries, f.entry); f.broken || len(f.bytes) > 0 {
		return nil, ErrDamaged
	}
	return b, nil
}

func (f *form) entry(e *entry) {
	g := made(&e.group)
	list(f, &g.Events, f.event)
	list(f, &g.Jobs, f.job)
	list(f, &g.Rows, f.row)
	list(f, &g.Guards, f.row)
	list(f, &g.Notes, func(n *Note) {
		f.text(&n.Kind)
		f.blob(&n.Data)
	})
}

func (f *form) event(at **Event) {
	e := made(at)
	f.time(&e.Stamp)
	f.text(&e.Tag)
	f.text(&e.Sender)
	f.number((*int64)(&e.Age))
	f.cause(&e.Cause)
	f.number(&e.Request)
	f.blob(&e.Packed)
}

func (f *form) job(at **Job) {
	job := made(at)
	f.text(&job.JID)
	f.time(&job.Stamp)
	f.cause(&job.Cause)
	list(f, &job.Minions, f.text)
	var load []byte
	var closed int64
	if !f.reading {
		load = codec.Pack(job.Load)
	}
	if job.Closed {
		closed = 1
	}
	f.blob(&load)
	if f.number(&closed); f.reading {
		job.Load, job.Closed = unpackDict(load), closed != 0
	}
}

func (f *form) row(r *Row) {
	f.text(&r.Bucket)
	f.text(&r.Key)
	f.blob(&r.Value)
	f.time(&r.Expires)
}

func (f *form) cause(c *Cause) {
	f.text(&c.JID)
	f.number(&c.Event)
}

func made[T any](at **T) *T {
	if *at == nil {
		*at = new(T)
	}
	return *at
}

func list[T any](f *form, items *[]T, item func(*T)) {
	count := f.length(len(*items))
	for i := 0; i < count && !f.broken; i++ {
		if f.reading {
			*items = append(*items, *new(T))
		}
		item(&(*items)[i])
	}
}

func (f *form) number(n *int64) {
	if !f.reading {
		f.bytes = binary.AppendVarint(f.bytes, *n)
	} else if read, size := binary.Varint(f.bytes); size > 0 {
		*n, f.bytes = read, f.bytes[size:]
	} else {
		f.broken = true
	}
}

func (f *form) length(written int) int {
	n := int64(written)
	if f.number(&n); f.reading && (n < 0 || n > int64(len(f.bytes))) {
		f.broken, n = true, 0
	}
	return int(n)
}

// blob reads no bytes as nil.
func (f *form) blob(b *[]byte) {
	if size := f.length(len(*b)); !f.reading {
		f.bytes = append(f.bytes, *b...)
	} else if size > 0 {
		*b, f.bytes = f.bytes[:size:size], f.bytes[size:]
	}
}

func (f *form) text(s *string) {
	if size := f.length(len(*s)); f.reading {
		*s, f.bytes = string(f.bytes[:size]), f.bytes[size:]
	} else {
		f.bytes = append(f.bytes, *s...)
	}
}

func (f *form) time(t *time.Time) {
	var micros int64
	if !t.IsZero() {
		micros = t.UnixMicro()
	}
	if f.number(&micros); f.reading && micros != 0 {
		*t = time.UnixMicro(micros).UTC()
	}
}
