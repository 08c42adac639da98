package value

import (
	"hash/maphash"
	"iter"
	"math"
	"math/big"
	"math/bits"
	"slices"
)

// Dict is a Python dict: it keeps insertion order, and 1, 1.0 and True are one
// key. Keys are scalars or tuples. A nil *Dict reads as empty.
type Dict struct {
	entries []entry
	// index is a hash table of places in entries, counted from 1. Only a dict above scanLimit has one.
	index   []uint32
	deleted int
	frozen  bool
	ordered bool
}

type entry struct {
	key, val any
}

// tombstone is the key of a deleted entry, so that deleting takes constant time.
type tombstone struct{}

// spelledKey identifies a key that Go would compare by address.
type spelledKey string

// Most dicts are small, and a scan of a small one beats hashing.
const scanLimit = 16

// NewDict returns an empty dict with room for size entries.
func NewDict(size int) *Dict { return &Dict{entries: make([]entry, 0, size)} }

// DictOf returns a dict of alternating keys and values.
func DictOf(pairs ...any) *Dict {
	d := NewDict(len(pairs) / 2)
	for i := 0; i < len(pairs); i += 2 {
		d.Set(pairs[i], pairs[i+1])
	}
	return d
}

// Hashable reports whether v can be a key.
func Hashable(v any) bool {
	switch t := v.(type) {
	case *Dict:
		return false
	case *List:
		return t.tuple && !slices.ContainsFunc(t.items, func(item any) bool { return !Hashable(item) })
	}
	return true
}

func identity(key any) any {
	switch t := key.(type) {
	case string, tombstone:
		return key
	case bool:
		if t {
			return int64(1)
		}
		return int64(0)
	case float64:
		if t == math.Trunc(t) && math.Abs(t) < math.MaxInt64 {
			return int64(t)
		}
	case *big.Int, *List:
		return spelledKey(Repr(key))
	}
	return Of(key)
}

func (d *Dict) find(key any) int {
	if d == nil {
		return -1
	}
	if text, ok := key.(string); ok && d.index == nil {
		for i := range d.entries {
			if other, ok := d.entries[i].key.(string); ok && other == text {
				return i
			}
		}
		return -1
	}
	id := identity(key)
	if d.index == nil {
		return slices.IndexFunc(d.entries, func(e entry) bool { return identity(e.key) == id })
	}
	for slot := d.firstSlot(id); d.index[slot] != 0; slot = (slot + 1) & (len(d.index) - 1) {
		if i := int(d.index[slot]) - 1; identity(d.entries[i].key) == id {
			return i
		}
	}
	return -1
}

var keySeed = maphash.MakeSeed()

func (d *Dict) firstSlot(id any) int {
	mask := uint64(len(d.index) - 1)
	if text, ok := id.(string); ok {
		return int(maphash.String(keySeed, text) & mask)
	}
	return int(maphash.Comparable(keySeed, id) & mask)
}

// file adds an entry to the index.
func (d *Dict) file(i int) {
	slot := d.firstSlot(identity(d.entries[i].key))
	for d.index[slot] != 0 {
		slot = (slot + 1) & (len(d.index) - 1)
	}
	d.index[slot] = uint32(i + 1)
}

// Len is the number of entries.
func (d *Dict) Len() int {
	if d == nil {
		return 0
	}
	return len(d.entries) - d.deleted
}

// Frozen reports whether the dict is shared, so that a change would panic.
func (d *Dict) Frozen() bool { return d != nil && d.frozen }

// Lookup returns the value under key and whether there is one.
func (d *Dict) Lookup(key any) (any, bool) {
	if i := d.find(key); i >= 0 {
		return d.entries[i].val, true
	}
	return nil, false
}

// Has reports whether key is present.
func (d *Dict) Has(key any) bool { return d.find(key) >= 0 }

