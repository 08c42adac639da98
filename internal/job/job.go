// Package job publishes jobs to minions, follows them until they have
// returned, and runs them in batches.
package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"brine/internal/inventory"
	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/recent"
	"brine/internal/value"
)

// ErrNoMinions is a target that matches no accepted minion.
var ErrNoMinions = errors.New("no minions matched the target")

// Transport carries jobs to minions.
type Transport interface {
	// Ready says why no job can be sent, if none can.
	Ready() error
	// Publish sends a load to whichever recipients are listening. byID says that no other minion can match.
	Publish(load *value.Dict, recipients []string, byID bool) error
	// Send gives a load to one Brine minion, which never runs a jid twice.
	Send(id string, load *value.Dict) bool
	// IsConnected reports whether a Brine minion is connected.
	IsConnected(id string) bool
}

// Options describes a Manager.
type Options struct {
	Store     *journal.Journal
	Inventory *inventory.Inventory
	Transport Transport
	// Enclose, unless nil, takes the place of Transport.Publish for a job with a
	// Deadline: it makes the commit of g send the job, so that no crash can come between.
	Enclose func(g *journal.Group, load *value.Dict, recipients []string, byID bool)
	// Timeout and GatherTimeout are the defaults of a Plan.
	Timeout, GatherTimeout time.Duration
	// User publishes the manager's own find_job probes.
	User string
	Log  *slog.Logger
}

// Manager is the master's job service.
type Manager struct {
	opts     Options
	outgoing chan func()
	stopped  chan struct{}
	ledger   ledger
	onDone   func(*journal.Group, Outcome)

	mu       sync.Mutex
	tracked  map[string]*tracker
	byMinion map[string]map[*tracker]struct{}
	seen     map[string]breed
}

// New returns the manager of a store that is not yet running.
func New(opts Options) *Manager {
	const sendQueue = 1024
	m := &Manager{
		opts: opts, outgoing: make(chan func(), sendQueue), stopped: make(chan struct{}),
		ledger:  ledger{store: opts.Store, accounts: recent.New[string, *account](ledgerLimit, ledgerAge)},
		tracked: map[string]*tracker{}, byMinion: map[string]map[*tracker]struct{}{}, seen: map[string]breed{},
	}
	opts.Store.Observe(m.observe)
	return m
}

// Serve sends jobs, in the order of the calls to Send, until ctx ends.
func (m *Manager) Serve(ctx context.Context) error {
	defer close(m.stopped)
	for {
		select {
		case send := <-m.outgoing:
			send()
		case <-ctx.Done():
			m.stopTimers()
			return nil
		}
	}
}

func (m *Manager) enqueue(send func()) {
	select {
	case m.outgoing <- send:
	case <-m.stopped:
	}
}

// Spec describes a job.
type Spec struct {
	Tgt                any
	TgtType, Delimiter string
	// Strict reads the target as one that a minion gave: see inventory.Query.
	Strict bool
	// Vet, unless nil, sees whom the target selects, even if nobody, and may refuse the
	// job. With pin the job goes to just those, whatever other minions think of the target.
	Vet func(minions []string) (pin bool, err error)
	// Selected, unless nil, is the target as the caller has just resolved it.
	Selected *inventory.Selection
	// Fun is a name, or a list of names; then Arg is a list of argument lists.
	Fun any
	// Arg holds keyword arguments as fn.JoinArgs leaves them.
	Arg       *value.List
	Ret, User string
	// JID is allotted when empty.
	JID string
	// Extra holds the publish's optional fields, such as metadata.
	Extra *value.Dict
	Cause journal.Cause
	// Deadline makes delivery durable: until then, across restarts, the job is
	// offered to each minion that lacks it. OnDone hears how such a job ends.
	Deadline time.Time
	// Note, unless nil, adds the caller's own record of the job to the job's commit.
	Note func(g *journal.Group, jid string)
}

// Job is a prepared job.
type Job struct {
	*journal.Job
	// Missing are the ids in a list target that have no accepted key.
	Missing []string

	recipients []string
	deadline   time.Time
	enclosed   bool
}

// Select resolves a job's target.
func (m *Manager) Select(spec Spec) (inventory.Selection, error) {
	if spec.Selected != nil {
		return *spec.Selected, nil
	}
	return m.opts.Inventory.Select(inventory.Query{Tgt: spec.Tgt, TgtType: spec.TgtType, Delimiter: spec.Delimiter, Strict: spec.Strict})
}

