package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/pattern"
	"brine/internal/value"
)

// moment is a time in UTC, as job ids are, unless it names a zone.
type moment struct{ time.Time }

func (m *moment) UnmarshalValue(v any) error {
	text := strings.Join(strings.Fields(strings.ReplaceAll(value.Str(v), ",", " ")), " ")
	for _, date := range []string{"2006 Jan 2", "2006 January 2", "2006-1-2", "2006/1/2", "Jan 2 2006", "January 2 2006", "2 Jan 2006", "20060102"} {
		for _, clock := range []string{"", " 15:04", " 15:04:05", "T15:04", "T15:04:05", "T15:04:05Z07:00", " 15:04:05Z07:00"} {
			if parsed, err := time.Parse(date+clock, text); err == nil {
				m.Time = parsed
				return nil
			}
		}
	}
	return fmt.Errorf("%q is not a time such as 2026-01-31 14:30", text)
}

type searchArgs struct {
	ExtSource bind.Unsupported `salt:"ext_source"`
	Outputter string           `salt:"outputter"`
	Metadata  *value.Dict      `salt:"search_metadata" doc:"Pairs of which a job's metadata must hold one."`
	Function  bind.Names       `salt:"search_function" doc:"Globs on the function."`
	Target    bind.Names       `salt:"search_target" doc:"Globs on the target."`
	Start     moment           `salt:"start_time"`
	End       moment           `salt:"end_time"`
	progressArgs
}

func (a searchArgs) fits(stored *journal.Job, summary *value.Dict) bool {
	return anyGlob(a.Function, summary.Get("Function")) && anyGlob(a.Target, summary.Get("Target")) &&
		sharesPair(a.Metadata, summary.Dict("Metadata")) &&
		!stored.Stamp.Before(a.Start.Time) && (a.End.IsZero() || !stored.Stamp.After(a.End.Time))
}

func anyGlob(globs []string, field any) bool {
	texts := []string{value.Str(field)}
	if list, ok := field.(*value.List); ok {
		texts = list.Strings()
	}
	return len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool { return slices.ContainsFunc(texts, pattern.Glob(glob).Match) })
}

func sharesPair(wanted, metadata *value.Dict) bool {
	for key, want := range wanted.All() {
		if got, ok := metadata.Lookup(key); ok && value.Equal(got, want) {
			return true
		}
	}
	return wanted.Len() == 0
}

// found is a job that a search selected.
type found struct {
	jid     string
	summary *value.Dict
}

// search returns up to limit of the newest jobs that fit, oldest first, without the caller's own run. A negative limit is none.
func (m *Module) search(ctx context.Context, call fn.Call, limit int, fits func(*journal.Job, *value.Dict) bool) (jobs []found, err error) {
	sees := m.Runs.sight(call)
	for stored, err := range m.Store.Jobs() {
		if err != nil {
			return nil, err
		}
		if len(jobs) == limit || ctx.Err() != nil {
			break
		}
		if summary := describe(stored.Load); stored.JID != call.JID && fits(stored, summary) && sees(stored) {
			summary.Set("StartTime", startTime(stored.JID))
			jobs = append(jobs, found{stored.JID, summary})
		}
	}
	slices.Reverse(jobs)
	return jobs, ctx.Err()
}

func (m *Module) listJobs(ctx context.Context, call fn.Call, a searchArgs) (any, error) {
	jobs, err := m.search(ctx, call, -1, a.fits)
	listed := value.NewDict(len(jobs))
	for _, j := range jobs {
		listed.Set(j.jid, j.summary)
	}
	return printedBy(a.Outputter, listed), err
}

type recentArgs struct {
	Count         int              `salt:"count,required"`
	FilterFindJob bool             `salt:"filter_find_job" default:"True" doc:"Leave out saltutil.find_job."`
	ExtSource     bind.Unsupported `salt:"ext_source"`
	Outputter     string           `salt:"outputter"`
	progressArgs
}

func (m *Module) listRecent(ctx context.Context, call fn.Call, a recentArgs) (any, error) {
	jobs, err := m.search(ctx, call, max(a.Count, 0), func(_ *journal.Job, summary *value.Dict) bool {
		return !a.FilterFindJob || summary.Text("Function") != "saltutil.find_job"
	})
	listed := value.NewList(len(jobs))
	for _, j := range jobs {
		j.summary.Set("JID", j.jid)
		listed.Append(j.summary)
	}
	return printedBy(a.Outputter, listed), err
}

type lastRunArgs struct {
	ExtSource bind.Unsupported `salt:"ext_source"`
	Outputter string           `salt:"outputter"`
	Metadata  *value.Dict      `salt:"metadata"`
	Function  bind.Names       `salt:"function"`
	Target    bind.Names       `salt:"target"`
	progressArgs
}

func (m *Module) lastRun(ctx context.Context, call fn.Call, a lastRunArgs) (any, error) {
	jobs, err := m.search(ctx, call, 1, searchArgs{Metadata: a.Metadata, Function: a.Function, Target: a.Target}.fits)
	if len(jobs) == 0 {
		return false, err
	}
	last, err := m.printJob(ctx, call, jobArgs{JID: jobs[0].jid})
	return printedBy(a.Outputter, last), err
}
