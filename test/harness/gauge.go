package harness

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Gauge is what a process holds at one moment.
type Gauge struct {
	// Memory is its resident anonymous memory in kB: unlike mapped files, the kernel cannot take that back.
	Memory      int
	Descriptors int
}

// Gauge measures the named process.
func (l *Lab) Gauge(name string) (g Gauge, err error) {
	dir := "/proc/" + strconv.Itoa(l.PID(name))
	status, err := os.ReadFile(dir + "/status")
	if err != nil {
		return g, fmt.Errorf("measuring %s: %w", name, err)
	}
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	if _, err := fmt.Sscan(rest, &g.Memory); err != nil {
		return g, fmt.Errorf("%s has ended: %w", name, err)
	}
	open, err := os.ReadDir(dir + "/fd")
	g.Descriptors = len(open)
	return g, err
}
