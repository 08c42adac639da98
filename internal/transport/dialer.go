package transport

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"

	"brine/internal/config"
	"brine/internal/host/clock"
	"brine/internal/pki"
	"brine/internal/value"
)

// Why a master that answers does not let a minion in.
var (
	ErrPending  = errors.New("the master has not accepted this minion's key yet")
	ErrRejected = errors.New("the master has rejected this minion's key, or holds another key under its id")
	// ErrUntrusted is a master that is not the one this minion knows.
	ErrUntrusted = errors.New("the master cannot be trusted")
)

// ErrLost wraps the failure of a request whose connection ended before the answer.
var ErrLost = errors.New("the connection to the master was lost")

const dialTimeout = 10 * time.Second

// Session is a minion's time with one master, from sign-in until a connection fails.
type Session interface {
	// Request sends a command and returns its answer. It adds fields to load.
	Request(ctx context.Context, cmd string, load *value.Dict) (any, error)
	// Deliver sends spooled entries, and returns how many the master now has.
	Deliver(ctx context.Context, spool string, entries []Outgoing) (int, error)
	// Acknowledge tells the master not to send a job again.
	Acknowledge(jid string, matched bool)
	// Brine reports whether the master is Brine.
	Brine() bool
	// Context ends with the session, and its cause says why.
	Context() context.Context
	// Close ends the session and waits for its goroutines.
	Close()
}

// Dialer signs a minion in.
type Dialer struct {
	// Stock makes it speak as a Python minion does, even to a Brine master.
	Stock bool
	// Grains gives the values of autosign_grains.
	Grains func() *value.Dict

	cfg        *config.Minion
	log        *slog.Logger
	key        *pki.Pair
	encryption pki.Encryption
	signing    pki.Signing
	token      func() []byte
}

// NewDialer loads the minion's key, or makes one.
func NewDialer(cfg *config.Minion, log *slog.Logger) (*Dialer, error) {
	if err := pki.CheckID(cfg.ID); err != nil {
		return nil, err
	}
	d := &Dialer{cfg: cfg, log: log}
	var err error
	if d.encryption, err = pki.ParseEncryption(cfg.Encryption); err != nil {
		return nil, fmt.Errorf("encryption_algorithm: %w", err)
	}
	if d.signing, err = pki.ParseSigning(cfg.Signing); err != nil {
		return nil, fmt.Errorf("signing_algorithm: %w", err)
	}
	if d.key, err = pki.LoadOrCreate(cfg.PKIDir, "minion", cfg.KeySize, ""); err != nil {
		return nil, err
	}
	d.token = sync.OnceValue(func() []byte { return pki.SignX931(d.key.Private, []byte(tokenText)) })
	return d, nil
}

// As returns a dialer that signs in under another id, with the same key.
func (d *Dialer) As(id string) *Dialer {
	other, cfg := *d, *d.cfg
	cfg.ID, other.cfg = id, &cfg
	return &other
}

// Dial signs in at master, a host or host:port, whose name is looked up afresh.
// Jobs go to onJob, which must not wait; without it the session is for requests
// only. The session ends when ctx does.
func (d *Dialer) Dial(ctx context.Context, master string, onJob func(Session, *value.Dict)) (Session, error) {
	return d.dial(ctx, master, onJob, 2*dialTimeout)
}

// dial gives the master this long to take the connection. The sign-in has its own limit.
func (d *Dialer) dial(ctx context.Context, master string, onJob func(Session, *value.Dict), limit time.Duration) (Session, error) {
	connecting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	c, err := d.connect(connecting, d.address(master), zmq4.Req)
	if err != nil {
		return nil, err
	}
	life := newLifetime(ctx, c)
	session, err := d.establish(life, c, onJob)
	if err != nil {
		life.Close()
		return nil, err
	}
	return session, nil
}

func (d *Dialer) establish(life *lifetime, c *conn, onJob func(Session, *value.Dict)) (Session, error) {
	admitted, err := d.signIn(life.ctx, c, !d.Stock)
	if err != nil {
		return nil, err
	}
	if admitted.channelKey != nil {
		return d.openChannel(life, c, admitted, onJob)
	}
	return d.openStock(life, c, admitted, onJob)
}

func (d *Dialer) address(master string) string {
	if _, _, err := net.SplitHostPort(master); err == nil {
		return master
	}
	return net.JoinHostPort(strings.Trim(master, "[]"), strconv.Itoa(d.cfg.MasterPort))
}

func (d *Dialer) connect(ctx context.Context, address string, kind zmq4.SocketType) (*conn, error) {
	dialer, network := net.Dialer{Timeout: dialTimeout}, "tcp"
	if d.cfg.IPv6 == false {
		network = "tcp4"
	}
	if d.cfg.SourceAddress != "" {
		ip := net.ParseIP(d.cfg.SourceAddress)
		if ip == nil {
			return nil, fmt.Errorf("source_address %q is not an IP address", d.cfg.SourceAddress)
		}
		dialer.LocalAddr = &net.TCPAddr{IP: ip}
	}
	raw, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	c := newConn(raw, MaxMessage)
	defer context.AfterFunc(ctx, func() { c.close(context.Cause(ctx)) })()
	if err := c.handshake(kind); err != nil {
		return nil, c.failure(fmt.Errorf("%s: %w", address, err))
	}
	return c, nil
}

// roundTrip sends one request on a REQ connection. A failure closes the connection.
func (c *conn) roundTrip(ctx context.Context, payload []byte, patience time.Duration) ([]byte, error) {
	defer context.AfterFunc(ctx, func() { c.close(context.Cause(ctx)) })()
	c.idle = patience
	c.send(requestFrames(payload))
	return c.next()
}

func (d *Dialer) heartbeat() time.Duration {
	if alive := d.cfg.AliveInterval; alive > 0 {
		return min(alive, heartbeatInterval)
	}
	return heartbeatInterval
}

// lifetime ties a session's connections and goroutines together: the first failure ends all.
type lifetime struct {
	ctx  context.Context
	end  context.CancelCauseFunc
	work sync.WaitGroup
}

func newLifetime(parent context.Context, first *conn) *lifetime {
	l := new(lifetime)
	l.ctx, l.end = context.WithCancelCause(parent)
	l.own(first)
	return l
}

// own has c closed when the session ends.
func (l *lifetime) own(c *conn) {
	c.disown = context.AfterFunc(l.ctx, func() { c.close(context.Cause(l.ctx)) })
}

// listen runs a connection's reader, and sends heartbeats so that a silent master is noticed.
func (l *lifetime) listen(c *conn, every time.Duration, read func() error) {
	c.idle = missedHeartbeats * every
	l.work.Go(func() { l.end(read()) })
	l.work.Go(func() {
		for clock.Sleep(l.ctx, every) == nil {
			c.ping()
		}
	})
}

func (l *lifetime) Context() context.Context { return l.ctx }

func (l *lifetime) Close() {
	l.end(net.ErrClosed)
	l.work.Wait()
}

func (l *lifetime) lost() error { return fmt.Errorf("%w: %w", ErrLost, context.Cause(l.ctx)) }
