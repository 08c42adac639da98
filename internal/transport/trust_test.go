package transport

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/value"
)

func TestSenderIsTheAuthenticatedID(t *testing.T) {
	bothWays(t, func(t *testing.T, stock bool) {
		session, _ := newRig(t).join("web1", stock)
		reply, err := session.Request(t.Context(), "echo", value.DictOf("id", "db1"))
		if load, _ := reply.(*value.Dict); load.Text("id") != "web1" || load.Has("tok") || load.Has("nonce") {
			t.Errorf("got %v, %v", reply, err)
		}
	})
}

func TestDeletedKeyLosesAccessAtOnce(t *testing.T) {
	bothWays(t, func(t *testing.T, stock bool) {
		r := newRig(t, "auto_accept", false)
		must(t, r.keys.Write(pki.Accepted, "web1", r.pairs["minion"].Public))
		session, _ := r.join("web1", stock)
		r.expectService(session)
		must(t, r.keys.Delete(pki.Accepted, "web1"))
		if reply, err := session.Request(t.Context(), "echo", value.NewDict(0)); err == nil || r.Send("web1", value.NewDict(0)) {
			t.Errorf("still served: %v", reply)
		}
	})
}

func TestSealedRequestChecks(t *testing.T) {
	r := newRig(t, "request_server_ttl", 600)
	session, _ := r.join("web1", true)
	r.join("web2", true)
	s := session.(*stockSession)
	keys := s.keys.Load()
	request := func(key *pki.Crypticle, inner, outer *value.Dict) []byte {
		load := value.DictOf("cmd", "echo", "id", "web1", "nonce", "n", "ts", time.Now().Unix(), "tok", value.Bytes(s.dialer.token()))
		load.Update(inner)
		all := value.DictOf("enc", "aes", "load", value.Bytes(key.Seal("", codec.Pack(load))), "version", 3, "id", "web1")
		all.Update(outer)
		return codec.Pack(all)
	}
	good := request(keys.session, nil, nil)
	if _, err := keys.session.Open("n", bytesOf(r.ask(good))); err != nil {
		t.Fatal("a good request was refused")
	}
	for name, payload := range map[string][]byte{
		"a replay":               good,
		"version 2":              request(keys.session, nil, value.DictOf("version", 2)),
		"the shared key":         request(keys.shared, nil, nil),
		"another inner id":       request(keys.session, value.DictOf("id", "web2"), nil),
		"another minion's name":  request(keys.session, value.DictOf("id", "web2"), value.DictOf("id", "web2")),
		"an id with a path":      request(keys.session, nil, value.DictOf("id", "../web1")),
		"a wrong token":          request(keys.session, value.DictOf("tok", "x"), nil),
		"an old ts":              request(keys.session, value.DictOf("ts", 1), nil),
		"no msgpack":             {0xc1},
		"no map":                 codec.Pack(5),
		"a msgpack bomb":         {0xdd, 0xff, 0xff, 0xff, 0xff},
		"a sign-in, no nonce":    codec.Pack(value.DictOf("enc", "clear", "version", 3, "load", value.DictOf("cmd", "_auth", "id", "x"))),
		"a clear command of v2":  codec.Pack(value.DictOf("enc", "clear", "version", 2, "load", value.DictOf("cmd", "ping"))),
		"a clear load too large": codec.Pack(value.DictOf("enc", "clear", "version", 3, "load", value.DictOf("cmd", strings.Repeat("x", maxClear)))),
	} {
		if reply := r.ask(payload); reply != "bad load" {
			t.Errorf("%s got %.60q", name, reply)
		}
	}
	r.expectService(session)
}

func TestForgottenRequestCannotBeReplayed(t *testing.T) {
	sess := new(session)
	first := pki.Random(8)
	sess.witness(first, 100)
	for range 2 * generationSize {
		if sess.witness(pki.Random(8), 200) != fresh {
			break
		}
	}
	if sess.witness(first, 100) == fresh || sess.witness(pki.Random(8), 201) != fresh {
		t.Error("old and new requests are not told apart")
	}
}

