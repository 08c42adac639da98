package state

import (
	"time"

	"brine/internal/value"
)

// outcome is a state's result: True, False or None.
type outcome uint8

const (
	success outcome = iota
	failure
	undecided
)

func outcomeOf(failed, open bool) outcome {
	switch {
	case failed:
		return failure
	case open:
		return undecided
	}
	return success
}

func (o outcome) value() any {
	if o == undecided {
		return nil
	}
	return o == success
}

// result is what one chunk came to.
type result struct {
	outcome  outcome
	name     any
	comment  string
	changes  *value.Dict
	warnings []string
	extra    *value.Dict
	// notRun marks a state that its requisites held back, and guarded one that onlyif, unless or creates did.
	notRun, guarded bool
	// unplaced marks a call that could not be made at all, for which Salt reports no SLS and no ID.
	unplaced bool
	// refused marks a failure over the state's arguments, which a watch must not paper over.
	refused  bool
	started  time.Time
	duration time.Duration
}

func failed(comment string) *result { return &result{outcome: failure, comment: comment} }

func held(o outcome, comment string) *result {
	return &result{outcome: o, comment: comment, notRun: true, started: time.Now()}
}

func (r *result) addExtra(extra *value.Dict) {
	if extra.Len() > 0 {
		r.extra = r.extra.Copy()
		r.extra.Update(extra)
	}
}

// dict is the result in Salt's form.
func (r *result) dict(c *Chunk, runNum int) *value.Dict {
	d := value.NewDict(10)
	d.Set("name", c.Low.Get("name"))
	if r.name != nil {
		d.Set("name", r.name)
	}
	d.Set("changes", r.changes.Copy())
	d.Set("result", r.outcome.value())
	d.Set("comment", r.comment)
	if len(r.warnings) > 0 {
		d.Set("warnings", value.ListFrom(r.warnings))
	}
	if r.guarded {
		d.Set("skip_watch", true)
	}
	if r.notRun {
		d.Set("__state_ran__", false)
	}
	d.Update(r.extra)
	if !r.unplaced {
		d.Set(slsKey, c.Low.Get(slsKey))
		d.Set("__id__", c.ID)
	}
	d.Set("__run_num__", runNum)
	d.Set("start_time", r.started.Format("15:04:05.000000"))
	d.Set("duration", float64(r.duration.Microseconds())/1000)
	if value.Truth(c.Low.Get("no_log")) {
		d.Set("comment", masked(r.comment))
		d.Set("changes", masked(d.Get("changes")))
	}
	return d
}

// recalled is the reverse of dict, as far as requisites need it.
func recalled(d *value.Dict) *result {
	return &result{
		outcome: outcomeOf(d.Get("result") == false, d.Get("result") == nil),
		changes: d.Dict("changes"),
		notRun:  d.Get("__state_ran__") == false,
	}
}

func masked(v any) any {
	switch v := v.(type) {
	case *value.Dict:
		hidden := value.NewDict(v.Len())
		for key, item := range v.All() {
			hidden.Set(key, masked(item))
		}
		return hidden
	case *value.List:
		hidden := value.NewList(v.Len())
		for _, item := range v.Items() {
			hidden.Append(masked(item))
		}
		return hidden
	case string, value.Bytes:
		if value.Truth(v) {
			return "**********"
		}
	}
	return v
}

// Succeeded reports whether the return of a state function holds results, none of them a failure.
func Succeeded(returned any) bool {
	results, _ := returned.(*value.Dict)
	for _, item := range results.All() {
		if entry, ok := item.(*value.Dict); !ok || entry.Get("result") == false {
			return false
		}
	}
	return results.Len() > 0
}

// Changed reports whether any result in the return of a state function has changes.
func Changed(returned any) bool {
	results, _ := returned.(*value.Dict)
	for tag := range results.All() {
		if value.Truth(results.Dict(tag).Get("changes")) {
			return true
		}
	}
	return false
}
