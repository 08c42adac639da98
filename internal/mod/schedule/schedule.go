// Package schedule manages the scheduled jobs of a minion.
package schedule

import (
	"context"
	"strings"

	"github.com/ncruces/go-strftime"

	"brine/internal/fn"
	"brine/internal/layered"
	"brine/internal/mod/resident"
	"brine/internal/schedule"
	"brine/internal/value"
)

// Module is the schedule functions and states.
type Module struct {
	Scheduler func() *schedule.Scheduler
	Daemon    resident.Daemon
	// File is where the jobs that are not from pillar are kept.
	File string
	// Reload reads the configuration and the pillar again.
	Reload func(context.Context) error
	// Registry is how the states reach the functions.
	Registry *fn.Registry
}

// Funcs implements node.Module.
func (m *Module) Funcs() []fn.Func {
	const alone, needs = resident.AlsoAlone, resident.NeedsDaemon
	d := m.Daemon
	return []fn.Func{
		resident.Def(d, alone, "schedule.list", "List the scheduled jobs.", m.list),
		resident.Def(d, alone, "schedule.is_enabled", "Give a job's entry, or without a name whether the schedule is enabled.", m.isEnabled),
		fn.Def("schedule.build_schedule_item", "Give the entry that schedule.add would make.", m.buildItem),
		resident.Def(d, alone, "schedule.add", "Schedule a job: function, job_args, job_kwargs and its times.", m.add),
		resident.Def(d, alone, "schedule.modify", "Replace a job's entry.", m.modify),
		resident.Def(d, alone, "schedule.delete", "Remove a job.", m.delete),
		resident.Def(d, alone, "schedule.purge", "Remove all jobs that are not from pillar.", m.purge),
		resident.Def(d, alone, "schedule.enable", "Let scheduled jobs run.", m.switchAll(true, "Enabled")),
		resident.Def(d, alone, "schedule.disable", "Keep all scheduled jobs from running.", m.switchAll(false, "Disabled")),
		resident.Def(d, alone, "schedule.enable_job", "Let one job run.", m.switchOne(true, "Enabled")),
		resident.Def(d, alone, "schedule.disable_job", "Keep one job from running.", m.switchOne(false, "Disabled")),
		resident.Def(d, alone, "schedule.save", "Write the jobs that are not from pillar to minion.d/_schedule.conf.", m.save),
		resident.Def(d, needs, "schedule.reload", "Read the schedule again from the configuration and the pillar.", m.reload),
		resident.Def(d, needs, "schedule.run_job", "Start a job now.", m.runJob),
		resident.Def(d, needs, "schedule.skip_job", "Leave out one run of a job.", m.skipJob),
		resident.Def(d, needs, "schedule.postpone_job", "Move one run of a job.", m.postponeJob),
		resident.Def(d, needs, "schedule.show_next_fire_time", "Say when a job runs next.", m.nextFireTime),
		resident.Def(d, needs, "schedule.job_status", "Give a job's entry, with its last and next run and why it was skipped.", m.jobStatus),
		resident.Def(d, needs, "schedule.copy", "Add a job to other minions, by peer publishing.", m.transfer(false)),
		resident.Def(d, needs, "schedule.move", "Add a job to other minions and remove it here.", m.transfer(true)),
	}
}

// listedKeys are the keys of an entry that schedule.list shows.
const listedKeys = " name maxrunning function splay range when once once_fmt returner jid_include args kwargs seconds minutes hours days" +
	" enabled return_job metadata cron until after return_config return_kwargs run_on_start skip_during_range run_after_skip_range "

// listed is an entry as schedule.list shows it.
func listed(name string, entry *value.Dict) *value.Dict {
	shown := value.NewDict(entry.Len() + 2)
	for key, setting := range entry.Named() {
		if setting != nil && strings.Contains(listedKeys, " "+key+" ") {
			shown.Set(key, value.Clone(setting))
		}
	}
	shown.Set("enabled", layered.Enabled(entry))
	if !shown.Has("name") {
		shown.Set("name", name)
	}
	return shown
}

type listArgs struct {
	ShowAll      bool   `salt:"show_all" doc:"Include the jobs whose names start with two underscores."`
	ShowDisabled bool   `salt:"show_disabled" default:"True"`
	Where        string `salt:"where" doc:"Only those of opts, or of pillar."`
	YAML         bool   `salt:"return_yaml" default:"True" doc:"Give YAML text instead of a mapping."`
	Offline      bool   `salt:"offline" doc:"List the saved jobs, without asking the minion."`
}

