package service

import (
	"fmt"
	"os"
	"regexp"
	"slices"

	"brine/internal/host/procfs"
)

// processMatches reports whether the command line of another process matches sig.
func processMatches(sig string) (bool, error) {
	wanted, err := regexp.Compile(sig)
	if err != nil {
		return false, fmt.Errorf("sig: %w", err)
	}
	all, err := procfs.Processes()
	return slices.ContainsFunc(all, func(p procfs.Process) bool { return int(p) != os.Getpid() && wanted.MatchString(p.Title()) }), err
}
