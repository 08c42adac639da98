package runner

import (
	"context"
	"os"
	"slices"
	"time"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/value"
)

func (m *Module) jobsFuncs() []fn.Func {
	return []fn.Func{
		fn.Def("jobs.active", "List the jobs that minions are running, and the runs on the master.", m.active),
		fn.Def("jobs.master", "List the runs on the master.", m.masterRuns),
		fn.Def("jobs.lookup_jid", "Return what each minion returned for a job.", m.lookupJID),
		fn.Def("jobs.list_job", "Describe a job, with its returns.", m.listJob),
		fn.Def("jobs.print_job", "Describe a job, with its returns, under its jid.", m.printJob),
		fn.Def("jobs.exit_success", "Say for each minion whether a job succeeded.", m.exitSuccess),
		fn.Def("jobs.list_jobs", "List the stored jobs that fit the filters.", m.listJobs),
		fn.Def("jobs.list_jobs_filter", "List the most recent jobs.", m.listRecent),
		fn.Def("jobs.last_run", "Describe the most recent job that fits the filters.", m.lastRun),
	}
}

// describe is Salt's summary of a job's load.
func describe(load *value.Dict) *value.Dict {
	field := func(key, fallback string) any {
		if v, ok := load.Lookup(key); ok {
			return v
		}
		return fallback
	}
	summary := value.DictOf("Function", field("fun", "unknown-function"), "Arguments", load.List("arg").Copy(),
		"Target", field("tgt", "unknown-target"), "Target-type", field("tgt_type", "list"), "User", field("user", "root"))
	_, kwargs := fn.SplitArgs(load.List("arg").Items())
	for _, holder := range []*value.Dict{kwargs, load} {
		if metadata, ok := holder.Lookup("metadata"); ok {
			summary.Set("Metadata", metadata)
		}
	}
	return summary
}

const timeLayout = "2006, Jan 02 15:04:05.000000"

func startTime(jid string) string {
	if started, ok := proto.JIDTime(jid); ok {
		return started.Format(timeLayout)
	}
	return ""
}

// stored returns a job, or nil if there is none that the caller may see.
func (m *Module) stored(call fn.Call, jid string) (*journal.Job, error) {
	stored, err := m.Store.Job(jid)
	if stored == nil || !m.Runs.sight(call)(stored) {
		return nil, err
	}
	return stored, nil
}

// details describes a job with its results.
func (m *Module) details(call fn.Call, jid string) (*value.Dict, error) {
	stored, err := m.stored(call, jid)
	if err != nil {
		return nil, err
	}
	if stored == nil {
		return value.DictOf("Error", "Cannot contact returner or no job with this jid", "StartTime", startTime(jid), "Result", value.NewDict(0)), nil
	}
	summary := describe(stored.Load)
	if len(stored.Minions) > 0 {
		summary.Set("Minions", value.ListFrom(stored.Minions))
	}
	results, ended, err := m.results(stored)
	summary.Update(value.DictOf("StartTime", startTime(jid), "Result", results))
	if m.Config.StoreEndTime && !ended.IsZero() {
		summary.Set("EndTime", ended.Format(timeLayout))
	}
	return summary, err
}

func (m *Module) results(stored *journal.Job) (results *value.Dict, ended time.Time, err error) {
	results = value.NewDict(len(stored.Minions))
	if len(stored.Minions) == 0 {
		ending, err := m.Runs.Ending(stored.JID)
		if ending != nil {
			results.Set(m.Runs.opts.ID, value.DictOf("return", ending.Data()))
			ended = ending.Stamp
		}
		return results, ended, err
	}
	returns, err := m.Jobs.Returns(stored.JID)
	for _, ret := range returns {
		result := value.NewDict(4)
		for _, key := range []string{"return", "retcode", "success", "out", "interrupted"} {
			if field, ok := ret.Load.Lookup(key); ok {
				result.Set(key, field)
			}
		}
		results.Set(ret.ID, result)
		ended, _ = proto.ParseStamp(ret.Load.Text("_stamp"))
	}
	return results, ended, err
}

type jobArgs struct {
	JID       string           `salt:"jid,required"`
	ExtSource bind.Unsupported `salt:"ext_source"`
}

type progressArgs struct {
	DisplayProgress bool `salt:"display_progress" doc:"Has no effect."`
}

type listJobArgs struct {
	jobArgs
	progressArgs
}

