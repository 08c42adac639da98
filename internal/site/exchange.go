package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/host/run"
)

const (
	// quickTimeout bounds what the minion waits for unasked: a description, grains, a beacon's poll.
	quickTimeout  = 30 * time.Second
	largestAnswer = 16 << 20
	longestReason = 4096
)

// exchange runs a program on a request, and fills answer from what it prints.
func (s *Store) exchange(ctx context.Context, p program, timeout time.Duration, request, answer any, args ...string) error {
	ran, err := run.Cmd{
		Argv: append([]string{s.path(p)}, args...), Dir: "/", KeepLocale: true, Timeout: timeout, MaxOutput: largestAnswer,
		Stdin: codec.DumpJSON(bind.From(request), codec.JSONOptions{}) + "\n",
	}.Run(ctx)
	switch {
	case errors.Is(err, run.ErrTimeout):
		return fmt.Errorf("%s did not answer within %v", p, timeout)
	case err != nil:
		return fmt.Errorf("%s cannot be run: %w", p, err)
	case ran.Code != 0:
		reason := cmp.Or(strings.TrimSpace(ran.Stderr), "it gave no reason on standard error")
		return fmt.Errorf("%s exited with %d: %s", p, ran.Code, strings.ToValidUTF8(reason[max(0, len(reason)-longestReason):], ""))
	case len(ran.Stdout) >= largestAnswer:
		return fmt.Errorf("%s printed more than %d MiB", p, largestAnswer>>20)
	case strings.TrimSpace(ran.Stdout) == "":
		return nil
	}
	printed, err := codec.LoadJSON(ran.Stdout)
	if err != nil {
		return fmt.Errorf("%s did not print JSON: %w", p, err)
	}
	if err := bind.Strict(printed, answer); err != nil {
		return fmt.Errorf("%s printed the wrong JSON: %w", p, err)
	}
	return nil
}
