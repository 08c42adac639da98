package bus

import (
	"context"

	"brine/internal/journal"
)

const (
	// backlogLimit is the size of unread events past which a subscriber goes back to the journal.
	backlogLimit  = 4 << 20
	eventOverhead = 512
)

// Subscription is one reader's place on the bus. It is for one goroutine.
type Subscription struct {
	bus      *Bus
	position int64
	ready    chan struct{}

	// The bus's lock guards these.
	backlog []*journal.Event
	size    int
	behind  bool
}

// Next waits for events and returns the next few. Events that retention
// removed before they were read are counted as dropped.
func (s *Subscription) Next(ctx context.Context) ([]*journal.Event, error) {
	for ctx.Err() == nil {
		events, behind := s.take()
		if behind {
			var err error
			if events, err = s.bus.journal.Page(s.position); err != nil {
				return nil, err
			}
		}
		for len(events) > 0 && events[0].Seq <= s.position {
			events = events[1:]
		}
		if len(events) > 0 {
			last := events[len(events)-1].Seq
			if lost := last - s.position - int64(len(events)); lost > 0 && s.position > 0 {
				s.bus.Drop("retention", "", lost)
			}
			s.position = last
			return events, nil
		}
		select {
		case <-s.ready:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.bus.mu.Lock()
	defer s.bus.mu.Unlock()
	delete(s.bus.subscribers, s)
}

func (s *Subscription) take() (events []*journal.Event, behind bool) {
	s.bus.mu.Lock()
	defer s.bus.mu.Unlock()
	if s.position >= s.bus.head {
		s.behind = false
	}
	events, s.backlog, s.size = s.backlog, nil, 0
	return events, s.behind
}

func (s *Subscription) offer(events []*journal.Event, size int, skipped bool) {
	if s.behind || skipped || s.size > backlogLimit {
		s.backlog, s.size, s.behind = nil, 0, true
	} else {
		s.backlog, s.size = append(s.backlog, events...), s.size+size
	}
	select {
	case s.ready <- struct{}{}:
	default:
	}
}
