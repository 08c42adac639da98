package master

import (
	"testing"
	"time"

	"brine/internal/journal"
	"brine/internal/pki"
	"brine/internal/proto"
)

func TestNothingIsKeptOfADeletedKey(t *testing.T) {
	s := newSite(t, "")
	deliver := func(id string) {
		batch := proto.Batch{Spool: "s", Entries: []proto.Entry{{Seq: 1, Load: proto.EventLoad(id, "hello", 1)}}}
		s.check(minionSide{s.Master}.Deliver(t.Context(), id, batch))
	}
	for _, id := range []string{"web1", "db1"} {
		minionSide{s.Master}.Connected(id)
		s.ask(id, "_pillar", "{grains: {}}")
		s.ask(id, "_mine", "{data: {f: 1}}")
		deliver(id)
	}
	s.call("@key.delete", "web1")
	s.check(s.forgetDeparted(t.Context(), time.Now().Add(-time.Hour)))
	s.check(s.keys.Write(pki.Accepted, "web1", "again"))
	deliver("web1")
	s.equal(len(s.events("hello")), 2) // the mark is still there

	s.check(s.keys.Delete(pki.Accepted, "web1"))
	s.check(s.forgetDeparted(t.Context(), time.Now().Add(time.Second)))
	var kept []any
	for _, bucket := range []string{markBucket, "grains", "pillar", "mine"} {
		for row, err := range s.store.Rows(journal.Range{Bucket: bucket}) {
			s.check(err)
			kept = append(kept, row.Key)
		}
	}
	for id := range s.senders.Range {
		kept = append(kept, id)
	}
	for id := range s.presence.arrived.Range {
		kept = append(kept, id)
	}
	s.equal(kept, "[db1 db1 db1 db1 db1 db1]")
	s.equal([]bool{s.jobs.IsBrine("web1"), s.jobs.IsBrine("db1")}, "[false true]")
}
