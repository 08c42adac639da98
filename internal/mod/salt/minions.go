package salt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

type minionSteps struct {
	fleet Fleet
	funcs *fn.Registry
}

type stateArgs struct {
	targeting
	Highstate bool       `salt:"highstate" default:"False"`
	SLS       bind.Names `salt:"sls"`
	Top       string     `salt:"top" doc:"A top file to apply."`
	stateKeywords
}

// stateKeywords go on to the minions' state function.
type stateKeywords struct {
	Test       *bool       `salt:"test,omitempty"`
	Pillar     *value.Dict `salt:"pillar,omitempty"`
	Pillarenv  string      `salt:"pillarenv,omitempty"`
	Saltenv    string      `salt:"saltenv,omitempty"`
	Exclude    any         `salt:"exclude,omitempty"`
	Queue      any         `salt:"queue,omitempty"`
	Concurrent bool        `salt:"concurrent,omitempty" default:"False"`
}

func (s minionSteps) state(ctx context.Context, call fn.Call, a stateArgs) (state.Plan, error) {
	if a.Test == nil && call.Test {
		a.Test = new(true)
	}
	job := Job{Kwargs: bind.Dict(a.stateKeywords), Rehearsal: a.Test != nil && *a.Test}
	switch {
	case a.Highstate:
		job.Fun = "state.highstate"
	case a.Top != "":
		job.Fun, job.Args = "state.top", []any{a.Top}
	case len(a.SLS) > 0:
		job.Fun, job.Args = "state.sls", []any{strings.Join(a.SLS, ",")}
	default:
		return state.Plan{Failed: true, Comment: "No highstate or sls specified, no execution made"}, nil
	}
	apply := func(ctx context.Context) (state.Done, error) {
		out, err := a.roll(ctx, call, s.fleet, job, func(r Return) bool { return state.Succeeded(r.Value) })
		done := a.summarize(out)
		done.Undecided = job.Rehearsal && done.Changes.Len() > 0
		return done, err
	}
	if !call.Test || !job.Rehearsal {
		return state.Plan{Comment: fmt.Sprintf("%s would be executed on target %s", job.Fun, value.Str(a.Tgt)), Apply: apply}, nil
	}
	// Only the minions know what would change, so a test asks them.
	done, err := apply(ctx)
	return state.Plan{
		Comment: done.Comment, Changes: done.Changes, Failed: done.Failed, Undecided: done.Undecided, Warnings: done.Warnings, Extra: done.Extra,
	}, err
}

func (a stateArgs) summarize(out rollout) state.Done {
	done := out.done()
	if len(out.returns) == 0 && a.ExpectMinions {
		done.Failed, done.Comment = true, "No minions returned"
		return done
	}
	changed := value.NewDict(len(out.returns))
	var unchanged, details []string
	for _, r := range out.returns {
		if state.Changed(r.Value) || !state.Succeeded(r.Value) {
			changed.Set(r.ID, r.Value)
		} else {
			unchanged = append(unchanged, r.ID)
		}
		if _, counts := slices.BinarySearch(out.failed, r.ID); counts {
			details = append(details, failureDetail(r))
		}
	}
	done.Comment = "States ran successfully."
	if changed.Len() > 0 {
		done.Changes = value.DictOf("out", "highstate", "ret", changed)
		done.Comment += " Updating " + join(changed.Keys().Strings()) + "."
	}
	if len(unchanged) > 0 {
		done.Comment += " No changes made to " + join(unchanged) + "."
	}
	if out.broken {
		done.Comment = "Run failed on minions: " + join(out.failed) + strings.Join(details, "")
	}
	return done
}

// failureDetail is a line for a failure that the minion's own results do not explain.
func failureDetail(r Return) string {
	if r.Silent {
		return "\nMinion " + r.ID + " did not return a state result."
	}
	switch returned := r.Value.(type) {
	case *value.Dict:
		return ""
	case *value.List:
		return "\nMinion " + r.ID + " returned errors: " + strings.Join(returned.Strings(), "; ")
	}
	return "\nMinion " + r.ID + " returned " + value.Repr(r.Value) + " instead of a state result."
}

type functionArgs struct {
	targeting
	Arg          any         `salt:"arg" doc:"A list of arguments."`
	Kwarg        *value.Dict `salt:"kwarg"`
	FailFunction string      `salt:"fail_function" doc:"A function that is given each return, and fails it by returning False."`
}

func (s minionSteps) function(_ context.Context, call fn.Call, a functionArgs) (state.Plan, error) {
	plan := state.Plan{Comment: fmt.Sprintf("Function %s would be executed on target %s", a.Name, value.Str(a.Tgt))}
	job := Job{Fun: a.Name, Kwargs: a.Kwarg}
	if words, ok := a.Arg.(string); ok {
		a.Arg, plan.Warnings = value.ListFrom(strings.Fields(words)), []string{"Please specify 'arg' as a list of arguments."}
	}
	if err := bind.Into(a.Arg, &job.Args); err != nil {
		return plan, fmt.Errorf("arg: %w", err)
	}
	if _, known := s.funcs.Lookup(a.FailFunction); a.FailFunction != "" && !known {
		return plan, fmt.Errorf("fail_function: %w", &fn.NotAvailableError{Name: a.FailFunction})
	}
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		var judging error
		out, err := a.roll(ctx, call, s.fleet, job, func(r Return) bool {
			if r.Retcode != 0 || r.Value == false || a.FailFunction == "" {
				return r.Retcode == 0 && r.Value != false
			}
			verdict, err := s.funcs.Call(ctx, call, a.FailFunction, []any{r.Value}, nil)
			if err != nil {
				judging = fmt.Errorf("fail_function: %w", err)
			}
			return value.Truth(verdict.Value)
		})
		return a.summarize(out), errors.Join(err, judging)
	}
	return plan, nil
}

func (a functionArgs) summarize(out rollout) state.Done {
	done := out.done()
	if len(out.returns) == 0 {
		done.Failed, done.Comment = true, "No minions responded"
		return done
	}
	returned := value.NewDict(len(out.returns))
	var ran []string
	for _, r := range out.returns {
		if returned.Set(r.ID, r.Value); !r.Silent {
			ran = append(ran, r.ID)
		}
	}
	done.Changes, done.Comment = value.DictOf("ret", returned), "Function ran successfully."
	if out.broken {
		done.Comment = fmt.Sprintf("Running function %s failed on minions: %s", a.Name, join(out.failed))
	}
	if len(ran) > 0 {
		done.Comment += fmt.Sprintf(" Function %s ran on %s.", a.Name, join(ran))
	}
	return done
}
