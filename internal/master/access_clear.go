package master

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"

	"brine/internal/auth"
	"brine/internal/bind"
	"brine/internal/client"
	"brine/internal/fn"
	"brine/internal/job"
	"brine/internal/value"
)

// Clear answers Python's own commands and salt-api. Their credentials travel
// unencrypted, and their results come by a local socket, so only this machine is heard.
func (s minionSide) Clear(ctx context.Context, cmd string, load *value.Dict, local bool) any {
	if !local && cmd != "ping" {
		load = nil
	}
	switch cmd {
	case "ping":
		return load
	case "publish":
		return orError(s.clearPublish(ctx, load))
	case "runner", "wheel":
		return orError(s.clearRun(ctx, cmd, load))
	case "mk_token":
		return s.clearLogin(ctx, load)
	case "get_token":
		if c, err := s.admit(ctx, origin{}, "", &auth.Credentials{Token: load.Text("token")}); err == nil {
			return c.session.Public()
		}
	}
	return value.NewDict(0)
}

func orError(reply *value.Dict, err error) *value.Dict {
	if err == nil {
		return reply
	}
	name := "SaltMasterError"
	if refusal, ok := errors.AsType[*auth.Refusal](err); ok && refusal.Reason != auth.Unavailable {
		if name = string(refusal.Reason); refusal.Reason == auth.Throttled {
			name = string(auth.Unauthenticated)
		}
	}
	return value.DictOf("error", value.DictOf("name", name, "message", err.Error()))
}

func credentialsIn(load *value.Dict) *auth.Credentials {
	return &auth.Credentials{Token: load.Text("token"), Eauth: load.Text("eauth"), Username: load.Text("username"), Password: load.Text("password")}
}

// admitClear takes a token or a password from holder, or else the root key from load.
func (m *Master) admitClear(ctx context.Context, load, holder *value.Dict) (*caller, error) {
	if holder.Has("token") || holder.Has("eauth") {
		return m.admit(ctx, origin{}, "", credentialsIn(holder))
	}
	if m.rootKey == "" || subtle.ConstantTimeCompare([]byte(load.Text("key")), []byte(m.rootKey)) != 1 {
		return nil, &auth.Refusal{Reason: auth.Unauthenticated, Message: "Authentication error occurred."}
	}
	return m.admit(ctx, owner, load.Text("user"), nil)
}

func (m *Master) clearLogin(ctx context.Context, load *value.Dict) any {
	c, err := m.admit(ctx, origin{}, "", credentialsIn(load))
	if err != nil {
		return ""
	}
	lifetime, _ := bind.Duration(load.Get("token_expire"))
	session, err := m.auth.Issue(ctx, c.session, lifetime)
	if err != nil {
		return ""
	}
	public := session.Public()
	if session.Eauth == "rest" { // Python's salt-api shows these as the user's permissions
		public.Set("auth_list", session.Perms)
	}
	return public
}

func (m *Master) clearPublish(ctx context.Context, load *value.Dict) (*value.Dict, error) {
	keywords := load.Dict("kwargs")
	c, err := m.admitClear(ctx, load, keywords)
	if err != nil {
		return nil, err
	}
	spec, err := c.jobSpec(client.PublishRequest{
		Target: client.Target{Tgt: load.Get("tgt"), TgtType: load.Text("tgt_type"), Delimiter: keywords.Text("delimiter")},
		Fun:    load.Get("fun"), Arg: load.List("arg"), Ret: load.Text("ret"), JID: load.Text("jid"), Extra: client.PublishOptions(keywords),
	})
	if err != nil {
		return nil, err
	}
	published, err := m.jobs.Publish(ctx, spec)
	if errors.Is(err, job.ErrNoMinions) {
		problem := "Master could not resolve minions for target " + value.Str(spec.Tgt)
		return value.DictOf("enc", "clear", "load", value.DictOf("jid", nil, "minions", value.NewList(0), "error", problem)), nil
	}
	if err != nil {
		return nil, err
	}
	if err := m.leaveJobMark(published.JID); err != nil {
		m.log.Warn("A Python client will not wait for its job", "jid", published.JID, "err", err)
	}
	return value.DictOf("enc", "clear", "load",
		value.DictOf("jid", published.JID, "minions", value.ListFrom(published.Minions), "missing", value.ListFrom(published.Missing))), nil
}

func (m *Master) clearRun(ctx context.Context, kind string, load *value.Dict) (*value.Dict, error) {
	c, err := m.admitClear(ctx, load, load)
	if err != nil {
		return nil, err
	}
	given := load
	if kind == "runner" {
		given = load.Dict("kwarg")
	}
	request := client.RunRequestOf(given)
	if request.Loose.Text("key") == m.rootKey {
		request.Loose.Delete("key")
	}
	request.Wheel, request.Fun = kind == "wheel", load.Text("fun")
	spec, err := c.runSpec(request)
	if err != nil {
		return nil, err
	}
	run, err := m.runs.Launch(ctx, spec)
	if _, unknown := errors.AsType[*fn.NotAvailableError](err); unknown {
		return nil, invalid("%v", err)
	}
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", spec.Name(), err)
	}
	if !spec.Wheel {
		return value.DictOf("tag", run.Tag, "jid", run.JID), nil
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-run.Done():
		return client.WheelReply(spec.Fun, spec.User, client.RunResult{JID: run.JID, Value: run.Result.Value, Retcode: run.Result.Retcode}), nil
	}
}
