package minion

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"brine/internal/host/run"
	"brine/internal/proto"
	"brine/internal/transport"
	"brine/internal/value"
)

// termGrace is how long a job's commands get to end after SIGTERM.
const termGrace = 5 * time.Second

// job is one that has been taken on.
type job struct {
	proto.Job
	load *value.Dict
	// master gets the return; without one nobody does.
	master  *master
	session transport.Session
	// own marks a scheduled job; extra is laid over its return.
	own, hidden bool
	extra       *value.Dict

	ctx      context.Context
	cancel   context.CancelCauseFunc
	children run.Children
	// killed is set by a signal that ends the job.
	killed   atomic.Pointer[error]
	returned atomic.Bool
	done     chan struct{}
}

type jobKey struct{}

// harmless jobs only look, so a power cut may make them run again, and they wait for no other job.
func (j *job) harmless() bool { return j.Fun == "test.ping" || j.Fun == "saltutil.find_job" }

// jobTable holds the jobs that have not ended.
type jobTable struct {
	// turns is nil when any number may run.
	turns chan struct{}

	mu     sync.Mutex
	jobs   map[string]*job
	closed bool
}

func newJobTable(limit int) *jobTable {
	t := &jobTable{jobs: map[string]*job{}}
	if limit > 0 {
		t.turns = make(chan struct{}, limit)
	}
	return t
}

// add reports whether the job may run. Its context outlasts the daemon's: a stop lets jobs finish.
func (t *jobTable) add(j *job) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || len(t.jobs) >= maxUnfinished {
		return false
	}
	ctx := j.children.Track(context.WithValue(context.Background(), jobKey{}, j))
	if j.master != nil {
		ctx = context.WithValue(ctx, masterKey{}, j.master)
	}
	j.ctx, j.cancel = context.WithCancelCause(ctx)
	j.done = make(chan struct{})
	t.jobs[j.JID] = j
	return true
}

func (t *jobTable) remove(j *job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.jobs, j.JID)
	j.cancel(nil)
	close(j.done)
}

// awaitTurn applies process_count_max. The functions that watch and end jobs are exempt.
func (t *jobTable) awaitTurn(j *job) (release func()) {
	if name, _ := j.Fun.(string); t.turns != nil && !j.harmless() && !strings.HasPrefix(name, "saltutil.") {
		select {
		case t.turns <- struct{}{}:
			return func() { <-t.turns }
		case <-j.ctx.Done():
		}
	}
	return func() {}
}

func (t *jobTable) all() []*job {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.SortedFunc(maps.Values(t.jobs), func(a, b *job) int { return strings.Compare(a.JID, b.JID) })
}

// behind returns the jid of the running job whose command leads a session, if there is one.
func (t *jobTable) behind(session int) string {
	for _, j := range t.all() {
		if j.children.Leads(session) {
			return j.JID
		}
	}
	return ""
}

// open reports that the minion is not stopping.
func (t *jobTable) open() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.closed
}

func (t *jobTable) close() []*job {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	return t.all()
}

// Running implements saltutil.Process.
func (m *Minion) Running() []*value.Dict {
	var loads []*value.Dict
	for _, j := range m.jobs.all() {
		if !j.hidden {
			load := value.DictOf("pid", os.Getpid())
			load.Update(j.load)
			loads = append(loads, load)
		}
	}
	return loads
}

// Signal implements saltutil.Process. A job is no process here: the signal goes
// to its commands, and one that would end a process also ends the job.
func (m *Minion) Signal(jid string, signal syscall.Signal) bool {
	m.jobs.mu.Lock()
	j := m.jobs.jobs[jid]
	m.jobs.mu.Unlock()
	if j == nil {
		return false
	}
	switch signal {
	case syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGABRT:
		cause := fmt.Errorf("it was sent signal %d", int(signal))
		j.killed.Store(&cause)
		end := func() { j.cancel(cause) }
		time.AfterFunc(termGrace, end)
		j.children.Signal(signal, end)
	default:
		j.children.Signal(signal, nil)
	}
	return true
}

// finishJobs gives running jobs until stop_timeout, and returns the rest as
// interrupted. Their commands are left to run: one may be upgrading this minion.
func (m *Minion) finishJobs() {
	ctx, cancel := context.WithTimeout(context.Background(), m.cfg.StopTimeout)
	defer cancel()
	for _, j := range m.jobs.close() {
		if !await(ctx, j.done) && !happened(j.done) {
			m.log.Warn("Stopping in the middle of a job", "jid", j.JID, "fun", j.Fun)
			m.sendReturn(ctx, j, j.interrupted(m.cfg.ID, "the minion was stopped"))
		}
	}
}