// Prepare resolves the target, allots the jid, and adds the job and its events
// to g. Nothing is sent: call Send once g is committed.
func (m *Manager) Prepare(g *journal.Group, spec Spec) (*Job, error) {
	if err := m.opts.Transport.Ready(); err != nil {
		return nil, err
	}
	selected, err := m.Select(spec)
	if err != nil {
		return nil, err
	}
	pin := false
	if spec.Vet != nil {
		if pin, err = spec.Vet(selected.Minions); err != nil {
			return nil, err
		}
	}
	if len(selected.Minions) == 0 {
		return nil, ErrNoMinions
	}
	if (pin || spec.Strict) && !selected.ByID {
		spec.Tgt, spec.TgtType, selected.Recipients, selected.ByID = value.ListFrom(selected.Minions), "list", selected.Minions, true
	} else {
		spec.Tgt, spec.TgtType = selected.Target.Expression, selected.Target.Kind
	}
	if spec.JID, err = m.AllotJID(spec.JID); err != nil {
		return nil, err
	}
	if spec.Arg == nil {
		spec.Arg = value.NewList(0)
	}
	job := &Job{
		Job:     &journal.Job{JID: spec.JID, Cause: spec.Cause, Load: spec.load(), Minions: selected.Minions, Closed: selected.ByID},
		Missing: selected.Missing, recipients: selected.Recipients, deadline: spec.Deadline,
	}
	g.Jobs = append(g.Jobs, job.Job)
	g.Fire(proto.JobTag(job.JID, "new"), value.DictOf("jid", job.JID, "tgt_type", spec.TgtType, "tgt", spec.Tgt, "user", spec.User,
		"fun", spec.Fun, "arg", spec.Arg, "minions", value.ListFrom(job.Minions), "missing", value.ListFrom(job.Missing)), journal.Cause{JID: job.JID})
	g.Fire(proto.JobTag(job.JID, "publish"), job.Load, journal.Cause{JID: job.JID})
	if spec.Note != nil {
		spec.Note(g, job.JID)
	}
	if !spec.Deadline.IsZero() {
		g.Put(pendingBucket, job.JID, spec.Deadline.UnixMicro(), time.Time{})
		if job.enclosed = m.opts.Enclose != nil; job.enclosed {
			m.opts.Enclose(g, job.Load, job.recipients, job.Closed)
		}
	}
	return job, nil
}

// AllotJID returns a new jid, or the wanted one if it is valid and free.
func (m *Manager) AllotJID(wanted string) (string, error) {
	if wanted == "" {
		return proto.NewJID(), nil
	}
	if !proto.ValidJID(wanted) {
		return "", fmt.Errorf("%q cannot be a job id", wanted)
	}
	taken, err := m.opts.Store.Job(wanted)
	if taken != nil {
		return "", fmt.Errorf("job id %s is already in use", wanted)
	}
	return wanted, err
}

func (s Spec) load() *value.Dict {
	load := value.DictOf("fun", s.Fun, "arg", s.Arg, "tgt", s.Tgt, "jid", s.JID, "ret", s.Ret, "tgt_type", s.TgtType, "user", s.User)
	if s.Delimiter != "" && s.Delimiter != ":" {
		load.Set("delimiter", s.Delimiter)
	}
	for key, v := range s.Extra.All() {
		if !load.Has(key) {
			load.Set(key, v)
		}
	}
	return value.Freeze(load)
}

// Send gives a committed job to its minions. It may be called from the done function of journal.Submit.
func (m *Manager) Send(job *Job) {
	if job.deadline.IsZero() {
		m.send(job, nil)
		return
	}
	m.send(job, m.durableTracker(job))
}

// Publish commits a job and sends it, without waiting for returns.
func (m *Manager) Publish(ctx context.Context, spec Spec) (*Job, error) {
	job, err := m.commit(ctx, spec)
	if err == nil {
		m.Send(job)
	}
	return job, err
}

func (m *Manager) commit(ctx context.Context, spec Spec) (*Job, error) {
	var g journal.Group
	job, err := m.Prepare(&g, spec)
	if err != nil {
		return nil, err
	}
	return job, m.opts.Store.Commit(ctx, &g)
}

// send starts following the job with t, unless that is nil, and queues it.
func (m *Manager) send(job *Job, t *tracker) {
	m.ledger.open(job.Job)
	late := t != nil && t.durable && time.Now().After(t.deadline)
	if t != nil {
		m.track(t, job.Minions, !late)
	}
	if !late && !job.enclosed {
		m.enqueue(func() { m.publish(job.Load, job.recipients, job.Closed) })
	}
}

func (m *Manager) publish(load *value.Dict, recipients []string, byID bool) {
	if err := m.opts.Transport.Publish(load, recipients, byID); err != nil {
		m.opts.Log.Error("Could not send a job", "jid", load.Text("jid"), "err", err)
	}
}
