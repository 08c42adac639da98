package api

import (
	"archive/tar"
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"brine/test/harness"
)

const (
	form     = "application/x-www-form-urlencoded"
	pingWeb1 = `{"client": "local", "tgt": "web1", "fun": "test.ping"}`
)

func TestClients(t *testing.T) {
	s := newSite(t, "", "", "web1", "db1").startAPI()
	ops := s.login("ops")
	for low, want := range map[string]string{
		"{client: local, tgt: nobody, fun: test.ping}":                             `{"return": [{}]}`,
		"{client: local, tgt: web1, fun: test.echo, arg: one}":                     `{"return": [{"web1": "one"}]}`,
		"{client: local, tgt: web1, tgt_type: list, fun: test.ping}":               `{"return": [{"web1": true}]}`,
		"{client: local, tgt: web1, fun: test.ping, full_return: true}":            `{"ret": true, "retcode": 0, "jid": "`,
		"{client: local, tgt: web1, fun: [test.ping, test.echo], arg: [[], [x]]}":  `{"test.ping": true, "test.echo": "x"}`,
		"{client: local_batch, tgt: '*', fun: test.ping, batch: 1}":                `{"return": [{"db1": true}, {"web1": true}]}`,
		"{client: local, tgt: [gone, db1], tgt_type: list, fun: test.ping}":        `"gone": "Minion did not return.`,
		"{client: local_batch, tgt: '*', fun: test.ping, full_return: true}":       `{"return": [{"db1": true}, {"web1": true}]}`,
		"{client: local_subset, tgt: '*', fun: test.ping, subset: 1}":              `1": true}]}`,
		"{client: runner, fun: test.arg, arg: ['1', a=2], b: 3}":                   `{"args": [1], "kwargs": {"a": 2, "b": 3}}`,
		"{client: runner, fun: jobs.active, tgt: ignored}":                         `{"return": [{}]}`,
		"{client: runner, fun: test.arg, full_return: true}":                       `"fun": "runner.test.arg"`,
		"{client: runner_async, fun: test.arg}":                                    `{"tag": "salt/run/`,
		"{client: wheel, fun: key.finger, match: db1}":                             `{"minions": {"db1": "`,
		"{client: wheel_async, fun: key.list_all}":                                 `{"tag": "salt/wheel/`,
		"[{client: local, tgt: db1, fun: test.ping}, {client: wheel, fun: key.x}]": `not available`,
	} {
		if got := s.run(ops, low); !strings.Contains(got.text, want) {
			t.Errorf("%s: %s", low, got.text)
		}
	}
	s.run(ops, "{client: runner, fun: test.sleep, arg: [30], timeout: 0.05}").is(504)
	s.send("GET", "/keys", ops, "").is(200, `"minions": ["db1", "web1"]`)
	s.send("GET", "/stats", ops, "").is(200, "Current Time")
	s.send("GET", "/stats", "", "").is(401)

	token := s.send("POST", "/token", "", credentials("ops", "shared-pass")).is(200).at("0:token")
	s.send("POST", "/run", "", `{"token": "`+token+`", `+pingWeb1[1:]).is(200, `{"web1": true}`)
	s.send("POST", "/login", "", `{"token": "`+token+`"}`).is(401)
	keys := s.send("POST", "/keys", "", "mid=new1&eauth=sharedsecret&username=ops&password=shared-pass", "Content-Type", form).is(200, "PRIVATE KEY")
	if first, err := tar.NewReader(strings.NewReader(keys.text)).Next(); err != nil || first.Name != "minion.pub" {
		t.Errorf("the archive begins with %v: %v", first, err)
	}
}

func TestBodies(t *testing.T) {
	s := newSite(t, "", "max_request_body_size: 300000", "web1").startAPI()
	ops := s.login("ops")
	for _, c := range [][2]string{
		{"application/json; charset=utf-8", "\ufeff[{\"client\": \"local\",\r\n\"tgt\": \"web1\", \"fun\": \"test.echo\", \"arg\": [\"é;\"]}] \r\n"},
		{"text/plain;charset=UTF-8", `{"client": "local", "tgt": "web1", "fun": "test.echo", "arg": "é;"}`},
		{"text/yaml", "\ufeff---\r\n# note\r\n- client: local  \r\n  tgt: web1\r\n\r\n  fun: test.echo\r\n  arg: [é;]"},
		{form, "client=local&tgt=web1&fun=test.echo&arg=%C3%A9;&ret=\r\n"},
	} {
		s.send("POST", "/", ops, c[1], "Content-Type", c[0]).is(200, `{"return": [{"web1": "é;"}]}`)
	}
	for body, want := range map[string]string{
		"":                            "Lowstates must be a list",
		"[1]":                         "must be a mapping",
		"{\n'a'":                      "line 2",
		"\"\xe9\"":                    "not UTF-8",
		strings.Repeat("[", 200_000):  "Invalid JSON",
		`{"client": "ssh"}`:           "Invalid client",
		`{"client": "local"}`:         "tgt",
		`[` + pingWeb1 + `, {"a":1}]`: "Invalid client",
		`{"client": "local", "tgt": "a and", "tgt_type": "compound", "fun": "test.ping"}`: "",
	} {
		s.send("POST", "/", ops, body).is(400, want)
	}
	s.send("POST", "/", ops, strings.Repeat(" ", 300_001)).is(413)
	for range 8 { // the room for large bodies is given back
		s.send("POST", "/", ops, strings.Repeat(" ", 299_000)+"[]").is(200)
	}
	s.send("POST", "/", ops, "<a/>", "Content-Type", "text/xml").is(406)
	s.send("POST", "/", ops, pingWeb1, "Accept", "image/png").is(406)
	s.send("GET", "/nowhere", ops, "").is(404)
	s.send("DELETE", "/jobs", ops, "").is(405)
	s.must(s.Settle())
	s.file("events.log").lacks("test.ping")
}

