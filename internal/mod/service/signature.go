package service

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// processMatches reports whether the command line of another process matches sig.
func processMatches(sig string) (bool, error) {
	wanted, err := regexp.Compile(sig)
	if err != nil {
		return false, fmt.Errorf("sig: %w", err)
	}
	files, err := filepath.Glob("/proc/[0-9]*/cmdline")
	own := "/proc/" + strconv.Itoa(os.Getpid()) + "/cmdline"
	for _, file := range files {
		words, _ := os.ReadFile(file) // a process may end at any moment
		if file != own && len(words) > 0 && wanted.MatchString(strings.TrimSpace(strings.ReplaceAll(string(words), "\x00", " "))) {
			return true, nil
		}
	}
	return false, err
}
