package minion

import (
	"context"
	"slices"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/proto"
	"brine/internal/target"
	"brine/internal/transport"
	"brine/internal/value"
)

const (
	// maxArrivals jobs may wait to be looked at; maxUnfinished may be running or waiting for their turn.
	maxArrivals   = 4096
	maxUnfinished = 65536
)

// receive holds up the connection when jobs come faster than they can be
// recorded. Before the minion is ready it must not: the pillar comes that way.
//
// A repeat is recognised here and not later. The master sends none after it has
// acknowledged the job's return, so at this point the spool cannot have forgotten the job.
func (m *Minion) receive(from *master, session transport.Session, load *value.Dict) {
	job, jid := arrival{from, session, load}, value.Str(load.Get("jid"))
	known := func() bool {
		started := slices.ContainsFunc(m.masters, func(to *master) bool { return to.spool.Knows(jid) })
		if started {
			session.Acknowledge(jid, true)
		}
		return started
	}
	if !happened(m.ready) {
		if !m.inbox.put(job, maxUnfinished, known) {
			m.log.Error("Too many jobs have come before the pillar; one is ignored", "jid", jid)
		}
		return
	}
	for !m.inbox.put(job, maxArrivals, known) {
		if !await(session.Context(), m.inbox.emptied) {
			return
		}
		defer nudge(m.inbox.emptied) // another master's connection may wait too
	}
}

// takeJobs starts jobs in the order of their arrival. Each is on disk before it
// runs, and those that arrive together share one wait for the disk.
func (m *Minion) takeJobs(ctx context.Context) error {
	if !await(ctx, m.ready) {
		return nil
	}
	for {
		var batch []*job
		if !m.inbox.take(ctx, func(a arrival) { batch = m.admit(batch, a) }) {
			return nil
		}
		for _, from := range m.masters {
			if slices.ContainsFunc(batch, func(j *job) bool { return j.master == from && !j.harmless() }) {
				// The spool logs a failure. The jobs run all the same: one of them may be meant to free the disk.
				_ = from.spool.Sync()
			}
		}
		for _, j := range batch {
			go m.execute(j)
		}
	}
}

// admit adds the job to batch if it is for this minion.
func (m *Minion) admit(batch []*job, a arrival) []*job {
	j := &job{load: a.load, master: a.from, session: a.session}
	if err := bind.Into(a.load, &j.Job); err != nil || !proto.ValidJID(j.JID) || j.Fun == nil {
		m.log.Error("Ignored a malformed job", "jid", a.load.Get("jid"), "err", err)
		return batch
	}
	if !m.matches(j) {
		a.session.Acknowledge(j.JID, false)
		return batch
	}
	if !m.jobs.add(j) {
		m.log.Warn("A job was not started: the minion is stopping, or has too many", "jid", j.JID)
		return batch
	}
	a.from.spool.Start(j.JID, codec.Pack(j.interrupted(m.cfg.ID, "the minion died")))
	return append(batch, j)
}

func (m *Minion) matches(j *job) bool {
	parsed, err := target.Parse(j.Target, j.TargetType, target.Options{Delimiter: j.Delimiter, Nodegroups: m.cfg.Nodegroups})
	if err != nil {
		m.log.Error("Ignored a job whose target cannot be read", "jid", j.JID, "err", err)
		return false
	}
	return parsed.Match(target.Facts{ID: m.cfg.ID, Grains: m.node.Grains(), Pillar: m.node.Pillar()}) == target.Yes
}
