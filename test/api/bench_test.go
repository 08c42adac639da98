package api

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// BenchmarkRequests measures what a client with 16 connections for each core gets.
func BenchmarkRequests(b *testing.B) {
	s := openSite(b, "", "", "web1").startAPI()
	ops := s.login("ops")
	s.http.Transport = &http.Transport{MaxIdleConnsPerHost: 1024}
	for _, c := range []struct{ name, path, body string }{{"webhook", "/hook/ci", `{"build": 17}`}, {"ping", "/", pingWeb1}} {
		b.Run(c.name, func(b *testing.B) {
			b.SetParallelism(16)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					request, _ := http.NewRequest("POST", s.url+c.path, strings.NewReader(c.body))
					request.Header = http.Header{"X-Auth-Token": {ops}, "Content-Type": {"application/json"}}
					response, err := s.http.Do(request)
					if err != nil {
						b.Error(err)
						return
					}
					text, _ := io.ReadAll(response.Body)
					if err := response.Body.Close(); err != nil || !strings.Contains(string(text), "true") {
						b.Errorf("%s: %v", text, err)
					}
				}
			})
		})
	}
}
