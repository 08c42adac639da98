package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/mod/file"
	"brine/internal/pattern"
	"brine/internal/value"
)

// options are the arguments that every way of running a command takes.
type options struct {
	Cwd               string           `salt:"cwd" doc:"The working directory. By default, the user's home."`
	Stdin             string           `salt:"stdin" doc:"Text for standard input, in which \\n is a newline."`
	Runas             string           `salt:"runas" doc:"The user to run as, with that user's login environment."`
	Group             string           `salt:"group" doc:"The group to run as."`
	Shell             string           `salt:"shell" doc:"The shell's path. By default, $SHELL or /bin/sh."`
	PythonShell       *bool            `salt:"python_shell" doc:"Let the shell read the command. True in jobs and cmd states, False elsewhere."`
	Env               environment      `salt:"env" doc:"Variables to set: a mapping, or a list of mappings."`
	CleanEnv          bool             `salt:"clean_env" default:"False" doc:"Inherit no variables."`
	Template          string           `salt:"template" doc:"Render the command and cwd, or the script, with this engine."`
	Rstrip            bool             `salt:"rstrip" default:"True"`
	Umask             *umask           `salt:"umask" doc:"In octal."`
	OutputEncoding    file.Encoding    `salt:"output_encoding"`
	OutputLoglevel    string           `salt:"output_loglevel" default:"debug" doc:"Has no effect: commands and their output are never logged."`
	HideOutput        bool             `salt:"hide_output" default:"False"`
	Timeout           timeout          `salt:"timeout" doc:"Seconds after which the command and its children are killed."`
	ResetSystemLocale bool             `salt:"reset_system_locale" default:"True"`
	IgnoreRetcode     bool             `salt:"ignore_retcode" default:"False" doc:"Do not fail the job on a non-zero status."`
	Saltenv           string           `salt:"saltenv"`
	UseVT             bool             `salt:"use_vt" default:"False" doc:"Has no effect: output is returned when the command ends."`
	RedirectStderr    *bool            `salt:"redirect_stderr" doc:"Merge standard error into standard output."`
	Background        bool             `salt:"bg" default:"False" doc:"Do not wait for the command."`
	PrependPath       string           `salt:"prepend_path"`
	SuccessRetcodes   bind.Names       `salt:"success_retcodes" doc:"Statuses that count as 0."`
	SuccessStdout     bind.Names       `salt:"success_stdout" doc:"Texts whose presence in standard output makes the status 0."`
	SuccessStderr     bind.Names       `salt:"success_stderr"`
	StdinRawNewlines  bool             `salt:"stdin_raw_newlines" default:"False"`
	Root              bind.Unsupported `salt:"root"`
}

// Policy is the minion's say in which commands run, and how.
type Policy struct {
	// Allowed, unless empty, and Denied are globs over the command lines of jobs.
	Allowed, Denied []string
	// AlwaysShell makes python_shell default to True everywhere.
	AlwaysShell bool
}

func (p Policy) check(command string) error {
	matches := func(glob string) bool { return pattern.MatchGlob(glob, command) }
	if slices.ContainsFunc(p.Denied, matches) || len(p.Allowed) > 0 && !slices.ContainsFunc(p.Allowed, matches) {
		return fmt.Errorf(`The shell command "%s" is not permitted`, command)
	}
	return nil
}

// line is a command: text, or words that need no splitting.
type line struct {
	text  string
	words []string
}

func (l *line) UnmarshalValue(v any) error {
	if list, ok := v.(*value.List); ok {
		l.words = list.Strings()
		l.text = strings.Join(l.words, " ")
	} else {
		l.text = value.Str(v)
	}
	return nil
}

// environment holds NAME=value entries.
type environment struct {
	entries []string
	// malformed is a value of any other shape, which functions ignore and states refuse.
	malformed bool
}

func (e *environment) UnmarshalValue(v any) error {
	switch t := v.(type) {
	case *value.Dict:
		for name, setting := range t.Named() {
			if strings.Contains(name, "=") {
				return errors.New("illegal environment variable name: write NAME: value, not NAME=value")
			}
			if setting == nil {
				setting = ""
			}
			e.entries = append(e.entries, name+"="+value.Str(setting))
		}
	case *value.List:
		for _, item := range t.Items() {
			if _, ok := item.(*value.Dict); !ok {
				item = value.DictOf(value.Str(item), nil)
			}
			if err := e.UnmarshalValue(item); err != nil {
				return err
			}
		}
	default:
		e.malformed = true
	}
	return nil
}

// umask reads the digits of a number as octal, since YAML has made 22 of 022.
type umask uint32

func (u *umask) UnmarshalValue(v any) error {
	mask, err := strconv.ParseUint(strings.TrimPrefix(value.Str(v), "0o"), 8, 9)
	if err != nil {
		return fmt.Errorf("Invalid umask: '%s'", value.Str(v))
	}
	*u = umask(mask)
	return nil
}

// timeout keeps the number as it was written, for the message.
type timeout struct {
	limit   time.Duration
	written string
}

func (t *timeout) UnmarshalValue(v any) (err error) {
	if t.written = value.Str(v); t.written == "" {
		return nil
	}
	t.limit, err = bind.Duration(v)
	return err
}
