package spool

import (
	"path/filepath"
	"slices"
	"testing"
)

// marks is a master's side of the delivery.
type marks struct {
	id     string
	mark   int64
	stored []string
}

func (m *marks) of(s *Spool) int64 {
	if m.id != s.ID() {
		return 0
	}
	return m.mark
}

// take stores the next batch, and leaves it unconfirmed.
func (m *marks) take(t *testing.T, s *Spool) int64 {
	s.Reconcile(m.of(s))
	entries, err := s.Next(t.Context(), 0)
	must(t, err)
	m.id, m.mark = s.ID(), m.of(s)
	for _, entry := range entries {
		if entry.Seq > m.mark {
			m.mark, m.stored = entry.Seq, append(m.stored, string(entry.Load))
		}
	}
	return entries[len(entries)-1].Seq
}

func TestEventsAfterARevertToASnapshotAreNoRepeats(t *testing.T) {
	s, master := open(t, filepath.Join(t.TempDir(), "spool"), 1<<20), new(marks)
	add(t, s, Event, "", "before")
	s.Delivered(master.take(t, s))
	seq, delivered := s.seq, s.delivered
	s.seq += 100 * longestStep
	add(t, s, Event, "", "undone")
	s.Delivered(master.take(t, s))

	s.seq, s.delivered = seq, delivered
	add(t, s, Event, "", "after")
	waiting(s) // offered on the connection that the revert has broken
	master.take(t, s)
	add(t, s, Event, "", "unconfirmed")
	master.take(t, s)
	s = crash(t, s)
	add(t, s, Event, "", "restarted")
	master.take(t, s)
	if want := []string{"before", "undone", "after", "unconfirmed", "restarted"}; !slices.Equal(master.stored, want) {
		t.Errorf("stored %v", master.stored)
	}
}

func TestARestoredSpoolSendsOnlyWhatIsNew(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "spool"), 1<<20)
	add(t, s, Event, "", "in the backup")
	master := &marks{id: s.ID(), mark: 1 << 62}
	s = crash(t, s)
	add(t, s, Event, "", "new")
	if master.take(t, s); !slices.Equal(master.stored, []string{"new"}) {
		t.Errorf("stored %v", master.stored)
	}
}
