package reactor

import (
	"fmt"
	"testing"
	"time"

	"brine/internal/journal"
)

func TestAChainIsCutAfterTenFiringsEvenAcrossARestart(t *testing.T) {
	inRig(t, echoData, "", func(r *rig) {
		r.send(0)
		for n := 1; n < 15; n++ {
			if n == 6 {
				r.restart()
			}
			r.fire(event("web1", "app/x", r.lastJID(), "n", n))
		}
		r.published("0 1 2 3 4 5 6 7 8 9")
		if loop := r.announced(LoopTag, 1)[0]; loop.Text("file") != r.dir+"/r.sls" || loop.Text("target") != "web1" {
			r.Fatalf("the announcement is %v", loop)
		}
		r.send("new")
		r.published("0 1 2 3 4 5 6 7 8 9 new")
	})
}

func TestAChainThatBranchesIsCutAsSoon(t *testing.T) {
	inRig(t, echoData, "loop_limit: 5", func(r *rig) {
		r.send(0)
		for i := 0; i < len(r.jobs()); i++ {
			jid := r.jobs()[i].Text("jid")
			r.fire(event("web1", "app/x", jid, "n", 1), event("web1", "app/x", jid, "n", 1))
		}
		r.published("0 1 1 1 1")
	})
}

func TestNeitherAWalkNorABurstIsALoop(t *testing.T) {
	inRig(t, echoData, "", func(r *rig) {
		r.send(0)
		for n := 2; n < 30; n++ {
			r.fire(event(fmt.Sprint("web", n), "app/x", r.lastJID(), "n", n))
		}
		r.fire(event("web2", "app/x", "", "n", 0))
		oneJob := r.lastJID()
		for n := range 30 {
			r.fire(event("web1", "app/x", oneJob, "n", n))
		}
		var edits []*journal.Event
		for n := range 30 {
			edits = append(edits, event("web1", "salt/beacon/web1/inotify//etc", "", "n", "same", "path", n))
		}
		r.fire(edits...)
		if got := len(r.jobs()); got != 90 {
			r.Fatalf("%d jobs, want 90", got)
		}
		r.announced(LoopTag, 0)
	})
}

func TestALoopThroughTheWorldIsSlowed(t *testing.T) {
	for name, path := range map[string]func(int) any{"one file": func(int) any { return "same" }, "new files": func(n int) any { return n }} {
		t.Run(name, func(t *testing.T) {
			inRig(t, echoData, "", func(r *rig) {
				edit := func(n int) { r.fire(event("web1", "salt/beacon/web1/inotify//etc", "", "n", "x", "path", path(n))) }
				jobsAfter := func(d time.Duration, want int) {
					r.Helper()
					if r.wait(d); len(r.jobs()) != want {
						r.Fatalf("%d jobs, want %d", len(r.jobs()), want)
					}
				}
				for n := range 10 {
					edit(n)
					r.answer(r.jobs()[n])
				}
				for i, backOff := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
					edit(10 + i)
					edit(20 + i)
					jobsAfter(backOff-time.Millisecond, 10+i)
					jobsAfter(time.Millisecond, 11+i)
					r.answer(r.jobs()[10+i])
				}
				r.announced(LoopTag, 1)
				r.wait(3 * time.Second)
				edit(99)
				jobsAfter(0, 14)
			})
		})
	}
}

func TestAFailureThatEveryEventMeetsEnds(t *testing.T) {
	inRig(t, "{{ data['missing'] }}", "", func(r *rig) {
		r.cfg.ReactorRules = r.yaml("['*': [" + r.dir + "/r.sls]]")
		r.restart()
		r.send(1)
		r.announced(ErrorTag, 1)
		r.recorded("failed failed")
	})
}