func TestWebhookCarriesNoCredential(t *testing.T) {
	s := newSite(t, "log_level: debug\nreactor: [{salt/netapi/hook/ci: [salt://ship.sls]}]",
		"webhook_secret: hook-secret, webhook_secret_header: X-Ci, log_access_file: @WORK@/access.log", "web1").startAPI()
	s.must(s.Write("srv/salt/ship.sls", "ship: {local.test.echo: [tgt: web1, arg: [shipped]]}"))
	token := s.login("hooks")
	fired := s.send("POST", "/hook/ci", token, `{"copy": "`+token+`"}`, "Authorization", "Basic c2VjcmV0", "Cookie", "session_id="+token,
		"X-Gitlab-Token", "gitlab-secret", "X-Hub-Signature-256", "sha256=abc", "Remote-Addr", "forged").is(200, `{"success": true}`)
	s.must(harness.Until("the trace to show the job", func() bool {
		return strings.Contains(s.command("salt-run", "reactor.trace", fired.header.Get("X-Salt-Event")).text, "test.echo")
	}))
	s.send("POST", "/hook/other", "", "", "X-Ci", "hook-secret").is(200)
	s.send("POST", "/hook/other", token, credentials("ops", "shared-pass")).is(200)
	s.send("POST", "/hook/other", "", "", "X-Ci", "guess").is(401)
	s.send("POST", "/hook/other", "bad", "{}").is(401)
	s.send("POST", "/hook/a%0Ab", token, "{}").is(400)
	s.send("POST", "/hook/"+strings.Repeat("x", 1025), token, "{}").is(400)
	s.send("GET", "/ws/"+token, "", "")
	made := s.command("salt-run", "auth.mk_token", "sharedsecret", "ops", "shared-pass", "--out=json").is(0).at("token")
	s.command("salt-run", "auth.del_token", made).is(0, "True")
	s.must(s.Settle())
	s.file("events.log").is(0, `"X-Hub-Signature-256": "sha256=abc"`, `"Remote-Addr": "127.0.0.1"`)
	s.command("salt-run", "store.backup", s.Path("copy.db")).is(0)
	for _, path := range []string{"events.log", "master.log", "api.log", "access.log", "copy.db"} {
		s.file(path).lacks(token, made, "c2VjcmV0", "gitlab-secret", "hook-secret", "shared-pass")
	}
}

func TestStreamsResumeAndEndWithTheirToken(t *testing.T) {
	s := newSite(t, "", "").startAPI()
	ops := s.login("ops")
	first := s.send("POST", "/hook/one", ops, "").header.Get("X-Salt-Event")
	s.send("POST", "/hook/two", ops, "")
	stream := bufio.NewReader(s.open("GET", "/events", "", "", "Cookie", "session_id="+ops, "Last-Event-ID", first).Body)
	s.readUntil(stream, "data:").is(0, "retry: 400\nid: ", "tag: salt/netapi/hook/two\n")

	socket, _, err := websocket.Dial(t.Context(), s.url+"/ws/"+ops, nil)
	s.must(err)
	defer func() { _ = socket.CloseNow() }()
	s.must(socket.Write(t.Context(), websocket.MessageText, []byte("websocket client ready")))
	heard := make(chan string, 1)
	go func() {
		_, message, _ := socket.Read(t.Context())
		heard <- string(message)
	}()
	s.must(harness.Until("an event on the WebSocket", func() bool { return s.send("POST", "/hook/again", ops, "").status == 200 && len(heard) > 0 }))
	answer{t: t, text: <-heard}.is(0, `data: {"tag": "salt/netapi/hook/again", "data": {`)

	s.must(s.Stop(harness.Master, syscall.SIGTERM))
	s.send("POST", "/", ops, pingWeb1).is(503)
	s.must(s.Launch(harness.Master))
	s.must(harness.Until("the token to outlive the master", func() bool { return s.send("POST", "/hook/back", ops, "").status == 200 }))
	s.readUntil(stream, "hook/back").is(0, "hook/back")
	s.send("POST", "/logout", ops, "").is(200)
	s.send("POST", "/hook/late", s.login("ops"), "").is(200)
	s.readUntil(stream, "hook/late").lacks("hook/late")
}

