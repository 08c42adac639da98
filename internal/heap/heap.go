// Package heap paces the garbage collector. Go's own rule, to collect whenever the heap has doubled,
// runs without pause in a small, busy program, and wastes memory in a master with a large fleet.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// headroom is the garbage that a busy program may make between collections, however little it keeps.
	headroom = 32 << 20
	// smallest is the heap below which Go does not collect, at 100 percent.
	smallest = 4 << 20
	// busyGap is the time between collections, at 100 percent, below which a program is busy.
	busyGap = 50 * time.Millisecond
	// crowd is the number of goroutines that means a large fleet.
	crowd = 5000
)

// Pace sets the collector's pace after each collection, unless GOGC does.
func Pace() {
	if os.Getenv("GOGC") != "" {
		return
	}
	current := 100
	AfterCollections(func(gap time.Duration) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		busy := gap < busyGap*time.Duration(max(current, 100))/100
		if next := percent(live[0].Value.Uint64(), runtime.NumGoroutine(), busy); next != current {
			current = next
			debug.SetGCPercent(next)
		}
	})
}

// percent moves in whole hundreds, since each change stops the program for a moment.
func percent(live uint64, goroutines int, busy bool) int {
	switch {
	case goroutines > crowd: // what their connections hold is never garbage
		return 70
	case busy:
		return 100 * max(1, int(headroom/max(live, smallest)))
	}
	return 100
}

// AfterCollections calls f after each collection, with the time since the one before or since this call.
func AfterCollections(f func(gap time.Duration)) {
	runtime.AddCleanup(new(*int), func(last time.Time) {
		f(time.Since(last))
		AfterCollections(f)
	}, time.Now())
}
