package transport

import (
	"container/list"
	"errors"
	"net"
	"sync"
	"syscall"
)

// maxStrangers bounds the connections that have proved nothing yet.
const maxStrangers = 16384

// maxOwned is how many connections for requests a minion keeps. Any more count as strangers.
const maxOwned = 256

var errCrowded = errors.New("too many connections have not signed in")

// connSet holds a server's connections. When strangers are too many the oldest
// goes, so that those who sit silent cannot keep a minion out.
type connSet struct {
	mu sync.Mutex
	// all maps a connection to its place among the strangers, or to nil.
	all       map[*conn]*list.Element
	strangers list.List
	owners    map[*conn]string
	owned     map[string]int
	limit     int
	closed    bool
}

func newConnSet() *connSet {
	limit := maxStrangers
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil {
		limit = int(min(maxStrangers, files.Cur*3/4))
	}
	return &connSet{all: map[*conn]*list.Element{}, owners: map[*conn]string{}, owned: map[string]int{}, limit: limit}
}

func (s *connSet) add(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		c.close(net.ErrClosed)
	}
	s.all[c] = s.strangers.PushBack(c)
	if s.strangers.Len() > s.limit {
		s.evictLocked()
	}
}

// trust takes c out of the strangers.
func (s *connSet) trust(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trustLocked(c)
}

// trustFor is trust for one of a minion's connections, unless it has too many.
func (s *connSet) trustFor(id string, c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all[c] != nil && s.owned[id] < maxOwned {
		s.trustLocked(c)
		s.owners[c] = id
		s.owned[id]++
	}
}

func (s *connSet) trustLocked(c *conn) {
	if place := s.all[c]; place != nil {
		s.strangers.Remove(place)
		s.all[c] = nil
	}
}

func (s *connSet) remove(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trustLocked(c)
	delete(s.all, c)
	if id, ok := s.owners[c]; ok {
		delete(s.owners, c)
		s.owned[id]--
	}
}

// evictLargest closes the stranger that holds the most memory, if that is more
// than given, so that a message which never ends cannot keep out smaller ones.
func (s *connSet) evictLargest(than int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var largest *conn
	for place := s.strangers.Front(); place != nil; place = place.Next() {
		c := place.Value.(*conn)
		if held := c.held.Load(); held > than {
			largest, than = c, held
		}
	}
	if largest != nil {
		s.trustLocked(largest)
		largest.close(errNoBudget)
	}
}

// evictStranger reports whether there was one to close.
func (s *connSet) evictStranger() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.evictLocked()
}

func (s *connSet) evictLocked() bool {
	oldest := s.strangers.Front()
	if oldest == nil {
		return false
	}
	c := oldest.Value.(*conn)
	s.trustLocked(c)
	c.close(errCrowded)
	return true
}

func (s *connSet) closeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for c := range s.all {
		c.close(net.ErrClosed)
	}
}
