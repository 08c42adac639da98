package spool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"
)

type failer interface{ Fatal(args ...any) }

func must(t failer, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func open(t failer, path string, limit int64) *Spool {
	s, err := Open(path, limit, slog.New(slog.DiscardHandler))
	must(t, err)
	return s
}

// crash leaves the file as a killed process would.
func crash(t failer, s *Spool) *Spool {
	must(t, s.file.Close())
	return open(t, s.path, s.limit)
}

func add(t failer, s *Spool, class Class, cause, load string) int64 {
	seq, err := s.Add(context.Background(), class, cause, []byte(load))
	must(t, err)
	return seq
}

func waiting(s *Spool) (loads []string) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	entries, _ := s.Next(ctx, 0)
	for _, entry := range entries {
		loads = append(loads, string(entry.Load))
	}
	return loads
}

func expect(t failer, s *Spool, want ...string) {
	if got := waiting(s); !slices.Equal(got, want) {
		t.Fatal("waiting:", got, "want:", want)
	}
}

func TestOrderSurvivesCrashesAndRewrites(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spool")
	rapid.Check(t, func(t *rapid.T) {
		must(t, os.RemoveAll(path))
		s := open(t, path, 1<<20)
		id := s.ID()
		var loads []string
		var numbers []int64
		var last int64
		for step, action := range rapid.SliceOfN(rapid.IntRange(0, 15), 0, 20).Draw(t, "actions") {
			switch {
			case action == 0:
				s = crash(t, s)
			case action == 1:
				s.compact()
			case action < 5 && len(loads) > 0:
				s.Delivered(numbers[0])
				loads, numbers = loads[1:], numbers[1:]
			default:
				seq := add(t, s, Class(action%3+1), "", fmt.Sprint(step))
				if seq <= last || s.ID() != id {
					t.Fatal("the numbering went back, or the id changed")
				}
				loads, numbers, last = append(loads, fmt.Sprint(step)), append(numbers, seq), seq
			}
			expect(t, s, loads...)
		}
		must(t, s.Close())
	})
}

func TestALongEntrySurvivesACrashAndARewrite(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "spool"), 8*batchBytes)
	long := strings.Repeat("0123456789", batchBytes/5)
	first := add(t, s, Event, "", long)
	add(t, s, Event, "", "after")
	s = crash(t, crash(t, s))
	if got := waiting(s); len(got) != 1 || got[0] != long {
		t.Fatal("the long entry did not come back whole")
	}
	s.Delivered(first)
	expect(t, s, "after")
}

func TestJobsEndExactlyOnce(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "spool"), 1<<20)
	for _, jid := range []string{"1", "2", "3"} {
		s.Start(jid, []byte("interrupted "+jid))
	}
	s.Delivered(add(t, s, Return, "1", "done 1"))
	add(t, s, Return, "2", "done 2")
	for range 3 {
		s = crash(t, s)
		expect(t, s, "done 2", "interrupted 3")
		if !s.Knows("1") || !s.Knows("2") || !s.Knows("3") || s.Knows("4") {
			t.Fatal("the started jobs are not those that are known")
		}
	}
}

func TestFullSpool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, filepath.Join(t.TempDir(), "spool"), 3*(entryOverhead+2))
		first := add(t, s, Event, "", "e1")
		for _, load := range []string{"b1", "b2", "b3"} {
			add(t, s, Beacon, "", load)
		}
		add(t, s, Event, "", "e2")
		s = crash(t, s)
		expect(t, s, "e1", "b3", "e2")
		add(t, s, Event, "", "e3")
		for _, class := range []Class{Event, Beacon} {
			if _, err := s.Add(t.Context(), class, "", []byte("no")); !errors.Is(err, ErrFull) {
				t.Fatal(err)
			}
		}
		if dropped := s.TakeDropped(); dropped != 4 {
			t.Fatal("dropped", dropped)
		}
		go add(t, s, Return, "", "r1")
		synctest.Wait()
		expect(t, s, "e1", "e2", "e3")
		s.Delivered(first)
		synctest.Wait()
		expect(t, s, "e2", "e3", "r1")
	})
}

