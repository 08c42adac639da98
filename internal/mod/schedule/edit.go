package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/mod/resident"
	"brine/internal/schedule"
	"brine/internal/value"
)

// common are the keywords of the functions that change the schedule.
type common struct {
	Test    bool        `salt:"test" doc:"Only say what would be done."`
	Persist bool        `salt:"persist" default:"True" doc:"Also write minion.d/_schedule.conf."`
	Offline bool        `salt:"offline" doc:"Change only that file, without asking the minion."`
	Rest    *value.Dict `salt:",kwargs"`
}

// Stays keeps an offline call from the daemon.
func (c common) Stays() bool { return c.Offline }

type jobArgs struct {
	Name string `salt:"name,required" doc:"The job."`
	common
}

func (m *Module) saved() (*value.Dict, error) {
	data, err := os.ReadFile(m.File)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	loaded, err := codec.LoadYAML(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.File, err)
	}
	options, _ := loaded.(*value.Dict)
	return options.Dict("schedule"), nil
}

// errDeclined ends an edit that is not to be kept.
var errDeclined = errors.New("declined")

// edit lets change work on the jobs that are not from pillar. What it does is
// kept, on disk first, if it succeeds outside a test.
func (m *Module) edit(c common, change func(local, pillar *value.Dict) (resident.Answer, error)) (answer resident.Answer, err error) {
	pillar := m.Scheduler().Table().Pillar()
	attempt := func(local *value.Dict) (err error) {
		before := value.Clone(local)
		if answer, err = change(local, pillar); err != nil {
			return err
		}
		if answer.Changes = cmp.Or(answer.Changes, value.NewDict(0)); !answer.Result || c.Test || value.Equal(before, local) {
			return errDeclined
		}
		if c.Persist || c.Offline {
			return resident.Save(m.File, resident.Dump("schedule", local))
		}
		if m.Daemon != nil {
			return errors.New("salt-minion is not running, so persist=False would change nothing")
		}
		return nil
	}
	if c.Offline {
		var saved *value.Dict
		if saved, err = m.saved(); err == nil {
			pillar = nil
			err = attempt(saved.Copy())
		}
	} else {
		err = m.Scheduler().Edit(attempt)
	}
	if errors.Is(err, errDeclined) {
		err = nil
	}
	return answer, err
}

// changed is the answer of an edit, in a test or for real.
func changed(c common, key string, change any, would, did string) (resident.Answer, error) {
	answer := resident.Answer{Result: true, Comment: did, Changes: value.DictOf(key, change)}
	if c.Test {
		answer.Comment = would
	}
	return answer, nil
}

// notLocal is the refusal for a job that cannot be changed here.
func notLocal(name string, pillar *value.Dict, missing string) (resident.Answer, error) {
	if pillar.Has(name) {
		return resident.Refuse("Job %s is configured in pillar, and can only be changed there.", name)
	}
	return resident.Refuse(missing, name)
}

// entryOf builds an entry from the keywords of schedule.add, or says what is wrong with them.
func (m *Module) entryOf(name string, kwargs *value.Dict) (entry *value.Dict, problem string) {
	interval := kwargs.Has("seconds") || kwargs.Has("minutes") || kwargs.Has("hours") || kwargs.Has("days")
	switch {
	case name == "":
		return nil, "Job name is required."
	case schedule.IsSetting(name):
		return nil, "A job cannot have the name " + name + "."
	case interval && (kwargs.Has("when") || kwargs.Has("cron")):
		return nil, `Error: Unable to use "seconds", "minutes", "hours", or "days" with "when" or "cron" options.`
	case kwargs.Has("when") && kwargs.Has("cron"):
		return nil, `Unable to use "when" and "cron" options together.  Ignoring.`
	case kwargs.Has("job_args") && kwargs.List("job_args") == nil:
		return nil, "job_args is not a list. please correct and try again."
	case kwargs.Has("job_kwargs") && kwargs.Dict("job_kwargs") == nil:
		return nil, "job_kwargs is not a dict. please correct and try again."
	}
	entry = value.DictOf("function", kwargs.Get("function"), "maxrunning", 1, "name", name, "enabled", true, "jid_include", true)
	for key, setting := range kwargs.Named() {
		if key == "job_args" || key == "job_kwargs" {
			key = strings.TrimPrefix(key, "job_")
		}
		if setting != nil && strings.Contains(listedKeys, " "+key+" ") {
			entry.Set(key, value.Clone(setting))
		}
	}
	if err := m.Scheduler().Validate(entry); err != nil {
		return nil, fmt.Sprintf("Job %s is invalid: %v", name, err)
	}
	return entry, ""
}

