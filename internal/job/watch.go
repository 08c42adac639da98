package job

import (
	"context"
	"errors"
	"sync"
	"time"
)

// errStopped ends a wait when the master stops.
var errStopped = errors.New("the master is stopping")

// watch gathers what happens to one caller's jobs. It holds at most one notice for each minion.
type watch struct {
	manager  *Manager
	trackers map[*tracker]struct{}
	ready    chan struct{}

	mu      sync.Mutex
	notices []notice
}

// notice is a return, or else the end of a job.
type notice struct {
	ret   Return
	ended *tracker
}

func (m *Manager) newWatch() *watch {
	return &watch{manager: m, trackers: map[*tracker]struct{}{}, ready: make(chan struct{}, 1)}
}

// start publishes a job and follows it. Zero gather gives up at the timeout without asking.
func (w *watch) start(ctx context.Context, spec Spec, timeout, gather time.Duration) (*Job, error) {
	spec.Deadline = time.Time{}
	job, err := w.manager.commit(ctx, spec)
	if err != nil {
		return nil, err
	}
	t := &tracker{job: job, timeout: timeout, gather: gather, deadline: time.Now().Add(timeout)}
	t.report = func(ret Return, _ bool) { w.add(notice{ret: ret}) }
	t.finish = func() { w.add(notice{ended: t}) }
	w.trackers[t] = struct{}{}
	w.manager.send(job, t)
	if gather == 0 {
		w.manager.giveUpGone(t)
	}
	return job, nil
}

func (w *watch) add(n notice) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notices = append(w.notices, n)
	select {
	case w.ready <- struct{}{}:
	default:
	}
}

func (w *watch) busy() bool { return len(w.trackers) > 0 }

// next waits for news or for alarm, and returns the returns that have come and the jobs that have ended.
func (w *watch) next(ctx context.Context, alarm <-chan time.Time) (returns []Return, ended []*Job, err error) {
	select {
	case <-w.ready:
	case <-alarm:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	case <-w.manager.stopped:
		return nil, nil, errStopped
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range w.notices {
		if n.ended == nil {
			returns = append(returns, n.ret)
			continue
		}
		ended = append(ended, n.ended.job)
		delete(w.trackers, n.ended)
	}
	w.notices = nil
	return returns, ended, nil
}

func (w *watch) close() {
	for t := range w.trackers {
		w.manager.abandon(t)
	}
}

// Poll publishes a quick job and passes on each return. Whoever has not answered within the timeout is silent.
func (m *Manager) Poll(ctx context.Context, spec Spec, timeout time.Duration, each func(Return)) error {
	_, err := m.poll(ctx, spec, timeout, each)
	return err
}

func (m *Manager) poll(ctx context.Context, spec Spec, timeout time.Duration, each func(Return)) (*Job, error) {
	w := m.newWatch()
	defer w.close()
	job, err := w.start(ctx, spec, timeout, 0)
	for err == nil && w.busy() {
		var returns []Return
		returns, _, err = w.next(ctx, nil)
		for _, ret := range returns {
			each(ret)
		}
	}
	return job, err
}
