package schedule

import (
	"cmp"
	"log/slog"
	"time"

	"brine/internal/value"
)

// job is an entry and its timers. A zero time means never.
type job struct {
	entry
	name    string
	written any
	failure error

	// starting is set until the run of run_on_start has been tried.
	starting bool
	// planned is the next regular time, and splayed that time with its random delay.
	planned, splayed time.Time
	// extra is the next time of run_explicit or run_after_skip_range.
	extra time.Time

	lastRun, skipped time.Time
	skipReason       string
}

func (j *job) configure(written any, now time.Time, log *slog.Logger) {
	if j.written != nil && value.Equal(j.written, written) {
		return
	}
	sameTiming := j.written != nil && j.failure == nil && value.Equal(timing(j.written), timing(written))
	read, err := readEntry(written)
	if j.written, j.failure = written, err; err != nil {
		log.Error("Scheduled job cannot run", "job", j.name, "err", err)
		j.planned, j.splayed, j.extra = time.Time{}, time.Time{}, time.Time{}
		return
	}
	j.entry = *read
	if value.Truth(j.Returner) {
		log.Warn("Scheduled job names a returner, and Brine has none: the result goes to the master only", "job", j.name)
	}
	if _, ok := j.Metadata.(*value.Dict); !ok && j.Metadata != nil {
		log.Warn("Scheduled job's metadata is not a mapping, and is left out", "job", j.name)
	}
	j.planExtra(now)
	if sameTiming {
		return
	}
	j.starting = j.following != nil && (j.RunOnStart == nil && j.interval > 0 || j.RunOnStart != nil && *j.RunOnStart)
	switch {
	case j.starting:
		j.planned, j.splayed = now, now
	case j.following != nil:
		j.plan(j.following(now))
	default:
		j.plan(time.Time{})
	}
}

// timing is an entry without the keys whose change leaves its timer alone.
func timing(written any) any {
	dict, ok := written.(*value.Dict)
	if !ok {
		return written
	}
	dict = dict.Copy()
	for _, key := range []string{"enabled", "skip_explicit", "run_explicit"} {
		dict.Delete(key)
	}
	return dict
}

func (j *job) plan(at time.Time) {
	if j.planned, j.splayed = at, at; !at.IsZero() {
		j.splayed = at.Add(j.Splay.draw())
	}
}

func (j *job) planExtra(now time.Time) {
	j.extra = earliest(j.RunAt, func(i instant) time.Time { return i.after(now) })
}

func (j *job) due() time.Time {
	return earliest([]time.Time{j.splayed, j.extra}, func(t time.Time) time.Time { return t })
}

func (j *job) obstacleAt(now time.Time) string {
	if j.starting && j.RunOnStart != nil { // asked for in so many words
		return ""
	}
	return j.obstacle(now, j.due())
}

// advance moves on from an attempt, which the obstacle stopped if there is one.
func (j *job) advance(now time.Time, obstacle string) {
	j.starting, j.skipReason, j.skipped = false, obstacle, time.Time{}
	if obstacle != "" {
		j.skipped = now
	}
	if !j.extra.After(now) {
		j.planExtra(now)
	}
	opening := j.opening(obstacle, now)
	if obstacle == "in_skip_range" && j.RunAfterSkip {
		j.extra = earliest([]time.Time{j.extra, opening}, func(t time.Time) time.Time { return t })
	}
	if j.splayed.IsZero() || j.splayed.After(now) {
		return
	}
	if obstacle == "not_in_range" && j.interval > 0 {
		// Counting on from here, a daily job could miss its range every day.
		j.plan(opening)
		return
	}
	// Counting from the planned time keeps an interval from drifting; missed runs are not made up.
	from := j.splayed
	if next := j.following(from); !next.IsZero() && !next.After(now) {
		from = now
	}
	j.plan(j.following(from))
}

func (j *job) describe(function string, now time.Time) Job {
	run := Job{
		Name: cmp.Or(j.Label, j.name), Function: function, Args: value.Clone(value.ListFrom(j.Args)).Items(),
		Return: value.Truth(j.ReturnJob), NoCache: j.ReturnJob == "nocache", Listed: j.JIDInclude,
	}
	if j.Kwargs != nil {
		run.Kwargs = value.Clone(j.Kwargs)
	}
	if metadata, ok := j.Metadata.(*value.Dict); ok {
		run.Metadata = value.Clone(metadata)
		run.Metadata.Update(value.DictOf(
			"_TOS", now.Format("-0700"), "_TS", now.Format(time.ANSIC), "_TT", now.UTC().Format("2006 January 02 Mon 15 01")))
	}
	return run
}
