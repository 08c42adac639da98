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
	var policy retryPolicy
	options, _ := written.(*value.Dict)
	if err := bind.Into(options.Copy(), &policy); err != nil {
		return held(failure, "retry: "+err.Error())
	}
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
