// Package swarm simulates many minions in one process. They sign in, fetch their
// pillar, match and answer jobs and fire events over real loopback connections,
// as Brine's minion does or as Python's. They run no function and keep nothing on disk.
package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"brine/internal/config"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/transport"
	"brine/internal/value"
)

// A swarm's bounds.
const (
	MaxCount        = 20_000
	DefaultLifetime = 10 * time.Minute
	MaxLifetime     = 24 * time.Hour
)

// Options describes a swarm.
type Options struct {
	// Masters are request ports on loopback, such as 127.0.0.1:4506. Several are a failover list.
	Masters []string
	// Dir holds the key pair that all share, and the master's pinned key.
	Dir   string
	Count int
	// Prefix begins each id, as in sim00042. Swarms on one master need different ones.
	Prefix string
	// Stock makes the minions speak as Python's do. Each then holds two connections, not one.
	Stock bool
	// Lifetime ends the swarm even if nobody closes it.
	Lifetime time.Duration
	// Answer gives a job's return value, True by default. It is called once for each
	// job that matches, by the goroutine that reads the minion's jobs.
	Answer func(*Minion, proto.Job) any
	// Log is silent by default.
	Log *slog.Logger
}

// Swarm is a set of simulated minions.
type Swarm struct {
	Minions []*Minion
	// SignIns counts sessions that were greeted, Jobs those that were answered, and
	// Repeats the jobs that came a second time and were not.
	SignIns, Jobs, Repeats atomic.Int64

	opts    Options
	public  string
	started int
	ready   atomic.Int64
	life    context.Context
	stop    context.CancelFunc
	work    sync.WaitGroup
}

// New returns a swarm that has not dialled yet. Its lifetime has begun.
func New(opts Options) (*Swarm, error) {
	opts.Lifetime = cmp.Or(opts.Lifetime, DefaultLifetime)
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	if err := opts.check(); err != nil {
		return nil, err
	}
	cfg, err := opts.config()
	if err != nil {
		return nil, err
	}
	dialer, err := transport.NewDialer(cfg, opts.Log)
	if err != nil {
		return nil, err
	}
	dialer.Stock = opts.Stock
	public, err := os.ReadFile(filepath.Join(cfg.PKIDir, "minion.pub"))
	if err != nil {
		return nil, err
	}
	s := &Swarm{opts: opts, public: pki.CleanKey(string(public))}
	s.life, s.stop = context.WithTimeout(context.Background(), opts.Lifetime)
	for index := range opts.Count {
		id := fmt.Sprintf("%s%05d", cmp.Or(opts.Prefix, "sim"), index)
		s.Minions = append(s.Minions, newMinion(s, index, id, transport.NewUplink(dialer.As(id), opts.Masters)))
	}
	return s, nil
}

func (o Options) check() error {
	switch {
	case o.Count < 1 || o.Count > MaxCount:
		return fmt.Errorf("a swarm has 1 to %d minions, not %d", MaxCount, o.Count)
	case o.Lifetime < 0 || o.Lifetime > MaxLifetime:
		return fmt.Errorf("a swarm lives for up to %v, not %v", MaxLifetime, o.Lifetime)
	case len(o.Masters) == 0 || o.Dir == "":
		return errors.New("a swarm needs a master and a directory")
	}
	for _, master := range o.Masters {
		if address, err := netip.ParseAddrPort(master); err != nil || !address.Addr().IsLoopback() {
			return fmt.Errorf("master %q is not a loopback address with a port", master)
		}
	}
	return nil
}

func (o Options) config() (*config.Minion, error) {
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(o.Dir, "minion"), nil, 0o600); err != nil {
		return nil, err
	}
	// By default a Python minion does not check the signature of a job.
	return config.LoadMinion(o.Dir, value.DictOf(
		"id", "swarm", "root_dir", o.Dir, "master", value.ListFrom(o.Masters), "acceptance_wait_time", 1, "sign_pub_messages", false))
}

// Accept files every minion's key as accepted in a master's pki_dir, sooner than auto_accept would.
func (s *Swarm) Accept(pkiDir string) error {
	accepted := filepath.Join(pkiDir, "minions")
	if err := os.MkdirAll(accepted, 0o700); err != nil {
		return err
	}
	for _, m := range s.Minions {
		if err := os.WriteFile(filepath.Join(accepted, m.ID), []byte(s.public), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Start lets every minion sign in, now and whenever it loses its master. It does not wait.
func (s *Swarm) Start() {
	for ; s.started < len(s.Minions); s.started++ {
		s.work.Go(s.Minions[s.started].run)
	}
}

// Join is Start and Wait, with no more than atOnce minions signing in at a time.
func (s *Swarm) Join(ctx context.Context, atOnce int) error {
	for ; s.started < len(s.Minions); s.started++ {
		if s.until(ctx, func() bool { return s.started-s.Ready() < atOnce }) != nil {
			break
		}
		s.work.Go(s.Minions[s.started].run)
	}
	return s.Wait(ctx)
}

// Ready is how many minions are signed in, have their pillar and have fired their start events.
func (s *Swarm) Ready() int { return int(s.ready.Load()) }

// Wait returns once all are ready.
func (s *Swarm) Wait(ctx context.Context) error {
	if err := s.until(ctx, func() bool { return s.Ready() == len(s.Minions) }); err != nil {
		return fmt.Errorf("%d of %d minions are ready: %w", s.Ready(), len(s.Minions), err)
	}
	return nil
}

// Flush returns once a master has acknowledged all events and returns.
func (s *Swarm) Flush(ctx context.Context) error {
	for _, m := range s.Minions {
		if err := s.until(ctx, func() bool { return m.Unsent() == 0 }); err != nil {
			return fmt.Errorf("%s has %d messages left: %w", m.ID, m.Unsent(), err)
		}
	}
	return nil
}

func (s *Swarm) until(ctx context.Context, done func() bool) error {
	for !done() {
		if err := cmp.Or(ctx.Err(), s.life.Err()); err != nil {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
	return nil
}

// Close ends every connection and waits for the minions to stop.
func (s *Swarm) Close() {
	s.stop()
	s.work.Wait()
}
