package transport

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"brine/internal/codec"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/value"
)

func TestJobsGoOnlyWhereTheyMayMatter(t *testing.T) {
	r := newRig(t)
	_, one := r.join("one", false)
	_, two := r.join("two", false)
	_, python := r.join("python", true)
	r.publish("for one", true, "one")
	r.publish("for python", true, "python")
	r.publish("by grain", false, "two")
	r.publish("for all", true, "one", "two", "python")
	for jids, want := range map[<-chan string][]string{one: {"for one", "for all"}, two: {"by grain", "for all"}, python: {"for python", "by grain", "for all"}} {
		for _, jid := range want {
			if got := receive(t, jids); got != jid {
				t.Errorf("got %q, want %q", got, jid)
			}
		}
	}
}

func TestBroadcastsKeepTheirOrderAcrossARotation(t *testing.T) {
	r := newRig(t)
	_, jids := r.join("python", true)
	for range 2 {
		before, _ := r.broadcast.sharedKey(r.session("python").credential)
		must(t, pki.RequestRotation(r.cfg.CacheDir, ""))
		for i := range 20 {
			r.publish(fmt.Sprint(i), false)
		}
		for i := range 20 {
			if got := receive(t, jids); got != fmt.Sprint(i) {
				t.Fatalf("job %s came as number %d", got, i)
			}
		}
		if after, _ := r.broadcast.sharedKey(r.session("python").credential); after == before {
			t.Fatal("the key is the same")
		}
	}
}

func TestSlowOrFaultyRequestHoldsUpNoOther(t *testing.T) {
	bothWays(t, func(t *testing.T, stock bool) {
		r := newRig(t)
		session, _ := r.join("web1", stock)
		held := make(chan error)
		go func() {
			_, err := session.Request(t.Context(), "hold", value.NewDict(0))
			held <- err
		}()
		if reply, err := session.Request(t.Context(), "panic", value.NewDict(0)); err == nil && reply != "" {
			t.Errorf("a panic gave %v", reply)
		}
		if _, err := session.Request(t.Context(), proto.CmdEvent, value.DictOf("fail", true)); err == nil {
			t.Error("an event that was not stored was acknowledged")
		}
		r.expectService(session)
		close(r.release)
		must(t, receive(t, held))
	})
}

func TestPillarAndLargeLoadsArriveWhole(t *testing.T) {
	bothWays(t, func(t *testing.T, stock bool) {
		r := newRig(t)
		session, _ := r.join("web1", stock, "encryption_algorithm", "OAEP-SHA224", "signing_algorithm", "PKCS1v15-SHA224")
		data := value.Bytes(pki.Random(3 << 20))
		reply, err := session.Request(t.Context(), proto.CmdPillar, value.DictOf("data", data))
		must(t, err)
		if reply.(*value.Dict).Get("data") != data {
			t.Error("the data changed on its way")
		}
	})
}

func TestBatchCarriesAgeAndCauseAndSkipsJunk(t *testing.T) {
	r := newRig(t)
	session, _ := r.join("web1", false)
	done, err := session.Deliver(t.Context(), "s", []Outgoing{
		{Seq: 1, Load: []byte{0xc1}},
		{Seq: 2, Load: codec.Pack(value.DictOf("cmd", "revoke_auth"))},
		{Seq: 3, Age: time.Minute, Cause: "2027", Load: codec.Pack(proto.EventLoad("forged", "a/b", 1))},
	})
	must(t, err)
	batch := receive(t, r.batches)
	if e := batch.Entries[0]; done != 3 || len(batch.Entries) != 1 || e.Seq != 3 || e.Age != time.Minute || e.Cause != "2027" || e.Load.Text("id") != "web1" {
		t.Errorf("got %+v", batch)
	}
}

func TestUplinkWaitsForAcceptanceAndFailsOver(t *testing.T) {
	gone := newRig(t)
	r := newRig(t, "auto_accept", false)
	must(t, gone.keys.Write(pki.Rejected, "web1", r.pairs["minion"].Public))
	uplink := NewUplink(r.dialer("web1", false, "acceptance_wait_time", 0.01), []string{gone.Addr().String(), r.Addr().String()})
	ended := make(chan error)
	go func() {
		ended <- uplink.Run(t.Context(), Watcher{
			Job: func(Session, *value.Dict) {}, Unreachable: func() {}, Serve: func(_ string, s Session) { <-s.Context().Done() },
		})
	}()
	for !r.keys.Has(pki.Pending, "web1") {
		time.Sleep(time.Millisecond)
	}
	must(t, r.keys.Move("web1", pki.Pending, pki.Accepted))
	_, err := uplink.Request(t.Context(), "echo", value.NewDict(0))
	must(t, err)
	must(t, r.keys.Move("web1", pki.Accepted, pki.Rejected))
	r.publish("1", true, "web1")
	if err := receive(t, ended); !errors.Is(err, ErrRejected) {
		t.Errorf("rejected by every master, it ended with %v", err)
	}
}

func TestALongListOfIDsIsNotCopiedToEachOfThem(t *testing.T) {
	r, targets := newRig(t), make(chan string, 2)
	session, err := r.dialer("web0", false).Dial(t.Context(), r.Addr().String(), func(_ Session, job *value.Dict) { targets <- value.Repr(job.Get("tgt")) })
	must(t, err)
	defer session.Close()
	var ids []string
	for n := range 1000 {
		ids = append(ids, fmt.Sprint("web", n))
	}
	for count, want := range map[int]string{2: "['web0', 'web1']", 1000: "['web0']"} {
		must(t, r.Publish(value.DictOf("tgt", ids[:count], "tgt_type", "list"), ids[:count], true))
		if got := receive(t, targets); got != want {
			t.Errorf("of %d ids, the minion got %.100s", count, got)
		}
	}
}
