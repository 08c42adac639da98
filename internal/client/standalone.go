package client

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
)

// child is a process that serves one request on its standard input and output.
type child struct {
	io.Reader
	io.Writer
	close func() error
}

func (c child) Close() error { return c.close() }

func spawn(argv []string) (io.ReadWriteCloser, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%w, and %w", ErrMasterDown, err)
	}
	return child{stdout, stdin, sync.OnceValue(func() error {
		return errors.Join(stdin.Close(), stdout.Close(), cmd.Wait())
	})}, nil
}
