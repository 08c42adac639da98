package bus

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"brine/internal/journal"
	"brine/internal/value"
)

func started(t *testing.T, path string) *Bus {
	t.Helper()
	store, err := journal.Open(journal.Options{Path: path, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	b := New(store)
	ctx, cancel := context.WithCancel(context.Background())
	var writing sync.WaitGroup
	writing.Go(func() { _ = store.Run(ctx) })
	t.Cleanup(func() { cancel(); writing.Wait(); _ = store.Close() })
	return b
}

func publish(t *testing.T, b *Bus, count, size int) {
	for range count {
		if _, err := b.Publish(t.Context(), "t", value.DictOf("text", strings.Repeat("x", size)), journal.Cause{}); err != nil {
			t.Error(err)
		}
	}
}

func expect(t *testing.T, s *Subscription, first, last int64) {
	t.Helper()
	for next := first; next <= last; {
		events, err := s.Next(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, event := range events {
			if event.Seq != next {
				t.Fatalf("got event %d, want %d", event.Seq, next)
			}
			next++
		}
	}
}

func TestASlowSubscriberMissesNothingAndHoldsLittle(t *testing.T) {
	b := started(t, filepath.Join(t.TempDir(), "store.db"))
	slow := b.Subscribe(0)
	defer slow.Close()
	publish(t, b, 40, 256<<10)
	if slow.size > backlogLimit || !slow.behind {
		t.Errorf("the subscriber holds %d bytes", slow.size)
	}
	var more sync.WaitGroup
	more.Go(func() { publish(t, b, 200, 10) })
	expect(t, slow, 1, 240)
	more.Wait()
}

func TestEventsOfAnotherProcessAreNotSkipped(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	daemon, command := started(t, path), started(t, path)
	s := daemon.Subscribe(0)
	defer s.Close()
	publish(t, daemon, 1, 1)
	publish(t, command, 2, 1)
	publish(t, daemon, 1, 1)
	expect(t, s, 1, 4)
}

func TestABurstOfDropsIsOneAnnouncement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := started(t, filepath.Join(t.TempDir(), "store.db"))
		s := b.Subscribe(0)
		defer s.Close()
		b.Drop("tag", "web1", 2)
		b.Drop("tag", "db1", 1)
		events, err := s.Next(t.Context())
		if err != nil || len(events) != 1 || events[0].Tag != DroppedTag {
			t.Fatal(events, err)
		}
		if data := events[0].Data(); data.Int("count") != 3 || data.List("minions").String() != "['db1', 'web1']" || b.Drops()["tag"] != 3 {
			t.Error(data)
		}
	})
}