func (m *Module) buildItem(_ context.Context, _ fn.Call, a jobArgs) (any, error) {
	entry, problem := m.entryOf(a.Name, a.Rest)
	if problem != "" {
		return resident.Refuse("%s", problem)
	}
	return entry, nil
}

func (m *Module) add(_ context.Context, _ fn.Call, a jobArgs) (resident.Answer, error) {
	entry, problem := m.entryOf(a.Name, a.Rest)
	return m.edit(a.common, func(local, pillar *value.Dict) (resident.Answer, error) {
		switch {
		case local.Has(a.Name) || pillar.Has(a.Name):
			return resident.Refuse("Job %s already exists in schedule.", a.Name)
		case problem != "":
			return resident.Refuse("%s", problem)
		}
		local.Set(a.Name, entry)
		return changed(a.common, a.Name, "added", "Job: "+a.Name+" would be added to schedule.", "Added job: "+a.Name+" to schedule.")
	})
}

func (m *Module) modify(_ context.Context, _ fn.Call, a jobArgs) (resident.Answer, error) {
	kwargs := a.Rest.Copy()
	if !kwargs.Has("function") {
		kwargs.Set("function", m.Scheduler().Table().Merged().Dict(a.Name).Get("function"))
	}
	entry, problem := m.entryOf(a.Name, kwargs)
	return m.edit(a.common, func(local, pillar *value.Dict) (resident.Answer, error) {
		current := listed(a.Name, local.Dict(a.Name))
		switch {
		case !local.Has(a.Name):
			return notLocal(a.Name, pillar, "Job %s does not exist in schedule.")
		case problem != "":
			return resident.Refuse("%s", problem)
		case value.Equal(current, entry):
			return resident.Done("Job %s in correct state", a.Name)
		}
		local.Set(a.Name, entry)
		return changed(a.common, a.Name, value.DictOf("old", current, "new", value.Clone(entry)),
			"Job: "+a.Name+" would be modified in schedule.", "Modified job: "+a.Name+" in schedule.")
	})
}

func (m *Module) delete(_ context.Context, _ fn.Call, a jobArgs) (resident.Answer, error) {
	return m.edit(a.common, func(local, pillar *value.Dict) (resident.Answer, error) {
		if _, existed := local.Delete(a.Name); !existed {
			return notLocal(a.Name, pillar, "Job %s does not exist.")
		}
		return changed(a.common, a.Name, "removed", "Job: "+a.Name+" would be deleted from schedule.", "Deleted Job "+a.Name+" from schedule.")
	})
}

func (m *Module) purge(_ context.Context, _ fn.Call, a common) (resident.Answer, error) {
	return m.edit(a, func(local, _ *value.Dict) (resident.Answer, error) {
		comments, changes := value.NewList(local.Len()), value.NewDict(local.Len())
		for name := range local.Named() {
			switch {
			case schedule.IsSetting(name) || strings.HasPrefix(name, "__"):
			case a.Test:
				comments.Append("Job: " + name + " would be deleted from schedule.")
			default:
				local.Delete(name)
				changes.Set(name, "removed")
				comments.Append("Deleted job: " + name + " from schedule.")
			}
		}
		return resident.Answer{Result: true, Comment: comments, Changes: changes}, nil
	})
}

func (m *Module) switchAll(on bool, did string) func(context.Context, fn.Call, common) (resident.Answer, error) {
	return func(_ context.Context, _ fn.Call, a common) (resident.Answer, error) {
		return m.edit(a, func(local, _ *value.Dict) (resident.Answer, error) {
			local.Set("enabled", on)
			return changed(a, "schedule", strings.ToLower(did), "Schedule would be "+strings.ToLower(did)+".", did+" schedule on minion.")
		})
	}
}

func (m *Module) switchOne(on bool, did string) func(context.Context, fn.Call, jobArgs) (resident.Answer, error) {
	return func(_ context.Context, _ fn.Call, a jobArgs) (resident.Answer, error) {
		return m.edit(a.common, func(local, pillar *value.Dict) (resident.Answer, error) {
			if local.Dict(a.Name) == nil {
				return notLocal(a.Name, pillar, "Job %s does not exist.")
			}
			local.Dict(a.Name).Set("enabled", on)
			return changed(a.common, a.Name, strings.ToLower(did),
				"Job: "+a.Name+" would be "+strings.ToLower(did)+" in schedule.", did+" Job "+a.Name+" in schedule.")
		})
	}
}

