package reactor

import (
	"context"
	"sync"
	"time"
)

type task func(context.Context)

// pool runs the tasks of each lane in order, and takes lanes in turn with a bounded number of goroutines.
type pool struct {
	limit int

	mu      sync.Mutex
	ctx     context.Context // nil unless the pool is open
	stop    context.CancelFunc
	lanes   map[string][]task
	ready   []string
	workers int
	all     sync.WaitGroup
}

// Lanes that no minion's id can name.
const (
	choresLane   = "/chores"
	releasesLane = "/release/"
)

func (p *pool) open(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ctx, p.stop = context.WithCancel(ctx)
	p.lanes = map[string][]task{}
}

// close drops what waits, and waits for what runs.
func (p *pool) close() {
	p.mu.Lock()
	p.stop()
	p.ctx, p.ready = nil, nil
	p.mu.Unlock()
	p.all.Wait()
}

// add never blocks. A closed pool drops the task.
func (p *pool) add(lane string, t task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx == nil {
		return
	}
	p.lanes[lane] = append(p.lanes[lane], t)
	if len(p.lanes[lane]) > 1 {
		return
	}
	p.ready = append(p.ready, lane)
	if p.workers < p.limit {
		p.workers++
		p.all.Go(p.work)
	}
}

func (p *pool) work() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.ctx != nil && len(p.ready) > 0 {
		lane, ctx := p.ready[0], p.ctx
		p.ready = p.ready[1:]
		next := p.lanes[lane][0]
		p.mu.Unlock()
		next(ctx)
		p.mu.Lock()
		p.lanes[lane][0] = nil
		if p.lanes[lane] = p.lanes[lane][1:]; len(p.lanes[lane]) > 0 {
			p.ready = append(p.ready, lane)
		} else {
			delete(p.lanes, lane)
		}
	}
	p.workers--
}

// every runs a chore at intervals while the pool is open.
func (p *pool) every(interval time.Duration, chore func()) {
	ctx := p.ctx
	p.all.Go(func() {
		for tick := time.Tick(interval); ; {
			select {
			case <-tick:
				chore()
			case <-ctx.Done():
				return
			}
		}
	})
}
