package transport

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"time"

	"brine/internal/config"
	"brine/internal/host/clock"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/value"
)

// Request is a command from an authenticated minion.
type Request struct {
	// ID is the sender, and so is the load's "id".
	ID, Cmd string
	Load    *value.Dict
	// Brine is set when it came over a channel.
	Brine bool
}

// Handler is the master above the transport. Its methods are called
// concurrently, and must return soon after ctx ends.
type Handler interface {
	// Request answers a minion once the command's effects are durable.
	Request(ctx context.Context, req Request) (any, error)
	// Clear answers an unencrypted command other than a sign-in. Anyone can send one;
	// local says that it came from this machine.
	Clear(ctx context.Context, cmd string, load *value.Dict, local bool) any
	// Deliver stores the entries above the minion's mark, with the new mark.
	// After an error the minion sends them again. Calls for one id never overlap.
	Deliver(ctx context.Context, id string, batch proto.Batch) error
	// Announce puts one of the transport's own events on the bus.
	Announce(tag string, data *value.Dict)
	// Connected says that a Brine minion is ready for jobs, those that it missed included.
	Connected(id string)
	// Disconnected says that its connection ended, and no newer one has taken over.
	Disconnected(id string)
	// Acknowledged says that a job need not be sent to id again: it is running,
	// or did not match. A job that ends quickly sends only its return.
	Acknowledged(id, jid string, matched bool)
}

// Server is the master's end: its two ports, its keys and its peers.
type Server struct {
	// Cluster, unless empty, tells Brine minions that all masters with this text are one. Set it before Run.
	Cluster string

	cfg      *config.Master
	log      *slog.Logger
	handler  Handler
	identity *identity
	gate     *pki.Gate
	keys     *pki.Dir

	requests, publishes net.Listener
	conns               *connSet
	budget              *budget
	// rsaSlots keeps a storm of sign-ins from crowding out all other work.
	rsaSlots  chan struct{}
	broadcast *broadcaster
	work      sync.WaitGroup
	// porters store what minions deliver. They wait for nothing but the store.
	porters *crew

	mu       sync.RWMutex
	sessions map[string]*session
	peers    map[string]*peer
}

// Listen loads or makes the master's keys and opens both ports. Peers wait until Run.
func Listen(cfg *config.Master, keys *pki.Dir, log *slog.Logger) (*Server, error) {
	identity, err := loadIdentity(cfg)
	if err != nil {
		return nil, err
	}
	if err := keys.Create(); err != nil {
		return nil, err
	}
	s := &Server{
		cfg: cfg, log: log, identity: identity, keys: keys, gate: pki.NewGate(keys, admissionPolicy(cfg), log),
		conns: newConnSet(), rsaSlots: make(chan struct{}, runtime.GOMAXPROCS(0)),
		sessions: map[string]*session{}, peers: map[string]*peer{},
	}
	s.budget = newBudget(time.Second, s.conns.evictLargest)
	if s.broadcast, err = newBroadcaster(s); err != nil {
		return nil, err
	}
	if s.requests, err = listen(cfg, "ret_port", cfg.RetPort); err != nil {
		return nil, err
	}
	if s.publishes, err = listen(cfg, "publish_port", cfg.PublishPort); err != nil {
		return nil, errors.Join(err, s.requests.Close())
	}
	return s, nil
}

func admissionPolicy(cfg *config.Master) pki.Policy {
	return pki.Policy{
		Open: cfg.OpenMode, AutoAccept: cfg.AutoAccept, Permissive: cfg.PermissivePKIAccess, MaxPending: cfg.MaxPendingKeys,
		AutosignFile: cfg.Rooted(cfg.AutosignFile), AutorejectFile: cfg.Rooted(cfg.AutorejectFile),
		AutosignGrainsDir: cfg.Rooted(cfg.AutosignGrainsDir), StubLifetime: time.Duration(cfg.AutosignTimeout) * time.Minute,
	}
}

func listen(cfg *config.Master, option string, port int) (net.Listener, error) {
	host, network := strings.Trim(cfg.Interface, "[]"), "tcp"
	if host == "0.0.0.0" && !value.Truth(cfg.IPv6) {
		network = "tcp4"
	}
	listener, err := net.Listen(network, net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", option, err)
	}
	return listener, nil
}

// Addr is the address of the request port.
func (s *Server) Addr() net.Addr { return s.requests.Addr() }

// Close gives up the ports of a server that will not Run.
func (s *Server) Close() error { return errors.Join(s.requests.Close(), s.publishes.Close()) }

// Run serves both ports until ctx ends.
func (s *Server) Run(ctx context.Context, handler Handler) error {
	const porters = 256
	s.handler, s.porters = handler, newCrew(porters, &s.work, ctx.Done())
	s.work.Go(func() { s.accept(ctx, s.requests, MaxMessage, s.serveRequests) })
	s.work.Go(func() { s.accept(ctx, s.publishes, maxSmallFrame, s.broadcast.serveSubscriber) })
	s.work.Go(func() { s.broadcast.run(ctx) })
	<-ctx.Done()
	err := s.Close()
	s.conns.closeAll()
	s.work.Wait()
	return err
}

func (s *Server) accept(ctx context.Context, listener net.Listener, limit int, serve func(context.Context, *conn) error) {
	var complained time.Time
	for {
		raw, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			if time.Since(complained) > time.Minute {
				complained = time.Now()
				s.log.Error("Cannot take new connections", "err", err)
			}
			if !s.conns.evictStranger() {
				_ = clock.Sleep(ctx, 100*time.Millisecond)
			}
			continue
		}
		c := newConn(raw, limit)
		c.budget = s.budget
		s.conns.add(c)
		s.attend(c, func() error { return serve(ctx, c) })
	}
}

// errHandedOver ends a goroutine whose connection lives on in another.
var errHandedOver = errors.New("handed over")

// attend runs serve in a goroutine and then forgets the connection.
func (s *Server) attend(c *conn, serve func() error) {
	s.work.Go(func() {
		err := s.guarded(serve)
		if errors.Is(err, errHandedOver) {
			return
		}
		level := slog.LevelDebug
		if err = c.failure(err); errors.Is(err, errTooLarge) || errors.Is(err, errNoBudget) || errors.Is(err, errSlowPeer) {
			level = slog.LevelWarn
		}
		s.log.Log(context.Background(), level, "Connection ended", "peer", c.raw.RemoteAddr(), "err", err)
		c.release()
		s.conns.remove(c)
	})
}

// guarded keeps a fault that one peer provokes from ending the master.
func (s *Server) guarded(work func() error) (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			s.log.Error("A request failed", "err", problem, "stack", string(debug.Stack()))
			err = errException
		}
	}()
	return work()
}

func (s *Server) request(ctx context.Context, req Request) (result any, err error) {
	err = s.guarded(func() error {
		result, err = s.handler.Request(ctx, req)
		return err
	})
	return result, err
}
