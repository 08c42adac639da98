package minion

import (
	"context"
	"os"
	"sync"
	"time"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/clock"
	"brine/internal/node"
	"brine/internal/proto"
	"brine/internal/schedule"
	"brine/internal/value"
)

func (m *Minion) runSensors(ctx context.Context) error {
	if !await(ctx, m.sense) {
		return nil
	}
	return m.node.RunSensors(ctx, node.Sensors{RunJob: m.runScheduled, FireLocally: m.bus.publish})
}

// keepHouse does what a minion does unasked.
func (m *Minion) keepHouse(ctx context.Context) error {
	if len(m.masters) == 0 || m.node.Masterless() {
		m.becomeReady(ctx)
	}
	if !await(ctx, m.ready) {
		return nil
	}
	var chores sync.WaitGroup
	defer chores.Wait()
	every := func(minutes float64, chore func(context.Context)) {
		if minutes > 0 {
			chores.Go(func() {
				for clock.Sleep(ctx, max(time.Duration(minutes*float64(time.Minute)), time.Second)) == nil {
					chore(ctx)
				}
			})
		}
	}
	if len(m.masters) > 0 {
		every(m.cfg.MineInterval, m.updateMine)
		every(m.cfg.PingInterval, m.ping)
	}
	m.applyStartupStates(ctx)
	return nil
}

func (m *Minion) updateMine(ctx context.Context) {
	if !m.cfg.MineEnabled || !m.node.Allows("mine.update") || checkBlackout(m.node.NewCall("", ""), "mine.update") != nil {
		return
	}
	if _, err := m.call(ctx, "mine.update", nil, nil); err != nil && ctx.Err() == nil {
		m.log.Warn("The mine was not updated", "err", err)
	}
}

func (m *Minion) ping(ctx context.Context) {
	for _, to := range m.masters {
		if session := to.uplink.Session(); session != nil {
			_, _ = session.Request(ctx, proto.CmdEvent, proto.EventLoad(m.cfg.ID, "minion_ping", "ping")) // heartbeats notice a lost master
		}
	}
}

func (m *Minion) applyStartupStates(ctx context.Context) {
	job := schedule.Job{Function: "state.highstate", Return: true, Listed: true}
	switch m.cfg.StartupStates {
	case "":
		return
	case "sls":
		job.Function, job.Args = "state.sls", []any{value.ListFrom(m.cfg.StartupSLS)}
	case "top":
		job.Function, job.Args = "state.top", []any{m.cfg.StartupTop}
	}
	m.runScheduled(ctx, job)
}

// runScheduled runs a job of the minion's own. The master allots the jid that it keeps it under.
func (m *Minion) runScheduled(ctx context.Context, planned schedule.Job) {
	if !await(ctx, m.ready) {
		return
	}
	j := &job{Job: proto.Job{
		Fun: planned.Function, Arg: fn.JoinArgs(planned.Args, planned.Kwargs), Target: m.cfg.ID, TargetType: "glob",
		JID: proto.NewJID(), Returner: "",
	}, own: true, hidden: !planned.Listed, extra: value.NewDict(0)}
	if planned.Metadata != nil {
		j.Metadata = planned.Metadata
	}
	if planned.Name != "" {
		j.extra.Update(value.DictOf("schedule", planned.Name, "pid", os.Getpid()))
	}
	j.load = bind.Dict(j.Job)
	j.load.Update(j.extra)
	if j.extra.Set("jid", proto.RequestJID); planned.NoCache {
		j.extra.Set("jid", "nocache")
	}
	if planned.Return && len(m.masters) > 0 {
		j.master = m.masters.of(ctx)
	}
	if m.jobs.add(j) {
		go m.execute(j)
		await(ctx, j.done)
	}
}
