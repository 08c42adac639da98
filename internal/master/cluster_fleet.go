package master

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"brine/internal/bind"
	"brine/internal/cluster"
	"brine/internal/codec"
	"brine/internal/journal"
)

const (
	// presenceBucket holds a place under the term of each master and the id of each minion that is connected to it.
	presenceBucket = "cluster_presence"
	// stockEvery is how often a master looks which Python minions it has.
	stockEvery = 2 * time.Second
)

// place is a minion's connection to a master.
type place struct {
	Term    int64  `salt:"term"`
	Brine   bool   `salt:"brine"`
	Address string `salt:"address"`
}

func presenceKey(term int64, id string) string { return strconv.FormatInt(term, 10) + "/" + id }

func splitPresenceKey(key string) (term int64, id string) {
	number, id, _ := strings.Cut(key, "/")
	term, _ = strconv.ParseInt(number, 10, 64)
	return term, id
}

// fleet is where the minions are. One that has just moved is in two places.
type fleet struct {
	mu     sync.RWMutex
	places map[string][]place

	// telling keeps an older word on a minion from being queued after a newer.
	telling sync.Mutex
	// errands are for this master's transport, which may keep them waiting. stopped is closed when none is run any more.
	errands chan func()
	stopped chan struct{}
}

// remove drops those of a minion's places that match, and reports whether it had any. It needs the lock.
func (f *fleet) remove(id string, match func(place) bool) bool {
	before := len(f.places[id])
	if f.places[id] = slices.DeleteFunc(f.places[id], match); len(f.places[id]) == 0 {
		delete(f.places, id)
	}
	return len(f.places[id]) < before
}

func (f *fleet) latest(id string) (p place) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if places := f.places[id]; len(places) > 0 {
		p = places[len(places)-1]
	}
	return p
}

// list returns the minions that have a place that matches, sorted.
func (f *fleet) list(match func(place) bool) (ids []string) {
	f.mu.RLock()
	for id, places := range f.places {
		if slices.ContainsFunc(places, match) {
			ids = append(ids, id)
		}
	}
	f.mu.RUnlock()
	slices.Sort(ids)
	return ids
}

func (f *fleet) connected() []string { return f.list(func(p place) bool { return p.Brine }) }

func (s *membership) loadFleet() error {
	const errandQueue = 4096
	s.fleet.places, s.fleet.errands, s.fleet.stopped = map[string][]place{}, make(chan func(), errandQueue), make(chan struct{})
	for row, err := range s.store.Rows(journal.Range{Bucket: presenceBucket}) {
		if err != nil {
			return err
		}
		s.hearPresence(journal.Row{Key: row.Key, Value: codec.Pack(row.Value)})
	}
	return nil
}

func (s *membership) hearPresence(row journal.Row) {
	term, id := splitPresenceKey(row.Key)
	var now place
	stored, _ := codec.Unpack(row.Value) // no bytes are a deletion
	arrived := stored != nil && bind.Into(stored, &now) == nil
	s.fleet.mu.Lock()
	left := s.fleet.remove(id, func(p place) bool { return p.Term == term })
	if arrived {
		s.fleet.places[id] = append(s.fleet.places[id], now)
	}
	s.fleet.mu.Unlock()
	switch {
	case arrived && now.Brine:
		s.presence.arrived.Store(id, true)
		s.jobs.Connected(id)
	case arrived:
		s.jobs.SignedIn(id)
	case left:
		s.jobs.Disconnected(id)
	}
	s.presence.stir()
}

// forgetPlaces takes the minions of masters that have gone to be away.
func (s *membership) forgetPlaces(view cluster.View) {
	gone := func(p place) bool { return view.Ended(p.Term) }
	for _, id := range s.fleet.list(gone) {
		s.fleet.mu.Lock()
		s.fleet.remove(id, gone)
		s.fleet.mu.Unlock()
		s.jobs.Disconnected(id)
	}
	s.presence.stir()
}

func (s *membership) sweepPresence(view cluster.View) error {
	g := &journal.Group{}
	for row, err := range s.store.Rows(journal.Range{Bucket: presenceBucket}) {
		if err != nil {
			return err
		}
		if term, _ := splitPresenceKey(row.Key); view.Ended(term) {
			g.Delete(presenceBucket, row.Key)
		}
	}
	s.store.Post(g)
	return nil
}

// tellPresence tells all masters, this one too, whether a Brine minion is connected here now.
func (s *membership) tellPresence(id string) {
	s.fleet.telling.Lock()
	defer s.fleet.telling.Unlock()
	s.postPlace(id, s.wire.IsConnected(id), true)
}

func (s *membership) postPlace(id string, here, brine bool) {
	g, term := &journal.Group{}, s.member.Self().Term
	if here {
		g.Put(presenceBucket, presenceKey(term, id), bind.From(place{term, brine, carrier{s.Master}.addressHere(id)}), time.Time{})
	} else {
		g.Delete(presenceBucket, presenceKey(term, id))
	}
	s.store.Post(g)
}

// watchStock tells of this master's Python minions, whose coming and going can only be guessed.
func (s *membership) watchStock(ctx context.Context) error {
	told := map[string]bool{}
	for tick := time.Tick(stockEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		gone := maps.Clone(told)
		for _, id := range s.stockHere() {
			if delete(gone, id); !told[id] {
				told[id] = true
				s.postPlace(id, true, false)
			}
		}
		for id := range gone {
			delete(told, id)
			s.tellPresence(id)
		}
	}
}

func (s *membership) present() []string {
	return slices.DeleteFunc(s.fleet.list(func(place) bool { return true }), func(id string) bool { return !s.inventory.Accepted(id) })
}
