package api

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"brine/test/harness"
)

func TestPermissionsFailClosed(t *testing.T) {
	s := newSite(t, "publisher_acl_blacklist: {modules: [cmd.*]}", "", "web1", "db1").startAPI()
	viewer := s.login("viewer")
	for low, status := range map[string]int{
		"tgt: 'web*', fun: test.ping":                                             200,
		"tgt: '*', fun: test.ping":                                                401,
		"tgt: nobody, fun: test.ping":                                             401,
		"tgt: web9, fun: test.ping":                                               401,
		"tgt: web1, fun: [test.ping, test.true], arg: [[], []]":                   401,
		"tgt: web1, fun: []":                                                      400,
		"tgt: web1, fun: saltutil.find_job, arg: ['1']":                           401,
		"tgt: web1, fun: test.echo, arg: [hello]":                                 200,
		"tgt: web1, fun: test.echo, arg: [hello=x]":                               401,
		"tgt: web1, fun: test.echo, kwarg: {text: other}":                         401,
		"tgt: web1, fun: test.arg, arg: [env=test]":                               200,
		"tgt: web1, fun: test.arg, arg: [{__kwarg__: true, env: test}, env=prod]": 401,
		`tgt: web1, fun: test.arg, arg: [env=test, "env=prod\n"]`:                 401,
	} {
		if got := s.run(viewer, "{client: local, "+low+"}"); got.status != status {
			t.Errorf("%s: %d %s", low, got.status, got.text)
		}
	}
	s.run(viewer, "{client: local_batch, tgt: '*', fun: test.ping}").is(401)
	s.run(viewer, "{client: local_batch, tgt: 'web*', fun: test.echo, arg: [hello]}").is(200, "hello")
	s.run(viewer, "{client: wheel, fun: key.list_all}").is(200)
	s.run(viewer, "{client: wheel_async, fun: key.delete, match: db1}").is(401)
	s.run(viewer, "{client: runner_async, fun: test.arg}").is(401)
	s.run(s.login("hooks"), pingWeb1).is(401)
	s.send("POST", "/run", "", pingWeb1).is(401)
	s.send("POST", "/login", "", credentials("unlisted", "shared-pass")).is(401)
	s.run(s.login("ops"), "{client: local, tgt: web1, fun: cmd.run, arg: ['true']}").is(401)
	s.command("salt", "web1", "cmd.run", "true").is(1, "Authorization error")

	// A minion that the master did not count must not find itself in the target.
	jid := s.run(viewer, "{client: local_async, tgt: 'id:web1', tgt_type: grain, fun: test.ping}").at("return:0:jid")
	s.send("GET", "/jobs/"+jid, viewer, "").is(200, `"Target": ["web1"], "Target-type": "list"`)
}

func TestUsersSeeOnlyWhatTheyCouldRun(t *testing.T) {
	s := newSite(t, "", "", "web1", "db1").startAPI()
	ops, viewer, auditor := s.login("ops"), s.login("viewer"), s.login("auditor")
	stream := bufio.NewReader(s.open("GET", "/events", viewer, "").Body)
	secret := s.run(ops, "{client: local, tgt: web1, fun: test.echo, arg: [classified], full_return: true}").at("return:0:web1:jid")
	s.run(ops, "{client: local, tgt: web1, fun: event.send, arg: [app/x], kwarg: {note: classified}}").is(200)
	s.run(ops, "{client: local, tgt: '*', fun: test.ping}").is(200)
	s.run(ops, "{client: runner, fun: test.arg, arg: [classified]}").is(200)
	s.send("POST", "/hook/x", ops, `{"note": "classified"}`).is(200)
	s.send("GET", "/jobs/"+secret, auditor, "").is(200, "classified")
	s.run(ops, "{client: local, tgt: web1, fun: test.echo, arg: [hello]}").is(200)
	s.readUntil(stream, `"return": "hello"`).is(0, `"fun": "test.ping"`, `"return": "hello"`).lacks("classified", "db1")
	s.send("GET", "/jobs", viewer, "").is(200, "hello").lacks("classified", "jobs.list_job")
	s.send("GET", "/jobs/"+secret, viewer, "").is(200).lacks("classified")
	for _, fun := range []string{"lookup_jid", "print_job", "exit_success"} {
		s.run(viewer, "{client: runner, fun: jobs."+fun+", jid: '"+secret+"'}").is(200).lacks("web1")
	}
	s.run(ops, "{client: local_async, tgt: db1, fun: test.sleep, arg: [20]}").is(200)
	s.run(ops, "{client: runner, fun: jobs.active}").is(200, "test.sleep")
	s.run(viewer, "{client: runner, fun: jobs.active}").is(200).lacks("test.sleep")
}

