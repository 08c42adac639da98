package journal

import (
	"bytes"
	"errors"
	"log/slog"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"brine/internal/value"
)

func openReplica(t *testing.T) *Journal {
	j, err := Open(Options{Path: filepath.Join(t.TempDir(), "store.db"), Log: slog.Default()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = j.Close() })
	return j
}

func sampleGroup() *Group {
	g := &Group{Notes: []Note{{"job", []byte{1}}}, Guards: []Row{{Bucket: "marks", Key: "web"}}}
	e := g.Fire("é/tag", value.DictOf("n", 1), Cause{JID: "1", Event: 2})
	e.Sender, e.Age, e.Request = "web", time.Second, -3
	g.Jobs = []*Job{{JID: "1", Load: value.DictOf("fun", "test.ping"), Minions: []string{"web"}, Closed: true}}
	g.Put("marks", "web", 1, time.Time{})
	g.Put("notes", "old", 2, time.Now().Add(time.Hour))
	g.Delete("notes", "gone")
	return g
}

func TestReplicasAgreeOnWhichGroupIsVoid(t *testing.T) {
	origin, other := openReplica(t), openReplica(t)
	var outcomes []error
	for range 2 {
		if err := origin.Submit(t.Context(), sampleGroup(), func(err error) { outcomes = append(outcomes, err) }); err != nil {
			t.Fatal(err)
		}
	}
	own := origin.Take(false)
	sent, err := DecodeBatch(own.Encode())
	if err != nil {
		t.Fatal(err)
	}
	bookmark := func(int64) Row { return Row{Bucket: "cluster", Key: "at"} }
	for store, batch := range map[*Journal]*Batch{origin: own, other: sent} {
		heard := 0
		err := store.Apply([]*Batch{batch}, bookmark, false, func(g *Group, _ bool) { heard += len(g.Notes) })
		if err != nil || heard != 1 || store.Head() != 1 {
			t.Fatalf("%d notes and %d events: %v", heard, store.Head(), err)
		}
	}
	if len(outcomes) != 2 || outcomes[0] != nil || !errors.Is(outcomes[1], ErrConflict) {
		t.Errorf("the outcomes are %v", outcomes)
	}
	here, _ := origin.Event(1)
	there, _ := other.Event(1)
	job, _ := other.Job("1")
	if !reflect.DeepEqual(here, there) || !job.Closed || job.Load.Text("fun") != "test.ping" || job.Minions[0] != "web" {
		t.Errorf("sent %+v, and got %+v with %+v", here, there, job)
	}
}

func FuzzDecodeBatch(f *testing.F) {
	f.Add((&Batch{entries: []entry{{group: sampleGroup()}}}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		batch, err := DecodeBatch(data)
		if err != nil {
			return
		}
		encoded := batch.Encode()
		if again, err := DecodeBatch(encoded); err != nil || !bytes.Equal(again.Encode(), encoded) {
			t.Errorf("a batch changes on its way: %v", err)
		}
	})
}
