// Package harness runs the real binaries for tests and benchmarks, on loopback and below a private directory.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Root returns the top of the repository.
var Root = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(module))), err
})

// build makes the commands with the race detector if this test has it.
var build = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("BRINE_BIN"); dir != "" {
		return filepath.Abs(dir)
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	goal, dir := "build", "bin"
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		goal, dir = "build-race", "bin/race"
	}
	if output, err := exec.Command("make", "-C", root, goal).CombinedOutput(); err != nil {
		return "", fmt.Errorf("make %s: %w\n%s", goal, err, output)
	}
	return filepath.Join(root, dir), nil
})

// Bin returns the directory of Brine's commands: the one that BRINE_BIN names, or else a fresh build.
func Bin(t testing.TB) string {
	t.Helper()
	dir, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Peer returns the directory of Python Salt's commands, or skips the test.
func Peer(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("SALT_PEER")
	if dir == "" {
		t.Skip(NoPeer)
	}
	return dir
}

// NoPeer is why a test against Python Salt is skipped.
const NoPeer = "SALT_PEER does not name a directory of Python Salt's commands"

// RaceOptions is the environment entry that makes a race fatal, and a clean exit quick.
const RaceOptions = "GORACE=halt_on_error=1 atexit_sleep_ms=0"
