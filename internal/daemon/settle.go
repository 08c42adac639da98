package daemon

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// settleAfter is how long after Ready start-up is taken to be over.
const settleAfter = 900 * time.Millisecond

// quietPeriod is how long a daemon must have had no work to count as idle again.
const quietPeriod = 3 * time.Second

// settle lets go of what only start-up needed: its garbage, and its pages of the
// program, which the kernel maps in large runs around each one that is touched.
// A page that is needed again comes back from the page cache. It is best effort.
func settle() {
	debug.FreeOSMemory()
	program, err := os.Executable()
	if err != nil {
		return
	}
	smaps, _ := os.ReadFile("/proc/self/smaps")
	for _, span := range cleanSpans(string(smaps), program) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, span.start, span.end-span.start, unix.MADV_DONTNEED)
	}
}

// collected notices work that leaves much memory behind: it makes one collection follow another.
func (c *Control) collected(gap time.Duration) {
	if gap < time.Second {
		c.Worked()
	}
}

type span struct{ start, end uintptr }

// cleanSpans returns the read-only mappings of a file that hold no private copy of a page, such as relocation leaves.
func cleanSpans(smaps, file string) (spans []span) {
	var current span
	for line := range strings.Lines(smaps) {
		fields := strings.Fields(line)
		switch {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			current = span{}
			if !strings.Contains(fields[1], "w") && strings.HasSuffix(line, " "+file+"\n") {
				_, _ = fmt.Sscanf(fields[0], "%x-%x", &current.start, &current.end)
			}
		case fields[0] == "Anonymous:" && fields[1] == "0" && current.end > current.start:
			spans = append(spans, current)
		}
	}
	return spans
}
