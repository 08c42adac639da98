package run

import (
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Finish is Output for a tool that must not be interrupted, such as a package
// manager. Once started it runs to its end even if ctx ends or this process
// exits, which is how a minion upgrades itself: its output goes to files in
// memory, because a pipe without a reader would kill it.
func (c Cmd) Finish(ctx context.Context) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	child, err := c.prepare(context.WithoutCancel(ctx))
	if err != nil {
		return Result{}, err
	}
	var streams [2]*os.File
	for i := range streams {
		fd, err := unix.MemfdCreate("output", unix.MFD_CLOEXEC)
		if err != nil {
			return Result{}, err
		}
		streams[i] = os.NewFile(uintptr(fd), "output")
		defer func() { _ = streams[i].Close() }()
	}
	child.Stdout, child.Stderr = streams[0], streams[1]
	if err := child.Run(); child.ProcessState == nil {
		return Result{}, err
	}
	stdout, outErr := io.ReadAll(io.NewSectionReader(streams[0], 0, int64(c.maxOutput())))
	stderr, errErr := io.ReadAll(io.NewSectionReader(streams[1], 0, int64(c.maxOutput())))
	result := Result{PID: child.Process.Pid, Code: exitCode(child), Stdout: string(stdout), Stderr: string(stderr)}
	if result.Code != 0 {
		return result, &ExitError{Program: c.Argv[0], Result: result}
	}
	return result, errors.Join(outErr, errErr)
}
