package job

import (
	"slices"
	"time"

	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/value"
)

// pendingBucket holds the deadline of each durable job that has not ended.
const pendingBucket = "pending_jobs"

// durableTimeout is the time between checks on a job that nobody is watching.
const durableTimeout = time.Minute

// Outcome is how a job with a Deadline ended.
type Outcome struct {
	JID   string
	Cause journal.Cause
	// Succeeded and Failed returned. Silent got the job and never returned, and Expired never got it.
	Succeeded, Failed, Silent, Expired []string
}

func (o *Outcome) add(ret Return, reached bool) {
	list := &o.Succeeded
	switch {
	case !reached:
		list = &o.Expired
	case ret.Silent:
		list = &o.Silent
	case ret.Failed():
		list = &o.Failed
	}
	*list = append(*list, ret.ID)
}

// OnDone sets who hears the end of each job with a Deadline, also of one from
// before a restart. What f adds to g is committed with the end of the job; after
// a crash before that, f is called again. f must be quick, and must neither call
// the manager nor wait for the store. Call OnDone before Recover.
func (m *Manager) OnDone(f func(g *journal.Group, outcome Outcome)) { m.onDone = f }

func (m *Manager) durableTracker(job *Job) *tracker {
	outcome := &Outcome{JID: job.JID, Cause: job.Cause}
	return &tracker{
		job: job, timeout: max(durableTimeout, m.opts.Timeout), gather: m.opts.GatherTimeout, deadline: job.deadline, durable: true,
		report: outcome.add,
		finish: func() { m.conclude(*outcome) },
	}
}

func (m *Manager) conclude(outcome Outcome) {
	g := &journal.Group{}
	g.Delete(pendingBucket, outcome.JID)
	if len(outcome.Expired) > 0 {
		g.Fire(proto.JobTag(outcome.JID, "expired"), value.DictOf("jid", outcome.JID, "minions", value.ListFrom(outcome.Expired)), journal.Cause{JID: outcome.JID})
	}
	if m.onDone != nil {
		m.onDone(g, outcome)
	}
	if len(g.Events) > 0 {
		m.opts.Store.Post(g)
	} else {
		m.opts.Store.Defer(g)
	}
}

// Recover follows again the durable jobs that the last master left. Call it before minions can connect.
func (m *Manager) Recover() error {
	for row, err := range m.opts.Store.Rows(journal.Range{Bucket: pendingBucket}) {
		if err != nil {
			return err
		}
		deadline, _ := row.Value.(int64)
		if err := m.recover(row.Key, time.UnixMicro(deadline)); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) recover(jid string, deadline time.Time) error {
	stored, err := m.opts.Store.Job(jid)
	if err != nil {
		return err
	}
	if stored == nil { // retention has removed it
		stored = &journal.Job{JID: jid}
	}
	returns, err := m.Returns(jid)
	if err != nil {
		return err
	}
	t := m.durableTracker(&Job{Job: stored, deadline: deadline})
	returned := map[string]bool{}
	for _, ret := range returns {
		returned[ret.ID] = true
		t.report(ret, true)
	}
	m.track(t, slices.DeleteFunc(slices.Clone(stored.Minions), func(id string) bool { return returned[id] }), false)
	return nil
}

// Pending is how many jobs are being followed.
func (m *Manager) Pending() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.tracked)
}

// Following reports whether a job has yet to end.
func (m *Manager) Following(jid string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tracked[jid] != nil
}

// Unfinished is Following, but also knows of the jobs with a Deadline that another master follows.
func (m *Manager) Unfinished(jid string) bool {
	if following := m.Following(jid); following || m.opts.Enclose == nil {
		return following
	}
	deadline, _ := m.opts.Store.Get(pendingBucket, jid)
	return deadline != nil
}
