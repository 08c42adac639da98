package journal

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"brine/internal/value"
)

var padding = value.DictOf("text", strings.Repeat("x", 2000))

func from(sender, tag string, cause Cause) *Event {
	e := NewEvent(tag, padding, cause)
	e.Sender = sender
	return e
}

// apply stores a group and prunes, as a running store would.
func apply(t *testing.T, j *Journal, g *Group) {
	t.Helper()
	j.Post(g)
	_, err := j.flush(false)
	must(t, err)
	for j.prune() {
		continue
	}
}

func TestAFloodPushesOutOnlyItsOwn(t *testing.T) {
	for name, flood := range map[string]func(g *Group, jid string, seq int64){
		"events":   func(g *Group, _ string, _ int64) { g.Events = append(g.Events, from("loud", "x", Cause{})) },
		"sign-ins": func(g *Group, _ string, _ int64) { g.Events = append(g.Events, from("", "salt/auth", Cause{})) },
		"events in the name of another's job": func(g *Group, _ string, _ int64) {
			g.Events = append(g.Events, from("loud", "x", Cause{JID: "quiet"}))
		},
		"jobs of its own": func(g *Group, jid string, _ int64) {
			g.Events, g.Jobs = append(g.Events, from("loud", "ret", Cause{JID: jid})), append(g.Jobs, &Job{JID: jid, Load: padding})
		},
		"events that set off jobs": func(g *Group, jid string, seq int64) {
			g.Events = append(g.Events, from("loud", "x", Cause{}), from("", "new", Cause{JID: jid}), from("target", "ret", Cause{JID: jid}))
			g.Jobs = append(g.Jobs, &Job{JID: jid, Load: padding, Cause: Cause{Event: seq}})
			g.Put(HistoryBucket, HistoryPrefix(seq)+"0000", padding, time.Now().Add(time.Hour))
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := opened(t, Options{MaxSize: 1 << 19})
			quiet := &Group{Events: []*Event{from("quiet", "x", Cause{}), from("", "salt/netapi/hook", Cause{})}, Jobs: []*Job{{JID: "quiet", Cause: Cause{Event: 1}}}}
			quiet.Events = append(quiet.Events, from("", "new", Cause{JID: "quiet"}))
			quiet.Put(HistoryBucket, HistoryPrefix(1)+"0000", true, time.Now().Add(time.Hour))
			apply(t, j, quiet)
			began := time.Now()
			time.Sleep(time.Millisecond)
			for round := range 30 {
				g := &Group{}
				for i := range 10 {
					flood(g, fmt.Sprint(round, "-", i), j.Head()+int64(len(g.Events))+1)
				}
				if apply(t, j, g); round%10 == 9 {
					must(t, j.Close())
					j = opened(t, j.opts)
				}
			}
			var used int64
			must(t, j.writer.scan(bytesInUse, &used))
			events := all(t, j.Events(0))
			job, _ := j.Job("quiet")
			history, _ := j.Get(HistoryBucket, HistoryPrefix(1)+"0000")
			if events[2].Seq != 3 || job == nil || history == nil {
				t.Errorf("the first event is %d, the job %v, the history %v", events[0].Seq, job, history)
			}
			if used > j.opts.MaxSize || used < j.opts.MaxSize/2 || events[3].Seq == 4 || events[len(events)-1].Seq != j.Head() {
				t.Errorf("%d bytes are in use, by events %d to %d", used, events[3].Seq, events[len(events)-1].Seq)
			}
			if before, err := j.Before(began); err != nil || before < 3 || before >= events[3].Seq {
				t.Errorf("the flood begins after %d: %v", before, err)
			}
		})
	}
}

func TestSendersWithinTheirSharesLoseTheOldestAlike(t *testing.T) {
	j := opened(t, Options{MaxSize: 1 << 20})
	for range 15 {
		g := &Group{}
		for i := range 40 {
			g.Events = append(g.Events, from(fmt.Sprint("web", i), "x", Cause{}))
		}
		apply(t, j, g)
	}
	if events := all(t, j.Events(0)); events[0].Seq == 1 || events[0].Seq != j.Head()-int64(len(events))+1 {
		t.Errorf("%d events from %d to %d", len(events), events[0].Seq, j.Head())
	}
}

func TestNothingWalksAWholeTable(t *testing.T) {
	j := opened(t, Options{})
	for _, query := range append(reclaiming[:], eventsNumbered) {
		plan := planOf(t, j, query, 1, 1, "a")
		for _, table := range []string{"events", "jobs", "rows"} {
			if strings.Contains(plan, "SCAN "+table) || strings.Contains(plan, "(rowid<?)") || strings.Contains(plan, "(bucket=?)") {
				t.Errorf("%s: %s", query, plan)
				break
			}
		}
	}
}
