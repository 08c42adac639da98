// Package recent is a cache that holds what has lately been used.
package recent

import (
	"sync"
	"time"
)

// Map keeps its entries in two generations. One that is used moves to the
// young generation, and the old one is dropped when the young one ends.
// So an entry stays for one to two generations after its last use.
// It is safe for concurrent use.
type Map[K comparable, V any] struct {
	limit int
	age   time.Duration

	mu         sync.Mutex
	young, old map[K]entry[V]
	weight     int
	// aging is nil while the map is empty.
	aging *time.Timer
}

type entry[V any] struct {
	value  V
	weight int
}

// New returns a map whose generations end at a total weight, and at an age.
func New[K comparable, V any](limit int, age time.Duration) *Map[K, V] {
	return &Map[K, V]{limit: limit, age: age}
}

// Get returns the value under a key, which counts as a use.
func (m *Map[K, V]) Get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, ok := m.young[key]
	if !ok {
		if found, ok = m.old[key]; ok {
			m.put(key, found)
		}
	}
	return found.value, ok
}

// Put stores a value.
func (m *Map[K, V]) Put(key K, value V, weight int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.put(key, entry[V]{value, weight})
}

func (m *Map[K, V]) put(key K, e entry[V]) {
	if m.weight+e.weight > m.limit && m.young != nil {
		m.turn()
	}
	if m.young == nil {
		m.young = map[K]entry[V]{}
	}
	m.young[key] = e
	m.weight += e.weight
	if m.aging == nil {
		m.aging = time.AfterFunc(m.age, m.expire)
	}
}

// turn ends the young generation.
func (m *Map[K, V]) turn() {
	m.young, m.old, m.weight = nil, m.young, 0
	if m.aging.Stop(); m.old == nil {
		m.aging = nil
	} else {
		m.aging.Reset(m.age)
	}
}

func (m *Map[K, V]) expire() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.aging != nil {
		m.turn()
	}
}