func TestAnEventThatArrivesIsNotCountedAsDropped(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "spool"), entryOverhead+2)
	sent := add(t, s, Beacon, "", "b1")
	expect(t, s, "b1")
	add(t, s, Beacon, "", "b2")
	add(t, s, Beacon, "", "b3")
	s.Delivered(sent)
	if dropped := crash(t, s).TakeDropped(); dropped != 1 {
		t.Fatal("dropped", dropped)
	}
}

func TestTornTailKeepsWhatPrecedesIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spool")
	s := open(t, path, 1<<20)
	add(t, s, Event, "", "whole")
	whole := s.end
	add(t, s, Event, "", "torn")
	must(t, s.Close())
	content, err := os.ReadFile(path)
	must(t, err)
	for cut := whole; cut < int64(len(content)); cut++ {
		must(t, os.WriteFile(path, content[:cut], 0o600))
		s = open(t, path, 1<<20)
		add(t, s, Event, "", "later")
		expect(t, crash(t, s), "whole", "later")
	}
}

func TestDamageTakesOnlyWhatItTouches(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spool")
	s := open(t, path, 1<<20)
	add(t, s, Event, "", "before")
	from := int(s.end)
	add(t, s, Event, "", string(record{kind: byte(Event), seq: s.seq + 1, payload: []byte("forged")}.append(nil, 0)))
	to := int(s.end)
	add(t, s, Event, "", "after")
	must(t, s.Close())
	sound, err := os.ReadFile(path)
	must(t, err)
	for at := from; at < to; at++ {
		damaged := slices.Clone(sound)
		damaged[at] ^= 0x40
		must(t, os.WriteFile(path, damaged, 0o600))
		s = crash(t, open(t, path, 1<<20))
		expect(t, s, "before", "after")
		if kept, _ := os.ReadFile(path + ".damaged"); s.TakeDropped() != 1 || !slices.Equal(kept, damaged) {
			t.Fatal("damage at", at-from, "was not counted, or the file not kept")
		}
		must(t, s.file.Close())
	}
}

func TestFailedDiskKeepsEntriesInMemory(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "spool"), 1<<20)
	must(t, s.file.Close())
	add(t, s, Event, "", "kept")
	if s.Sync() == nil {
		t.Fatal("an unwritten entry was called durable")
	}
	expect(t, s, "kept")
	s.compact()
	must(t, s.Sync())
	expect(t, crash(t, s), "kept")
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spool")
	must(t, os.WriteFile(path, []byte(fileMagic+"2\nnew"), 0o600))
	if _, err := Open(path, 1, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Fatal(err)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(record{kind: byte(Return), seq: 1, name: "1", payload: []byte("x")}.append(nil, 0))
	f.Add(make([]byte, 64))
	f.Fuzz(func(t *testing.T, records []byte) {
		path := filepath.Join(t.TempDir(), "spool")
		must(t, os.WriteFile(path, append([]byte(fileHeader), records...), 0o600))
		s := open(t, path, 1<<20)
		add(t, s, Notice, "", "new")
		if !slices.Contains(waiting(s), "new") {
			t.Fatal("the spool is unusable")
		}
		must(t, s.Close())
	})
}

func TestOnlySoManyDeliveredJobsAreRemembered(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "spool"), 1<<20)
	for i := range rememberedJobs + 1 {
		s.Start(strconv.Itoa(i), nil)
		s.Delivered(add(t, s, Return, strconv.Itoa(i), "done"))
	}
	if s = crash(t, s); s.Knows("0") || !s.Knows("1") {
		t.Errorf("knows the first: %v, the second: %v", s.Knows("0"), s.Knows("1"))
	}
}
