package transport

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"brine/internal/host/clock"
	"brine/internal/value"
)

const (
	firstRetry = 50 * time.Millisecond
	// A master that has just gone is probably restarting, so the pause between tries is
	// this share of its absence: at most quickRetry during quickPeriod, and then at most slowRetry.
	absenceShare = 10
	quickRetry   = time.Second
	quickPeriod  = 2 * time.Minute
	slowRetry    = 10 * time.Second
	// After each session shorter than steady the pause doubles: two minions with one id displace each other.
	steady = 5 * time.Second
)

func retryPause(absence time.Duration) time.Duration {
	if absence < quickPeriod {
		return min(max(absence/absenceShare, firstRetry), quickRetry)
	}
	return slowRetry
}

// Watcher hears what happens on an Uplink.
type Watcher struct {
	// Job must not wait.
	Job func(Session, *value.Dict)
	// Serve runs for each session, and returns once the session's context has ended.
	Serve func(master string, session Session)
	// Unreachable is called after each round in which no master answered.
	Unreachable func()
}

// Uplink keeps a minion signed in at one master, or at one of a failover list.
type Uplink struct {
	dialer *Dialer

	mu      sync.Mutex
	masters []string
	// clustered is set once a master has said that it is one of a cluster.
	clustered bool
	session   Session
	changed   chan struct{}
	// problem is why there is no session.
	problem error
}

// NewUplink returns an uplink that is not yet connected.
func NewUplink(dialer *Dialer, masters []string) *Uplink {
	masters = slices.Clone(masters)
	if dialer.cfg.RandomMaster || dialer.cfg.MasterShuffle {
		shuffle(masters)
	}
	return &Uplink{dialer: dialer, masters: masters, changed: make(chan struct{})}
}

// Run connects again and again until ctx ends, or every master rejects the key.
func (u *Uplink) Run(ctx context.Context, watcher Watcher) error {
	cfg := u.dialer.cfg
	afterSession, keyWait, lost := firstRetry, cfg.AcceptanceWait, time.Now()
	wait := jitter(0, cfg.RandomStartupDelay)
	for clock.Sleep(ctx, wait) == nil {
		began := time.Now()
		err := u.round(ctx, watcher)
		switch {
		case err == nil:
			if keyWait, lost = cfg.AcceptanceWait, time.Now(); time.Since(began) > steady {
				afterSession = firstRetry
			}
			wait, afterSession = jitter(afterSession/2, afterSession), min(2*afterSession, quickRetry)
		case errors.Is(err, ErrRejected) && !cfg.RejectedRetry:
			return err
		case answered(err):
			wait = max(jitter(keyWait*9/10, keyWait), firstRetry)
			keyWait = max(cfg.AcceptanceWait, min(keyWait+cfg.AcceptanceWait, cfg.AcceptanceWaitMax))
		default:
			watcher.Unreachable()
			pause := retryPause(time.Since(lost))
			wait = jitter(pause/2, pause)
		}
	}
	return nil
}

// answered reports whether a master was there, and said no.
func answered(err error) bool {
	return errors.Is(err, ErrPending) || errors.Is(err, ErrRejected) || errors.Is(err, ErrUntrusted)
}

func jitter(least, most time.Duration) time.Duration { return least + rand.N(max(most-least, 1)) }

// round tries each master in turn and serves the first that lets us in. It
// returns nil after a session, and ErrRejected only if all of them said so.
func (u *Uplink) round(ctx context.Context, watcher Watcher) error {
	var verdict error
	var reasons []string
	masters, limit := u.order()
	for i, master := range masters {
		session, err := u.dialer.dial(ctx, master, watcher.Job, limit)
		if err == nil && u.spread(session, master) {
			session.Close()
			return u.round(ctx, watcher)
		}
		if err == nil {
			u.serve(ctx, masters, i, session, watcher)
			u.demote(master)
			return nil
		}
		reasons = append(reasons, master+": "+err.Error())
		if verdict == nil || !errors.Is(err, ErrRejected) {
			verdict = err
		}
	}
	if problem := errors.New(strings.Join(reasons, "; ")); u.set(nil, problem) && ctx.Err() == nil {
		level := slog.LevelError
		if errors.Is(verdict, ErrPending) {
			level = slog.LevelWarn
		}
		u.dialer.log.Log(ctx, level, "Not signed in", "err", problem)
	}
	return verdict
}

func (u *Uplink) serve(ctx context.Context, masters []string, index int, session Session, watcher Watcher) {
	master := masters[index]
	u.dialer.log.Info("Signed in", "master", master)
	u.set(session, nil)
	var failback sync.WaitGroup
	if index > 0 && u.dialer.cfg.Failback {
		failback.Go(func() { u.awaitFirstMaster(masters[0], session) })
	}
	watcher.Serve(master, session)
	session.Close()
	failback.Wait()
	problem := fmt.Errorf("%s: %w", master, context.Cause(session.Context()))
	if u.set(nil, problem); ctx.Err() == nil {
		u.dialer.log.Warn("Lost the master", "err", problem)
	}
}

// awaitFirstMaster ends the session once the first master would let us in.
func (u *Uplink) awaitFirstMaster(first string, session Session) {
	interval := u.dialer.cfg.FailbackInterval
	if interval <= 0 {
		interval = time.Minute
	}
	for clock.Sleep(session.Context(), interval) == nil {
		if probe, err := u.dialer.Dial(session.Context(), first, nil); err == nil {
			probe.Close()
			session.Close()
		}
	}
}

// set reports whether the problem is news.
func (u *Uplink) set(session Session, problem error) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	news := problem != nil && (u.problem == nil || u.problem.Error() != problem.Error())
	u.session, u.problem = session, problem
	close(u.changed)
	u.changed = make(chan struct{})
	return news
}

// Session returns the live session, or nil.
func (u *Uplink) Session() Session {
	session, _, _ := u.state()
	return session
}

func (u *Uplink) state() (session Session, changed <-chan struct{}, problem error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.session != nil && u.session.Context().Err() == nil {
		session = u.session
	}
	return session, u.changed, u.problem
}

// Request waits for a session, and tries again when a connection is lost,
// unless the command would then act twice.
func (u *Uplink) Request(ctx context.Context, cmd string, load *value.Dict) (any, error) {
	for try := 1; ; try++ {
		session, err := u.await(ctx)
		if err != nil {
			return nil, err
		}
		result, err := session.Request(ctx, cmd, load)
		if !errors.Is(err, ErrLost) || try >= u.dialer.cfg.RequestTries || cmd == "minion_pub" || cmd == "minion_runner" || ctx.Err() != nil {
			return result, err
		}
	}
}

func (u *Uplink) await(ctx context.Context) (Session, error) {
	var timeout <-chan time.Time
	for {
		session, changed, problem := u.state()
		if session != nil {
			return session, nil
		}
		if timeout == nil {
			timeout = time.After(u.dialer.cfg.RequestTimeout)
		}
		select {
		case <-changed:
		case <-timeout:
			return nil, errors.Join(errors.New("no master is connected"), problem)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
