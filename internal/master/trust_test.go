package master

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"brine/internal/client"
	"brine/internal/value"
)

func TestClearCommandsDoNothing(t *testing.T) {
	s := newSite(t, "")
	load := s.dict("{tgt: '*', fun: test.ping, key: guess, user: root, token: ../x}")
	for _, cmd := range []string{"publish", "runner", "wheel", "mk_token", "get_token", "_send_pub", "_prep_auth_info", "_pillar"} {
		if reply := value.Repr(minionSide{s.Master}.Clear(t.Context(), cmd, load, true)); reply != "{}" && reply != "''" && !strings.Contains(reply, "AuthenticationError") {
			t.Errorf("%s: %s", cmd, reply)
		}
	}
	for _, cmd := range []string{"publish", "wheel", "run_func", "minion_publish", "verify_minion"} {
		s.equal(s.ask("web1", cmd, "{tgt: '*', fun: test.ping}"), "{}")
	}
	s.equal(len(s.events("*")), 0)
}

func TestOnlyTheMastersUserReachesItsSocketAndStore(t *testing.T) {
	s := newSite(t, "")
	for _, path := range []string{client.SocketPath(s.cfg.SockDir), filepath.Join(s.cfg.SockDir, "master_event_pull.ipc"), StorePath(s.cfg), StorePath(s.cfg) + "-wal"} {
		info, err := os.Stat(path)
		s.check(err)
		s.equal(info.Mode().Perm(), "-rw-------")
	}
}

func TestMinionsFireNeitherTheMastersTagsNorAnothersInAnyForm(t *testing.T) {
	s := newSite(t, "")
	for _, tag := range []string{
		"salt/auth", "salt/key", "salt/job/1/new", "salt/job/1/publish", "salt/job/1/ret/web1", "salt/job/1/ret/db1", "salt/job/1/prog/db1/0",
		"salt/job/1/prog/web1/ret/db1", "salt/job/1/prog/web1/new", "salt/run/1/ret", "salt/wheel/1/new", "salt/cloud/x/created", "salt/presence/change",
		"salt/minion/db1/start", "salt/beacon/db1/service/", "salt/state_result/1/db1/x", "salt/reactor/loop", "salt/netapi/hook/x", "minion/refresh/db1",
		"salt/master/dropped", "app/x\n\ny",
	} {
		pretag, rest, _ := strings.Cut(tag, "/")
		s.ask("web1", "_minion_event", fmt.Sprintf("{tag: %q, data: {}}", tag))
		s.ask("web1", "_minion_event", fmt.Sprintf("{events: [{tag: %q, data: {}}]}", tag))
		s.ask("web1", "_minion_event", fmt.Sprintf("{pretag: %s, events: [{tag: %q, data: {}}]}", pretag, rest))
		for _, event := range s.events(tag) {
			if event.Sender != "" {
				t.Errorf("web1 fired %q", tag)
			}
		}
	}
	if s.bus.Drops()["tag"] < 60 {
		t.Errorf("drops: %v", s.bus.Drops())
	}
}

func TestAnEventsIDIsItsSender(t *testing.T) {
	s := newSite(t, "")
	s.ask("web1", "_minion_event", "{events: [{tag: salt/beacon/web1/load/, data: {id: db1, n: 1}}, {tag: broken, data: text}, 5]}")
	s.ask("web1", "_minion_event", "{tag: app/up, data: {__pub_jid: '7'}}")
	s.equal(shape(s.events("salt/beacon/*")[0]), "{'id': 'web1', 'n': 1}")
	sent := s.events("app/up")[0]
	s.equal(shape(sent), "{'tag': 'app/up', 'data': {'__pub_jid': '7'}, 'id': 'web1', 'cmd': '_minion_event'}")
	s.equal(sent.Sender+" "+sent.Cause.JID, "web1 7")
}

func TestReturnsAreOnlyForOnesOwnJobs(t *testing.T) {
	s := newSite(t, "")
	jid, run := s.publish("db1", "glob"), s.call("test.arg").JID
	for _, load := range []string{"{jid: '" + jid + "', return: x}", "{jid: '" + run + "', return: x}", "{jid: '1', return: x}",
		"{jid: ../x, return: x}", "{jid: req, return: x, resource_id: db1}", "{jid: req}"} {
		s.ask("web1", "_return", load)
	}
	s.ask("web1", "_syndic_return", "{jid: '"+jid+"', return: {db1: {return: x}}}")
	s.equal(len(s.events("salt/job/*/ret/*")), 0)

	// Cached grains may be stale, so a job by grain takes any minion's return.
	s.ask("web1", "_grains", "{grains: {role: web}}")
	s.ask("web1", "_return", "{jid: '"+s.publish("role:db", "grain")+"', return: x}")
	s.equal(len(s.events("salt/job/*/ret/web1")), 1)
}

