package transport

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestACrewRunsEachTaskOnceWithinItsLimitAndThenEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, tasks = 4, 2000
		var group sync.WaitGroup
		var running, done atomic.Int32
		c, random := newCrew(limit, &group, nil), rand.New(rand.NewPCG(1, 2))
		for range tasks {
			lasts := time.Duration(random.IntN(3)) * crewIdle / 2
			c.run(func() {
				if running.Add(1) > limit {
					t.Error("too many at once")
				}
				time.Sleep(lasts)
				running.Add(-1)
				done.Add(1)
			})
			if random.IntN(5) == 0 { // some come just as a worker gives up
				time.Sleep(time.Duration(random.IntN(5)) * crewIdle / 2)
			}
		}
		if group.Wait(); done.Load() != tasks || c.workers != 0 {
			t.Errorf("%d tasks ran, and %d workers are left", done.Load(), c.workers)
		}
	})
}