func (m *Module) save(_ context.Context, _ fn.Call, a common) (resident.Answer, error) {
	if a.Test {
		return resident.Done("Schedule would be saved.")
	}
	err := m.Scheduler().Edit(func(local *value.Dict) error { return resident.Save(m.File, resident.Dump("schedule", local)) })
	return resident.Answer{Result: true, Comment: "Schedule (non-pillar items) saved."}, err
}

type skipArgs struct {
	Name string `salt:"name,required" doc:"The job."`
	Time string `salt:"current_time,required" doc:"The run, as schedule.show_next_fire_time gives it."`
	timeArgs
}

type postponeArgs struct {
	Name    string `salt:"name,required" doc:"The job."`
	Time    string `salt:"current_time,required" doc:"The run, as schedule.show_next_fire_time gives it."`
	NewTime string `salt:"new_time,required" doc:"When to run instead."`
	timeArgs
}

type timeArgs struct {
	Format string `salt:"time_fmt" default:"%Y-%m-%dT%H:%M:%S" doc:"How the times are written."`
	Test   bool   `salt:"test" doc:"Only say what would be done."`
}

func (m *Module) skipJob(_ context.Context, _ fn.Call, a skipArgs) (resident.Answer, error) {
	return m.addTimes(a.Name, a.timeArgs, value.DictOf("skip_explicit", a.Time), "skipped", "Added Skip")
}

func (m *Module) postponeJob(_ context.Context, _ fn.Call, a postponeArgs) (resident.Answer, error) {
	return m.addTimes(a.Name, a.timeArgs, value.DictOf("skip_explicit", a.Time, "run_explicit", a.NewTime), "postponed", "Postponed")
}

// addTimes appends each time to the entry's list of that name.
func (m *Module) addTimes(name string, a timeArgs, times *value.Dict, would, did string) (resident.Answer, error) {
	answer, err := m.edit(common{Test: a.Test}, func(local, pillar *value.Dict) (resident.Answer, error) {
		entry := local.Dict(name)
		if entry == nil {
			return notLocal(name, pillar, "Job %s does not exist.")
		}
		for key := range times.All() {
			if _, err := schedule.ParseTime(times.Text(key), a.Format); err != nil {
				return resident.Refuse("Date string could not be parsed.")
			}
			entry.Set(key, value.Clone(entry.List(key)))
			entry.List(key).Append(value.DictOf("time", times.Text(key), "time_fmt", a.Format))
		}
		if a.Test {
			return resident.Done("Job: %s would be %s in schedule.", name, would)
		}
		return resident.Done("%s Job %s in schedule.", did, name)
	})
	answer.Changes = nil
	return answer, err
}

type transferArgs struct {
	Name   string `salt:"name,required" doc:"The job."`
	Target string `salt:"target,required" doc:"A glob of minions."`
	Test   bool   `salt:"test" doc:"Only say what would be done."`
}

func (m *Module) transfer(move bool) func(context.Context, fn.Call, transferArgs) (any, error) {
	would, did := "copied", "Copied Job %s from schedule to minion(s)."
	if move {
		would, did = "moved", "Moved Job %s from schedule."
	}
	return func(ctx context.Context, call fn.Call, a transferArgs) (any, error) {
		table := m.Scheduler().Table()
		switch {
		case !table.Merged().Has(a.Name) || move && !table.Local().Has(a.Name):
			return notLocal(a.Name, table.Pillar(), "Job %s does not exist.")
		case a.Test:
			return resident.Done("Job: %s would be %s from schedule.", a.Name, would)
		}
		entry := listed(a.Name, table.Merged().Dict(a.Name))
		for _, key := range []string{"args", "kwargs"} {
			if setting, ok := entry.Delete(key); ok {
				entry.Set("job_"+key, setting)
			}
		}
		entry.Set("name", a.Name)
		published, err := m.Registry.Call(ctx, call, "publish.publish", []any{a.Target, "schedule.add", fn.JoinArgs(nil, entry)}, nil)
		if err != nil {
			return nil, err
		}
		answers, _ := published.Value.(*value.Dict)
		if answers.Len() == 0 {
			return resident.Refuse("no servers answered the published schedule.add command")
		}
		if failed := refusers(answers); failed.Len() > 0 {
			return value.DictOf("result", false, "comment", "the following minions return False", "minions", failed), nil
		}
		if move {
			_, err = m.delete(ctx, call, jobArgs{Name: a.Name, common: common{Persist: true}})
		}
		return value.DictOf("result", true, "comment", fmt.Sprintf(did, a.Name), "minions", answers.Keys()), err
	}
}

func refusers(answers *value.Dict) *value.List {
	failed := value.NewList(0)
	for minion := range answers.All() {
		if !value.Truth(answers.Dict(minion).Get("result")) {
			failed.Append(minion)
		}
	}
	return failed
}
