package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/render"
	"brine/internal/value"
)

// outcome is what cmd.run_all returns.
type outcome struct {
	PID int `salt:"pid"`
	// Retcode is nil for a command left in the background.
	Retcode    *int   `salt:"retcode"`
	Stdout     string `salt:"stdout"`
	Stderr     string `salt:"stderr"`
	CacheError bool   `salt:"cache_error,omitempty"`

	timedOut bool
}

func (o outcome) failed() bool { return o.Retcode != nil && *o.Retcode != 0 }

func (o outcome) status() any {
	if o.Retcode == nil {
		return nil
	}
	return *o.Retcode
}

// result gives the job the command's exit status. As in Salt, one that timed out has none.
func (opts options) result(o outcome, returned any) fn.Result {
	if o.failed() && !opts.IgnoreRetcode && !o.timedOut {
		return fn.Result{Value: returned, Retcode: *o.Retcode}
	}
	return fn.Result{Value: returned}
}

// runLine runs a command as a user wrote it.
func (m *Module) runLine(ctx context.Context, call fn.Call, command line, opts options) (outcome, error) {
	if opts.Template != "" {
		for _, text := range []*string{&command.text, &opts.Cwd} {
			request := render.Request{Text: *text, Name: "<command>", Saltenv: opts.saltenv(call)}
			var err error
			if *text, err = m.renderer.Text(ctx, call, opts.Template, request); err != nil {
				return outcome{}, fmt.Errorf("Failed to execute cmd with error: %w", err)
			}
		}
	}
	if err := m.permit(call, command.text); err != nil {
		return outcome{}, err
	}
	useShell := isJob(call) || m.policy.AlwaysShell
	if opts.PythonShell != nil {
		useShell = *opts.PythonShell
	}
	switch {
	case command.words != nil && opts.Template == "":
		return opts.execute(ctx, run.Cmd{Argv: command.words}, value.ListFrom(command.words))
	case useShell:
		return opts.execute(ctx, run.Cmd{Argv: []string{opts.shell(), "-c", command.text}}, command.text)
	}
	words, err := run.Split(command.text)
	if err != nil {
		return outcome{}, err
	}
	return opts.execute(ctx, run.Cmd{Argv: words}, value.ListFrom(words))
}

// isJob tells a call that an operator made from one made by a template or a state.
func isJob(call fn.Call) bool { return !call.Unmasked }

func (m *Module) permit(call fn.Call, command string) error {
	if !isJob(call) {
		return nil
	}
	return m.policy.check(command)
}

func (opts options) shell() string { return cmp.Or(opts.Shell, os.Getenv("SHELL"), "/bin/sh") }

func (opts options) saltenv(call fn.Call) string {
	return cmp.Or(opts.Saltenv, call.Saltenv, call.Opts.Text("saltenv"), "base")
}

// execute runs child under the options. Messages call the command shown.
func (opts options) execute(ctx context.Context, child run.Cmd, shown any) (outcome, error) {
	if err := opts.configure(ctx, &child); err != nil {
		return outcome{}, err
	}
	var (
		result run.Result
		err    error
	)
	if opts.Background {
		result.PID, err = child.Start()
	} else {
		result, err = child.Run(ctx)
	}
	o := outcome{PID: result.PID}
	switch {
	case errors.Is(err, run.ErrTimeout):
		o.Retcode, o.timedOut = new(1), true
		o.Stdout = fmt.Sprintf("%s : Timed out after %s seconds", value.Str(shown), opts.Timeout.written)
	case err != nil:
		return o, fmt.Errorf("Unable to run command '%s', reason: %w", value.Str(shown), err)
	case !opts.Background:
		o.Stdout, o.Stderr = opts.decode(result.Stdout), opts.decode(result.Stderr)
		if result.Truncated {
			o.Stdout += fmt.Sprintf("\n[output past %d MiB was dropped]", run.DefaultMaxOutput>>20)
		}
		if opts.countsAsSuccess(result) {
			result.Code = 0
		}
		o.Retcode = &result.Code
	}
	if opts.HideOutput {
		o.Stdout, o.Stderr = "", ""
	}
	return o, nil
}

func (opts options) configure(ctx context.Context, child *run.Cmd) error {
	if opts.Shell != "" && (!strings.Contains(opts.Shell, "/") || run.Which(opts.Shell) == "") {
		return fmt.Errorf("The shell %s is not available", opts.Shell)
	}
	for _, code := range opts.SuccessRetcodes {
		if _, err := strconv.Atoi(code); err != nil {
			return fn.Invalidf("success_retcodes must be a list of integers")
		}
	}
	home, err := opts.impersonate(ctx, child)
	if err != nil {
		return err
	}
	if child.Dir = opts.Cwd; child.Dir == "" {
		if child.Dir = home; !canEnter(home) {
			child.Dir = "/"
		}
	} else if !filepath.IsAbs(opts.Cwd) || !isDir(opts.Cwd) {
		return fmt.Errorf("Specified cwd '%s' either not absolute or does not exist", opts.Cwd)
	}
	opts.setEnvironment(child)
	if child.Stdin = opts.Stdin; !opts.StdinRawNewlines {
		child.Stdin = strings.ReplaceAll(opts.Stdin, `\n`, "\n")
	}
	child.Umask, child.Timeout = (*uint32)(opts.Umask), opts.Timeout.limit
	child.MergeStderr = opts.RedirectStderr != nil && *opts.RedirectStderr
	return nil
}

func (opts options) setEnvironment(child *run.Cmd) {
	child.CleanEnv, child.KeepLocale = opts.CleanEnv, true
	if opts.ResetSystemLocale {
		// First, so that the profile of a runas user wins, as in Salt.
		child.Env = slices.Insert(child.Env, 0, "LC_CTYPE=C", "LC_NUMERIC=C", "LC_TIME=C", "LC_COLLATE=C", "LC_MONETARY=C", "LC_MESSAGES=C",
			"LC_PAPER=C", "LC_NAME=C", "LC_ADDRESS=C", "LC_TELEPHONE=C", "LC_MEASUREMENT=C", "LC_IDENTIFICATION=C", "LANGUAGE=C")
	}
	child.Env = append(child.Env, opts.Env.entries...)
	if opts.PrependPath != "" {
		child.Env = append(child.Env, "PATH="+opts.PrependPath+":"+cmp.Or(child.Getenv("PATH"), run.SystemPath))
	}
}

func (opts options) countsAsSuccess(result run.Result) bool {
	holds := func(output string, texts []string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(output, text) })
	}
	return slices.Contains(opts.SuccessRetcodes, strconv.Itoa(result.Code)) ||
		holds(result.Stdout, opts.SuccessStdout) || holds(result.Stderr, opts.SuccessStderr)
}

func (opts options) decode(output string) string {
	if output = opts.OutputEncoding.DecodeLoosely(output); !utf8.ValidString(output) {
		output = string([]rune(output)) // each bad byte becomes U+FFFD
	}
	if opts.Rstrip {
		return strings.TrimRightFunc(output, unicode.IsSpace)
	}
	return output
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// canEnter looks through the directory, which needs the permission to search it.
func canEnter(path string) bool { return filepath.IsAbs(path) && isDir(path+"/.") }
