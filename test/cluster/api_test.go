//go:build cluster

package cluster

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"brine/internal/codec"
	"brine/internal/value"
	"brine/test/harness"
)

func TestATokenHoldsOnEveryMaster(t *testing.T) {
	r := newRig(t)
	r.must(r.ConfigureMasters("sharedsecret: sesame\nexternal_auth: {sharedsecret: {ann: ['@runner']}}\n"))
	r.must(r.Start())
	withToken := []string{"-a", "sharedsecret", "test.arg", "admitted"}
	if _, err := r.Ask(1, "salt-run", withToken...); err == nil {
		t.Fatal("a command ran without a password or a token")
	}
	r.ask(0, "salt-run", "-a", "sharedsecret", "-T", "--username=ann", "--password=sesame", "test.arg")
	r.eventually("{'args': ['admitted']", 1, "salt-run", withToken...)
	token, err := os.ReadFile(r.Path(".salt_token"))
	r.must(err)
	r.ask(2, "salt-run", "auth.del_token", strings.TrimSpace(string(token)))
	r.until("the token to be refused", func() bool {
		_, err := r.Ask(1, "salt-run", withToken...)
		return err != nil
	})
}

// startAPI starts salt-api beside a master, and returns its address.
func (r *rig) startAPI(i int) string {
	port, err := harness.FreePort()
	r.must(err)
	r.must(r.Write(Master(i)+"/master.d/api.conf", fmt.Sprintf("rest_cherrypy: {host: 127.0.0.1, port: %d, disable_ssl: True}\n", port)))
	r.must(r.Spawn(fmt.Sprint("api", i), r.Command(Master(i), "salt-api")))
	url := fmt.Sprint("http://127.0.0.1:", port)
	r.until("salt-api to listen", func() bool {
		response, err := http.Get(url)
		return err == nil && response.Body.Close() == nil
	})
	return url
}

// request posts a body, or gets if there is none. Headers come in pairs.
func (r *rig) request(url, body string, status int, headers ...string) *http.Response {
	r.t.Helper()
	method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[body == ""]
	request, err := http.NewRequestWithContext(r.t.Context(), method, url, strings.NewReader(body))
	r.must(err)
	request.Header.Set("Content-Type", "application/x-yaml")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Client{Timeout: harness.Patience}).Do(request)
	r.must(err)
	r.t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != status {
		r.t.Fatalf("%s %s: want %d, got %d: %s", method, url, status, response.StatusCode, r.read(response))
	}
	return response
}

func (r *rig) read(response *http.Response) string {
	text, err := io.ReadAll(response.Body)
	r.must(err)
	return string(text)
}

// TestSaltAPIBehindABalancer gives each request to another master than the last, with no wait between them.
func TestSaltAPIBehindABalancer(t *testing.T) {
	const token, login = "X-Auth-Token", "{eauth: sharedsecret, username: ann, password: sesame}"
	r := newRig(t)
	r.must(r.ConfigureMasters(rules + "sharedsecret: sesame\nnetapi_enable_clients: [local, runner, wheel]\n" +
		"external_auth: {sharedsecret: {ann: ['.*', '@runner', '@wheel']}}\n"))
	r.must(r.Start())
	r.newFleet(6, r.Masters...)
	urls, turn := []string{r.startAPI(0), r.startAPI(1), r.startAPI(2)}, 0
	next := func(path string) string { turn++; return urls[turn%Size] + path }
	for range 25 {
		session := r.request(next("/login"), login, 200).Header.Get(token)
		r.request(next("/stats"), "", 200, token, session)
		r.request(next("/logout"), "{}", 200, token, session)
		r.request(next("/stats"), "", 401, token, session)
	}

	session := r.request(next("/login"), login, 200).Header.Get(token)
	pinged, err := codec.LoadJSON(r.read(r.request(next("/"), "{client: local, tgt: '*', fun: test.ping, full_return: true}", 200, token, session)))
	r.must(err)
	returns := pinged.(*value.Dict).List("return").At(0).(*value.Dict)
	job := r.read(r.request(next("/jobs/"+returns.Dict("sim00005").Text("jid")), "", 200, token, session))
	if returns.Len() != 6 || !strings.Contains(job, `"sim00005": true`) {
		t.Errorf("the ping gave %s, and its job is %s", value.Repr(returns), job)
	}
	first := r.request(next("/hook/first"), "{}", 200, token, session).Header.Get("X-Salt-Event")
	r.request(next("/hook/second"), "{}", 200, token, session)
	events := bufio.NewScanner(r.request(next("/events"), "", 200, token, session, "Last-Event-ID", first).Body)
	for events.Scan() && events.Text() != "tag: salt/netapi/hook/second" {
		if events.Text() == "tag: salt/netapi/hook/first" {
			t.Error("the stream went back too far")
		}
	}
	r.must(events.Err())

	r.step("a master that is cut off cannot tell whether a token still holds")
	r.CutMaster(0, true)
	r.request(urls[1]+"/logout", "{}", 200, token, session)
	r.request(urls[0]+"/stats", "", 503, token, session)
	r.CutMaster(0, false)
	r.must(r.AwaitMembers(0, Size))
	r.request(urls[0]+"/stats", "", 401, token, session)
}
