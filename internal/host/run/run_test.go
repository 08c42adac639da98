package run

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func shell(script string) Cmd { return Cmd{Argv: []string{"sh", "-c", script}} }

func TestRunKeepsStreamsAndStatus(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", "/run/notify")
	cmd := shell(`cat; umask; echo "$LC_ALL$NOTIFY_SOCKET" >&2; exit 3`)
	cmd.Stdin, cmd.Umask = "in\n", new(uint32(0o27))
	got, err := cmd.Run(t.Context())
	if err != nil || got.Code != 3 || got.Stdout != "in\n0027\n" || got.Stderr != "C\n" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTimeoutKillsGrandchildren(t *testing.T) {
	cmd := shell("sleep 600 & wait")
	cmd.Timeout = 50 * time.Millisecond
	if got, err := cmd.Run(t.Context()); !errors.Is(err, ErrTimeout) || got.Code != -9 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOutputIsBounded(t *testing.T) {
	cmd := shell("head -c 100000 /dev/zero")
	cmd.MaxOutput = 10
	if got, err := cmd.Run(t.Context()); err != nil || len(got.Stdout) != 10 || !got.Truncated {
		t.Errorf("got %d bytes, %v", len(got.Stdout), err)
	}
}

func TestFinishOutlivesItsContext(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if _, err := Output(t.Context(), "mkfifo", pipe); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		writer, _ := os.OpenFile(pipe, os.O_WRONLY, 0) // returns once the child runs
		cancel()
		_, _ = writer.WriteString("done")
		_ = writer.Close()
	}()
	if got, err := (Cmd{Argv: []string{"cat", pipe}}).Finish(ctx); err != nil || got.Stdout != "done" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOperands(t *testing.T) {
	for name, valid := range map[string]bool{"nginx": true, "a-b": true, "": false, "-f": false, "a\nb": false} {
		if err := Operands("name", name); (err == nil) != valid {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestSplitIsPythonsShlex(t *testing.T) {
	for line, want := range map[string][]string{
		` a  'b c' "d\"e\n" f\ g '' #h`: {"a", "b c", `d"e\n`, "f g", "", "#h"}, `a"b"'c\'`: {`abc\`}, `"open`: nil, `end\`: nil,
	} {
		if got, err := Split(line); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
}

func TestSplitUndoesQuote(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOf(rapid.String()).Draw(t, "words")
		var quoted []string
		for _, word := range words {
			quoted = append(quoted, Quote(word))
		}
		if got, err := Split(strings.Join(quoted, " ")); err != nil || !slices.Equal(got, words) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
