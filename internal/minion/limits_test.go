package minion

import (
	"strconv"
	"strings"
	"testing"

	"brine/internal/proto"
	"brine/internal/spool"
	"brine/internal/value"
)

func TestALargeEventIsRefused(t *testing.T) {
	_, err := masters{}.add(t.Context(), spool.Event, "", value.DictOf("data", strings.Repeat("x", maxEvent)))
	if err == nil || !strings.Contains(err.Error(), "above the limit") {
		t.Error(err)
	}
}

func TestUnfinishedJobsAreLimited(t *testing.T) {
	table, first := newJobTable(0), &job{Job: proto.Job{JID: "first"}}
	table.add(first)
	for i := range maxUnfinished - 1 {
		table.jobs[strconv.Itoa(i)] = first
	}
	if table.add(&job{}) {
		t.Error("a job past the limit was taken")
	}
	if table.remove(first); !table.add(&job{}) {
		t.Error("the end of a job made no room")
	}
}
