package transport

import (
	"sync"
	"time"
)

// crewIdle is how long a worker waits for more work before it ends.
const crewIdle = time.Second

// crew runs tasks in order on at most limit goroutines. When a whole fleet
// answers at once, a goroutine for each answer would spend more on growing stacks than on the work.
type crew struct {
	limit int
	group *sync.WaitGroup
	// handover reaches an idle worker.
	handover chan func()
	// stop ends idle workers at once.
	stop <-chan struct{}

	mu      sync.Mutex
	waiting []func()
	// workers are alive, and idle of them wait on handover without a task being on its way.
	workers, idle int
}

// run never waits for a task.
func (c *crew) run(task func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.idle > 0:
		c.idle--
		c.handover <- task
	case c.workers < c.limit:
		c.workers++
		c.group.Go(func() { c.work(task) })
	default:
		c.waiting = append(c.waiting, task)
	}
}

func newCrew(limit int, group *sync.WaitGroup, stop <-chan struct{}) *crew {
	return &crew{limit: limit, group: group, stop: stop, handover: make(chan func(), limit)}
}

func (c *crew) work(task func()) {
	patience := time.NewTimer(crewIdle)
	for task != nil {
		task()
		task = c.next(patience)
	}
}

// next returns nil when the worker is to end.
func (c *crew) next(patience *time.Timer) (task func()) {
	c.mu.Lock()
	if len(c.waiting) > 0 {
		task, c.waiting[0], c.waiting = c.waiting[0], nil, c.waiting[1:]
		c.mu.Unlock()
		return task
	}
	c.waiting = nil
	c.idle++
	c.mu.Unlock()
	patience.Reset(crewIdle)
	select {
	case task = <-c.handover:
		return task
	case <-patience.C:
	case <-c.stop:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle == 0 { // a task has been handed over meanwhile
		return <-c.handover
	}
	c.idle--
	c.workers--
	return nil
}
