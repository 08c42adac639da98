package minion

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"brine/internal/codec"
	"brine/internal/host/clock"
	"brine/internal/mod/event"
	"brine/internal/node"
	"brine/internal/proto"
	"brine/internal/spool"
	"brine/internal/transport"
	"brine/internal/value"
)

const (
	retryPause = time.Second
	// armTimeout bounds how long the start event waits for the beacons to be watching.
	armTimeout = 2 * time.Second
)

// serveSession greets a master and then sends it the spool.
func (m *Minion) serveSession(to *master, name string, session transport.Session) {
	ctx := context.WithValue(session.Context(), masterKey{}, to)
	m.bus.publish("__master_connected", value.DictOf("master", name))
	defer m.bus.publish("__master_disconnected", value.DictOf("master", name))
	var greeting sync.WaitGroup
	defer greeting.Wait()
	greeting.Go(func() {
		if err := m.greet(ctx, session); err != nil && ctx.Err() == nil {
			m.log.Error("Could not announce the minion's start", "master", name, "err", err)
		}
	})
	for reconciled := !session.Brine(); ctx.Err() == nil; {
		var err error
		if reconciled {
			err = m.deliver(ctx, to, session)
		} else {
			err = m.reconcile(ctx, to, session)
			reconciled = err == nil
		}
		if err != nil && ctx.Err() == nil {
			m.log.Warn("Events and returns stay in the spool for now", "master", name, "err", err)
			_ = clock.Sleep(ctx, retryPause) // the loop sees the end of ctx
		}
	}
}

func (m *Minion) reconcile(ctx context.Context, to *master, session transport.Session) error {
	reply, err := session.Request(ctx, proto.CmdMark, value.DictOf("spool", to.spool.ID()))
	if mark, _ := reply.(int64); to.spool.Reconcile(mark) {
		m.log.Warn("The master has events that this minion never sent: the machine was reverted to a snapshot, or has a clone")
	}
	return err
}

func (m *Minion) deliver(ctx context.Context, to *master, session transport.Session) error {
	if count := to.spool.TakeDropped(); count > 0 {
		m.log.Warn("Events were dropped from a full or damaged spool", "count", count)
		notice := proto.BareEventLoad(m.cfg.ID, proto.DroppedTag(m.cfg.ID), value.DictOf("id", m.cfg.ID, "dropped", count))
		if _, err := to.spool.Add(ctx, spool.Notice, "", codec.Pack(notice)); err != nil {
			return err
		}
	}
	count := 0
	if !session.Brine() {
		count = 1
	}
	entries, err := to.spool.Next(ctx, count)
	if err != nil {
		return err
	}
	batch := make([]transport.Outgoing, len(entries))
	for i, entry := range entries {
		batch[i] = transport.Outgoing{Seq: entry.Seq, Age: time.Since(entry.Added), Cause: entry.Cause, Load: entry.Load}
	}
	done, err := session.Deliver(ctx, to.spool.ID(), batch)
	if done > 0 {
		to.spool.Delivered(entries[done-1].Seq)
	}
	return err
}

// greet gives the master our facts, and fires the start events once jobs can run.
func (m *Minion) greet(ctx context.Context, session transport.Session) error {
	if happened(m.ready) && !m.node.Pillar().Has("_errors") {
		m.reportGrains(ctx, session)
	} else if !m.becomeReady(ctx) {
		return nil
	}
	if m.node.Masterless() {
		m.reportGrains(ctx, session) // no request for the pillar has carried them
	}
	tags := []string{proto.TagLegacyStart, proto.StartTag(m.cfg.ID)}
	if !m.cfg.LegacyStartEvents {
		tags = tags[1:]
	}
	for _, tag := range tags {
		load := proto.EventLoad(m.cfg.ID, tag, fmt.Sprintf("Minion %s started at %s", m.cfg.ID, time.Now().Format(time.ANSIC)))
		if len(m.cfg.StartEventGrains) > 0 {
			load.Set("grains", event.Subset(m.node.Grains(), m.cfg.StartEventGrains))
		}
		if _, err := session.Request(ctx, proto.CmdEvent, load); err != nil {
			return err
		}
	}
	m.updateMine(ctx)
	m.control.Worked()
	return nil
}

// becomeReady loads the pillar and starts the beacons. A pillar that cannot be
// had must not put the minion out of reach, so it then goes on with an error in its place.
func (m *Minion) becomeReady(ctx context.Context) bool {
	if err := m.node.RefreshPillar(ctx); ctx.Err() != nil {
		return false
	} else if err != nil {
		m.log.Error("Starting without a pillar", "err", err)
		m.node.SetPillar(ctx, value.DictOf("_errors", value.ListOf(err.Error())))
	}
	m.readyOnce.Do(func() {
		m.senseOnce.Do(func() { close(m.sense) })
		arming, cancel := context.WithTimeout(ctx, armTimeout)
		defer cancel()
		_ = m.node.RefreshBeacons(arming) // the supervisor logs each beacon that cannot run
		close(m.ready)
	})
	return true
}

// senseWithoutMaster starts the beacons of a minion that has had a master, so
// that what happens while it is away reaches the spool.
func (m *Minion) senseWithoutMaster() {
	if _, err := os.Stat(filepath.Join(m.cfg.PKIDir, transport.PinnedKey)); err == nil {
		m.senseOnce.Do(func() { close(m.sense) })
	}
}

// factsChanged runs before the call that changed them returns, so that a master
// which routes jobs by grains is never behind. One that is away hears at the next sign-in.
func (m *Minion) factsChanged(ctx context.Context, change node.Change) {
	if change.Pillar {
		m.bus.publish("/salt/minion/minion_pillar_complete", value.DictOf("complete", true))
	}
	for _, to := range m.masters {
		if session := to.uplink.Session(); change.Grains && session != nil {
			m.reportGrains(ctx, session)
		}
	}
}

func (m *Minion) reportGrains(ctx context.Context, session transport.Session) {
	if !session.Brine() {
		return
	}
	m.reporting.Lock()
	defer m.reporting.Unlock()
	if _, err := session.Request(ctx, proto.CmdGrains, value.DictOf("grains", m.node.Grains())); err != nil && session.Context().Err() == nil {
		m.log.Warn("The master was not told of the grains", "err", err)
	}
}
