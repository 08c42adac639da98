// Package api tests salt-api and external authentication on the real binaries.
package api

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"brine/internal/codec"
	"brine/internal/value"
	"brine/test/harness"
)

const users = `
netapi_enable_clients: [local, local_async, local_batch, local_subset, runner, runner_async, wheel, wheel_async]
sharedsecret: shared-pass
external_auth:
  sharedsecret:
    ops: ['.*', '@runner', '@wheel']
    auditor: ['@jobs', '@events']
    hooks: []
    viewer:
      - '@jobs'
      - '@wheel': [key.list_all]
      - 'web*':
        - test.ping
        - test.sleep
        - test.echo: {args: [hello$]}
        - test.arg: {kwargs: {env: test$}}
`

// site is a lab with salt-api.
type site struct {
	*harness.Lab
	t    testing.TB
	url  string
	http *http.Client
}

// newSite takes more options for the master, and more for rest_cherrypy.
func newSite(t *testing.T, options, restOptions string, minions ...string) *site {
	t.Parallel()
	return openSite(t, options, restOptions, minions...)
}

func openSite(t testing.TB, options, restOptions string, minions ...string) *site {
	dir, err := os.MkdirTemp("", "api")
	if err != nil {
		t.Fatal(err)
	}
	lab, err := harness.NewLab(dir, harness.Bin(t))
	s := &site{Lab: lab, t: t}
	s.must(err)
	s.url = fmt.Sprintf("http://127.0.0.1:%d", lab.SparePort)
	s.http = &http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{}}}
	t.Cleanup(func() {
		s.must(lab.Close())
		s.must(os.RemoveAll(dir))
	})
	rest := fmt.Sprintf("rest_cherrypy: {host: 127.0.0.1, port: %d, disable_ssl: True}\n", lab.SparePort)
	s.must(lab.Write("master/master.d/a.conf", users+rest))
	s.must(lab.Write("master/master.d/b.conf", strings.ReplaceAll(options+"\nrest_cherrypy: {"+restOptions+"}\n", "@WORK@", dir)))
	s.must(lab.StartMaster())
	s.must(lab.Join(minions...))
	return s
}

func (s *site) startAPI() *site {
	s.must(s.Spawn("api", s.Command(harness.Master, "salt-api")))
	s.must(harness.Until("salt-api to listen", func() bool {
		conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", s.SparePort))
		return err == nil && conn.Close() == nil
	}))
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

type answer struct {
	t      testing.TB
	status int
	header http.Header
	text   string
}

// open sends JSON unless the headers, which are names and values in turn, say otherwise.
func (s *site) open(method, path, token, body string, headers ...string) *http.Response {
	s.t.Helper()
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	s.must(err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Auth-Token", token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.http.Do(request)
	s.must(err)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func (s *site) send(method, path, token, body string, headers ...string) answer {
	s.t.Helper()
	response := s.open(method, path, token, body, headers...)
	text, err := io.ReadAll(response.Body)
	s.must(err)
	return answer{s.t, response.StatusCode, response.Header, string(text)}
}

// run posts lowstate that is written as YAML.
func (s *site) run(token, low string) answer {
	s.t.Helper()
	return s.send("POST", "/", token, low, "Content-Type", "application/x-yaml")
}

func credentials(name, password string) string {
	return fmt.Sprintf(`{"eauth": "sharedsecret", "username": %q, "password": %q}`, name, password)
}

func (s *site) login(name string) string {
	s.t.Helper()
	return s.send("POST", "/login", "", credentials(name, "shared-pass")).is(200).at("return:0:token")
}

// is requires a status, and each piece of text in the body.
func (a answer) is(status int, pieces ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Errorf("status %d, want %d: %.300s", a.status, status, a.text)
	}
	for _, piece := range pieces {
		if !strings.Contains(a.text, piece) {
			a.t.Errorf("%q is not in %.600s", piece, a.text)
		}
	}
	return a
}

func (a answer) lacks(pieces ...string) answer {
	a.t.Helper()
	for _, piece := range pieces {
		if strings.Contains(a.text, piece) {
			a.t.Errorf("%q is in %.600s", piece, a.text)
		}
	}
	return a
}

func (a answer) at(path string) string {
	a.t.Helper()
	data, err := codec.LoadJSON(a.text)
	found, ok := value.Traverse(data, path, "")
	if err != nil || !ok {
		a.t.Fatalf("no %s in %.300s", path, a.text)
	}
	return value.Str(found)
}

// command runs one of the master's commands. The answer's status is its exit code.
func (s *site) command(program string, args ...string) answer {
	cmd := s.Command(harness.Master, program, args...)
	output, _ := cmd.CombinedOutput()
	return answer{t: s.t, status: cmd.ProcessState.ExitCode(), text: string(output)}
}

func (s *site) file(path string) answer {
	s.t.Helper()
	text, err := os.ReadFile(s.Path(path))
	s.must(err)
	return answer{t: s.t, text: string(text)}
}

// readUntil returns a stream's text up to the line that holds last, or to its end.
func (s *site) readUntil(stream *bufio.Reader, last string) answer {
	var text strings.Builder
	for {
		line, err := stream.ReadString('\n')
		if text.WriteString(line); err != nil || strings.Contains(line, last) {
			return answer{t: s.t, text: text.String()}
		}
	}
}
