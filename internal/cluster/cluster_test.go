package cluster

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"brine/internal/codec"
	"brine/internal/journal"
	"brine/internal/pki"
	"brine/internal/value"
)

func TestSettings(t *testing.T) {
	for text, want := range map[string]string{
		"servers: [nats://127.0.0.1:4222, nats://localhost:4223]":      "",
		"{servers: [tls://nats.example:4222], credentials_file: /c}":   "",
		"{servers: [nats://nats.example:4222], credentials_file: /c}":  "needs TLS",
		"servers: [tls://nats.example:4222]":                           "needs cert_file, credentials_file or user",
		"servers: ['nats://127.0.0.1:4222/,nats://nats.example:4222']": "must have the form",
		"servers: ['nats://me:secret@127.0.0.1:4222']":                 "without a password",
		"servers: []": "no server",
		"{servers: [nats://127.0.0.1:4222], member: 'a.>'}":                      "member",
		"{servers: [nats://127.0.0.1:4222], name: 'a b c'}":                      "name",
		"{servers: [nats://127.0.0.1:4222], replicas: 2}":                        "1, 3 or 5",
		"{servers: [nats://127.0.0.1:4222], user: me}":                           "go together",
		"{servers: [nats://127.0.0.1:4222], user: me, password: secret, ca: /c}": "password",
	} {
		option, err := codec.LoadYAML(text)
		if err != nil {
			t.Fatal(err)
		}
		_, err = ParseSettings(option.(*value.Dict), "m1.example")
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%s: want %q, got %v", text, want, err)
		}
	}
}

func TestNoRecordCountsAfterItsTerm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var view View
		for range rapid.IntRange(1, 60).Draw(t, "records") {
			r := record{
				kind:     kind(rapid.IntRange(0, int(continuing)).Draw(t, "kind")),
				member:   rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "member"),
				previous: max(0, view.Position-rapid.Int64Range(0, 3).Draw(t, "back")),
			}
			before := View{view.Position, append([]Peer(nil), view.Members...)}
			if term := view.advance(r); term != 0 && before.Ended(term) {
				t.Fatalf("%+v counts in %+v", r, before)
			}
			lanes, names := map[int]bool{}, map[string]bool{}
			for _, peer := range view.Members {
				lanes[peer.Lane], names[peer.Name] = true, true
			}
			if len(lanes) != len(view.Members) || len(names) != len(view.Members) {
				t.Fatalf("members clash in %+v", view)
			}
		}
	})
}

func FuzzDecodeRecord(f *testing.F) {
	f.Add(record{committing, "m1", 7, []int64{5, 7}, []byte("x")}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decodeRecord(data)
		if err != nil {
			return
		}
		if again, err := decodeRecord(r.encode()); err != nil || !reflect.DeepEqual(again, r) {
			t.Errorf("%+v became %+v: %v", r, again, err)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestKeysFollowTheOrderOfTheLog(t *testing.T) {
	store, err := journal.Open(journal.Options{Path: filepath.Join(t.TempDir(), "store.db"), Log: slog.Default()})
	must(t, err)
	defer func() { must(t, store.Close()) }()
	dir := pki.NewDir(t.TempDir())
	must(t, dir.Create())
	must(t, dir.Write(pki.Accepted, "stranger", "key"))
	keys, err := MirrorKeys(dir, store, slog.New(slog.DiscardHandler))
	must(t, err)
	if _, err := os.Stat(filepath.Join(dir.Path(), setAsideDir, "minions/stranger")); err != nil || dir.Has(pki.Accepted, "stranger") {
		t.Fatalf("a key that the cluster lacks was not set aside: %v", err)
	}

	dir.Changed = keys.Share
	must(t, dir.Write(pki.Accepted, "web", "key"))
	deletion := &journal.Group{}
	deletion.Delete(keyBucket, "minions/web")
	must(t, keys.Apply(deletion, false))
	if !dir.Has(pki.Accepted, "web") {
		t.Fatal("a deletion undid an acceptance that comes later in the log")
	}
	must(t, keys.Apply(store.Take(false).Groups()[0], true))
	must(t, keys.Apply(deletion, false))
	if keys.Share("web"); dir.Has(pki.Accepted, "web") || store.Take(false) != nil {
		t.Fatal("another master's deletion was ignored, or shared again")
	}

	outside := &journal.Group{}
	outside.Put(keyBucket, "../web", value.Bytes("key"), deletion.Rows[0].Expires)
	if keys.Apply(outside, false) == nil {
		t.Fatal("a key was written outside of the key directories")
	}
}
