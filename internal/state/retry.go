package state

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/clock"
	"brine/internal/value"
)

type retryPolicy struct {
	Attempts int           `salt:"attempts" default:"2"`
	Until    bool          `salt:"until" default:"True"`
	Interval time.Duration `salt:"interval" default:"30"`
	Splay    time.Duration `salt:"splay" default:"0"`
}

// callWithRetry repeats a call until it has the result that the chunk's retry waits for.
func (r *run) callWithRetry(ctx context.Context, call fn.Call, inv invocation) *result {
	written := inv.chunk.Low.Get("retry")
	if written == nil || written == false {
		return r.call(ctx, call, inv)
	}
	policy, warnings := readRetry(written)
	res := r.attempt(ctx, call, inv, policy)
	res.warnings = append(res.warnings, warnings...)
	return res
}

// readRetry, like Salt, takes the default in place of a value that it cannot use.
func readRetry(written any) (policy retryPolicy, warnings []string) {
	options, _ := written.(*value.Dict)
	usable := value.NewDict(options.Len())
	for key, val := range options.Named() {
		if err := bind.Into(value.DictOf(key, val), new(retryPolicy)); err != nil {
			warnings = append(warnings, fmt.Sprintf("retry: %v; the default was used", err))
		} else if val != nil {
			usable.Set(key, val)
		}
	}
	_ = bind.Into(usable, &policy) // each entry has just been bound
	return policy, warnings
}

func (r *run) attempt(ctx context.Context, call fn.Call, inv invocation, policy retryPolicy) *result {
	res := r.call(ctx, call, inv)
	if call.Test {
		res.comment += fmt.Sprintf("  The state would be retried every %v seconds (with a splay of up to %v seconds) "+
			"a maximum of %d times or until a result of %s is returned",
			policy.Interval.Seconds(), policy.Splay.Seconds(), policy.Attempts, value.Str(policy.Until))
		return res
	}
	started := res.started
	var history strings.Builder
	for attempt := 1; attempt < policy.Attempts && res.outcome.value() != policy.Until && !res.unplaced; attempt++ {
		if clock.Sleep(ctx, policy.Interval+rand.N(max(policy.Splay, 1))) != nil {
			break
		}
		fmt.Fprintf(&history, "Attempt %d: Returned a result of \"%s\", with the following comment: \"%s\"\n",
			attempt, value.Str(res.outcome.value()), res.comment)
		res = r.call(ctx, call, inv)
	}
	res.comment, res.started, res.duration = history.String()+res.comment, started, time.Since(started)
	return res
}