func TestPillarGoesByTheAuthenticatedID(t *testing.T) {
	s := newSite(t, "")
	s.write("pillar/top.sls", "base: {'id:db1': [{match: grain}, db]}")
	s.write("pillar/db.sls", "password: hidden")
	s.equal(s.ask("db1", "_pillar", "{grains: {}}"), "{'password': 'hidden'}")
	s.equal(s.ask("web1", "_pillar", "{grains: {id: db1}}"), "{}")
	for _, load := range []string{"{grains: {}, ext: {cmd_yaml: 'touch " + s.dir + "/ran'}}", "{grains: {}, saltenv: ../.., pillarenv: ../..}", "{}"} {
		if reply := s.ask("web1", "_pillar", load); strings.Contains(reply, "hidden") {
			t.Errorf("%s: %s", load, reply)
		}
	}
	if _, err := os.Stat(filepath.Join(s.dir, "ran")); err == nil {
		t.Error("an on-demand pillar ran")
	}
	s.ask("db1", "_pillar", "{grains: {}, pillar_override: {password: other}}")
	s.equal(s.says("cache.pillar", "db1"), "{'db1': {'password': 'hidden'}}")
	s.equal(s.says("cache.grains", "web1"), "{'web1': {'id': 'web1'}}")

	s.ask("db1", "_mine", "{data: {f: 1}}")
	s.equal(s.ask("web1", "_mine_get", "{tgt: 'password:h*', tgt_type: pillar, fun: f}"), "{}")
	s.equal(s.ask("web1", "_mine_get", "{tgt: 'P@id:x or J@password:h.*', tgt_type: compound, fun: f}"), "{}")
	s.equal(s.ask("web1", "_mine_get", "{tgt: 'password:hidden', tgt_type: pillar, fun: f}"), "{'db1': 1}")
}

func TestPathsStayInTheirDirectories(t *testing.T) {
	s := newSite(t, "file_recv: true\nkey_pass: ''\n")
	s.write("srv/a", "served")
	for _, load := range []string{"{path: ../master, saltenv: base, loc: 0}", "{path: " + s.dir + "/master, saltenv: base, loc: 0}", "{path: master, saltenv: .., loc: 0}"} {
		if reply := s.ask("web1", "_serve_file", load); strings.Contains(reply, "root_dir") {
			t.Errorf("%s: %s", load, reply)
		}
	}
	s.equal(s.ask("web1", "_file_recv", "{path: ['..', '..', db1, x], loc: 0, data: x, size: 1}"), "False")
	s.equal(s.ask("web1", "_file_recv", "{path: [x], loc: -1, data: x, size: 1}"), "False")
	s.equal(s.ask("web1", "_file_recv", "{path: [x], loc: 0, data: x, size: 1}"), "True")
	s.equal(s.says("@config.update_config", "../escaped", "{a: 1}"), "'Invalid path'")
	s.equal(s.call("@key.gen_accept", "../escaped").Retcode, 1)
	s.equal(s.says("@key.delete_dict", "{minions: [../master.pem]}"), "{}")
	_, err := os.Stat(filepath.Join(s.cfg.PKIDir, "master.pem"))
	s.check(err)
}

func TestPeerPublishing(t *testing.T) {
	s := newSite(t, "peer: {web1: [test.ping, 'publish.*', {'G@role:db': [cmd.run]}]}\npeer_run: {web1: [test.arg]}\n")
	refused := func(id, load string) { t.Helper(); s.equal(s.ask(id, "minion_pub", load), "{}") }
	refused("db1", "{tgt: '*', fun: test.ping, arg: []}")
	refused("web1", "{tgt: '*', fun: 'test.ping,cmd.run', arg: ['', id]}")
	refused("web1", "{tgt: '*', fun: publish.publish, arg: []}")
	refused("web1", "{tgt: nobody, fun: cmd.run, arg: [id]}")
	refused("web1", "{tgt: db1, fun: cmd.run, arg: [id]}") // nothing is known of its grains yet
	s.equal(len(s.events("salt/job/*")), 0)

	s.ask("db1", "_grains", "{grains: {role: db}}")
	s.ask("web1", "minion_pub", "{tgt: 'role:db', tgt_type: grain, fun: cmd.run, arg: [id, cwd=/]}")
	job := s.events("salt/job/*/publish")[0].Data()
	s.equal(fmt.Sprint(job.Get("tgt"), job.Get("arg")), "['db1'] ['id', {'__kwarg__': True, 'cwd': '/'}]")
	jid := "{jid: '" + job.Text("jid") + "', return: done}"
	s.ask("db1", "_return", jid)
	s.equal(s.ask("web1", "pub_ret", jid), "{'db1': {'ret': 'done'}}")
	s.equal(s.ask("db1", "pub_ret", jid), "{}")
	s.equal(s.ask("web1", "pub_ret", "{jid: ../../x}"), "{}")

	s.equal(s.ask("web1", "minion_runner", "{fun: test.arg, arg: ['1', a=b]}"), "{'args': [1], 'kwargs': {'a': 'b'}}")
	s.equal(s.ask("web1", "minion_runner", "{fun: config.get, arg: [id]}"), "{}")
}

func TestNoCommandShowsOrRecordsASecret(t *testing.T) {
	s := newSite(t, "signing_key_pass: hush1\nsharedsecret: hush2\nmysql.pass: hush3\nauth.ldap.bindpw: hush4\nvault: {auth: {token: hush5}}\n")
	for _, line := range [][]string{{"@config.values"}, {"test.get_opts"}, {"config.get", "signing_key_pass"}, {"config.get", "vault:auth"},
		{"salt.cmd", "config.get", "signing_key_pass"}, {"salt.cmd", "config.items"}} {
		if said := s.says(line...); strings.Contains(said, "hush") || !strings.Contains(said, "****") {
			t.Errorf("%v: %.300s", line, said)
		}
	}
	if said := s.says("@key.gen_accept", "new1"); !strings.Contains(said, "PRIVATE KEY") {
		t.Errorf("the caller did not get the key: %s", said)
	}
	s.call("test.arg", "password=hush6")
	for _, event := range s.events("*") {
		if text := shape(event); strings.Contains(text, "hush") || strings.Contains(text, "PRIVATE KEY") {
			t.Errorf("%s: %.300s", event.Tag, text)
		}
	}
}
