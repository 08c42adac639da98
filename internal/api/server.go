// Package api is salt-api: Salt's rest_cherrypy interface, as a client of the
// master. It holds no sessions and decides no permissions; it passes each
// request's credentials on.
package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"brine/internal/client"
	"brine/internal/config"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 60 * time.Second
	// stallTimeout is how long a body may take to arrive, and a piece of a reply to leave.
	stallTimeout = 60 * time.Second
	stopGrace    = 2 * time.Second
	maxHeaders   = 64 << 10
)

// Server is one salt-api.
type Server struct {
	cfg  *config.Master
	rest *config.REST
	log  *slog.Logger

	handler     http.Handler
	certificate atomic.Pointer[tls.Certificate]
	accessLog   *log.Logger
	stats       stats
	hooks       *client.Lines
	// largeBodies counts the bytes of the large requests in hand.
	largeBodies atomic.Int64
}

// New checks the configuration and reads the certificate.
func New(cfg *config.Master, logger *slog.Logger) (*Server, error) {
	if cfg.REST == nil || cfg.REST.Port == 0 {
		return nil, errors.New("the master's configuration needs rest_cherrypy with a port; rest_tornado and rest_wsgi are not supported")
	}
	s := &Server{cfg: cfg, rest: cfg.REST, log: logger, hooks: client.NewLines(), stats: stats{started: time.Now()}}
	if s.rest.MaxBody <= 0 || s.rest.MaxConnections <= 0 {
		return nil, errors.New("rest_cherrypy: max_request_body_size and max_connections must be positive")
	}
	if s.rest.ACL.Users.Len() == 0 && s.rest.ACL.Other.Len() > 0 {
		return nil, errors.New("rest_cherrypy: api_acl must list its users under the key users")
	}
	s.reviewOptions()
	if err := errors.Join(s.loadCertificate(), s.openAccessLog()); err != nil {
		return nil, err
	}
	s.handler = s.routes()
	return s, nil
}

func (s *Server) reviewOptions() {
	tuning := []string{"thread_pool", "socket_queue_size", "queue_size", "expire_responses", "collect_stats", "debug"}
	for key := range s.rest.Other.Named() {
		if !slices.Contains(tuning, key) {
			s.log.Warn("rest_cherrypy: Brine does not support " + key + ", so it has no effect")
		}
	}
	for _, name := range s.cfg.NetAPIClients {
		if !slices.Contains(clientNames(), name) {
			s.log.Warn("netapi_enable_clients: Brine has no client " + name)
		}
	}
}

func (s *Server) loadCertificate() error {
	if s.rest.DisableSSL {
		return nil
	}
	if s.rest.Cert == "" || s.rest.Key == "" {
		return errors.New("rest_cherrypy: ssl_crt and ssl_key are required unless disable_ssl is set")
	}
	chain, certErr := os.ReadFile(s.rest.Cert)
	key, keyErr := os.ReadFile(s.rest.Key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return fmt.Errorf("rest_cherrypy: %w", err)
	}
	if s.rest.Chain != "" {
		issuers, err := os.ReadFile(s.rest.Chain)
		if err != nil {
			return fmt.Errorf("rest_cherrypy: %w", err)
		}
		chain = slices.Concat(chain, []byte("\n"), issuers)
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return fmt.Errorf("%s and %s: %w", s.rest.Cert, s.rest.Key, err)
	}
	s.certificate.Store(&certificate)
	return nil
}

// Run calls ready once it listens, and serves until ctx ends. Each reload reads the certificate again.
func (s *Server) Run(ctx context.Context, ready func(), reloads <-chan os.Signal) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(s.rest.Host, strconv.Itoa(s.rest.Port)))
	if err != nil {
		return fmt.Errorf("rest_cherrypy: %w", err)
	}
	if !s.rest.DisableSSL {
		listener = tls.NewListener(listener, &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil },
		})
	}
	server := &http.Server{
		Handler: s, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaders,
		ErrorLog:    slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: s.countConnection, ConnState: s.uncountConnection,
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	ready()
	for {
		select {
		case err := <-ended:
			return err
		case <-reloads:
			if err := s.loadCertificate(); err != nil {
				s.log.Error("Keeping the old certificate", "err", err)
			}
		case <-ctx.Done():
			grace, cancel := context.WithTimeout(context.Background(), stopGrace)
			_ = server.Shutdown(grace) // Close ends what outlasts it
			cancel()
			return server.Close()
		}
	}
}

// surplusKey marks the context of a connection past max_connections.
type surplusKey struct{}

// countConnection lets a surplus connection live to be told so, unless there are as many again.
func (s *Server) countConnection(ctx context.Context, conn net.Conn) context.Context {
	open := s.stats.connections.Add(1)
	if open > 2*s.rest.MaxConnections+16 {
		_ = conn.Close()
	}
	if open > s.rest.MaxConnections {
		return context.WithValue(ctx, surplusKey{}, true)
	}
	return ctx
}

// uncountConnection leaves a connection that a WebSocket took over to its handler.
func (s *Server) uncountConnection(_ net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		s.stats.connections.Add(-1)
	}
}
