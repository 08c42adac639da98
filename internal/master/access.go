package master

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"brine/internal/acl"
	"brine/internal/auth"
	"brine/internal/client"
	"brine/internal/eauth"
	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/value"
)

const (
	tokenBucket = "tokens"
	// hookPrefix begins the tag of every event that a limited caller fires.
	hookPrefix = "salt/netapi/hook"
)

type accessParts struct {
	auth *auth.Service
	// rootKey is what Python's commands on this machine present in place of a login.
	rootKey string
}

func (m *Master) wireAccess() error {
	methods, warnings, err := eauth.Methods(m.cfg)
	for _, warning := range warnings {
		m.log.Warn(warning)
	}
	m.auth = auth.New(&m.cfg.Access, methods, tokenRows{m.store}, m.log)
	m.runs.Runners.Add(
		fn.Def("auth.mk_token", "Log in, and return a token.", m.makeToken),
		fn.Def("auth.del_token", "Revoke a token.", m.deleteToken),
	)
	return err
}

// origin is what the way in proves about a caller. The zero value proves nothing.
type origin struct {
	// trusted is root or the master's own user.
	trusted bool
	// account is the local user, as the kernel names them.
	account string
}

var owner = origin{trusted: true}

// admit decides who a caller is. Every command passes through here.
func (m *Master) admit(ctx context.Context, from origin, claimed string, credentials *auth.Credentials) (*caller, error) {
	if m.shared != nil {
		if err := m.shared.beginCommand(ctx); err != nil {
			return nil, err
		}
	}
	c := &caller{master: m, name: from.account, limited: true}
	switch {
	case credentials != nil:
		given := *credentials
		if !from.trusted {
			given.Origin = "local " + from.account
		}
		session, err := m.auth.Authenticate(ctx, given)
		c.name, c.account, c.session, c.perms = session.Name, from.account, session, session.Perms.Items()
		return c, err
	case from.trusted:
		c.name = cmp.Or(claimed, m.cfg.User)
		sudoer, bySudo := strings.CutPrefix(claimed, "sudo_")
		if !bySudo || !m.cfg.SudoACL || m.cfg.PublisherACL.Len() == 0 {
			c.limited = false
			return c, nil
		}
		c.account = sudoer
	default:
		c.account = from.account
	}
	if c.perms, _ = acl.ForUser(m.cfg.PublisherACL, acl.Subject{Name: c.account}, true); c.account == "" || len(c.perms) == 0 {
		m.log.Warn(`Authentication failure of type "user" occurred.`, "user", c.account)
		return nil, &auth.Refusal{Reason: auth.Unauthenticated, Message: "Authentication error occurred: publisher_acl does not name this user."}
	}
	return c, nil
}

func (c commandSide) Session(ctx context.Context, r client.SessionRequest) (auth.Session, error) {
	session := c.caller.session
	switch r.Act {
	case client.Identify:
		return session, nil
	case client.Login:
		return c.auth.Issue(ctx, session, r.Lifetime)
	case client.Logout:
		_, err := c.auth.Revoke(ctx, session.Token)
		return session, err
	}
	return auth.Session{}, errors.New("unknown act on a session")
}

func (c commandSide) Fire(ctx context.Context, r client.FireRequest) (int64, error) {
	isHook := strings.HasPrefix(r.Tag+"/", hookPrefix+"/")
	if c.caller.limited && (!isHook || c.caller.session.Eauth == "") {
		return 0, c.caller.forbid("an event")
	}
	return c.bus.Publish(ctx, r.Tag, r.Data.Copy(), journal.Cause{})
}

type loginArgs struct {
	Eauth    string        `salt:"eauth,required"`
	Username string        `salt:"username,required"`
	Password string        `salt:"password,required"`
	Lifetime time.Duration `salt:"token_expire" doc:"Seconds, if token_expire_user_override allows."`
}

func (m *Master) makeToken(ctx context.Context, call fn.Call, a loginArgs) (*value.Dict, error) {
	session, err := m.auth.Authenticate(ctx, auth.Credentials{Eauth: a.Eauth, Username: a.Username, Password: a.Password, Origin: "local " + call.User})
	if err == nil {
		session, err = m.auth.Issue(ctx, session, a.Lifetime)
	}
	return session.Public(), err
}

type tokenArgs struct {
	Token string `salt:"token,required"`
}

func (m *Master) deleteToken(ctx context.Context, _ fn.Call, a tokenArgs) (bool, error) {
	return m.auth.Revoke(ctx, a.Token)
}

// tokenRows keeps tokens in the store, with no copy in memory that a revocation could miss.
type tokenRows struct{ store *journal.Journal }

func (t tokenRows) Get(key string) (any, error) { return t.store.Get(tokenBucket, key) }

func (t tokenRows) Put(ctx context.Context, key string, record any, expires time.Time) error {
	var g journal.Group
	g.Put(tokenBucket, key, record, expires)
	return t.store.Commit(ctx, &g)
}

func (t tokenRows) Delete(ctx context.Context, key string) error {
	var g journal.Group
	g.Delete(tokenBucket, key)
	return t.store.Commit(ctx, &g)
}