func TestFrontEnd(t *testing.T) {
	s := newSite(t, "", "app: @WORK@/gui/index.html, static: @WORK@/gui/static, root_prefix: /salt, cors_origin: ['https://friend.example']").startAPI()
	for name, text := range map[string]string{"index.html": "<p>front", "static/a.js": "script", "static/.git/config": "hidden"} {
		s.must(s.Write("gui/"+name, text))
	}
	s.send("GET", "/login", "", "").is(404)
	s.url += "/salt"
	s.send("GET", "/", "", "", "Accept", "text/html,*/*;q=0.8").is(200, "front")
	s.send("GET", "/", "", "", "Accept", "application/json, */*").is(200, "Welcome")
	if kind := s.send("GET", "/static/a.js", "", "").is(200, "script").header.Get("Content-Type"); !strings.Contains(kind, "javascript") {
		t.Errorf("a module script is served as %s", kind)
	}
	for _, path := range []string{"/static/", "/static/.git/config", "/static/../index.html", "/static/%2e%2e/index.html", "/static/motd.html"} {
		s.send("GET", path, "", "", "Accept", "text/html").is(404)
	}
	ops := s.login("ops")
	for origin, status := range map[string]int{"https://foe.example": 401, "https://friend.example": 200, strings.TrimSuffix(s.url, "/salt"): 200} {
		s.send("GET", "/keys", "", "", "Cookie", "session_id="+ops, "Origin", origin).is(status)
		s.send("GET", "/keys", ops, "", "Origin", origin).is(200)
	}
	if allowed := s.send("OPTIONS", "/", "", "", "Origin", "https://a.example").is(200).header; !strings.Contains(allowed.Get("Access-Control-Allow-Headers"), "X-Auth-Token") {
		t.Errorf("preflight: %v", allowed)
	}
}

// These are SaltGUI's requests, which it sends as plain text.
func TestWhatADashboardAsks(t *testing.T) {
	s := newSite(t, "saltgui_templates: {one: {command: test.ping}}", "", "web1").startAPI()
	ops := s.login("ops")
	for request, want := range map[string]string{
		`"client": "wheel", "fun": "config.values"`:                           `"saltgui_templates": {"one"`,
		`"client": "wheel", "fun": "minions.connected"`:                       `"return": ["web1"]`,
		`"client": "runner", "fun": "cache.grains", "tgt": "*"`:               `"id": "web1"`,
		`"client": "runner", "fun": "manage.versions"`:                        `"Up to date"`,
		`"client": "local", "fun": "test.providers", "tgt": "*"`:              `"cmd": "cmd"`,
		`"client": "runner", "fun": "config.get", "key": "saltgui_templates"`: `{"one"`,
	} {
		s.send("POST", "/", ops, "{"+request+"}", "Content-Type", "text/plain;charset=UTF-8").is(200, want).lacks("shared-pass")
	}
	s.file("master.log").lacks("saltgui")
}

func TestTLS(t *testing.T) {
	s := newSite(t, "", "disable_ssl: False, ssl_crt: @WORK@/api.crt, ssl_key: @WORK@/api.key")
	s.command("salt-api").is(1, "api.crt")
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	s.must(err)
	s.must(s.Write("api.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	s.must(s.Write("api.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))))
	s.startAPI().http, s.url = lender.Client(), strings.Replace(s.url, "http", "https", 1)
	cookie := s.send("POST", "/login", "", credentials("ops", "shared-pass")).is(200).header.Get("Set-Cookie")
	answer{t: t, text: cookie}.is(0, "Secure", "HttpOnly")
}

func TestOverloadAndGuessingAreRefused(t *testing.T) {
	s := newSite(t, "", "max_connections: 4, api_acl: {users: {ops: [192.0.2.1], '*': ['*']}}").startAPI()
	s.send("POST", "/login", "", credentials("ops", "shared-pass")).is(401)
	s.must(harness.Until("guessing to be slowed", func() bool {
		return s.send("POST", "/login", "", credentials("viewer", "guess")).status == http.StatusTooManyRequests
	}))
	s.login("auditor")
	s.send("GET", "/", strings.Repeat("x", 80<<10), "").is(431)
	s.http.CloseIdleConnections()
	for range 4 {
		conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", s.SparePort))
		s.must(err)
		defer func() { _ = conn.Close() }()
	}
	s.send("GET", "/", "", "").is(503, "max_connections")
}
