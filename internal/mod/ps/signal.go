package ps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"brine/internal/fn"
	"brine/internal/host/procfs"
	"brine/internal/host/user"
	"brine/internal/pattern"
	"brine/internal/value"
)

// owner is any value, so that only None means everybody: a name that a template left empty must match nobody.
type owner struct {
	User any `salt:"user" doc:"Only this user's."`
}

type pgrepArgs struct {
	Pattern string `salt:"pattern,required"`
	owner
	Full    bool `salt:"full" doc:"Match the whole command line."`
	IsRegex bool `salt:"pattern_is_regex"`
}

// each visits a process as soon as it has matched, which leaves its id no time to pass to another.
func (a pgrepArgs) each(ctx context.Context, visit func(procfs.Process)) error {
	if !a.IsRegex {
		a.Pattern = pattern.Escape(a.Pattern)
	}
	re, err := pattern.Compile(a.Pattern, 0)
	if err != nil {
		return err
	}
	all, err := procfs.Processes()
	for _, process := range all {
		text := process.Name()
		if a.Full {
			text = strings.Join(process.Argv(), " ")
		}
		match, err := re.Search(text)
		if err != nil {
			return err
		}
		if match != nil && (a.User == nil || value.Str(a.User) == user.Name(ctx, process.UID())) {
			visit(process)
		}
	}
	return err
}

func pgrep(ctx context.Context, _ fn.Call, a pgrepArgs) (any, error) {
	var found []procfs.Process
	err := a.each(ctx, func(process procfs.Process) { found = append(found, process) })
	if len(found) == 0 {
		return nil, err
	}
	return found, err
}

type pkillArgs struct {
	Pattern any `salt:"pattern,required" doc:"Text. Quote a number."`
	owner
	Signal int32 `salt:"signal" default:"15"`
	Full   bool  `salt:"full" doc:"Match the whole command line."`
}

func pkill(ctx context.Context, call fn.Call, a pkillArgs) (any, error) {
	text, ok := a.Pattern.(string)
	if !ok { // a pid given by mistake, or 1.10 read as 1.1, would match strangers
		return nil, fn.Invalidf("pattern must be text, not %s", value.TypeName(a.Pattern))
	}
	if text == "" {
		return nil, fn.Invalidf("an empty pattern would match every process")
	}
	var killed []int
	var failures error
	err := pgrepArgs{Pattern: text, owner: a.owner, Full: a.Full}.each(ctx, func(process procfs.Process) {
		if a.Full && int(process) == os.Getpid() { // salt-call's own command line holds the pattern
			return
		}
		sent, err := killPID(ctx, call, killArgs{PID: int32(process), Signal: a.Signal})
		if failures = errors.Join(failures, err); sent {
			killed = append(killed, int(process))
		}
	})
	if err = errors.Join(err, failures); len(killed) == 0 {
		return nil, err
	}
	return value.DictOf("killed", value.ListFrom(killed)), err
}

type killArgs struct {
	PID    int32 `salt:"pid,required"`
	Signal int32 `salt:"signal" default:"15"`
}

func killPID(_ context.Context, _ fn.Call, a killArgs) (bool, error) {
	if a.PID <= 0 { // these would name whole groups of processes
		return false, fn.Invalidf("pid must be a positive integer (got %d)", a.PID)
	}
	switch err := unix.Kill(int(a.PID), unix.Signal(a.Signal)); {
	case errors.Is(err, unix.ESRCH):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("signalling %d: %w", a.PID, err)
	}
	return true, nil
}
