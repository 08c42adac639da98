package master

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"brine/internal/client"
	"brine/internal/codec"
	"brine/internal/eventsock"
	"brine/internal/pki"
	"brine/internal/unixsock"
	"brine/internal/value"
)

func TestPublishStreamsReturnsAndSilence(t *testing.T) {
	s := newSite(t, "")
	var heard []string
	request := client.PublishRequest{Target: client.Target{Tgt: "web1,db1,gone", TgtType: "list"}, Fun: "test.echo", Arg: value.ListOf("hi"), Timeout: time.Second}
	s.check(s.client.Publish(t.Context(), request, client.JobObserver{
		Published: func(p client.Published) error {
			s.ask("web1", "_return", "{jid: '"+p.JID+"', return: hi, retcode: {a: 0, b: 3}}")
			return nil
		},
		Returned: func(ret client.Return) error {
			heard = append(heard, fmt.Sprint(ret.ID, " ", ret.Retcode, ret.Silent))
			return nil
		},
	}))
	s.equal(heard, "[web1 3 false db1 1 true gone 1 true]")
	event := s.events("salt/job/*/new")[0]
	s.equal(shape(event), "{'jid': '"+event.Cause.JID+"', 'tgt_type': 'list', 'tgt': 'web1,db1,gone', 'user': 'ops', 'fun': 'test.echo', "+
		"'arg': ['hi'], 'minions': ['db1', 'web1'], 'missing': ['gone']}")
	s.equal(s.says("jobs.lookup_jid", event.Cause.JID, "missing=True"), "{'web1': 'hi', 'db1': 'Minion did not return'}")
	s.equal(s.call("jobs.list_jobs", "search_function=test.e*", "start_time=2001, Jan 02 03:04").Value.(*value.Dict).Keys(), value.ListOf(event.Cause.JID))
	s.equal(s.says("jobs.list_jobs", "end_time=2001-01-02"), "{}")

	request.Tgt = "nobody"
	if err := s.client.Publish(t.Context(), request, client.JobObserver{}); !errors.Is(err, client.ErrNoMinions) {
		t.Error(err)
	}
}

func TestAListenerMissesNothingAcrossARestart(t *testing.T) {
	s := newSite(t, "")
	s.call("event.send", "n/too-early")
	since, heard, follower := time.Now(), make(chan string, 9), s.client
	s.call("event.send", "n/1")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_ = follower.Follow(ctx, client.FollowRequest{Match: "n/*", Since: since}, client.EventObserver{Event: func(e client.Event) error {
			heard <- e.Tag
			return nil
		}})
	}()
	s.equal(<-heard, "n/1")
	s.restart()
	s.call("event.send", "n/2")
	s.equal(<-heard, "n/2")
}

func TestARunOutlivesItsCallerButNotTheMaster(t *testing.T) {
	s := newSite(t, "")
	var jid string
	_, err := s.client.Run(t.Context(), client.RunRequest{Fun: "test.stream"}, client.RunObserver{
		Started:  func(run client.Started) error { jid = run.JID; return nil },
		Progress: func(client.Event) error { return io.EOF },
	})
	s.equal(err, io.EOF)
	s.equal(s.call("jobs.master").Value.(*value.List).At(0).(*value.Dict).Get("jid"), jid)
	s.restart()
	endings := s.events("salt/run/" + jid + "/ret")
	s.equal(fmt.Sprint(len(endings), endings[0].Data().Get("interrupted"), endings[0].Data().Get("success")), "1 true false")
}

func TestFailedRunsSayWhy(t *testing.T) {
	s := newSite(t, "")
	for want, line := range map[string][]string{
		"'no.such' is not available.": {"no.such"}, "Passed invalid arguments": {"jobs.lookup_jid"}, "Oops: bad": {"error.error", "Oops", "bad"},
		"ext_source": {"jobs.list_jobs", "ext_source=mysql"}, "gitfs": {"fileserver.update", "backend=gitfs"},
	} {
		if result := s.call(line...); result.Retcode != 1 || !strings.Contains(value.Str(result.Value), want) {
			t.Errorf("%v: %+v", line, result)
		}
	}
}

func TestWheelKeys(t *testing.T) {
	s := newSite(t, "")
	pair, _ := testPair()
	s.check(s.keys.Write(pki.Pending, "new1", pair.Public))
	s.check(s.keys.Write(pki.Pending, "junk", "not a key"))
	s.equal(s.says("@key.accept", "new*"), "{'minions': ['new1']}")
	s.equal(s.call("@key.accept", "junk").Retcode, 1)
	s.equal(s.says("@key.reject_dict", "{minions: [db1]}", "include_accepted=True"), "{'minions_rejected': ['db1']}")
	s.ask("web1", "_mine", "{data: {f: 1}}")
	s.equal(s.ask("web1", "revoke_auth", "{}"), "True")
	s.check(s.keys.Write(pki.Accepted, "web1", pair.Public))
	s.equal(s.says("cache.mine", "web1"), "{'web1': {}}")
	var acts []string
	for _, event := range s.events("salt/key") {
		acts = append(acts, fmt.Sprint(event.Data().Text("act"), " ", event.Data().Text("id"), " ", event.Data().Has("pub")))
	}
	s.equal(acts, "[accepted new1 true rejected db1 true delete web1 false]")
	s.equal(s.events("salt/wheel/*/ret")[0].Data().Get("fun"), "wheel.key.accept")
}

func TestWheelConfigKeepsTheRestOfAFileAndRefusesBadValues(t *testing.T) {
	s := newSite(t, "timeout:\n  7\n\n# why\nloop_interval: 9")
	read := func() string {
		text, err := os.ReadFile(filepath.Join(s.dir, "master"))
		s.check(err)
		_, own, _ := strings.Cut(string(text), "pillar]}\n")
		return own
	}
	s.call("@config.apply", "timeout", "8")
	s.call("@config.apply", "presence_events", "True")
	s.equal(s.call("@config.apply", "timeout", "soon").Retcode, 1)
	s.equal(read(), "timeout: 8\n\n# why\nloop_interval: 9\npresence_events: true\n")
	s.equal(s.says("@config.update_config", "gui", "{timeout: 3}"), "'Wrote gui.conf'")
	s.equal(s.call("@config.values").Value.(*value.Dict).Get("timeout"), 3)
}

func TestSaltsEventSockets(t *testing.T) {
	for release, firstByte := range map[string]byte{"3008": 0x82, "3006": 0} {
		s := newSite(t, "event_socket_framing: "+release+"\nsock_dir: "+filepath.Join(t.TempDir(), strings.Repeat("long", 30)))
		pub, err := unixsock.Dial(t.Context(), filepath.Join(s.cfg.SockDir, "master_event_pub.ipc"))
		s.check(err)
		pull, err := unixsock.Dial(t.Context(), filepath.Join(s.cfg.SockDir, "master_event_pull.ipc"))
		s.check(err)
		go func() { // until the reader, which has no handshake, is subscribed and has left
			for frame := eventsock.AppendFrame(nil, eventsock.Prefixed, "a/b", codec.Pack(value.DictOf("n", 1))); ; time.Sleep(10 * time.Millisecond) {
				if _, err := pull.Write(frame); err != nil {
					return
				}
			}
		}()
		var raw strings.Builder
		tag, data, err := eventsock.NewReader(io.TeeReader(pub, &raw)).Next()
		s.check(errors.Join(err, pub.Close(), pull.Close()))
		s.equal(fmt.Sprint(raw.String()[0], tag, data.Get("n"), data.Has("_stamp")), fmt.Sprint(firstByte, "a/b", 1, true))
	}
}
