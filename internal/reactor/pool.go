package reactor

import (
	"context"
	"sync"
	"time"
)

type task func(context.Context)

// pool runs the tasks of each lane in order, and takes lanes in turn with a bounded number of workers.
// A task that steps aside goes on, and no longer counts as one.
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
	p.hire()
}

func (p *pool) hire() {
	if p.ctx != nil && len(p.ready) > 0 && p.workers < p.limit {
		p.workers++
		w := &worker{pool: p, counted: true}
		ctx := context.WithValue(p.ctx, workerKey{}, w)
		p.all.Go(func() { w.work(ctx) })
	}
}

type workerKey struct{}

type worker struct {
	*pool
	counted bool
}

func (w *worker) work(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.retire()
	for w.counted && w.ctx != nil && len(w.ready) > 0 {
		lane := w.ready[0]
		w.ready = w.ready[1:]
		next := w.lanes[lane][0]
		w.mu.Unlock()
		next(ctx)
		w.mu.Lock()
		w.lanes[lane][0] = nil
		if w.lanes[lane] = w.lanes[lane][1:]; len(w.lanes[lane]) > 0 {
			w.ready = append(w.ready, lane)
		} else {
			delete(w.lanes, lane)
		}
	}
}

func (w *worker) retire() {
	if w.counted {
		w.counted = false
		w.workers--
	}
	w.hire()
}

// stepAside lets another worker take the place of the one whose task has ctx.
func stepAside(ctx context.Context) {
	w := ctx.Value(workerKey{}).(*worker)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.retire()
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
