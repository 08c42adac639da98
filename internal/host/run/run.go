// Package run starts every child process. A child leads a process group of its
// own, which is killed when the context ends or the timeout passes.
package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// DefaultMaxOutput is how much of each output stream is kept unless a Cmd says otherwise.
const DefaultMaxOutput = 64 << 20

// ErrTimeout is the error of a command that outlived its Timeout.
var ErrTimeout = errors.New("timed out")

// Cmd describes a child process.
type Cmd struct {
	// Argv is the program and its arguments. No shell reads them.
	Argv []string
	Dir  string
	// Env holds NAME=value entries that override the inherited environment.
	Env []string
	// CleanEnv makes Env the whole environment.
	CleanEnv bool
	// KeepLocale leaves out the LC_ALL=C that makes a tool's output parsable.
	KeepLocale bool
	Stdin      string
	// As is who the child runs as; nil means this process's user.
	As *Identity
	// Umask replaces the inherited one, when set.
	Umask *uint32
	// Timeout of zero means none.
	Timeout time.Duration
	// MergeStderr sends standard error to Stdout, in the order written.
	MergeStderr bool
	// Discard sends all output to /dev/null.
	Discard bool
	// MaxOutput bounds each stream; zero means DefaultMaxOutput.
	MaxOutput int
	// AfterExit is called when a child left running by Start has ended.
	AfterExit func()
}

// Identity is a user and its groups.
type Identity struct {
	UID, GID int
	Groups   []int
}

// Result is what a child left behind.
type Result struct {
	PID int
	// Code is the exit status, or minus the signal that ended the child.
	Code           int
	Stdout, Stderr string
	// Truncated is set when output past MaxOutput was dropped.
	Truncated bool
}

// Complaint is what a failed tool said: its standard error, or else its output.
func (r Result) Complaint() string {
	return cmp.Or(strings.TrimSpace(r.Stderr), strings.TrimSpace(r.Stdout))
}

// ExitError is a tool that ran and reported failure.
type ExitError struct {
	Program string
	Result  Result
}

func (e *ExitError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s failed with status %d: %s", e.Program, e.Result.Code, e.Result.Complaint()), ": ")
}

// Plain reduces an *ExitError to what the tool said. Any other error stays as it is.
func Plain(err error) error {
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return errors.New(exit.Result.Complaint())
	}
	return err
}

// Output runs a tool and returns its standard output. See Cmd.Output.
func Output(ctx context.Context, argv ...string) (string, error) {
	return Cmd{Argv: argv}.Output(ctx)
}

// Output runs the command and returns its standard output. A non-zero status
// is an *ExitError, and truncated output an error too.
func (c Cmd) Output(ctx context.Context) (string, error) {
	result, err := c.Run(ctx)
	switch {
	case err != nil:
		return "", err
	case result.Code != 0:
		return result.Stdout, &ExitError{Program: c.Argv[0], Result: result}
	case result.Truncated:
		return "", fmt.Errorf("%s wrote more than %d bytes", c.Argv[0], c.maxOutput())
	}
	return result.Stdout, nil
}

// Run runs the command to its end. A non-zero status is not an error. After
// ErrTimeout or the context's error, the Result holds the output so far.
func (c Cmd) Run(ctx context.Context) (Result, error) {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout, ErrTimeout)
		defer cancel()
	}
	child, err := c.prepare(ctx)
	if err != nil {
		return Result{}, err
	}
	stdout, stderr, err := c.startCapturing(child)
	if err != nil {
		return Result{}, err
	}
	release := adopt(ctx, child.Process.Pid)
	err = child.Wait()
	release()
	if child.ProcessState == nil {
		return Result{}, err
	}
	result := Result{PID: child.Process.Pid, Code: exitCode(child)}
	killed := ctx.Err() != nil && result.Code == -int(syscall.SIGKILL)
	grace, cancel := context.WithTimeout(ctx, linger)
	defer cancel()
	var cutOut, cutErr bool
	result.Stdout, cutOut = stdout.collect(grace)
	result.Stderr, cutErr = stderr.collect(grace)
	result.Truncated = cutOut || cutErr
	if killed {
		return result, fmt.Errorf("%s: %w", c.Argv[0], context.Cause(ctx))
	}
	return result, nil
}

// Start leaves the command running in the background, without output, and
// returns its PID. Only Timeout ends it.
func (c Cmd) Start() (int, error) {
	ctx, cancel := context.WithCancel(context.Background())
	child, err := c.prepare(ctx)
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		cancel()
		return 0, err
	}
	if c.Timeout > 0 {
		time.AfterFunc(c.Timeout, cancel)
	}
	go func() {
		defer cancel()
		_ = child.Wait() // only reaps: nobody is left to tell
		if c.AfterExit != nil {
			c.AfterExit()
		}
	}()
	return child.Process.Pid, nil
}

func (c Cmd) maxOutput() int { return cmp.Or(c.MaxOutput, DefaultMaxOutput) }

func exitCode(child *exec.Cmd) int {
	if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return -int(status.Signal())
	}
	return child.ProcessState.ExitCode()
}
