package master

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"brine/internal/client"
	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/inventory"
	"brine/internal/proto"
	"brine/internal/transport"
	"brine/internal/unixsock"
	"brine/internal/value"
)

func TestASmallMessageCannotMakeEventsWithoutEnd(t *testing.T) {
	s := newSite(t, "")
	failures := value.NewDict(0)
	for i := range 1000 {
		failures.Set(fmt.Sprint("a_|-", i), value.DictOf("result", false))
	}
	in := &intake{Master: s.Master, id: "web1", weight: maxIntake - 4<<20}
	s.check(in.take(proto.CmdReturn, value.DictOf("jid", "req", "fun", "state.sls", "retcode", 1, "return", failures, "user", strings.Repeat("x", 1<<20))))
	if made := len(in.group.Events); made > 10 || s.bus.Drops()["size"] != 1 {
		t.Errorf("%d events, drops %v", made, s.bus.Drops())
	}
}

func TestAMineCannotGrowWithoutEnd(t *testing.T) {
	s := newSite(t, "")
	for i, fits := range []bool{true, false} {
		load := value.DictOf("data", value.DictOf(fmt.Sprint("f", i), strings.Repeat("x", 9<<20)))
		_, err := minionSide{s.Master}.Request(t.Context(), transport.Request{ID: "web1", Cmd: "_mine", Load: load})
		if fits != (err == nil) || !fits && !strings.Contains(err.Error(), "mine of web1") {
			t.Errorf("part %d: %v", i, err)
		}
	}
}

func TestAMinionsPillarsTakeTurnsAndDelayNoOther(t *testing.T) {
	s := newSite(t, "")
	turns := s.sender("web1").turns
	s.check(turns.Acquire(t.Context(), costlyAtOnce-1))
	s.equal(s.ask("web1", "_pillar", "{grains: {}}"), "{}")
	s.check(turns.Acquire(t.Context(), 1))
	for _, cmd := range []string{"_pillar", "_mine_get", "minion_pub"} {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		_, err := minionSide{s.Master}.Request(ctx, transport.Request{ID: "web1", Cmd: cmd, Load: s.dict("{grains: {}}")})
		cancel()
		s.equal(err, context.DeadlineExceeded)
	}
	s.equal(s.ask("db1", "_pillar", "{grains: {}}"), "{}")
}

func TestLongTagsAndLargeKeysAreRefused(t *testing.T) {
	s := newSite(t, "")
	s.equal(checkTag(strings.Repeat("x", maxTag), "web1"), nil)
	s.equal(checkTag(strings.Repeat("x", maxTag+1), "web1"), errBadTag)
	s.equal(strings.Contains(s.says("@key.gen", "keysize=16385"), "16384"), true)
}

func TestALargeLookUpReachesItsCallerAndIsNotRecorded(t *testing.T) {
	s := newSite(t, "")
	s.check(s.inventory.Set(t.Context(), inventory.Grains, "web1", value.DictOf("large", strings.Repeat("x", 1<<20))))
	s.equal(len(s.says("cache.grains", "web1")) > 1<<20, true)
	s.equal(s.events("salt/run/*/ret")[0].Data().Get("return"), "VALUE_TRIMMED")
}

func TestARunThatEndsOnAFailingStoreIsRecordedLater(t *testing.T) {
	s := newSite(t, "")
	path := StorePath(s.cfg)
	s.runs.Runners.Add(fn.Def("test.move", "", func(context.Context, fn.Call, fn.None) (bool, error) { return true, os.Rename(path, path+".away") }))
	s.equal(s.says("test.move"), "True")
	s.check(os.Rename(path+".away", path))
	s.restart()
	s.equal(s.events("salt/run/*/ret")[0].Data().Get("return"), true)
}