func (m *Module) listJob(_ context.Context, call fn.Call, a listJobArgs) (*value.Dict, error) {
	details, err := m.details(call, a.JID)
	listed := value.DictOf("jid", a.JID)
	listed.Update(details)
	return listed, err
}

func (m *Module) printJob(_ context.Context, call fn.Call, a jobArgs) (*value.Dict, error) {
	details, err := m.details(call, a.JID)
	return value.DictOf(a.JID, details), err
}

type lookupArgs struct {
	jobArgs
	Returned bool `salt:"returned" default:"True" doc:"Include the minions that returned."`
	Missing  bool `salt:"missing" doc:"Include those that did not."`
	progressArgs
}

func (m *Module) lookupJID(_ context.Context, call fn.Call, a lookupArgs) (any, error) {
	details, err := m.details(call, a.JID)
	results, found, outputter := details.Dict("Result"), value.NewDict(0), ""
	for id := range results.Named() {
		if a.Returned {
			found.Set(id, results.Dict(id).Get("return"))
		}
		if found.Len() == 1 {
			outputter = results.Dict(id).Text("out")
		}
	}
	for _, id := range details.List("Minions").Strings() {
		if a.Missing && !results.Has(id) {
			found.Set(id, "Minion did not return")
		}
	}
	return printedBy(outputter, found), err
}

// exitSuccess goes by the return code too: a failed command's output is not a success.
func (m *Module) exitSuccess(_ context.Context, call fn.Call, a jobArgs) (*value.Dict, error) {
	stored, err := m.stored(call, a.JID)
	verdicts := value.NewDict(0)
	if stored == nil {
		return verdicts, err
	}
	if ending, err := m.Runs.Ending(a.JID); err != nil || ending != nil {
		if ending != nil {
			verdicts.Set(m.Runs.opts.ID, ending.Data().Get("success"))
		}
		return verdicts, err
	}
	for _, id := range stored.Minions {
		verdicts.Set(id, false)
	}
	returns, err := m.Jobs.Returns(a.JID)
	for _, ret := range returns {
		verdicts.Set(ret.ID, value.Truth(ret.Value) && !ret.Failed())
	}
	return verdicts, err
}

// otherRuns lists the active runs but the caller's own.
func (m *Module) otherRuns(call fn.Call) []*Run {
	sees := m.Runs.sight(call)
	return slices.DeleteFunc(append(m.Runs.Active(), m.Runs.elsewhere()...), func(run *Run) bool {
		return run.JID == call.JID || !sees(&journal.Job{JID: run.JID, Load: run.load})
	})
}

func (m *Module) masterRuns(_ context.Context, call fn.Call, _ fn.None) (*value.List, error) {
	runs := value.NewList(0)
	for _, run := range m.otherRuns(call) {
		summary := run.summary.Copy()
		summary.Set("pid", os.Getpid())
		runs.Append(summary)
	}
	return runs, nil
}

func (m *Module) active(ctx context.Context, call fn.Call, _ progressArgs) (*value.Dict, error) {
	active := value.NewDict(0)
	add := func(id string, load *value.Dict) {
		jid := value.Str(load.Get("jid"))
		if !active.Has(jid) {
			summary := describe(load)
			summary.Update(value.DictOf("StartTime", startTime(jid), "Running", value.NewList(1), "Returned", value.NewList(0)))
			active.Set(jid, summary)
		}
		active.Dict(jid).List("Running").Append(value.DictOf(id, load.Get("pid")))
	}
	for _, run := range m.otherRuns(call) {
		load := run.load.Copy()
		load.Set("pid", os.Getpid())
		add(m.Runs.opts.ID, load)
	}
	sees := m.Runs.sight(call)
	err := m.Jobs.Poll(ctx, target{Tgt: "*"}.job(call, "saltutil.running", nil), m.Config.Timeout, func(ret job.Return) {
		running, _ := ret.Value.(*value.List)
		for _, item := range running.Items() {
			if load, ok := item.(*value.Dict); ok && sees(&journal.Job{Load: load, Minions: []string{ret.ID}}) {
				add(ret.ID, load)
			}
		}
	})
	if err := unlessNobody(err); err != nil {
		return nil, err
	}
	for jid := range active.Named() {
		returns, err := m.Jobs.Returns(jid)
		if err != nil {
			return nil, err
		}
		for _, ret := range returns {
			active.Dict(jid).List("Returned").Append(ret.ID)
		}
	}
	return active, nil
}
