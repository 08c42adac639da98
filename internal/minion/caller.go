package minion

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/fn"
	"brine/internal/proto"
	"brine/internal/transport"
	"brine/internal/unixsock"
	"brine/internal/value"
)

// ErrNoDaemon wraps the error of a socket at which no minion listens.
var ErrNoDaemon = errors.New("salt-minion cannot be reached")

// daemonPatience is how long a daemon may take to answer at all.
const daemonPatience = 10 * time.Second

// Caller is salt-call's way to the running minion and to the master. It goes
// through the daemon if one serves the same masters, and otherwise signs in itself.
type Caller struct {
	// Grains gives the values of autosign_grains.
	Grains func() *value.Dict

	cfg       *config.Minion
	log       *slog.Logger
	viaDaemon func() bool

	mu      sync.Mutex
	session transport.Session
}

// NewCaller connects to nothing until it is used.
func NewCaller(ctx context.Context, cfg *config.Minion, log *slog.Logger) *Caller {
	c := &Caller{cfg: cfg, log: log}
	c.viaDaemon = sync.OnceValue(func() bool {
		ctx, cancel := context.WithTimeout(ctx, daemonPatience)
		defer cancel()
		served, err := c.ask(ctx, question{Op: opMasters})
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			log.Warn("The running salt-minion is not responding; going to the master directly")
		}
		return err == nil && served == describeMasters(cfg)
	})
	return c
}

func describeMasters(cfg *config.Minion) string {
	return fmt.Sprint(cfg.Masters, cfg.MasterPort, cfg.PKIDir)
}

func (c *Caller) ask(ctx context.Context, q question) (any, error) {
	socket, err := unixsock.Dial(ctx, proto.MinionSocket(c.cfg.SockDir, c.cfg.ID, "call"))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoDaemon, err)
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	var a answer
	if _, err = socket.Write(codec.Pack(bind.From(q))); err == nil {
		err = readMessage(socket, &a)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("salt-minion did not answer: %w", err)
	case a.Error != "":
		return nil, errors.New(a.Error)
	}
	return a.Value, nil
}

// relay reports whether a daemon took the question. One may have gone since the
// last question: a state of this very call can stop it.
func (c *Caller) relay(ctx context.Context, q question) (result any, asked bool, err error) {
	if !c.viaDaemon() {
		return nil, false, nil
	}
	result, err = c.ask(ctx, q)
	return result, !errors.Is(err, ErrNoDaemon), err
}

// Call runs a function in the daemon.
func (c *Caller) Call(ctx context.Context, fun string, args []any, kwargs *value.Dict) (any, error) {
	return c.ask(ctx, question{Op: opCall, Name: fun, Args: args, Load: kwargs})
}

// Request implements node.Link.
func (c *Caller) Request(ctx context.Context, cmd string, load *value.Dict) (any, error) {
	if result, asked, err := c.relay(ctx, question{Op: opRequest, Name: cmd, Load: load}); asked {
		return result, err
	}
	session, err := c.signedIn(ctx)
	if err != nil {
		return nil, err
	}
	return session.Request(ctx, cmd, load)
}

// Fire implements node.Link.
func (c *Caller) Fire(ctx context.Context, call fn.Call, tag string, data any) error {
	_, load := firedLoad(c.cfg.ID, call, tag, data)
	return c.Post(ctx, load)
}

// Post hands over an event or a return without waiting for the master, if a daemon can keep it.
func (c *Caller) Post(ctx context.Context, load *value.Dict) error {
	if _, asked, err := c.relay(ctx, question{Op: opPost, Load: load, Session: ownSession()}); asked {
		return err
	}
	return c.sendDirectly(ctx, load)
}

// Send implements event.Outbox. The master has never heard of salt-call's jid, so it is no cause.
func (c *Caller) Send(ctx context.Context, _ string, load *value.Dict) (spooled bool, err error) {
	if result, asked, err := c.relay(ctx, question{Op: opSend, Load: load, Session: ownSession()}); asked {
		return result == true, err
	}
	return false, c.sendDirectly(ctx, load)
}

func ownSession() int {
	session, _ := unix.Getsid(0) // cannot fail for the caller itself
	return session
}

func (c *Caller) sendDirectly(ctx context.Context, load *value.Dict) error {
	session, err := c.signedIn(ctx)
	if err == nil {
		_, err = session.Request(ctx, load.Text("cmd"), load)
	}
	return err
}

// signedIn returns a live session with the first master that grants one.
func (c *Caller) signedIn(ctx context.Context) (transport.Session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != nil && c.session.Context().Err() == nil {
		return c.session, nil
	}
	lists, err := masterLists(c.cfg)
	if err != nil {
		return nil, err
	}
	dialer, err := transport.NewDialer(c.cfg, c.log)
	if err != nil {
		return nil, err
	}
	if err := c.cfg.RememberID(); err != nil {
		return nil, err
	}
	dialer.Grains = c.Grains
	var failed error
	for _, name := range slices.Concat(lists...) {
		// The session outlives this request, so only the sign-in ends with ctx.
		life, end := context.WithCancel(context.WithoutCancel(ctx))
		detach := context.AfterFunc(ctx, end)
		session, err := dialer.Dial(life, name, nil)
		if detach(); err == nil {
			c.session = session
			return session, nil
		}
		failed = errors.Join(failed, fmt.Errorf("the master %s: %w", name, err))
	}
	return nil, failed
}

// Close ends the session, if there is one.
func (c *Caller) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != nil {
		c.session.Close()
	}
}
