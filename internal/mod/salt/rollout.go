package salt

import (
	"context"
	"slices"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// targeting holds the arguments that salt.state and salt.function share.
type targeting struct {
	Name          string           `salt:"name,required"`
	Tgt           any              `salt:"tgt,required"`
	TgtType       string           `salt:"tgt_type" default:"glob"`
	Timeout       time.Duration    `salt:"timeout" doc:"Seconds before a minion is asked whether it is still working."`
	Batch         string           `salt:"batch" doc:"Minions in a wave: a count or a percentage."`
	BatchWait     time.Duration    `salt:"batch_wait" doc:"Seconds between waves."`
	Subset        int              `salt:"subset" doc:"Run on this many minions, drawn at random."`
	ExpectMinions bool             `salt:"expect_minions" default:"True" doc:"False overlooks minions that do not return."`
	FailMinions   bind.Names       `salt:"fail_minions" doc:"Minions that may fail."`
	AllowFail     int              `salt:"allow_fail" default:"0" doc:"How many other minions may fail."`
	Failhard      *bool            `salt:"failhard" doc:"False goes on with the waves after a failed one."`
	Returner      string           `salt:"ret" doc:"A returner, for Python minions."`
	RetConfig     bind.Unsupported `salt:"ret_config"`
	RetKwargs     bind.Unsupported `salt:"ret_kwargs"`
	SSH           bind.Unsupported `salt:"ssh"`
	Roster        bind.Unsupported `salt:"roster"`
	ID            string           `salt:"__id__"`
}

// rollout is what came of a step's job.
type rollout struct {
	// returns are sorted by minion, and failed names those whose failure counts.
	returns []Return
	failed  []string
	skipped []string
	// broken is set when more minions failed than the step allows.
	broken bool
	jid    string
}

func (t targeting) roll(ctx context.Context, call fn.Call, fleet Fleet, job Job, succeeded func(Return) bool) (out rollout, err error) {
	job.Step, job.ID = t.ID+"_|-"+t.Name, t.ID
	job.Tgt, job.TgtType, job.Returner = t.Tgt, t.TgtType, t.Returner
	job.Timeout, job.Batch, job.BatchWait, job.Subset = t.Timeout, t.Batch, t.BatchWait, t.Subset
	persists := t.Failhard != nil && !*t.Failhard
	out.skipped, err = fleet.Run(ctx, call, job, func(r Return) bool {
		if r.Silent && !t.ExpectMinions {
			return !out.broken || persists
		}
		if r.Silent {
			r.Value = false
		} else if out.jid == "" {
			out.jid = r.JID
		}
		out.returns = append(out.returns, r)
		if (r.Silent || !succeeded(r)) && !slices.Contains(t.FailMinions, r.ID) {
			out.failed = append(out.failed, r.ID)
			out.broken = len(out.failed) > t.AllowFail
		}
		return !out.broken || persists
	})
	slices.SortFunc(out.returns, func(a, b Return) int { return strings.Compare(a.ID, b.ID) })
	slices.Sort(out.failed)
	return out, err
}

// done starts the step's result.
func (r rollout) done() state.Done {
	done := state.Done{Failed: r.broken}
	if r.jid != "" {
		done.Extra = value.DictOf("__jid__", r.jid)
	}
	if len(r.failed) > 0 && !r.broken {
		done.Warnings = append(done.Warnings, "Failed, within allow_fail: "+join(r.failed))
	}
	if len(r.skipped) > 0 {
		done.Warnings = append(done.Warnings, "The rollout stopped before these minions: "+join(r.skipped))
	}
	return done
}

func join(ids []string) string { return strings.Join(ids, ", ") }
