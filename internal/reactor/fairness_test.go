package reactor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/reaction"
)

const slowIfAsked = "{% if data.get('slow') %}{{ salt['test.sleep']() }}{% endif %}\n" + echoData

// fireSlow has each of the first minions send an event whose reaction takes a minute to render.
func (r *rig) fireSlow(minions int) {
	slowForWeb1(r)
	r.write("r.sls", slowIfAsked)
	for i := range minions {
		r.fire(event(fmt.Sprint("web", i), "app/x", "", "n", "slow", "slow", true))
	}
}

func TestSlowRendersGiveUpTheirWorkers(t *testing.T) {
	inRig(t, "", "", func(r *rig) {
		r.fireSlow(placesPerWorker*r.pool.limit - 1)
		r.fire(event("web29", "app/x", "", "n", "quick"))
		r.wait(placesPerWorker * patience)
		r.published("quick")
	})
}

func TestAFileThatIsSlowForEverybodyDelaysNoOtherFile(t *testing.T) {
	inRig(t, "", "", func(r *rig) {
		r.write("other.sls", echoData)
		r.rulebook.add(reaction.Rule{Pattern: "other", Files: []string{r.dir + "/other.sls"}})
		r.fireSlow(29)
		r.fire(event("web29", "other", "", "n", "quick"))
		r.wait(placesPerWorker * patience)
		r.published("quick")
		for _, want := range []int{12, 24, 29} {
			if r.wait(time.Minute); len(r.jobs()) != 1+want {
				t.Fatalf("%d slow renders have ended, want %d", len(r.jobs())-1, want)
			}
		}
	})
}

func TestABacklogWaitsInTheStoreInOrderAndAcrossARestart(t *testing.T) {
	inRig(t, "", "", func(r *rig) {
		r.fireSlow(1)
		want := "quick slow"
		for n := range 3 * backlogChunk {
			padding := 0
			if n < 2 {
				padding = windowSize / 2
			}
			r.fire(event("web0", "app/x", "", "n", n, "slow", n == 2*backlogChunk, "padding", strings.Repeat("x", padding)))
			want += fmt.Sprint(" ", n)
		}
		r.fire(event("web29", "app/x", "", "n", "quick", "padding", strings.Repeat("x", windowSize/2)))
		r.published("quick")
		r.wait(90 * time.Second)
		for _, load := range r.jobs() {
			r.answer(load)
		}
		r.restart()
		r.wait(time.Minute)
		r.published(want)
		if depths := r.Depths(); depths.Events != 0 || len(r.backlogs.seqs) != 0 {
			t.Errorf("still waiting: %+v, %v", depths, r.backlogs.seqs)
		}
	})
}

// slowRuns take a minute each.
type slowRuns struct{}

func (slowRuns) Lookup(reaction.Kind, string) (fn.Func, bool) { return fn.Func{}, true }

func (slowRuns) Prepare(*journal.Group, reaction.Call, journal.Cause) (string, func() error, error) {
	return "1", func() error { time.Sleep(time.Minute); return nil }, nil
}

func TestASenderGetsHalfOfTheRuns(t *testing.T) {
	inRig(t, "{% for i in range(data.n) %}\nr{{ i }}: {runner.test.sleep: []}\n{% endfor %}", "loop_limit: 1", func(r *rig) {
		r.opts.Runs = slowRuns{}
		r.send(maxRuns/2, 7)
		r.fire(event("web2", "app/x", "", "n", 1))
		for _, want := range []int{maxRuns/2 + 1, 7, 0} {
			if runs := r.Depths().Runs; runs != int64(want) {
				t.Errorf("%d runs are under way, want %d", runs, want)
			}
			r.wait(61 * time.Second)
		}
	})
}

func TestASenderGetsHalfOfThePolicyKeys(t *testing.T) {
	inRig(t, echoData, "key: '{{ data.n }}', throttle: 1s", func(r *rig) {
		r.keys.limit = 4
		r.send(1, 2, 3)
		r.fire(event("web2", "app/x", "", "n", 4))
		r.recorded("ran ran dropped ran")
		r.wait(2 * time.Minute)
		r.send(5)
		r.published("1 2 4 5")
	})
}