func TestPendingMinionGetsNoSession(t *testing.T) {
	r := newRig(t, "auto_accept", false)
	if _, err := r.dialer("web1", true).Dial(t.Context(), r.Addr().String(), nil); !errors.Is(err, ErrPending) || r.session("web1") != nil {
		t.Errorf("got %v", err)
	}
}

func TestSignedReturns(t *testing.T) {
	r := newRig(t, "require_minion_sign_messages", true, "drop_messages_signature_fail", true)
	for _, signs := range []bool{true, false} {
		session, _ := r.join("web1", true, "minion_sign_messages", signs)
		reply, err := session.Request(t.Context(), proto.CmdReturn, value.DictOf("return", value.Bytes("text")))
		if err != nil || value.Truth(reply) != signs {
			t.Errorf("signed %v: got %v, %v", signs, reply, err)
		}
	}
}

func TestMinionIgnoresForgedAndRepeatedBroadcasts(t *testing.T) {
	r := newRig(t)
	session, jids := r.join("python", true)
	shared := session.(*stockSession).keys.Load().shared
	seal := func(jid string, serial int) []byte {
		return shared.Seal("", codec.Pack(value.DictOf("jid", jid, "serial", serial)))
	}
	forged := seal("forged", 1)
	signature, err := r.broadcast.signing.Sign(r.pairs["minion"].Private, forged)
	must(t, err)
	first := r.broadcast.sign(seal("first", 1))
	for _, frame := range [][]byte{
		appendFrame(nil, 0, codec.Pack(value.DictOf("enc", "aes", "load", value.Bytes(forged)))),
		appendFrame(nil, 0, codec.Pack(value.DictOf("enc", "aes", "load", value.Bytes(forged), "sig", value.Bytes(signature)))),
		first, first, r.broadcast.sign(seal("second", 2)),
	} {
		r.broadcast.fanOut(nil, frame)
	}
	if got := []string{receive(t, jids), receive(t, jids)}; !slices.Equal(got, []string{"first", "second"}) {
		t.Errorf("ran %v", got)
	}
}

