package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"brine/internal/fn"
	"brine/internal/host/web"
	"brine/internal/pattern"
	"brine/internal/state"
	"brine/internal/value"
)

// Module holds the http functions and states.
type Module struct {
	opts web.Options
}

// New returns the module. Its functions serve as the master's runners too.
func New(opts web.Options) *Module { return &Module{opts: opts} }

// Funcs declares the http functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("http.query", "Make an HTTP request.", m.query),
		fn.Def("http.wait_for_successful_query", "Repeat a request until it succeeds.", m.wait),
	}
}

// States declares the http states.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("http.query", "Check the status or the text of a response.", m.checker(0)),
		state.Def("http.wait_for_successful_query", "Repeat a request until its response is as expected.", m.checker(5*time.Minute)),
	}
}

type patience struct {
	WaitFor  *time.Duration `salt:"wait_for" doc:"How long to keep trying; 300 seconds for wait_for_successful_query."`
	Interval time.Duration  `salt:"request_interval" doc:"The pause between tries."`
}

// retry repeats try until it succeeds or time is up. A request that hangs gets a little longer than that.
func (p patience) retry(ctx context.Context, limit time.Duration, try func(context.Context) (bool, error)) error {
	const shortestPause, grace = 100 * time.Millisecond, 30 * time.Second
	limit = *cmp.Or(p.WaitFor, &limit)
	deadline := time.Now().Add(limit)
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(grace))
		defer cancel()
	}
	for {
		if ok, err := try(ctx); ok || !time.Now().Before(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(max(p.Interval, shortestPause), time.Until(deadline))):
		}
	}
}

type waitArgs struct {
	URL string `salt:"url,required"`
	patience
	request
	reply
}

func (m *Module) wait(ctx context.Context, call fn.Call, a waitArgs) (result *value.Dict, _ error) {
	err := a.retry(ctx, 5*time.Minute, func(ctx context.Context) (_ bool, err error) {
		result, err = m.query(ctx, call, queryArgs{a.URL, a.request, a.reply})
		return err == nil && !result.Has("error"), err
	})
	return result, err
}

type checkArgs struct {
	Name       string  `salt:"name,required" doc:"The address."`
	Match      *string `salt:"match" doc:"What the body must hold."`
	MatchType  string  `salt:"match_type" default:"string" doc:"string or pcre."`
	Status     any     `salt:"status" doc:"What the status must be."`
	StatusType string  `salt:"status_type" default:"string" doc:"string, pcre or list."`
	patience
	request
}

func (m *Module) checker(limit time.Duration) func(context.Context, fn.Call, checkArgs) (state.Plan, error) {
	return func(ctx context.Context, call fn.Call, a checkArgs) (plan state.Plan, _ error) {
		if a.Match == nil && a.Status == nil {
			return plan, errors.New(" Either match text (match) or a status code (status) is required.")
		} else if a.Match != nil && a.MatchType != "string" && a.MatchType != "pcre" {
			return plan, errors.New("match_type must be string or pcre")
		} else if a.Status != nil && !slices.Contains([]string{"string", "pcre", "list"}, a.StatusType) {
			return plan, errors.New("status_type must be string, pcre or list")
		}
		err := a.retry(ctx, limit, func(ctx context.Context) (bool, error) {
			data, err := m.query(ctx, call, queryArgs{a.Name, a.request, reply{Status: true, Text: true, Test: call.Test}})
			if err != nil {
				return false, err
			}
			plan, err = a.judge(data)
			return !plan.Failed || call.Test || err != nil, err
		})
		if call.Test {
			plan.Failed, plan.Undecided, plan.Comment = false, true, plan.Comment+" (TEST MODE)"
			if a.TestURL != "" {
				plan.Comment = strings.TrimSuffix(plan.Comment, ")") + ", TEST URL WAS: " + a.TestURL + ")"
			}
		}
		return plan, err
	}
}

func (a checkArgs) judge(data *value.Dict) (plan state.Plan, err error) {
	var findings []string
	find := func(found bool, what string) {
		if findings = append(findings, what+" was found."); !found {
			findings[len(findings)-1], plan.Failed = what+" was not found.", true
		}
	}
	matches := func(source, text string) bool {
		re, failure := pattern.Compile(source, 0)
		var match *pattern.Match
		if failure == nil {
			match, failure = re.Search(text)
		}
		err = cmp.Or(err, failure)
		return match != nil
	}
	text := data.Text("text")
	if raw, ok := data.Get("text").(value.Bytes); ok {
		text = string(raw)
	}
	if a.Match != nil && a.MatchType == "pcre" {
		find(matches(*a.Match, text), `Match pattern "`+*a.Match+`"`)
	} else if a.Match != nil {
		find(strings.Contains(text, *a.Match), `Match text "`+*a.Match+`"`)
	}
	status, wanted := fmt.Sprint(data.Int("status")), value.Str(a.Status)
	switch several, isList := a.Status.(*value.List); {
	case a.Status == nil:
	case isList && slices.Contains(several.Strings(), status):
		find(true, "Status "+status)
	case isList:
		findings, plan.Failed = append(findings, "Statuses "+wanted+" were not found."), true
	case a.StatusType == "pcre":
		find(matches(wanted, status), `Status pattern "`+wanted+`"`)
	default:
		find(status == wanted, "Status "+wanted)
	}
	plan.Comment, plan.Extra = strings.Join(findings, " "), value.DictOf("data", data)
	return plan, err
}