// Get returns the value under key, or nil.
func (d *Dict) Get(key any) any {
	v, _ := d.Lookup(key)
	return v
}

// Text returns the string under key, or "" if there is anything else.
func (d *Dict) Text(key any) string {
	text, _ := d.Get(key).(string)
	return text
}

// Int returns the integer under key, or 0 if there is anything else.
func (d *Dict) Int(key any) int64 {
	n, _ := d.Get(key).(int64)
	return n
}

// Dict returns the dict under key, or nil if there is anything else.
func (d *Dict) Dict(key any) *Dict {
	child, _ := d.Get(key).(*Dict)
	return child
}

// List returns the list under key, or nil if there is anything else.
func (d *Dict) List(key any) *List {
	child, _ := d.Get(key).(*List)
	return child
}

// Set stores val under key. An existing key keeps its position.
func (d *Dict) Set(key, val any) {
	mustBeMutable(d.frozen)
	if i := d.find(key); i >= 0 {
		d.entries[i].val = Of(val)
		return
	}
	d.entries = append(d.entries, entry{Of(key), Of(val)})
	if 2*len(d.entries) <= len(d.index) {
		d.file(len(d.entries) - 1)
	} else if len(d.entries) > scanLimit {
		d.compact()
	}
}

// Delete removes key and returns what it held. It is safe while ranging over All.
func (d *Dict) Delete(key any) (any, bool) {
	i := d.find(key)
	if i < 0 {
		return nil, false
	}
	mustBeMutable(d.frozen)
	val := d.entries[i].val
	d.entries[i] = entry{key: tombstone{}}
	if d.deleted++; d.deleted > scanLimit && d.deleted > d.Len() {
		d.compact()
	}
	return val, true
}

// compact drops tombstones and rebuilds the index. It moves to new storage
// when it drops any, because an iteration may be reading the old.
func (d *Dict) compact() {
	if d.deleted > 0 {
		d.entries = slices.DeleteFunc(slices.Clone(d.entries), func(e entry) bool { return e.key == tombstone{} })
		d.deleted = 0
	}
	d.index = make([]uint32, 1<<bits.Len(uint(2*len(d.entries)+scanLimit)))
	for i := range d.entries {
		d.file(i)
	}
}

// Update sets every entry of other, like Python's dict.update.
func (d *Dict) Update(other *Dict) {
	for key, val := range other.All() {
		d.Set(key, val)
	}
}

// All yields the entries in insertion order.
func (d *Dict) All() iter.Seq2[any, any] {
	return func(yield func(key, val any) bool) {
		if d == nil {
			return
		}
		for _, e := range d.entries {
			if _, gone := e.key.(tombstone); !gone && !yield(e.key, e.val) {
				return
			}
		}
	}
}

// Named is All with each key as its Str.
func (d *Dict) Named() iter.Seq2[string, any] {
	return func(yield func(name string, val any) bool) {
		for key, val := range d.All() {
			if !yield(Str(key), val) {
				return
			}
		}
	}
}

// Keys returns a new list of the keys in insertion order.
func (d *Dict) Keys() *List {
	keys := NewList(d.Len())
	for key := range d.All() {
		keys.items = append(keys.items, key)
	}
	return keys
}

// Sorted returns a shallow copy with its keys in Order.
func (d *Dict) Sorted() *Dict {
	sorted := NewDict(d.Len())
	for key, val := range d.All() {
		sorted.entries = append(sorted.entries, entry{key, val})
	}
	slices.SortFunc(sorted.entries, func(a, b entry) int { return Order(a.key, b.key) })
	if sorted.Len() > scanLimit {
		sorted.compact()
	}
	return sorted
}

// Copy returns a shallow, mutable copy.
func (d *Dict) Copy() *Dict {
	if d == nil {
		return &Dict{}
	}
	return &Dict{entries: slices.Clone(d.entries), index: slices.Clone(d.index), deleted: d.deleted, ordered: d.ordered}
}
