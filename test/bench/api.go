package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const apiLogin = `"eauth": "sharedsecret", "username": "ops", "password": "bench"`

func apiRows() []row {
	return []row{
		{key: "api-ping", title: "`test.ping` through salt-api", measure: apiPing},
		{key: "api-hook", title: "Webhook to its event on the bus", measure: webhook},
		{key: "api-hooks", title: "Webhooks in a burst, to their events", unit: perSecond, measure: webhookRate},
	}
}

func writeAPI(s *site) {
	s.write("master/master.d/api.conf", fmt.Sprintf(`rest_cherrypy: {host: 127.0.0.1, port: %d, disable_ssl: True, webhook_disable_auth: True}
netapi_enable_clients: [local, local_async]
sharedsecret: bench
external_auth: {sharedsecret: {ops: ['.*']}}
`, s.SparePort))
}

// startAPI does nothing the second time.
func (s *site) startAPI() {
	if s.PID("api") != 0 {
		return
	}
	check(s.Spawn("api", s.Command(master, "salt-api")))
	s.until("salt-api", 20*time.Millisecond, func() bool {
		_, err := s.post("/login", "{"+apiLogin+"}")
		return err == nil
	})
}

const hookSenders = 20

var apiClient = http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: hookSenders}}

func (s *site) post(path, body string) (string, error) {
	response, err := apiClient.Post(fmt.Sprintf("http://127.0.0.1:%d%s", s.SparePort, path), "application/json", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %.500s", path, response.Status, answer)
	}
	return string(answer), err
}

func apiPing(s *site) float64 {
	s.startAPI()
	return s.median(func() time.Duration {
		began := time.Now()
		answer := must(s.post("/run", `[{"client": "local", "tgt": "web1", "fun": "test.ping", `+apiLogin+`}]`))
		require(strings.Contains(answer, "true"), "the answer is %s", answer)
		return time.Since(began)
	})
}

func webhook(s *site) float64 {
	s.startAPI()
	return s.median(func() time.Duration {
		event, began := s.bus.expect(1, tagIs("salt/netapi/hook/built")), time.Now()
		must(s.post("/hook/built", `{"build": 42}`))
		return event.wait().Sub(began)
	})
}

func webhookRate(s *site) float64 {
	s.startAPI()
	const each = 1000
	count := pick(s, hookSenders, 1) // Python Salt answers senders that overlap with status 500
	events, began := s.bus.expect(count*each, tagIs("salt/netapi/hook/burst")), time.Now()
	var senders errgroup.Group
	for range count {
		senders.Go(func() (err error) {
			for n := 0; n < each && err == nil; n++ {
				_, err = s.post("/hook/burst", fmt.Sprintf(`{"build": %d}`, n))
			}
			return err
		})
	}
	check(senders.Wait())
	s.samples = count * each
	return float64(s.samples) / events.wait().Sub(began).Seconds()
}
