// Package publish has the master run a function on other minions, or a runner,
// as its peer and peer_run options allow.
package publish

import (
	"context"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/clock"
	"brine/internal/value"
)

// The protocol has only polling for a peer's returns. It starts quick and slows down.
const (
	firstPoll = 2 * time.Millisecond
	slowPoll  = 300 * time.Millisecond
)

// Module is publish.*.
type Module struct {
	// Master is nil without one.
	Master fileserver.Requester
}

// Funcs lists the functions.
func (m Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("publish.publish", "Run a function on other minions, and return their results.", m.publish),
		fn.Def("publish.full_data", "Run a function on other minions, and return all that the master knows of their returns.", m.fullData),
		fn.Def("publish.runner", "Run a runner on the master.", m.runner),
	}
}

type publishArgs struct {
	Target     any              `salt:"tgt,required"`
	Fun        string           `salt:"fun,required"`
	Arg        any              `salt:"arg" doc:"One argument, or a list of them."`
	TargetType string           `salt:"tgt_type" default:"glob"`
	Returner   string           `salt:"returner"`
	Timeout    time.Duration    `salt:"timeout" default:"5" doc:"Seconds to wait for returns."`
	ViaMaster  bind.Unsupported `salt:"via_master"`
}

func (m Module) publish(ctx context.Context, _ fn.Call, a publishArgs) (*value.Dict, error) {
	returns, err := m.gather(ctx, a, "clean")
	results := value.NewDict(returns.Len())
	for id := range returns.All() {
		results.Set(id, returns.Dict(id).Get("ret"))
	}
	return results, err
}

func (m Module) fullData(ctx context.Context, _ fn.Call, a publishArgs) (*value.Dict, error) {
	returns, err := m.gather(ctx, a, "full")
	return returns.Copy(), err
}

func (m Module) gather(ctx context.Context, a publishArgs, form string) (*value.Dict, error) {
	if m.Master == nil || strings.HasPrefix(a.Fun, "publish.") {
		return nil, nil
	}
	reply, err := m.Master.Request(ctx, "minion_pub", value.DictOf(
		"fun", a.Fun, "arg", arguments(a.Arg), "tgt", a.Target, "tgt_type", a.TargetType, "ret", a.Returner,
		"tmo", wholeSeconds(a.Timeout), "form", form, "no_parse", value.ListOf()))
	job, _ := reply.(*value.Dict)
	if err != nil || !value.Truth(job.Get("jid")) {
		return nil, err
	}
	deadline := time.Now().Add(a.Timeout)
	for pause := firstPoll; ; pause = min(2*pause, slowPoll) {
		if err := clock.Sleep(ctx, pause); err != nil {
			return nil, err
		}
		reply, err := m.Master.Request(ctx, "pub_ret", value.DictOf("jid", job.Get("jid")))
		returns, _ := reply.(*value.Dict)
		if err != nil || returns.Len() >= job.List("minions").Len() || time.Now().After(deadline) {
			return returns, err
		}
	}
}

type runnerArgs struct {
	Fun     string        `salt:"fun,required"`
	Arg     any           `salt:"arg" doc:"One argument, or a list of them."`
	Timeout time.Duration `salt:"timeout" default:"5"`
}

func (m Module) runner(ctx context.Context, _ fn.Call, a runnerArgs) (any, error) {
	if m.Master == nil {
		return "No access to master. If using salt-call with --local, please remove.", nil
	}
	return m.Master.Request(ctx, "minion_runner", value.DictOf(
		"fun", a.Fun, "arg", arguments(a.Arg), "tmo", wholeSeconds(a.Timeout), "no_parse", value.ListOf()))
}

func wholeSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

func arguments(arg any) *value.List {
	if text, ok := arg.(string); ok {
		arg = codec.ParseArg(text)
	}
	switch t := arg.(type) {
	case nil:
		return value.ListOf()
	case *value.List:
		return t
	}
	return value.ListOf(arg)
}
