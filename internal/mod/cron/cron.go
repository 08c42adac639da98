// Package cron manages users' crontabs.
package cron

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"sync"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/host/user"
	"brine/internal/value"
)

// Module is the cron execution and state module.
type Module struct {
	// editing keeps two jobs from losing each other's change.
	editing sync.Mutex
}

// New returns the module.
func New() *Module { return &Module{} }

// Funcs lists the execution functions.
func (m *Module) Funcs() []fn.Func {
	list := fn.Def("cron.list_tab", "Return a user's crontab, taken apart.", listTab)
	remove := fn.Def("cron.rm_job", "Remove a job.", func(ctx context.Context, _ fn.Call, a removeJobArgs) (outcome, error) {
		return m.edit(ctx, a.User, removing(job{when: a.fields(), command: a.Cmd, identifier: a.Identifier}))
	})
	return []fn.Func{
		list, list.Alias("cron.ls"), remove, remove.Alias("cron.rm"),
		fn.Def("cron.raw_cron", "Return a user's crontab.", func(ctx context.Context, _ fn.Call, a userArgs) (string, error) { return read(ctx, a.User) }),
		fn.Def("cron.set_job", "Add or change a job.", func(ctx context.Context, _ fn.Call, a setJobArgs) (outcome, error) {
			return m.edit(ctx, a.User, setting(a.job(a.fields(), a.Cmd, a.Identifier)))
		}),
		fn.Def("cron.set_special", "Add or change a job with a schedule such as @daily.", func(ctx context.Context, _ fn.Call, a setSpecialArgs) (outcome, error) {
			return m.edit(ctx, a.User, setting(a.job([]string{a.Special}, a.Cmd, a.Identifier)))
		}),
		fn.Def("cron.rm_special", "Remove a job with a schedule such as @daily.", func(ctx context.Context, _ fn.Call, a removeSpecialArgs) (outcome, error) {
			return m.edit(ctx, a.User, removing(job{when: []string{a.Special}, command: a.Cmd, identifier: a.Identifier}))
		}),
		fn.Def("cron.set_env", "Set a variable.", func(ctx context.Context, _ fn.Call, a variableArgs) (outcome, error) {
			return m.edit(ctx, a.User, assigning(a.Name, a.Value.Value))
		}),
		fn.Def("cron.rm_env", "Remove a variable.", func(ctx context.Context, _ fn.Call, a variableArgs) (outcome, error) {
			return m.edit(ctx, a.User, unassigning(a.Name))
		}),
	}
}

type userArgs struct {
	User string `salt:"user,required"`
}

type schedule struct {
	Minute   string `salt:"minute" doc:"As in crontab(5), or random, or low:high for a random one in that range."`
	Hour     string `salt:"hour"`
	Daymonth string `salt:"daymonth"`
	Month    string `salt:"month"`
	Dayweek  string `salt:"dayweek"`
}

func (s schedule) fields() []string {
	fields := []string{s.Minute, s.Hour, s.Daymonth, s.Month, s.Dayweek}
	for i := range fields {
		fields[i] = strings.ToLower(fields[i])
	}
	return fields
}

type remarks struct {
	Commented bool    `salt:"commented" default:"False" doc:"Keep the job in the crontab, but disabled."`
	Comment   *string `salt:"comment"`
}

func (r remarks) job(when []string, command, identifier string) job {
	if r.Comment != nil { // as it will be read back
		lines := strings.Split(strings.TrimSpace(*r.Comment), "\n")
		for i, line := range lines {
			lines[i] = strings.TrimRight(strings.TrimLeft(line, "# "), " \r")
		}
		r.Comment = new(strings.Join(lines, "\n"))
	}
	return job{when: when, command: strings.TrimSpace(command), identifier: identifier, comment: r.Comment, disabled: r.Commented}
}

type setJobArgs struct {
	userArgs
	schedule
	Cmd string `salt:"cmd,required"`
	remarks
	Identifier string `salt:"identifier"`
}

type setSpecialArgs struct {
	userArgs
	Special string `salt:"special,required"`
	Cmd     string `salt:"cmd,required"`
	remarks
	Identifier string `salt:"identifier"`
}

type removeJobArgs struct {
	userArgs
	Cmd string `salt:"cmd,required"`
	schedule
	Identifier string `salt:"identifier"`
}

