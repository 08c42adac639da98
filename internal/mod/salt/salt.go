// Package salt holds the salt.* states: the steps of an orchestration.
package salt

import (
	"context"
	"time"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// Job is what a step asks of minions.
type Job struct {
	// Step tells the step from all others of its run, and ID is its ID.
	Step, ID string
	Tgt      any
	TgtType  string
	Fun      string
	Args     []any
	Kwargs   *value.Dict
	Returner string
	Timeout  time.Duration
	Batch    string
	// BatchWait is the pause between waves.
	BatchWait time.Duration
	Subset    int
	// Rehearsal marks a job that changes nothing.
	Rehearsal bool
}

// Return is one minion's answer, or its silence.
type Return struct {
	ID, JID string
	Value   any
	Retcode int
	Silent  bool
}

// Fleet runs jobs on minions.
type Fleet interface {
	// Run passes on each return. Once each says false no further wave starts,
	// and Run returns the minions left out. A target without minions gives no returns.
	Run(ctx context.Context, call fn.Call, job Job, each func(Return) (goOn bool)) (skipped []string, err error)
}

// Outcome is what a runner or wheel function came to.
type Outcome struct {
	JID    string
	Value  any
	Failed bool
}

// Master runs functions on the master and follows its events, for one orchestration.
type Master interface {
	Runner(ctx context.Context, call fn.Call, name string, args []any, kwargs *value.Dict) (Outcome, error)
	Wheel(ctx context.Context, call fn.Call, name string, args []any, kwargs *value.Dict) (Outcome, error)
	// Await returns once an event whose tag matches the glob has named each of
	// the ids, or with the error of ctx. Either way it lists the ids seen.
	Await(ctx context.Context, glob string, ids []string, named func(data *value.Dict) []string) (seen []string, err error)
}

// MinionSteps are the steps that act on minions. funcs serves fail_function.
func MinionSteps(fleet Fleet, funcs *fn.Registry) []state.Func {
	steps := minionSteps{fleet, funcs}
	return []state.Func{
		state.Def("salt.state", "Apply states on minions.", steps.state),
		state.Def("salt.function", "Call an execution function on minions.", steps.function),
	}
}

// MasterSteps are the steps that need a master.
func MasterSteps(master Master) []state.Func {
	steps := masterSteps{master}
	return []state.Func{
		state.Def("salt.runner", "Call a runner function.", steps.runner),
		state.Def("salt.parallel_runners", "Call several runner functions at once.", steps.parallelRunners),
		state.Def("salt.wheel", "Call a wheel function.", steps.wheel),
		state.Def("salt.wait_for_event", "Wait for an event from each of a list of minions.", steps.waitForEvent).Strict(),
	}
}

// Alone is the fleet of a masterless minion: itself, whatever the target.
type Alone struct {
	Funcs *fn.Registry
}

// Run implements Fleet.
func (a Alone) Run(ctx context.Context, call fn.Call, job Job, each func(Return) bool) ([]string, error) {
	call.Test = false
	result, err := a.Funcs.Call(ctx, call, job.Fun, job.Args, job.Kwargs)
	result = fn.Outcome(job.Fun, result, err)
	each(Return{ID: call.Opts.Text("id"), Value: result.Value, Retcode: result.Retcode})
	return nil, nil
}
