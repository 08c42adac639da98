package transport

import (
	"bufio"
	"bytes"
	"slices"
	"testing"

	"brine/internal/codec"
	"brine/internal/pki"
	"brine/internal/pki/pkitest"
	"brine/internal/value"
)

type capture struct {
	Wire  pkitest.Hex `json:"wire_hex"`
	Key   string      `json:"key_string"`
	Plain pkitest.Hex `json:"plaintext_hex"`
}

type exchange struct {
	Request, Reply capture
	Nonce          string `json:"request_nonce"`
	Shared         string `json:"aes_key_string"`
	Session        string `json:"session_key_string"`
}

// vectors were captured between Python daemons.
type vectors struct {
	ZMTP     map[string]pkitest.Hex
	Captures map[string]struct {
		Publish                capture
		Return, Beacon, Pillar exchange
		SignIn                 exchange `json:"sign_in"`
	}
	Optional struct {
		Signed exchange `json:"signed_return"`
	} `json:"optional_features"`
}

func loadVectors(t testing.TB) (v vectors, pairs map[string]*pki.Pair) {
	pairs = pkitest.Load(t, &v)
	return v, pairs
}

func TestMinionReadsAPythonMaster(t *testing.T) {
	v, _ := loadVectors(t)
	for release, c := range v.Captures {
		d := newRig(t).dialer("web1", true)
		e, err := parseEnvelope(c.SignIn.Reply.Wire)
		must(t, err)
		inner, err := unpackDict(e.sealed)
		must(t, err)
		master, err := d.trust(inner, e)
		must(t, err)
		keys, err := d.unwrapKeys(master, inner)
		must(t, err)
		if keys.shared.KeyString() != c.SignIn.Shared || keys.session.KeyString() != c.SignIn.Session {
			t.Errorf("%s: wrong keys", release)
		}
		s := &stockSession{dialer: d}
		keys.shared, err = pki.ParseCrypticle(c.Publish.Key)
		must(t, err)
		s.keys.Store(keys)
		if job, _, err := s.openJob(c.Publish.Wire); job.Text("fun") != "test.ping" {
			t.Errorf("%s: job %v, %v", release, job, err)
		}
		if c.Pillar.Nonce == "" {
			continue
		}
		reply, err := unpackDict(c.Pillar.Reply.Wire)
		must(t, err)
		if pillar, err := s.openPillar(keys, reply, c.Pillar.Nonce); !value.Equal(pillar, value.DictOf("role", "web", 1, "intkey")) {
			t.Errorf("%s: pillar %v, %v", release, pillar, err)
		}
		if _, err := s.openPillar(keys, reply, pki.NewNonce()); err == nil {
			t.Errorf("%s: the pillar of another request was taken", release)
		}
	}
}

func TestMasterReadsPythonMinions(t *testing.T) {
	v, _ := loadVectors(t)
	r := newRig(t, "drop_messages_signature_fail", true)
	requests := []capture{v.Optional.Signed.Request}
	for release, c := range v.Captures {
		requests = append(requests, c.Return.Request, c.Beacon.Request)
		if inner, _ := unpackDict(bytesOf(r.ask(c.SignIn.Request.Wire).(*value.Dict).Get("load"))); !inner.Has("session") || !inner.Has("token") || inner.Has(extension) {
			t.Errorf("%s: the sign-in got %v", release, inner.Keys())
		}
	}
	for _, request := range requests {
		key, err := pki.ParseCrypticle(request.Key)
		must(t, err)
		r.mu.Lock()
		old := r.sessions["web1"]
		r.sessions["web1"] = &session{credential: old.credential, public: old.public, opened: old.opened, crypticle: key}
		r.mu.Unlock()
		sent, err := unpackDict(request.Plain[len("pickle::"):])
		must(t, err)
		packed, err := key.Open(sent.Text("nonce"), bytesOf(r.ask(request.Wire)))
		must(t, err)
		if echoed, _ := unpackDict(packed); echoed.Text("cmd") != sent.Text("cmd") {
			t.Errorf("%s got %v", sent.Text("cmd"), echoed)
		}
	}
}

func FuzzFrames(f *testing.F) {
	v, _ := loadVectors(f)
	for _, seed := range v.ZMTP {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		r := frameReader{in: bufio.NewReader(bytes.NewReader(stream)), limit: MaxMessage}
		for total := 0; ; {
			_, body, err := r.frame()
			if err != nil {
				return
			}
			if total += 2 + len(body); total > len(stream) {
				t.Fatal("more came out than went in")
			}
		}
	})
}

func FuzzEnvelope(f *testing.F) {
	v, _ := loadVectors(f)
	for _, c := range v.Captures {
		f.Add([]byte(c.Publish.Wire))
		f.Add([]byte(c.Return.Request.Wire))
		f.Add([]byte(c.SignIn.Request.Wire))
	}
	f.Add(packBatch("s", []Outgoing{{Seq: 1, Load: codec.Pack(value.DictOf("cmd", "_return"))}}))
	f.Fuzz(func(t *testing.T, payload []byte) {
		_, _, _ = unpackBatch("web1", payload) // must only not panic
		_, _ = parseEnvelope(payload)
		if e, ok := parseFlat(payload); ok {
			if outer, err := unpackDict(payload); err != nil || !slices.Equal(bytesOf(outer.Get("load")), e.sealed) {
				t.Fatalf("the quick reader and the full one differ: %v", err)
			}
		}
	})
}
