//go:build soak

// Package soak runs a fleet for long, and looks for what is lost, repeated or leaked.
package soak

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"brine/test/harness"
)

var (
	seed    = flag.Uint64("seed", 1, "seeds the kills and the load")
	minions = flag.Int("minions", 4, "minion daemons")
	events  = flag.Int("events", 100_000, "events to have acknowledged while daemons are killed")
	spacing = flag.Int("spacing", 1000, "mean number of events between kills")
	length  = flag.Duration("length", 30*time.Minute, "how long the mixed load lasts")
	pace    = flag.Duration("pace", 200*time.Millisecond, "the pause between its commands")
	keep    = flag.String("keep", "", "a directory in which to leave the labs")
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newLab writes the files, and the drop-in of every minion. Nothing runs yet.
func newLab(t *testing.T, minionOptions string, files map[string]string) (lab *harness.Lab, ids []string) {
	dir := t.TempDir()
	if *keep != "" {
		dir = filepath.Join(*keep, t.Name())
		must(t, os.Mkdir(dir, 0o755))
	}
	lab, err := harness.NewLab(dir, harness.Bin(t))
	must(t, err)
	t.Cleanup(func() { must(t, lab.Close()) })
	for path, text := range files {
		must(t, lab.Write(path, text))
	}
	for i := range *minions {
		ids = append(ids, fmt.Sprint("m", i+1))
		must(t, lab.Write(ids[i]+"/minion.d/soak.conf", minionOptions))
	}
	return lab, ids
}

// history holds each daemon's measurements, in order.
type history map[string][]harness.Gauge

func (h history) sample(t *testing.T, lab *harness.Lab, names ...string) {
	for _, name := range names {
		gauge, err := lab.Gauge(name)
		must(t, err)
		h[name] = append(h[name], gauge)
	}
}

// checkFlat compares the medians of the second and the last quarter. The first is warm-up.
func (h history) checkFlat(t *testing.T, names ...string) {
	const memorySlack, descriptorSlack = 1024, 4
	for _, name := range names {
		var memory, descriptors [4]int
		for i, all := 0, h[name]; i < 4; i++ {
			quarter := all[i*len(all)/4 : (i+1)*len(all)/4]
			memory[i] = median(quarter, func(g harness.Gauge) int { return g.Memory })
			descriptors[i] = median(quarter, func(g harness.Gauge) int { return g.Descriptors })
		}
		t.Logf("%s by quarter: %v kB, %v descriptors", name, memory, descriptors)
		if memory[3] > memory[1]*5/4+memorySlack || descriptors[3] > descriptors[1]+descriptorSlack {
			t.Errorf("%s grows", name)
		}
	}
}

func median(gauges []harness.Gauge, field func(harness.Gauge) int) int {
	values := make([]int, max(len(gauges), 1))
	for i, gauge := range gauges {
		values[i] = field(gauge)
	}
	slices.Sort(values)
	return values[len(values)/2]
}
