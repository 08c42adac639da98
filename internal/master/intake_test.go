package master

import (
	"fmt"
	"testing"
	"time"

	"brine/internal/proto"
	"brine/internal/value"
)

func TestASpoolsEntriesCountOnceAcrossARestart(t *testing.T) {
	s := newSite(t, "")
	deliver := func(spool string, seqs ...int64) {
		batch := proto.Batch{Spool: spool}
		for _, seq := range seqs {
			load := proto.EventLoad("web1", "n", value.DictOf("n", fmt.Sprint(spool, seq)))
			batch.Entries = append(batch.Entries, proto.Entry{Seq: seq, Age: time.Hour, Cause: "7", Load: load})
		}
		s.check(minionSide{s.Master}.Deliver(t.Context(), "web1", batch))
	}
	deliver("a", 1, 2)
	deliver("a", 2, 5)
	s.restart()
	deliver("a", 1, 2, 5, 6)
	deliver("b", 1)
	var got []string
	for _, event := range s.events("n") {
		got = append(got, event.Data().Dict("data").Text("n"))
		s.equal(fmt.Sprint(event.Age, event.Cause), "1h0m0s {7 0}")
	}
	s.equal(got, "[a1 a2 a5 a6 b1]")
}

func TestAPythonMinionsResendCountsOnce(t *testing.T) {
	s := newSite(t, "")
	jid := s.publish("web1", "glob")
	send := func() {
		ts := fmt.Sprint(", ts: ", time.Now().Unix(), "}")
		s.ask("web1", "_return", "{jid: '"+jid+"', return: true"+ts)
		s.ask("web1", "_minion_event", "{tag: sent, data: {__pub_jid: '7'}"+ts)
		s.ask("web1", "_minion_event", "{events: [{tag: beacon, data: {up: true}}]"+ts)
	}
	send()
	send()
	s.restart()
	send()
	s.equal(fmt.Sprint(len(s.events("salt/job/*/ret/*")), len(s.events("sent")), len(s.events("beacon"))), "1 1 3")
}

func TestAPlainLoadIsAResendOnlyWhenTheReplyWasInDoubt(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(1e9+seconds, 0) }
	for _, c := range []struct {
		answered, again time.Time
		resent          bool
	}{{at(0), at(7), false}, {at(6), at(7), true}, {time.Time{}, at(7), true}, {time.Time{}, at(1), false}, {at(6), at(900), false}} {
		from := &sender{recent: []*request{{identity: 2, sent: at(0), answered: c.answered}}}
		if got := (&request{identity: 2, sent: c.again}).repeats(from.latest(2)); got != c.resent {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	// A first try that its resend has overtaken is a repeat, and puts no later load in doubt. A clock that went back makes none.
	resend := &request{identity: 2, sent: at(5), answered: at(5)}
	firstTry, jumped := &request{identity: 2, sent: at(0), answered: at(6), waited: 6 * time.Second}, &request{identity: 2, sent: at(0)}
	if latest := (&sender{recent: []*request{resend, firstTry}}).latest(2); !firstTry.repeats(resend) || jumped.repeats(resend) || latest != resend {
		t.Errorf("the first try repeats: %v; after a jump: %v; the latest is %+v", firstTry.repeats(resend), jumped.repeats(resend), latest)
	}
	// A frozen master reads late what was sent in time, whatever the minion's clock says.
	var from sender
	from.sentAt(value.DictOf("ts", 500), at(0))
	if got := from.sentAt(value.DictOf("ts", 510), at(30)); !got.Equal(at(10)) {
		t.Errorf("sent at %v", got)
	}
}

func TestASelfStartedJobIsRecordedWithItsFailedStates(t *testing.T) {
	s := newSite(t, "")
	s.ask("web1", "_return", "{jid: req, fun: state.sls, fun_args: [app], retcode: 2, out: highstate, "+
		"return: {'pkg_|-a_|-a_|-installed': {result: false}, 'cmd_|-b_|-b_|-run': {result: true}}}")
	var tags []string
	for _, event := range s.events("*") {
		tags = append(tags, event.Tag)
	}
	jid := s.events("*")[0].Cause.JID
	s.equal(tags, fmt.Sprintf("[salt/job/%[1]s/ret/web1 pkg.installed salt/job/%[1]s/sub/web1/error/state.sls]", jid))
	listed := s.call("jobs.list_job", jid).Value.(*value.Dict)
	s.equal(fmt.Sprint(listed.Get("Arguments"), listed.Get("Minions"), listed.Dict("Result").Dict("web1").Get("retcode")), "['app'] ['web1'] 2")
	s.equal(s.call("jobs.lookup_jid", jid).Value.(*value.Dict).Get("outputter"), "highstate")
	s.equal(s.says("jobs.exit_success", jid), "{'web1': False}")
}

func TestTheMine(t *testing.T) {
	s := newSite(t, "")
	for _, step := range [][3]string{
		{"_mine", "{data: {a: 1, b: 2}}", "{'a': 1, 'b': 2}"},
		{"_mine", "{data: {c: 3}}", "{'a': 1, 'b': 2, 'c': 3}"},
		{"_mine_delete", "{fun: b}", "{'a': 1, 'c': 3}"},
		{"_mine", "{data: {d: 4}, clear: true}", "{'d': 4}"},
		{"_mine_flush", "{}", "{}"},
	} {
		s.equal(s.ask("web1", step[0], step[1]), "True")
		s.equal(s.says("cache.mine", "web1"), "{'web1': "+step[2]+"}")
	}
}

func FuzzCheckTag(f *testing.F) {
	f.Add("salt/job/1/prog/web1/0")
	f.Add("salt/minion/db1/start")
	f.Fuzz(func(t *testing.T, tag string) {
		if checkTag(tag, "web1") == nil && (tag == proto.StartTag("db1") || tag == proto.ReturnTag("1", "db1") || tag == proto.TagAuth) {
			t.Errorf("web1 may fire %q", tag)
		}
	})
}
