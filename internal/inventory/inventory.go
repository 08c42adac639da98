// Package inventory is what the master knows of its minions: which are
// accepted, their cached grains, pillar and mine, and whom a target selects.
package inventory

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"brine/internal/codec"
	"brine/internal/journal"
	"brine/internal/pki"
	"brine/internal/value"
)

// Kind is one sort of cached data. Its text names its bucket in the store.
type Kind string

// The kinds of data.
const (
	Grains Kind = "grains"
	Pillar Kind = "pillar"
	Mine   Kind = "mine"
)

const (
	// memoryBudget is how many packed bytes are kept in memory. The rest is read from the store when needed.
	memoryBudget = 32 << 20
	// decodedBudget is how many of them are kept decoded, which takes several times the room.
	decodedBudget = 2 << 20
)

// maxReported bounds a minion's grains, and its mine, as msgpack. Targets decode them.
const maxReported = 16 << 20

// Options describes an inventory.
type Options struct {
	Keys  *pki.Dir
	Store *journal.Journal
	// CacheDir is where Python Salt may have left data. It is only ever read.
	CacheDir   string
	Nodegroups *value.Dict
	// NoFacts keeps no grains or pillar, and NoMine no mine.
	NoFacts, NoMine bool
}

// Inventory is safe for concurrent use.
type Inventory struct {
	opts   Options
	python pythonCache
	// turns serialise the loads and changes of one minion's data.
	turns [256]sync.Mutex
	seed  maphash.Seed

	mu     sync.RWMutex
	memory map[slot]record
	held   int
	// outdated counts the calls of Outdate, so that what was read before one is not remembered after it.
	outdated atomic.Int64
}

type slot struct {
	kind Kind
	id   string
}

type record struct {
	data *value.Dict
	// packed, unless nil, takes the place of data.
	packed []byte
	size   int
}

// New returns an inventory. Data is read when it is first needed.
func New(opts Options) *Inventory {
	return &Inventory{opts: opts, python: findPythonCache(opts.CacheDir), seed: maphash.MakeSeed(), memory: map[slot]record{}}
}

// Get returns a minion's frozen data, or nil if none is cached.
func (v *Inventory) Get(kind Kind, id string) (*value.Dict, error) {
	if v.disabled(kind) {
		return nil, nil
	}
	if known, ok := v.recall(slot{kind, id}); ok {
		return known, nil
	}
	defer v.takeTurn(id)()
	return v.load(slot{kind, id})
}

// Set caches a minion's data, freezing it, and returns once it is on disk. Nil clears it.
func (v *Inventory) Set(ctx context.Context, kind Kind, id string, data *value.Dict) error {
	return v.Change(ctx, kind, id, func(*value.Dict) *value.Dict { return data })
}

// Change is Set with data computed from what is cached now, which is frozen or nil.
func (v *Inventory) Change(ctx context.Context, kind Kind, id string, change func(old *value.Dict) *value.Dict) error {
	if v.disabled(kind) {
		return nil
	}
	defer v.takeTurn(id)()
	asOf := v.outdated.Load()
	old, err := v.load(slot{kind, id})
	if err != nil {
		return err
	}
	data := change(old)
	packed := pack(data)
	if kind != Pillar && len(packed) > maxReported {
		return fmt.Errorf("the %s of %s would take %d bytes, and the limit is %d", kind, id, len(packed), maxReported)
	}
	if bytes.Equal(packed, pack(old)) {
		return nil
	}
	var g journal.Group
	put(&g, slot{kind, id}, packed)
	if err := v.opts.Store.Commit(ctx, &g); err != nil {
		return err
	}
	v.remember(slot{kind, id}, data, packed, asOf)
	return nil
}

// Forget clears all that is cached for a minion whose key is gone.
func (v *Inventory) Forget(ctx context.Context, id string) error {
	defer v.takeTurn(id)()
	var g journal.Group
	for _, kind := range []Kind{Grains, Pillar, Mine} {
		if v.python.read(slot{kind, id}, time.Time{}) == nil {
			g.Delete(string(kind), id)
		} else {
			put(&g, slot{kind, id}, pack(nil))
		}
	}
	if err := v.opts.Store.Commit(ctx, &g); err != nil {
		return err
	}
	for _, row := range g.Rows {
		v.Outdate(row)
	}
	return nil
}

// Retain lets go of the memory for other minions than those to keep. Their stored data stays.
func (v *Inventory) Retain(keep func(id string) bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for s := range v.memory {
		if !keep(s.id) {
			v.drop(s)
		}
	}
}

func (v *Inventory) drop(s slot) {
	v.held -= v.memory[s].size
	delete(v.memory, s)
}

// put dates the row, so that it hides any older file of Python's, even when it holds no data.
func put(g *journal.Group, s slot, packed []byte) {
	g.Put(string(s.kind), s.id, value.ListOf(time.Now().UnixMicro(), codec.Packed(packed)), time.Time{})
}

func pack(data *value.Dict) []byte {
	if data == nil {
		return codec.Pack(nil)
	}
	return codec.Pack(data)
}

func (v *Inventory) disabled(kind Kind) bool {
	if kind == Mine {
		return v.opts.NoMine
	}
	return v.opts.NoFacts
}

func (v *Inventory) takeTurn(id string) (release func()) {
	turn := &v.turns[maphash.String(v.seed, id)%uint64(len(v.turns))]
	turn.Lock()
	return turn.Unlock
}

func (v *Inventory) load(s slot) (*value.Dict, error) {
	if known, ok := v.recall(s); ok {
		return known, nil
	}
	asOf := v.outdated.Load()
	stored, err := v.opts.Store.Get(string(s.kind), s.id)
	if err != nil {
		return nil, fmt.Errorf("reading the %s of %s: %w", s.kind, s.id, err)
	}
	var data *value.Dict
	var written int64
	if row, _ := stored.(*value.List); row.Len() == 2 {
		written, _ = row.At(0).(int64)
		data, _ = row.At(1).(*value.Dict)
	}
	if newer := v.python.read(s, time.UnixMicro(written)); newer != nil {
		data = newer
	}
	v.remember(s, data, pack(data), asOf)
	return data, nil
}

func (v *Inventory) recall(s slot) (*value.Dict, bool) {
	v.mu.RLock()
	known, ok := v.memory[s]
	v.mu.RUnlock()
	if known.packed == nil {
		return known.data, ok
	}
	decoded, err := codec.Unpack(known.packed)
	data, _ := decoded.(*value.Dict)
	if data != nil {
		value.Freeze(data)
	}
	return data, err == nil
}

func (v *Inventory) remember(s slot, data *value.Dict, packed []byte, asOf int64) {
	if data != nil {
		value.Freeze(data)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.drop(s)
	kept := record{data: data, size: len(packed)}
	if v.held+kept.size > memoryBudget || asOf != v.outdated.Load() {
		return
	}
	if v.held += kept.size; v.held > decodedBudget {
		kept.data, kept.packed = nil, bytes.Clone(packed)
	}
	v.memory[s] = kept
}

// Outdate takes note of a row that was written past the memory, as by another master.
func (v *Inventory) Outdate(row journal.Row) {
	if s := (slot{Kind(row.Bucket), row.Key}); s.kind == Grains || s.kind == Pillar || s.kind == Mine {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.outdated.Add(1)
		v.drop(s)
	}
}
