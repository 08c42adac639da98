package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// starterVariable marks the background copy of a daemon. Its descriptor 3 is a
// pipe to the command that started it.
const starterVariable = "BRINE_DETACHED"

// detach starts this program again in a session of its own. Until that copy is
// ready it shares our standard error, so that a failure to start is seen.
func detach(name string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	ready, starter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = ready.Close() }()
	child := &exec.Cmd{
		Path: program, Args: os.Args, Env: append(os.Environ(), starterVariable+"=1"),
		Stderr: os.Stderr, ExtraFiles: []*os.File{starter}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := errors.Join(child.Start(), starter.Close()); err != nil {
		return err
	}
	if word, _ := io.ReadAll(ready); len(word) > 0 {
		return nil
	}
	if err := child.Wait(); err != nil {
		return fmt.Errorf("%s did not start: %w", name, err)
	}
	return nil
}

func inheritedStarter() *os.File {
	if os.Getenv(starterVariable) == "" || os.Unsetenv(starterVariable) != nil {
		return nil
	}
	syscall.CloseOnExec(3)
	return os.NewFile(3, "starter")
}

// releaseStarter lets go of the terminal and tells the waiting command that all is well.
func releaseStarter(starter *os.File) {
	_ = syscall.Dup3(int(os.Stdout.Fd()), int(os.Stderr.Fd()), 0) // standard output is /dev/null
	_, _ = starter.WriteString("ready")
	_ = starter.Close()
}

// Environment returns what a daemon that replaces itself should pass on. Call it before Run.
func Environment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, starterVariable+"=") })
}
