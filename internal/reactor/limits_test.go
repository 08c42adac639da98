package reactor

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"brine/internal/fn"
	"brine/internal/journal"
)

func TestAFullQueueDropsAndAnnounces(t *testing.T) {
	inRig(t, echoData, "serial: true", func(r *rig) {
		r.send(1, 2)
		for _, s := range r.slots {
			s.queue = slices.Repeat(s.queue, maxQueued)
		}
		r.send(3)
		r.recorded("ran waiting dropped")
		r.wait(time.Second)
		r.announced("salt/master/dropped", 1)
	})
}

func TestAFullPeriodEndsEarly(t *testing.T) {
	s := &slot{held: slices.Repeat([]*waiting{{due: time.Now().Add(time.Hour)}}, maxGathered-1)}
	early := len(s.next())
	s.held = append(s.held, s.held[0], s.held[0])
	if full := len(s.next()); early != 0 || full != maxGathered {
		t.Errorf("%d go from a period with room, and %d from a full one", early, full)
	}
}

func TestATraceMarksWhatItLeavesOut(t *testing.T) {
	inRig(t, "", "", func(r *rig) {
		var chain []*journal.Event
		for cause := range int64(maxCauses + 1) {
			chain = append(chain, journal.NewEvent("link", nil, journal.Cause{Event: cause}))
		}
		r.fire(chain...)
		top, err := r.trace(r.Context(), fn.Call{}, traceArgs{ID: strconv.Itoa(maxCauses + 1)})
		if err != nil || top.Event != 2 || !top.More {
			t.Errorf("the trace begins at %d, and leaves out more: %v, %v", top.Event, top.More, err)
		}
		spent := &tracer{Reactor: r.Reactor, budget: 3}
		if top = spent.event(chain[0], 0); len(top.Effects[0].Effects[0].Effects) > 0 || !top.Effects[0].Effects[0].More {
			t.Errorf("past its budget: %+v", top)
		}
	})
}