func TestMinionChecksItsMaster(t *testing.T) {
	plain, signing := newRig(t), newRig(t, "master_sign_pubkey", true)
	right, other := plain.pairs["master"].Public, plain.pairs["minion"].Public
	finger, _ := pki.Fingerprint(right, "")
	verify := []any{"verify_master_pubkey_sign", true}
	for name, c := range map[string]struct {
		master         *rig
		pinned, signer string
		settings       []any
		trusted        bool
	}{
		"the pinned key":       {plain, right, "", nil, true},
		"a changed key":        {plain, other, "", nil, false},
		"the right finger":     {plain, "", "", []any{"master_finger", finger}, true},
		"a wrong finger":       {plain, "", "", []any{"master_finger", "aa:bb"}, false},
		"a vouched new key":    {signing, other, other, verify, true},
		"another's signature":  {signing, right, right, verify, false},
		"no signature to show": {plain, right, other, verify, false},
	} {
		d := c.master.dialer("web1", false, c.settings...)
		for file, text := range map[string]string{PinnedKey: c.pinned, "master_sign.pub": c.signer} {
			if text != "" {
				must(t, pki.SavePublic(filepath.Join(d.cfg.PKIDir, file), text))
			}
		}
		if _, err := d.Dial(t.Context(), c.master.Addr().String(), nil); (err == nil) != c.trusted || err != nil && !errors.Is(err, ErrUntrusted) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestChannelRefusesARepeatedMessage(t *testing.T) {
	session, _ := newRig(t).join("web1", false)
	ch := session.(*channelSession).channel
	ch.sealing.Lock()
	ch.sent--
	ch.sealing.Unlock()
	if _, err := session.Request(t.Context(), "echo", value.NewDict(0)); !errors.Is(err, ErrLost) {
		t.Errorf("got %v", err)
	}
}

func TestMalformedAndSilentPeersHarmNoOther(t *testing.T) {
	r := newRig(t)
	r.conns.mu.Lock()
	r.conns.limit = 8
	r.conns.mu.Unlock()
	session, _ := r.join("web1", false)
	v, _ := loadVectors(t)
	greeting := v.ZMTP["greeting_hex"]
	ready := slices.Concat(greeting, v.ZMTP["ready_req_hex"])
	dial := func(sent []byte) net.Conn {
		c, err := net.Dial("tcp", r.Addr().String())
		must(t, err)
		t.Cleanup(func() { _ = c.Close() })
		_, err = c.Write(sent)
		must(t, errors.Join(err, c.SetDeadline(time.Now().Add(patience))))
		return c
	}
	expectHangUp := func(name string, c net.Conn) {
		if _, err := io.Copy(io.Discard, c); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: still connected", name)
		}
	}
	for name, sent := range map[string][]byte{
		"no greeting":        []byte(strings.Repeat("GET / HTTP/1.1\r\n", 8)),
		"a huge READY":       appendHeader(slices.Clone(greeting), flagCommand, 1<<62),
		"a truncated READY":  appendFrame(slices.Clone(greeting), flagCommand, []byte("\x05READY\x0bSocket")),
		"an unknown type":    appendFrame(slices.Clone(greeting), flagCommand, []byte("\x05READY\x0bSocket-Type\x00\x00\x00\x01X")),
		"a huge frame":       appendHeader(slices.Clone(ready), 0, 8<<30),
		"frames without end": slices.Concat(ready, slices.Repeat([]byte{flagMore, 0}, 100)),
	} {
		expectHangUp(name, dial(sent))
	}
	oldest := dial(ready)
	for range 16 {
		dial(appendHeader(slices.Clone(ready), 0, MaxMessage))
	}
	expectHangUp("the oldest of too many strangers", oldest)
	r.expectService(session)
	late, _ := r.join("web2", false)
	r.expectService(late)
}

func TestPeerThatNeverReadsIsCutOff(t *testing.T) {
	ours, theirs := net.Pipe()
	defer func() { _ = theirs.Close() }()
	c, frame := newConn(ours, 0), make([]byte, 1<<20)
	for range 2*maxQueued/len(frame) + 4 {
		c.post(frame)
	}
	if err := c.failure(nil); !errors.Is(err, errSlowPeer) {
		t.Errorf("got %v", err)
	}
}

func TestRepliesAreBoundToTheirNonce(t *testing.T) {
	r := newRig(t)
	session, _ := r.join("web1", true)
	s := session.(*stockSession)
	keys := s.keys.Load()
	reply := func(cmd string) any {
		payload, err := s.seal(keys, value.DictOf("cmd", cmd), "first")
		must(t, err)
		return r.ask(payload)
	}
	for _, nonce := range []string{"first", "other"} {
		_, sealErr := keys.session.Open(nonce, bytesOf(reply("echo")))
		_, pillarErr := s.openPillar(keys, reply(proto.CmdPillar).(*value.Dict), nonce)
		if right := nonce == "first"; (sealErr == nil) != right || (pillarErr == nil) != right {
			t.Errorf("with the nonce %s: %v, %v", nonce, sealErr, pillarErr)
		}
	}

	signIn := signInRequest{Cmd: proto.CmdAuth, ID: "web1", Nonce: "first", Public: r.pairs["minion"].Public}
	recorded := codec.Pack(r.ask(codec.Pack(value.DictOf("enc", "clear", "load", bind.Dict(signIn), "version", protocolVersion))))
	replayer := newConn(playback{sent: bytes.NewReader(requestFrames(recorded))}, MaxMessage)
	if _, err := s.dialer.signIn(t.Context(), replayer, false); err == nil || !strings.Contains(err.Error(), "the master answered") {
		t.Errorf("a recorded sign-in reply gave %v", err)
	}
}