func TestLoginOnTheCommandLine(t *testing.T) {
	s := newSite(t, "", "", "web1")
	as := func(program, password string, args ...string) answer {
		return s.command(program, append([]string{"-a", "sharedsecret", "--username", "viewer", "--password", password}, args...)...)
	}
	as("salt", "shared-pass", "web1", "test.ping").is(0, "True")
	as("salt", "guess", "web1", "test.ping").is(1, "Could not authenticate")
	as("salt", "shared-pass", "web1", "test.true").is(1, "Authorization error")
	as("salt-run", "shared-pass", "jobs.list_jobs").is(0, "viewer")
	as("salt-run", "shared-pass", "test.arg").is(1, "Authorization error")
	s.command("salt", "--username", "viewer", "web1", "test.ping").is(64, "need --auth")
	s.command("salt-key", "-L").is(0, "web1")

	prompted := s.Command(harness.Master, "salt", "-a", "sharedsecret", "-T", "web1", "test.ping")
	prompted.Stdin = strings.NewReader("viewer\r\nshared-pass")
	s.must(prompted.Run())
	if info, err := os.Stat(s.Path(".salt_token")); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the token file: %v, %v", info, err)
	}
	s.command("salt", "-a", "sharedsecret", "web1", "test.ping").is(0, "True")
	s.command("salt", "web1", "test.true").is(0, "True")
}

func TestPublisherACL(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("needs root, to become other users")
	}
	s := newSite(t, "sudo_acl: True\npublisher_acl: {nobody: [{'web*': [test.ping]}]}", "", "web1")
	s.must(os.Chmod(s.Dir, 0o755))
	s.must(exec.Command("cp", "-P", filepath.Join(s.Bin, "salt"), filepath.Join(s.Bin, "salt-run"), s.Dir).Run())
	const nobody, stranger = 65534, 54321
	as := func(uid uint32, env, program string, args ...string) answer {
		cmd := s.Command(harness.Master, program, args...)
		cmd.Path, cmd.Env = s.Path(program), append(cmd.Env, env)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		output, _ := cmd.CombinedOutput()
		return answer{t: t, status: cmd.ProcessState.ExitCode(), text: string(output)}
	}
	as(nobody, "SUDO_USER=forged", "salt", "web1", "test.ping").is(0, "True")
	as(nobody, "A=", "salt", "web1", "test.true").is(1, "Authorization error")
	as(nobody, "A=", "salt-run", "test.arg").is(1, "Authorization error")
	as(stranger, "SUDO_USER=nobody", "salt", "web1", "test.ping").is(1, "publisher_acl")
	as(stranger, "A=", "salt-run", "state.event", "count=1").is(1, "publisher_acl")
	as(stranger, "A=", "salt", "-a", "sharedsecret", "--username=ops", "--password=shared-pass", "web1", "test.true").is(0, "True")
	as(0, "SUDO_USER=nobody", "salt", "web1", "test.true").is(1, "Authorization error")
	s.must(s.Settle())
	s.file("events.log").is(0, `"user": "nobody"`).lacks("forged")
}

func TestPythonClientsOnOurMaster(t *testing.T) {
	peer := harness.Peer(t)
	s := newSite(t, "sock_dir: /s\ntimeout: 1", "", "web1", "db1")
	s.Bins = map[string]string{harness.Master: peer}
	s.command("salt", "web1", "test.echo", "by-root-key").is(0, "by-root-key")
	s.startAPI()
	ops, viewer := s.login("ops"), s.login("viewer")
	s.run(viewer, "{client: local, tgt: web1, fun: test.sleep, arg: [3]}").is(200, `{"web1": true}`)
	s.run(viewer, "{client: local, tgt: db1, fun: test.ping}").is(401)
	s.run(ops, "{client: runner, fun: test.arg, a: 1}").is(200, `"kwargs": {"a": 1}`)
	s.run(ops, "{client: wheel, fun: key.finger, match: db1}").is(200, `{"minions": {"db1": "`)
}

func TestAnotherCaseOfANameEscapesNoRestriction(t *testing.T) {
	options := "publisher_acl_blacklist: {users: [banned]}\nexternal_auth: {sharedsecret: {'*': ['@runner'], intern: []}}"
	s := newSite(t, options, "api_acl: {users: {remote: [192.0.2.1], '*': ['*']}}").startAPI()
	for name, status := range map[string]int{"Anyone": 200, "BANNED": 401, "Intern": 401, "Remote": 401} {
		s.send("POST", "/run", "", "{client: runner, fun: test.arg, eauth: sharedsecret, password: shared-pass, username: "+name+"}",
			"Content-Type", "application/x-yaml").is(status)
	}
	s.must(s.Write("master/master.d/b.conf", "rest_cherrypy: {api_acl: {remote: [192.0.2.1]}}"))
	output, _ := s.Command(harness.Master, "salt-api").CombinedOutput()
	answer{t: t, text: string(output)}.is(0, "api_acl must list")
}
