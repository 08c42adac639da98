package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"

	"brine/internal/bind"
	"brine/internal/host/clock"
	"brine/internal/value"
)

// TimeFormat is how times are written unless once_fmt or time_fmt says otherwise.
const TimeFormat = "%Y-%m-%dT%H:%M:%S"

// shortestInterval keeps an interval of zero from making a busy loop.
const shortestInterval = time.Second

// entry is one job as the schedule describes it.
type entry struct {
	Label      string      `salt:"name"`
	Function   string      `salt:"function"`
	Func       string      `salt:"func,alias=fun"`
	Args       []any       `salt:"args"`
	Kwargs     *value.Dict `salt:"kwargs"`
	Metadata   any         `salt:"metadata"`
	ReturnJob  any         `salt:"return_job" default:"True"`
	JIDInclude bool        `salt:"jid_include" default:"True"`
	MaxRunning int         `salt:"maxrunning" default:"1"`
	Enabled    bool        `salt:"enabled" default:"True"`
	DryRun     bool        `salt:"dry_run"`
	Returner   any         `salt:"returner"`

	Seconds    *float64       `salt:"seconds"`
	Minutes    *float64       `salt:"minutes"`
	Hours      *float64       `salt:"hours"`
	Days       *float64       `salt:"days"`
	When       []clock.Moment `salt:"when"`
	Cron       string         `salt:"cron"`
	Once       string         `salt:"once"`
	OnceFormat string         `salt:"once_fmt"`
	RunOnStart *bool          `salt:"run_on_start"`
	Splay      *splay         `salt:"splay"`

	Range        *clock.Range  `salt:"range"`
	SkipRange    *clock.Range  `salt:"skip_during_range"`
	RunAfterSkip bool          `salt:"run_after_skip_range"`
	Until        *clock.Moment `salt:"until"`
	After        *clock.Moment `salt:"after"`
	SkipAt       []instant     `salt:"skip_explicit"`
	RunAt        []instant     `salt:"run_explicit"`

	// interval is zero for a job that goes by the calendar.
	interval time.Duration
	// following gives the first time after t, or zero. It is nil for a job that only run_job starts.
	following func(t time.Time) time.Time
}

func readEntry(written any) (*entry, error) {
	e := new(entry)
	if err := bind.Into(written, e); err != nil {
		return nil, err
	}
	if e.Function = cmp.Or(e.Function, e.Func); e.Function == "" {
		return nil, errors.New("function is required")
	}
	timings := 0
	if e.readInterval() {
		timings++
		e.following = func(t time.Time) time.Time { return t.Add(e.interval) }
	}
	if len(e.When) > 0 {
		timings++
		e.following = func(t time.Time) time.Time {
			return earliest(e.When, func(m clock.Moment) time.Time { return m.Next(t) })
		}
	}
	if e.Cron != "" {
		timings++
		times, err := parseCron(e.Cron)
		if err != nil {
			return nil, fmt.Errorf("cron: %w", err)
		}
		e.following = times.next
	}
	if e.Once != "" {
		timings++
		once, err := ParseTime(e.Once, e.OnceFormat)
		if err != nil {
			return nil, fmt.Errorf("once: %w", err)
		}
		e.following = instant(once).after
	}
	if timings > 1 {
		return nil, errors.New("only one of an interval, when, cron and once can be used")
	}
	return e, nil
}

func (e *entry) readInterval() bool {
	seconds, given := 0.0, false
	for i, count := range []*float64{e.Seconds, e.Minutes, e.Hours, e.Days} {
		if count != nil {
			seconds, given = seconds+*count*[]float64{1, 60, 3600, 86400}[i], true
		}
	}
	if given {
		e.interval, _ = bind.Duration(seconds) // not a number counts as zero
		e.interval = max(e.interval, shortestInterval)
	}
	return given
}

// earliest ignores zero times.
func earliest[T any](items []T, timeOf func(T) time.Time) (first time.Time) {
	for _, item := range items {
		if t := timeOf(item); !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// ParseTime reads a local time by a strptime format; an empty one means TimeFormat.
func ParseTime(text, format string) (time.Time, error) {
	format = cmp.Or(format, TimeFormat)
	t, err := strftime.Parse(format, text)
	if err != nil {
		return t, fmt.Errorf("%q does not have the format %s", text, format)
	}
	if strings.Contains(format, "%z") {
		return t, nil
	}
	return sameClock(t, time.Local), nil
}

// instant is an item of skip_explicit or run_explicit.
type instant time.Time

// UnmarshalValue implements bind.Unmarshaler.
func (i *instant) UnmarshalValue(v any) error {
	written, ok := v.(*value.Dict)
	if !ok {
		return bind.Mismatch("a mapping with time and time_fmt", v)
	}
	t, err := ParseTime(written.Text("time"), written.Text("time_fmt"))
	*i = instant(t)
	return err
}

// after is the instant if it is later than t, and otherwise zero.
func (i instant) after(t time.Time) time.Time {
	if time.Time(i).After(t) {
		return time.Time(i)
	}
	return time.Time{}
}

// splay is the bounds of a random delay, in seconds.
type splay struct {
	Start int32 `salt:"start,required"`
	End   int32 `salt:"end,required"`
}

// UnmarshalValue implements bind.Unmarshaler.
func (s *splay) UnmarshalValue(v any) (err error) {
	if _, ok := v.(*value.Dict); ok {
		type plain splay
		err = bind.Into(v, (*plain)(s))
	} else if value.Truth(v) {
		err = bind.Into(v, &s.End)
		s.Start = min(1, s.End)
	}
	if err == nil && (s.Start < 0 || s.End < s.Start) {
		return errors.New("end must not be less than start, nor start than zero")
	}
	return err
}

func (s *splay) draw() time.Duration {
	if s == nil {
		return 0
	}
	return time.Duration(int64(s.Start)+rand.Int64N(int64(s.End-s.Start)+1)) * time.Second
}

// obstacle is Salt's reason for not running the job at this time, if there is one.
func (e *entry) obstacle(now, planned time.Time) string {
	for _, skip := range e.SkipAt {
		if time.Time(skip).Equal(planned.Truncate(time.Second)) {
			return "skip_explicit"
		}
	}
	switch {
	case e.Until != nil && !now.Before(e.Until.On(now)):
		return "until_passed"
	case e.After != nil && now.Before(e.After.On(now)):
		return "after_not_passed"
	case e.SkipRange != nil && e.SkipRange.Contains(now), e.Range != nil && e.Range.Invert && !e.Range.Contains(now):
		return "in_skip_range"
	case e.Range != nil && !e.Range.Contains(now):
		return "not_in_range"
	}
	return ""
}

// opening is when an obstacle ends, or zero if it does not.
func (e *entry) opening(obstacle string, now time.Time) time.Time {
	switch {
	case obstacle == "after_not_passed":
		return e.After.On(now)
	case obstacle == "not_in_range":
		return e.Range.Start.Next(now)
	case obstacle != "in_skip_range":
		return time.Time{}
	case e.SkipRange != nil && e.SkipRange.Contains(now):
		return pastEnd(e.SkipRange, now)
	}
	return pastEnd(e.Range, now)
}

func pastEnd(r *clock.Range, now time.Time) time.Time {
	end := r.End.Next(now.Add(-time.Second))
	if end.IsZero() {
		return end
	}
	return end.Add(time.Second)
}
