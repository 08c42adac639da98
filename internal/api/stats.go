package api

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"brine/internal/value"
)

type stats struct {
	started                     time.Time
	total, current, connections atomic.Int64
}

// showStats uses CherryPy's names, which front ends look for.
func (s *Server) showStats(w http.ResponseWriter, r *http.Request) error {
	if !s.rest.OpenStats {
		if _, _, err := s.signedIn(r, s.tokenOf(r)); err != nil {
			return err
		}
	}
	seconds := func(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }
	uptime, total := time.Since(s.stats.started).Seconds(), s.stats.total.Load()
	return reply(w, r, http.StatusOK, value.DictOf("CherryPy Applications", value.DictOf(
		"Enabled", true, "Current Time", seconds(time.Now()), "Start Time", seconds(s.stats.started), "Uptime", uptime,
		"Current Requests", s.stats.current.Load(), "Total Requests", total, "Requests/Second", float64(total)/uptime,
		"Current Connections", s.stats.connections.Load(),
	)))
}

func (s *Server) openAccessLog() error {
	if s.rest.AccessLog == "" {
		return nil
	}
	file, err := os.OpenFile(s.rest.AccessLog, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return fmt.Errorf("rest_cherrypy: log_access_file: %w", err)
	}
	s.accessLog = log.New(file, "", 0)
	return nil
}

// recorder notes a reply's status and size.
type recorder struct {
	http.ResponseWriter
	status, size int
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *recorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Write(p []byte) (int, error) {
	r.size += len(p)
	return r.ResponseWriter.Write(p)
}

// logAccess writes the combined log format, without the query, the referrer and the token in a WebSocket's path.
func (s *Server) logAccess(sent *recorder, r *http.Request) {
	path := r.URL.EscapedPath()
	if before, _, found := strings.Cut(r.URL.Path, "/ws/"); found {
		path = before + "/ws/" + mask
	}
	s.accessLog.Printf("%s - - [%s] %q %d %d \"\" %q", remoteIP(r), time.Now().Format("02/Jan/2006:15:04:05"),
		r.Method+" "+path+" "+r.Proto, sent.status, sent.size, r.UserAgent())
}
