package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/value"
)

// invocation is a call of a chunk's function, or of its watch handler.
type invocation struct {
	chunk *Chunk
	watch bool
	// changed lists the watched states that changed.
	changed []string
}

// call makes one attempt at a chunk: its guards, its function and its check_cmd.
func (r *run) call(ctx context.Context, call fn.Call, inv invocation) (res *result) {
	started := time.Now()
	defer func() {
		if cause := recover(); cause != nil {
			r.Log.Error("A state function crashed", "fun", inv.chunk.Function(), "err", cause, "stack", string(debug.Stack()))
			res = failed(fmt.Sprintf("An exception occurred in this state: %v", cause))
		}
		res.started, res.duration = started, time.Since(started)
	}()
	c := inv.chunk
	f, problems := r.States.resolve(inv)
	if len(problems) > 0 {
		return &result{outcome: failure, comment: problems.Error() + "\n", unplaced: true}
	}
	if comment := disabled(call, c); comment != "" {
		return failed(comment)
	}
	call.Saltenv = environment(call, c)
	res, err := r.guard(ctx, call, c)
	if err == nil && res == nil {
		res, err = r.invoke(ctx, call, f, inv)
	}
	if err == nil && !f.Signature().Has("check_cmd") {
		err = r.checkCmd(ctx, call, c, res)
	}
	if err != nil {
		res = cmp.Or(res, &result{})
		res.outcome, res.comment, res.refused = failure, err.Error(), misdeclared(err)
	}
	return res
}

// Check says what keeps a chunk from being called at all. The error is Problems.
func (r *Registry) Check(c *Chunk) error {
	_, problems := r.resolve(invocation{chunk: c})
	return problems.orNil()
}

func (r *Registry) resolve(inv invocation) (f Func, problems Problems) {
	c, name := inv.chunk, inv.chunk.Function()
	if given := c.Low.Get("name"); value.Truth(given) && value.TypeName(given) != "str" {
		problems.addf("ID '%s' in SLS '%s' is not formed as a string, but is a %s", c.Name, c.SLS, value.TypeName(given))
	}
	f, known := r.Lookup(name)
	if known && inv.watch {
		if name, known = c.State+".mod_watch", f.watch != nil; known {
			f = *f.watch
		}
	}
	switch {
	case !known && c.Low.Has(slsKey):
		problems.addf("State '%s' was not found in SLS '%s'\nReason: '%[1]s' is not available.", name, c.SLS)
	case !known:
		problems.addf("Specified state '%s' was not found", name)
	case !inv.watch:
		for _, field := range f.Signature().Fields {
			if field.Required && !c.Low.Has(field.Name) {
				problems.addf("Missing parameter %s for state %s", field.Name, name)
			}
		}
	}
	return f, problems
}

// disabled says why state.disable forbids a chunk's function, or returns "".
func disabled(call fn.Call, c *Chunk) string {
	for _, glob := range call.Grains.List("state_runs_disabled").Strings() {
		if pattern.MatchGlob(glob, c.Function()) {
			return fmt.Sprintf(`The state function "%s" is currently disabled by "%s", to re-enable, run state.enable %[2]s.`, c.Function(), glob)
		}
	}
	return ""
}

func environment(call fn.Call, c *Chunk) string {
	if own := c.Low.Get("saltenv"); own != nil && !value.Truth(call.Opts.Get("lock_saltenv")) {
		return value.Str(own)
	}
	return cmp.Or(c.Env, "base")
}

// invoke plans a state and, outside a test, applies it.
func (r *run) invoke(ctx context.Context, call fn.Call, f Func, inv invocation) (*result, error) {
	c := inv.chunk
	if r.Mock {
		return &result{comment: "Not called, mocked"}, nil
	}
	if met, err := r.conditionsMet(ctx, call, c); err != nil || !met {
		return &result{outcome: undecided, comment: "Failed to meet global state conditions. State not called."}, err
	}
	kwargs, warnings, err := r.arguments(call, f, inv)
	if err == nil {
		err = r.fillSlots(ctx, call, c, kwargs)
	}
	if err != nil {
		return nil, err
	}
	res := &result{name: kwargs.Get("name"), warnings: warnings}
	work := func(ctx context.Context) error { return res.carryOut(ctx, call, f, kwargs) }
	if mask := c.Low.Get("umask"); mask != nil && !f.Signature().Has("umask") {
		return res, withUmask(ctx, mask, work)
	}
	return res, work(ctx)
}

func (r *result) carryOut(ctx context.Context, call fn.Call, f Func, kwargs *value.Dict) error {
	plan, err := f.Plan(ctx, call, kwargs)
	r.outcome = outcomeOf(plan.Failed, plan.Undecided || plan.Apply != nil)
	r.comment, r.changes, r.warnings = plan.Comment, plan.Changes, append(r.warnings, plan.Warnings...)
	r.addExtra(plan.Extra)
	if plan.Name != "" {
		r.name = plan.Name
	}
	if err != nil || plan.Failed || plan.Apply == nil || call.Test {
		return err
	}
	done, err := plan.Apply(ctx)
	r.outcome = outcomeOf(done.Failed, done.Undecided)
	r.comment, r.changes, r.warnings = done.Comment, done.Changes, append(r.warnings, done.Warnings...)
	r.addExtra(done.Extra)
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("the state was interrupted: %w", cmp.Or(context.Cause(ctx), err))
	}
	return err
}

// conditionsMet applies global_state_conditions: of those that cover the chunk, one must match.
func (r *run) conditionsMet(ctx context.Context, call fn.Call, c *Chunk) (bool, error) {
	met := true
	for covers, conditions := range r.Conditions.Named() {
		if covers != "*" && covers != c.State && covers != c.Function() {
			continue
		}
		for _, condition := range listed(conditions) {
			matched, err := r.Funcs.Call(ctx, call, "match.compound", []any{condition}, nil)
			if met = value.Truth(matched.Value); met || err != nil {
				return met, err
			}
		}
	}
	return met, nil
}

// listed takes a lone item for a list of one.
func listed(v any) []any {
	if list, ok := v.(*value.List); ok {
		return list.Items()
	}
	return []any{v}
}
