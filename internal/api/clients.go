package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/client"
	"brine/internal/fn"
	"brine/internal/proto"
	"brine/internal/value"
)

func clientNames() []string {
	return []string{"local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "wheel", "wheel_async"}
}

// action is a chunk that has been read and can be carried out. Most give one result.
type action func(context.Context, client.Client) ([]any, error)

func (s *Server) prepare(chunk *value.Dict) (action, error) {
	name := value.Str(chunk.Get("client"))
	switch {
	case !slices.Contains(clientNames(), name):
		return nil, problem(http.StatusBadRequest, "Invalid client specified: '%s'", name)
	case !slices.Contains(s.cfg.NetAPIClients, name):
		return nil, problem(http.StatusBadRequest, "Client disabled: '%s'. Add to 'netapi_enable_clients' master config option to enable.", name)
	}
	if arg := chunk.Get("arg"); arg != nil && chunk.List("arg") == nil {
		chunk.Set("arg", value.ListOf(arg))
	}
	kind, mode, _ := strings.Cut(name, "_")
	var prepared interface {
		run(context.Context, client.Client) ([]any, error)
	}
	if kind == "local" {
		prepared = &localCall{mode: mode, chunk: chunk}
	} else {
		prepared = &masterCall{wheel: kind == "wheel", async: mode == "async", chunk: chunk, patience: s.cfg.RESTTimeout}
	}
	if err := bind.Into(chunk, prepared); err != nil {
		return nil, problem(http.StatusBadRequest, "Invalid lowstate: %v", err)
	}
	return prepared.run, nil
}

// localCall is a chunk for minions.
type localCall struct {
	Tgt           any           `salt:"tgt,required"`
	Fun           any           `salt:"fun,required"`
	Arg           *value.List   `salt:"arg"`
	Kwarg         *value.Dict   `salt:"kwarg"`
	TgtType       string        `salt:"tgt_type,alias=expr_form"`
	Delimiter     string        `salt:"delimiter"`
	Ret           string        `salt:"ret"`
	JID           string        `salt:"jid"`
	Timeout       time.Duration `salt:"timeout"`
	GatherTimeout time.Duration `salt:"gather_job_timeout"`
	FullReturn    bool          `salt:"full_return"`
	Batch         string        `salt:"batch" default:"10%"`
	BatchWait     time.Duration `salt:"batch_wait"`
	Failhard      bool          `salt:"failhard"`
	Subset        int           `salt:"subset,alias=sub" default:"3"`

	mode  string
	chunk *value.Dict
	// missing are the listed ids without a key. Salt gives these a text, and other silent minions false.
	missing map[string]bool
}

func (c *localCall) request() client.PublishRequest {
	request := client.PublishRequest{
		Target: client.Target{Tgt: c.Tgt, TgtType: c.TgtType, Delimiter: c.Delimiter},
		Fun:    c.Fun, Arg: fn.JoinArgs(c.Arg.Items(), c.Kwarg), Ret: c.Ret, JID: c.JID, Extra: client.PublishOptions(c.chunk),
		Timeout: max(c.Timeout, 0), GatherTimeout: max(c.GatherTimeout, 0), Async: c.mode == "async",
	}
	switch c.mode {
	case "batch":
		request.Batch, request.BatchWait, request.Failhard = c.Batch, c.BatchWait, c.Failhard
	case "subset":
		request.Subset = c.Subset
	}
	return request
}

func (c *localCall) run(ctx context.Context, master client.Client) (results []any, err error) {
	if c.mode == "subset" && c.Subset < 1 || c.mode == "batch" && strings.TrimSpace(c.Batch) == "" {
		return nil, problem(http.StatusBadRequest, "Invalid lowstate: %s must be a positive count", c.mode)
	}
	if c.mode == "batch" { // as in Salt, a client that hangs up does not leave a rollout half done
		ctx = context.WithoutCancel(ctx)
	}
	answer := value.NewDict(0)
	c.missing = map[string]bool{}
	err = master.Publish(ctx, c.request(), client.JobObserver{
		Published: func(p client.Published) error {
			for _, id := range p.Missing {
				c.missing[id] = true
			}
			if c.mode == "async" {
				answer = value.DictOf("jid", p.JID, "minions", value.ListFrom(p.Minions))
			}
			return nil
		},
		Returned: func(ret client.Return) error {
			if c.mode == "batch" {
				results = append(results, value.DictOf(ret.ID, c.shown(ret)))
			} else {
				answer.Set(ret.ID, c.shown(ret))
			}
			return nil
		},
	})
	if errors.Is(err, client.ErrNoMinions) {
		err = nil
	}
	if c.mode == "batch" {
		return results, err
	}
	return []any{answer}, err
}

func (c *localCall) shown(ret client.Return) any {
	switch {
	case ret.Silent && !c.missing[ret.ID]:
		return false
	case !c.FullReturn || c.mode == "batch":
		return ret.Value
	}
	full := value.DictOf("ret", ret.Value)
	if ret.Out != "" {
		full.Set("out", ret.Out)
	}
	full.Update(value.DictOf("retcode", ret.Retcode, "jid", ret.JID))
	return full
}

// masterCall is a chunk for a runner or a wheel function.
type masterCall struct {
	Fun        string        `salt:"fun,required"`
	Kwarg      *value.Dict   `salt:"kwarg"`
	Timeout    time.Duration `salt:"timeout"`
	FullReturn bool          `salt:"full_return"`

	wheel, async bool
	chunk        *value.Dict
	patience     time.Duration
}

func (c *masterCall) run(ctx context.Context, master client.Client) ([]any, error) {
	request := client.RunRequestOf(c.chunk)
	request.Wheel, request.Async = c.wheel, c.async
	if !c.async {
		request.Loose.Delete("timeout")
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.Timeout, c.patience))
	defer cancel()
	var started client.Started
	result, err := master.Run(ctx, request, client.RunObserver{Started: func(s client.Started) error {
		started = s
		return nil
	}})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, problem(http.StatusGatewayTimeout, "Job '%s' timed out. It goes on, and jobs.lookup_jid will have its result.", started.JID)
	case err != nil:
		return nil, err
	case started.JID == "":
		return nil, problem(http.StatusBadRequest, "%s", value.Str(result.Value))
	case c.async:
		return []any{value.DictOf("tag", started.Tag, "jid", started.JID)}, nil
	case c.wheel:
		return []any{client.WheelReply(c.Fun, started.User, result)}, nil
	case !c.FullReturn:
		return []any{result.Value}, nil
	}
	return []any{value.DictOf("tag", started.Tag+"/ret", "data", value.DictOf("fun", "runner."+c.Fun, "jid", result.JID, "user", started.User,
		"fun_args", started.Args, "_stamp", proto.Stamp(time.Now()), "return", result.Value, "success", result.Retcode == 0))}, nil
}
