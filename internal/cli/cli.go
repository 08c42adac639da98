// Package cli holds what all commands share: dispatch, common flags, output and exit codes.
package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"brine/internal/heap"
)

// Salt's exit codes.
const (
	ExitFailure  = 1
	ExitNoReturn = 2
	ExitBadInput = 42
	ExitUsage    = 64
)

// Exit is an error that ends a command with a code. Its message, if it has
// one, goes to standard error as it is. Any other error gives ExitFailure.
type Exit struct {
	Code    int
	Message string
}

func (e Exit) Error() string { return e.Message }

// ExitWith returns nil for code zero, and otherwise a silent Exit.
func ExitWith(code int) error {
	if code == 0 {
		return nil
	}
	return Exit{Code: code}
}

type usageError struct{ error }

// Usagef returns the error of a wrong command line, which shows the usage and gives ExitUsage.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Program is one of the commands in a binary.
type Program struct {
	Name string
	New  func() *cobra.Command
}

// Main runs the program that the binary was called as, or else the first, and exits.
func Main(programs ...Program) {
	heap.Pace()
	called := slices.IndexFunc(programs, func(p Program) bool { return p.Name == filepath.Base(os.Args[0]) })
	os.Exit(Run(programs[max(called, 0)].New(), os.Args[1:]))
}

// Run executes a command, reports its error and returns its exit code.
func Run(cmd *cobra.Command, args []string) int {
	cmd.SetArgs(args)
	cmd.SilenceErrors, cmd.SilenceUsage, cmd.CompletionOptions.DisableDefaultCmd = true, true, true
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	allowOtherSpellings(cmd.Flags())
	// Only this exact form asks for a script, so a minion may still be named "completion".
	if len(args) == 2 && args[0] == "completion" && slices.Contains([]string{"bash", "zsh", "fish"}, args[1]) {
		cmd.CompletionOptions.DisableDefaultCmd = false
	}
	err := cmd.Execute()
	if err == nil {
		return 0
	}
	exit, isExit := errors.AsType[Exit](err)
	if _, misused := errors.AsType[usageError](err); misused {
		exit = Exit{ExitUsage, fmt.Sprintf("Usage: %s\n\n%s: error: %s", cmd.Use, cmd.Name(), err)}
	} else if !isExit {
		exit = Exit{ExitFailure, fmt.Sprintf("%s: error: %s", cmd.Name(), err)}
	}
	if exit.Message != "" {
		cmd.PrintErrln(strings.TrimSuffix(exit.Message, "\n"))
	}
	if exit.Code != 0 && uint8(exit.Code) == 0 {
		return ExitFailure // the system keeps one byte, which would read as success
	}
	return exit.Code
}