// Stays keeps an offline call from the daemon.
func (a listArgs) Stays() bool { return a.Offline }

func (m *Module) list(_ context.Context, _ fn.Call, a listArgs) (any, error) {
	saved, err := m.saved()
	if err != nil {
		return nil, err
	}
	table := m.Scheduler().Table()
	entries := table.Merged()
	switch {
	case a.Offline:
		entries = saved
	case a.Where == "opts":
		entries = table.Local()
	case a.Where == "pillar":
		entries = table.Pillar()
	}
	shown := value.NewDict(entries.Len())
	for name, written := range entries.Named() {
		switch entry := entries.Dict(name); {
		case schedule.IsSetting(name):
			shown.Set(name, value.Clone(written))
		case (a.ShowAll || !strings.HasPrefix(name, "__")) && (a.ShowDisabled || layered.Enabled(entry)):
			if shown.Set(name, listed(name, entry)); a.YAML {
				shown.Dict(name).Set("saved", saved.Has(name))
			}
		}
	}
	if a.YAML {
		return resident.Dump("schedule", shown), nil
	}
	return shown, nil
}

type enabledArgs struct {
	Name string `salt:"name" doc:"The job."`
}

func (m *Module) isEnabled(_ context.Context, _ fn.Call, a enabledArgs) (any, error) {
	entries := m.Scheduler().Table().Merged()
	if a.Name == "" {
		return layered.Enabled(entries), nil
	}
	if entry := entries.Dict(a.Name); entry != nil {
		return listed(a.Name, entry), nil
	}
	return value.NewDict(0), nil
}

func (m *Module) reload(ctx context.Context, _ fn.Call, _ fn.None) (resident.Answer, error) {
	return resident.Answer{Result: true, Comment: value.ListOf("Reloaded schedule on minion.")}, m.Reload(ctx)
}

type runArgs struct {
	Name  string `salt:"name,required" doc:"The job."`
	Force bool   `salt:"force" doc:"Run it even if it is disabled."`
}

func (m *Module) runJob(_ context.Context, _ fn.Call, a runArgs) (resident.Answer, error) {
	switch entry := m.Scheduler().Table().Merged().Dict(a.Name); {
	case entry == nil:
		return resident.Refuse("Job %s does not exist.", a.Name)
	case !layered.Enabled(entry) && !a.Force:
		return resident.Done("Job %s is disabled.", a.Name)
	}
	if err := m.Scheduler().RunNow(a.Name); err != nil {
		return resident.Refuse("Failed to run job %s on minion: %v.", a.Name, err)
	}
	return resident.Done("Scheduling Job %s on minion.", a.Name)
}

type statusArgs struct {
	Name   string `salt:"name,required" doc:"The job."`
	Format string `salt:"time_fmt" default:"%Y-%m-%dT%H:%M:%S" doc:"How to write times."`
}

func (a statusArgs) nextOf(status schedule.Status) any {
	if status.Next.IsZero() {
		return nil
	}
	return strftime.Format(a.Format, status.Next.Local())
}

func (m *Module) nextFireTime(_ context.Context, _ fn.Call, a statusArgs) (*value.Dict, error) {
	return value.DictOf("result", true, "next_fire_time", a.nextOf(m.Scheduler().Status(a.Name))), nil
}

func (m *Module) jobStatus(_ context.Context, _ fn.Call, a statusArgs) (*value.Dict, error) {
	entries, status := m.Scheduler().Table().Merged(), m.Scheduler().Status(a.Name)
	if !entries.Has(a.Name) {
		return value.NewDict(0), nil
	}
	shown := value.Clone(entries.Dict(a.Name))
	shown.Update(listed(a.Name, shown))
	shown.Set("_next_fire_time", a.nextOf(status))
	if status.Interval > 0 {
		shown.Set("_seconds", int64(status.Interval.Seconds()))
	}
	if !status.LastRun.IsZero() {
		shown.Set("_last_run", strftime.Format(a.Format, status.LastRun))
	}
	if status.SkipReason != "" {
		shown.Update(value.DictOf("_skipped", true, "_skip_reason", status.SkipReason, "_skipped_time", strftime.Format(a.Format, status.Skipped)))
	}
	if status.Failure != nil {
		shown.Set("_error", status.Failure.Error())
	}
	return shown, nil
}
