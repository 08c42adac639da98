package run

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// linger is how long output is awaited from what a finished child left running.
const linger = 2 * time.Second

// capture reads one pipe until its last writer closes it. It outlives the
// command when a daemon inherited the pipe, which would die of SIGPIPE otherwise.
type capture struct {
	writeEnd *os.File
	drained  chan struct{}

	mu        sync.Mutex
	room      int
	kept      []byte
	truncated bool
}

func newCapture(limit int) (*capture, error) {
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &capture{writeEnd: writeEnd, drained: make(chan struct{}), room: limit}
	go func() {
		defer close(c.drained)
		defer readEnd.Close()
		_, _ = io.Copy(c, readEnd) // a pipe only ends
	}()
	return c, nil
}

func (c *capture) Write(chunk []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := min(len(chunk), c.room)
	c.kept = append(c.kept, chunk[:n]...)
	c.room -= n
	c.truncated = c.truncated || n < len(chunk)
	return len(chunk), nil
}

// collect returns the output once the pipe or grace has ended. Later output is dropped.
func (c *capture) collect(grace context.Context) (text string, truncated bool) {
	if c == nil {
		return "", false
	}
	select {
	case <-c.drained:
	case <-grace.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	text, c.kept, c.room = string(c.kept), nil, 0
	return text, c.truncated
}

func (c Cmd) startCapturing(child *exec.Cmd) (stdout, stderr *capture, err error) {
	if c.Discard {
		return nil, nil, child.Start()
	}
	if stdout, err = newCapture(c.maxOutput()); err != nil {
		return nil, nil, err
	}
	defer stdout.writeEnd.Close()
	child.Stdout, child.Stderr = stdout.writeEnd, stdout.writeEnd
	if !c.MergeStderr {
		if stderr, err = newCapture(c.maxOutput()); err != nil {
			return nil, nil, err
		}
		defer stderr.writeEnd.Close()
		child.Stderr = stderr.writeEnd
	}
	return stdout, stderr, child.Start()
}

// Lines runs a long-lived command and passes on each line of its output, until
// it exits or ctx ends. MaxOutput bounds one line.
func (c Cmd) Lines(ctx context.Context, each func(line string)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	child, err := c.prepare(ctx)
	if err != nil {
		return err
	}
	stderr := &capture{room: 4096}
	child.Stderr = stderr
	stdout, err := child.StdoutPipe()
	if err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, c.maxOutput())
	for lines.Scan() {
		each(lines.Text())
	}
	if lines.Err() != nil {
		cancel()
		return errors.Join(fmt.Errorf("reading from %s: %w", c.Argv[0], lines.Err()), child.Wait())
	}
	if err = child.Wait(); ctx.Err() != nil {
		return ctx.Err()
	}
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return &ExitError{Program: c.Argv[0], Result: Result{Code: exitCode(child), Stderr: string(stderr.kept)}}
	}
	return err
}
