package master

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"brine/internal/acl"
	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/job"
	"brine/internal/runner"
	"brine/internal/target"
	"brine/internal/value"
)

// peerPublish publishes a minion's job if peer allows each of its functions. A refusal is an empty mapping.
func (m *Master) peerPublish(ctx context.Context, id string, load *value.Dict) (*value.Dict, error) {
	query, calls := queryOf(load), peerCalls(load)
	permissions := acl.For(m.cfg.Peer, id)
	if len(permissions) == 0 {
		return m.refusePeer(id, "peer", load), nil
	}
	selected, err := m.inventory.Select(query)
	if err != nil || len(selected.Minions) == 0 {
		return value.NewDict(0), nil
	}
	covers := func(expression string) bool {
		allowed, err := target.Parse(expression, "compound", target.Options{Nodegroups: m.cfg.Nodegroups})
		return err == nil && !slices.ContainsFunc(selected.Minions, func(minion string) bool {
			return !m.inventory.Surely(allowed, minion)
		})
	}
	funs, args := value.NewList(0), value.NewList(0)
	for _, call := range calls {
		if strings.HasPrefix(call.Fun, "publish.") || !permissions.Permits(call, covers) {
			return m.refusePeer(id, "peer", load), nil
		}
		funs.Append(call.Fun)
		args.Append(fn.JoinArgs(call.Args, call.Kwargs))
	}
	spec := job.Spec{Tgt: query.Tgt, TgtType: query.TgtType, Strict: true, Fun: funs, Arg: args, Ret: load.Text("ret"), User: m.cfg.User, Extra: value.DictOf("id", id)}
	if len(calls) == 1 {
		spec.Fun, spec.Arg = calls[0].Fun, args.At(0).(*value.List)
	}
	published, err := m.jobs.Publish(ctx, spec)
	if err != nil {
		return nil, err
	}
	return value.DictOf("jid", published.JID, "minions", value.ListFrom(published.Minions)), nil
}

// peerCalls reads a request's functions. Several are joined by commas, and then each has one text of arguments.
func peerCalls(load *value.Dict) (calls []acl.Call) {
	names, arg := strings.Split(load.Text("fun"), ","), load.List("arg")
	if len(names) == 1 {
		return []acl.Call{peerCall(names[0], arg.Items(), load)}
	}
	for i, name := range names {
		var words []string
		if i < arg.Len() {
			words = strings.Fields(value.Str(arg.At(i)))
		}
		calls = append(calls, peerCall(name, value.ListFrom(words).Items(), load))
	}
	return calls
}

// peerCall types the arguments first, so that permissions are held against what will run.
func peerCall(name string, arg []any, load *value.Dict) acl.Call {
	positional, kwargs := fn.SplitArgs(arg)
	call := acl.Call{Fun: name, Kwargs: kwargs.Copy()}
	for _, item := range positional {
		if raw, ok := item.(value.Bytes); ok && fn.LooksLikeKeyword(raw) {
			item = string(raw)
		}
		word, isText := item.(string)
		if !isText {
			call.Args = append(call.Args, item)
			continue
		}
		args, keywords := codec.ParseArgs([]string{word}, load.List("no_parse").Strings()...)
		args, hidden := fn.SplitArgs(args)
		if len(args) == 1 && fn.LooksLikeKeyword(args[0]) { // it was quoted, and a minion would parse it again
			args, keywords = codec.ParseArgs([]string{value.Str(args[0])})
		}
		call.Args = append(call.Args, args...)
		call.Kwargs.Update(keywords)
		call.Kwargs.Update(hidden)
	}
	return call
}

func (m *Master) refusePeer(id, option string, load *value.Dict) *value.Dict {
	m.refuse("peer", id, fmt.Errorf("%s does not allow %.100q", option, load.Text("fun")))
	return value.NewDict(0)
}

// peerReturns gives a job's returns to the minion that published it, and to no other.
func (m *Master) peerReturns(id string, load *value.Dict) (*value.Dict, error) {
	found := value.NewDict(0)
	published, err := m.store.Job(value.Str(load.Get("jid")))
	if err != nil || published == nil || published.Load.Text("id") != id {
		return found, err
	}
	returns, err := m.jobs.Returns(published.JID)
	for _, ret := range returns {
		entry := value.DictOf("ret", ret.Value)
		if ret.Out != "" {
			entry.Set("out", ret.Out)
		}
		found.Set(ret.ID, entry)
	}
	return found, err
}

// peerRun calls a runner for a minion if peer_run allows it.
func (m *Master) peerRun(ctx context.Context, id string, load *value.Dict) (any, error) {
	call := peerCall(load.Text("fun"), load.List("arg").Items(), load)
	if !acl.For(m.cfg.PeerRun, id).Permits(call, nil) {
		return m.refusePeer(id, "peer_run", load), nil
	}
	run, err := m.runs.Launch(ctx, runner.Spec{Fun: call.Fun, Args: call.Args, Kwargs: call.Kwargs, User: m.cfg.User})
	if _, unknown := errors.AsType[*fn.NotAvailableError](err); unknown {
		return err.Error(), nil
	}
	if err != nil {
		return nil, err
	}
	select {
	case <-run.Done():
		return run.Result.Value, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