func TestAUsersConnectionsAreLimited(t *testing.T) {
	s := newSite(t, "publisher_acl: {ops: [test.ping]}\n")
	closed := make(chan error, maxUserConnections+1)
	for range cap(closed) {
		conn, err := unixsock.Dial(t.Context(), client.UserSocketPath(s.cfg.SockDir))
		s.check(err)
		t.Cleanup(func() { _ = conn.Close() })
		go func() {
			_, err := conn.Read(make([]byte, 1))
			closed <- err
		}()
	}
	s.equal(<-closed, io.EOF)
	s.equal(len(closed), 0)
}

func TestAQuotedKeywordDoesNotShiftAPeersArguments(t *testing.T) {
	s := newSite(t, "peer: {web1: [{db1: [{cmd.run: {args: ['.*', '/tmp$']}}]}]}\n")
	s.equal(s.ask("web1", "minion_pub", `{tgt: db1, fun: cmd.run, arg: ["'runas=root'", /tmp, /etc]}`), "{}")
	if s.ask("web1", "minion_pub", "{tgt: db1, fun: cmd.run, arg: [ls, /tmp]}") == "{}" {
		t.Error("a permitted call was refused")
	}
}

func TestAMinionNamedRetCannotPassForAReturn(t *testing.T) {
	if checkTag("salt/job/1/prog/ret/db1", "ret") == nil {
		t.Error("the tag was let through")
	}
}

func TestTheMasterDecryptsNothingThatAMinionSends(t *testing.T) {
	s := newSite(t, "decrypt_pillar: [secret]\n")
	if reply := s.ask("web1", "_pillar", "{grains: {}, pillar_override: {secret: ['-----BEGIN PGP MESSAGE-----']}}"); !strings.Contains(reply, "does not apply") {
		t.Error(reply)
	}
}

// FuzzMinionRequest holds that nothing which web1 sends gives it db1's pillar, or fires an event in another's name.
func FuzzMinionRequest(f *testing.F) {
	s := newSite(f, "peer: {web1: [test.ping]}\n")
	s.write("pillar/top.sls", "base: {db1: [db]}")
	s.write("pillar/db.sls", "password: {{ 'HIDDEN' | lower }}-secret")
	s.write("srv/a", "served")
	s.ask("db1", "_pillar", "{grains: {}}")
	s.ask("db1", "_mine", "{data: {f: 1}}")
	for _, seed := range []string{
		"{cmd: _pillar, grains: {id: db1}, saltenv: base, pillarenv: base, pillar_override: {a: 1}}",
		"{cmd: _mine_get, tgt: 'I@password:* or db*', tgt_type: compound, fun: [f]}", "{cmd: _mine, data: {f: {__saltmine_acl__: 1, allow_tgt: a}}}",
		"{cmd: _serve_file, path: 'a?saltenv=base', saltenv: base, loc: 0, gzip: 1}", "{cmd: _file_list, saltenv: base, prefix: a, brine_tree: true}",
		"{cmd: _minion_event, pretag: a, events: [{tag: b, data: {id: db1}}]}", "{cmd: minion_pub, tgt: db1, fun: 'test.ping,test.ping', arg: [a=1]}",
		"{cmd: _return, jid: req, fun: [state.sls], retcode: [1], return: [{a_|-b: {result: false}}]}", "{cmd: pub_ret, jid: '1'}",
	} {
		f.Add(codec.Pack(s.dict(seed)))
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		decoded, _ := codec.UnpackWire(packed)
		load, ok := decoded.(*value.Dict)
		if !ok {
			return
		}
		before := s.store.Head()
		reply, _ := minionSide{s.Master}.Request(t.Context(), transport.Request{ID: "web1", Cmd: load.Text("cmd"), Load: load, Brine: true})
		if strings.Contains(string(codec.Pack(reply)), "hidden-secret") {
			t.Fatalf("web1 got %s", value.Repr(reply))
		}
		for event, err := range s.store.Events(before) {
			if err != nil || event.Sender != "" && event.Data().Text("id") != "web1" {
				t.Fatalf("%v, %v", event, err)
			}
		}
	})
}