type removeSpecialArgs struct {
	userArgs
	Cmd        string `salt:"cmd,required"`
	Special    string `salt:"special"`
	Identifier string `salt:"identifier"`
}

type variableArgs struct {
	userArgs
	Name  string                `salt:"name,required"`
	Value bind.Optional[string] `salt:"value"`
}

// change is an edit of a crontab.
type change func(*table) (outcome, error)

func setting(wanted job) change {
	return func(t *table) (outcome, error) {
		for i, field := range wanted.when {
			if field == "" {
				wanted.when[i] = "*"
			} else if strings.ContainsAny(field, " \t\r\n") {
				return "", fn.Invalidf("%q is not a valid time field", field)
			}
		}
		if wanted.command == "" || strings.ContainsAny(wanted.command+wanted.identifier, "\r\n") {
			return "", fn.Invalidf("a job's command and identifier must each be one line")
		}
		return t.setJob(wanted), nil
	}
}

func removing(unwanted job) change {
	return func(t *table) (outcome, error) { return t.removeJob(unwanted), nil }
}

func assigning(name, setting string) change {
	return func(t *table) (outcome, error) {
		if name == "" || strings.ContainsAny(name, "=# \t\r\n") || strings.ContainsAny(setting, "\r\n") {
			return "", fn.Invalidf("a variable needs a name of one word and a value of one line")
		}
		return t.setVariable(variable{name, setting}), nil
	}
}

func unassigning(name string) change {
	return func(t *table) (outcome, error) { return t.removeVariable(name), nil }
}

// try returns a user's crontab as a change would leave it.
func try(ctx context.Context, owner string, apply change) (table, outcome, error) {
	text, err := read(ctx, owner)
	if err != nil {
		return table{}, "", err
	}
	t := parse(text)
	result, err := apply(&t)
	return t, result, err
}

func (m *Module) edit(ctx context.Context, owner string, apply change) (outcome, error) {
	m.editing.Lock()
	defer m.editing.Unlock()
	t, result, err := try(ctx, owner, apply)
	if err != nil || result == wasThere || result == wasAbsent {
		return result, err
	}
	install := crontab(ctx, owner, "-")
	install.Stdin = t.String()
	_, err = install.Finish(ctx)
	return result, run.Plain(err)
}

// crontab leaves out -u for this process's own user, since only root may give it.
func crontab(ctx context.Context, owner, action string) run.Cmd {
	if self, err := user.Current(ctx); err == nil && self.Name == owner {
		return run.Cmd{Argv: []string{"crontab", action}}
	}
	return run.Cmd{Argv: []string{"crontab", "-u", owner, action}}
}

// read gives nothing for a user or a cron that an earlier state has yet to create.
// Any other failure is an error, because taking it for an empty crontab would erase the real one.
func read(ctx context.Context, owner string) (string, error) {
	if _, err := user.Lookup(ctx, owner); errors.Is(err, user.ErrNotFound) {
		return "", nil
	}
	text, err := crontab(ctx, owner, "-l").Output(ctx)
	if exit, ok := errors.AsType[*run.ExitError](err); ok && strings.Contains(exit.Result.Stderr, "no crontab for") || errors.Is(err, exec.ErrNotFound) {
		return "", nil
	}
	if lines := strings.SplitAfterN(text, "\n", 4); len(lines) == 4 && strings.HasPrefix(text, "# DO NOT EDIT THIS FILE") {
		text = lines[3]
	}
	return text, err
}

func listTab(ctx context.Context, _ fn.Call, a userArgs) (*value.Dict, error) {
	text, err := read(ctx, a.User)
	t, crons, special := parse(text), value.NewList(0), value.NewList(0)
	for _, j := range t.jobs {
		list, keys := crons, []string{"minute", "hour", "daymonth", "month", "dayweek"}
		if j.special() {
			list, keys = special, []string{"spec"}
		}
		described := value.NewDict(0)
		for i, key := range keys {
			described.Set(key, j.when[i])
		}
		described.Update(value.DictOf("identifier", nil, "cmd", j.command, "comment", bind.From(j.comment), "commented", j.disabled))
		if j.identifier != "" {
			described.Set("identifier", j.identifier)
		}
		list.Append(described)
	}
	return value.DictOf("pre", value.ListFrom(t.pre), "crons", crons, "special", special, "env", bind.From(t.env)), err
}
