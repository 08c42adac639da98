package cron

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// These marks are shared with Python Salt, which can manage the same crontab.
const (
	managedMark    = "# Lines below here are managed by Salt, do not edit"
	identifierMark = "SALT_CRON_IDENTIFIER:"
	disabledMark   = "#DISABLED#"
)

// table is a crontab. Only what follows managedMark is ever changed.
type table struct {
	pre  []string
	env  []variable
	jobs []job
	// unknown holds managed lines that are neither jobs nor variables.
	unknown []string
}

type variable struct {
	Name  string `salt:"name"`
	Value string `salt:"value"`
}

type job struct {
	// when is the five time fields, or one such as @daily.
	when       []string
	command    string
	identifier string
	// comment is nil when no comment line precedes the job.
	comment  *string
	disabled bool
}

func (j job) special() bool { return len(j.when) == 1 }

func parse(text string) (t table) {
	var (
		managed  bool
		next     job
		comments []string
	)
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		body, disabled := strings.CutPrefix(line, disabledMark)
		name, setting, assigns := strings.Cut(line, "=")
		switch when, command := cutSchedule(body); {
		case line == managedMark:
			managed = true
		case !managed:
			t.pre = append(t.pre, line)
		case strings.HasPrefix(strings.TrimLeft(body, " \t"), "#"):
			comment, identifier, _ := strings.Cut(strings.TrimLeft(body, "# \t"), identifierMark)
			comments, next.identifier = append(comments, strings.TrimRight(comment, " ")), cmp.Or(identifier, next.identifier)
		case assigns && !disabled && len(strings.Fields(name)) == 1:
			t.env = append(t.env, variable{strings.TrimSpace(name), setting})
		case command != "":
			if next.when, next.command, next.disabled = when, command, disabled; comments != nil {
				next.comment = new(strings.Join(comments, "\n"))
			}
			t.jobs, next, comments = append(t.jobs, next), job{}, nil
		case strings.TrimSpace(line) != "":
			t.unknown = append(t.unknown, line)
		}
	}
	for _, comment := range comments {
		t.unknown = append(t.unknown, "# "+comment)
	}
	return t
}

func cutSchedule(line string) (when []string, command string) {
	command = strings.TrimLeft(line, " \t")
	fields := 5
	if strings.HasPrefix(command, "@") {
		fields = 1
	}
	for range fields {
		end := strings.IndexAny(command, " \t")
		if end < 0 {
			return nil, ""
		}
		when, command = append(when, command[:end]), strings.TrimLeft(command[end:], " \t")
	}
	return when, command
}

func (t table) String() string {
	lines := append(slices.Clone(t.pre), managedMark)
	for _, v := range t.env {
		lines = append(lines, v.Name+"="+cmp.Or(v.Value, `""`))
	}
	for _, special := range []bool{false, true} {
		for _, j := range t.jobs {
			if j.special() == special {
				lines = append(lines, j.lines()...)
			}
		}
	}
	return strings.Join(append(lines, t.unknown...), "\n") + "\n"
}

func (j job) lines() (lines []string) {
	if j.comment != nil || j.identifier != "" {
		header := "#"
		if j.comment != nil && *j.comment != "" {
			header += " " + strings.ReplaceAll(*j.comment, "\n", "\n# ")
		}
		if j.identifier != "" {
			header += " " + identifierMark + j.identifier
		}
		lines = append(lines, header)
	}
	line := strings.Join(j.when, " ") + " " + j.command
	if j.disabled {
		line = disabledMark + line
	}
	return append(lines, line)
}

// is reports whether j is the job that other means: by identifier, or by command if j has none.
func (j job) is(other job) bool {
	if j.identifier != "" {
		return j.identifier == other.identifier
	}
	return j.command == other.command
}

// outcome is what an edit did, in the words that Salt's functions return.
type outcome string

const (
	added     outcome = "new"
	updated   outcome = "updated"
	removed   outcome = "removed"
	wasThere  outcome = "present"
	wasAbsent outcome = "absent"
)

func (t *table) setJob(wanted job) outcome {
	i := slices.IndexFunc(t.jobs, func(j job) bool { return j.is(wanted) })
	if i < 0 {
		wanted.when = resolve(wanted.when, nil)
		t.jobs = append(t.jobs, wanted)
		return added
	}
	current := t.jobs[i]
	wanted.when, wanted.comment = resolve(wanted.when, current.when), cmp.Or(wanted.comment, current.comment)
	if slices.Equal(wanted.lines(), current.lines()) {
		return wasThere
	}
	t.jobs = append(slices.Delete(t.jobs, i, i+1), wanted)
	return updated
}

// resolve draws a number for each "random" and "low:high", unless the job already has one that fits.
func resolve(wanted, current []string) []string {
	when := slices.Clone(wanted)
	for i, field := range wanted {
		lowText, highText, _ := strings.Cut(field, ":")
		low, badLow := strconv.Atoi(lowText)
		high, badHigh := strconv.Atoi(highText)
		if field == "random" && len(wanted) == 5 {
			low, high = [...]int{0, 0, 1, 1, 0}[i], [...]int{59, 23, 28, 12, 6}[i]
		} else if badLow != nil || badHigh != nil || low < 0 || high < 0 || max(low, high) > 59 {
			continue
		}
		low, high = min(low, high), max(low, high)
		when[i] = strconv.Itoa(low + rand.IntN(high-low+1))
		if len(current) == len(wanted) && current[i] != "*" {
			if n, err := strconv.Atoi(current[i]); field == "random" || err == nil && low <= n && n <= high {
				when[i] = current[i]
			}
		}
	}
	return when
}

// removeJob removes the first job that unwanted means. Its time fields, if it has any, must match where they are not empty.
func (t *table) removeJob(unwanted job) outcome {
	fits := func(have, want string) bool { return want == "" || want == "random" || want == have }
	i := slices.IndexFunc(t.jobs, func(j job) bool {
		return j.is(unwanted) && (unwanted.when == nil || slices.EqualFunc(j.when, unwanted.when, fits))
	})
	if i < 0 {
		return wasAbsent
	}
	t.jobs = slices.Delete(t.jobs, i, i+1)
	return removed
}

func (t *table) setVariable(wanted variable) outcome {
	if slices.Contains(t.env, wanted) || slices.Contains(t.env, variable{wanted.Name, cmp.Or(wanted.Value, `""`)}) {
		return wasThere
	}
	result := added
	if t.removeVariable(wanted.Name) == removed {
		result = updated
	}
	t.env = append(t.env, wanted)
	return result
}

func (t *table) removeVariable(name string) outcome {
	before := len(t.env)
	if t.env = slices.DeleteFunc(t.env, func(v variable) bool { return v.Name == name }); len(t.env) == before {
		return wasAbsent
	}
	return removed
}
