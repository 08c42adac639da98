package master

import (
	"context"
	"strings"
	"testing"
	"time"

	"brine/internal/bus"
	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/value"
)

func TestAStalledStoreHoldsSendersBackAndAnnouncesItsDrops(t *testing.T) {
	s := newSite(t, "")
	listener := s.bus.Subscribe(s.bus.Head())
	defer listener.Close()
	stalled, resume := make(chan struct{}), make(chan struct{})
	s.check(s.store.Submit(t.Context(), &journal.Group{}, func(error) { close(stalled); <-resume }))
	<-stalled
	for s.store.Queued() <= 20_000 {
		s.store.Post(&journal.Group{})
	}
	minions := minionSide{s.Master}
	for range 3 {
		minions.Announce(proto.TagAuth, value.DictOf("id", "stranger"))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	batch := proto.Batch{Spool: "s", Entries: []proto.Entry{{Seq: 1, Load: proto.EventLoad("web1", "held", strings.Repeat("x", 100))}}}
	s.equal(minions.Deliver(ctx, "web1", batch), context.DeadlineExceeded)

	close(resume)
	s.check(minions.Deliver(t.Context(), "web1", batch))
	for announced := int64(0); announced < 3; {
		events, err := listener.Next(t.Context())
		s.check(err)
		for _, event := range events {
			if event.Tag == bus.DroppedTag && event.Data().Text("reason") == "overload" {
				announced += event.Data().Int("count")
			}
		}
	}
	s.equal([]int{len(s.events("held")), len(s.events(proto.TagAuth))}, []int{1, 0})
}
