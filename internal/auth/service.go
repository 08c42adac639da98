package auth

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"

	"brine/internal/acl"
	"brine/internal/config"
	"brine/internal/value"
)

const (
	// MaxName and MaxPassword are in bytes.
	MaxName     = 256
	MaxPassword = 16 << 10

	// concurrentChecks bounds the work that strangers cause, and how far parallel guesses can overdraw the throttle.
	concurrentChecks = 8
	queueTimeout     = 10 * time.Second
	checkTimeout     = 30 * time.Second
)

// Service authenticates the users of external_auth.
type Service struct {
	cfg      *config.Access
	methods  map[string]Method
	tokens   TokenStore
	log      *slog.Logger
	slots    chan struct{}
	throttle throttle
}

// New returns a service with a method for each way to log in.
func New(cfg *config.Access, methods map[string]Method, tokens TokenStore, log *slog.Logger) *Service {
	return &Service{cfg: cfg, methods: methods, tokens: tokens, log: log, slots: make(chan struct{}, concurrentChecks)}
}

// Authenticate returns the session of a token or a password, or a *Refusal.
func (s *Service) Authenticate(ctx context.Context, c Credentials) (Session, error) {
	if c.Token != "" {
		return s.Resume(c.Token)
	}
	if c.Eauth == "" {
		return Session{}, &Refusal{Unauthenticated, "No authentication credentials given"}
	}
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return Session{}, ctx.Err()
	case <-time.After(queueTimeout):
		return Session{}, &Refusal{Unavailable, "The master is checking too many passwords. Try again."}
	}
	tried := attemptOf(c)
	if !s.throttle.allows(tried) {
		return Session{}, &Refusal{Throttled, "Too many failed logins. Try again later."}
	}
	session, err := s.check(ctx, c)
	switch {
	case err == nil:
		s.throttle.succeeded(tried)
		return session, nil
	case errors.Is(err, ErrWrong):
		s.throttle.failed(tried)
		// The name stays out of the log, because people type their password in its place.
		s.log.Warn(`Authentication failure of type "eauth" occurred.`, "origin", c.Origin, "err", err)
		return Session{}, &Refusal{Unauthenticated, "Could not authenticate using provided credentials"}
	}
	s.log.Error("Could not check a password", "eauth", c.Eauth, "err", err)
	return Session{}, &Refusal{Unavailable, "The master could not check the password. Its log says why."}
}

// wrong is ErrWrong with a more exact cause for the log.
type wrong string

func (w wrong) Error() string      { return string(w) }
func (wrong) Is(target error) bool { return target == ErrWrong }

func (s *Service) check(ctx context.Context, c Credentials) (session Session, err error) {
	method := s.methods[c.Eauth]
	if method == nil {
		return session, wrong("the eauth system is not enabled in external_auth")
	}
	if c.Username == "" || len(c.Username) > MaxName || strings.ContainsFunc(c.Username, unicode.IsControl) ||
		c.Password == "" || len(c.Password) > MaxPassword || strings.ContainsRune(c.Password, 0) {
		return session, ErrWrong
	}
	// A guesser who hangs up on each slow answer must still be counted.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	session = Session{Name: c.Username, Eauth: c.Eauth}
	if session.Profile, err = method(ctx, c.Username, c.Password); err != nil {
		return session, err
	}
	if !s.permit(&session) {
		return session, wrong("external_auth names neither " + c.Username + " nor a group of theirs")
	}
	return session, nil
}

// permit fills in a session's permissions, and reports whether its user may log in.
func (s *Service) permit(session *Session) bool {
	who := acl.Subject{Name: session.Name, Groups: session.Groups, Named: session.Granted.Len() > 0}
	list, listed := acl.ForUser(s.cfg.ExternalAuth.Dict(session.Eauth), who, s.cfg.PermissiveACL)
	session.Perms = value.NewList(len(list))
	for _, permission := range slices.Concat(list, session.Granted.Items()) {
		session.Perms.Append(retarget(permission, session.Targets))
	}
	return listed
}

func retarget(permission any, meanings *value.Dict) any {
	if dict, _ := permission.(*value.Dict); dict.Len() == 1 {
		for target, functions := range dict.Named() {
			if meaning := meanings.Text(target); meaning != "" {
				return value.DictOf(meaning, functions)
			}
		}
	}
	return permission
}
