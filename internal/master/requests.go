package master

import (
	"context"
	"errors"

	"brine/internal/acl"
	"brine/internal/fileserver"
	"brine/internal/inventory"
	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/transport"
	"brine/internal/value"
)

// minionSide is what the transport calls.
type minionSide struct{ *Master }

// Request answers the fixed list of commands. The id is the authenticated one.
func (s minionSide) Request(ctx context.Context, r transport.Request) (any, error) {
	if r.Brine {
		s.jobs.SpeaksBrine(r.ID)
	}
	if r.Cmd == proto.CmdPillar || r.Cmd == "_mine_get" || r.Cmd == "minion_pub" {
		turns := s.sender(r.ID).turns
		if err := turns.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer turns.Release(1)
	}
	switch r.Cmd {
	case proto.CmdReturn, proto.CmdEvent:
		return nil, s.receive(ctx, r)
	case proto.CmdPillar:
		return s.servePillar(ctx, r.ID, r.Load)
	case proto.CmdGrains:
		_, err := s.cacheGrains(ctx, r.ID, r.Load)
		return true, err
	case proto.CmdMark:
		return s.mark(r.ID, r.Load.Text("spool"))
	case "_master_opts":
		return s.masterOpts(value.Truth(r.Load.Get("env_only"))), nil
	case fileserver.CmdReceive:
		err := fileserver.Receive(&s.cfg.Common, r.ID, r.Load)
		if err != nil {
			s.log.Warn("Refused a file", "minion", r.ID, "err", err)
		}
		return err == nil, nil
	case "_mine", "_mine_delete", "_mine_flush":
		return true, s.inventory.Change(ctx, inventory.Mine, r.ID, func(old *value.Dict) *value.Dict { return changedMine(old, r) })
	case "_mine_get":
		return s.mineGet(r.ID, r.Load)
	case "minion_pub":
		return s.peerPublish(ctx, r.ID, r.Load)
	case "pub_ret":
		return s.peerReturns(r.ID, r.Load)
	case "minion_runner":
		return s.peerRun(ctx, r.ID, r.Load)
	case "revoke_auth":
		return s.revoke(ctx, r.ID, r.Load)
	case "_register_resources":
		return s.registerResources(r.ID, r.Load), nil
	case "_syndic_return":
		s.refuse("syndic", r.ID, errors.New("syndics are not supported"))
	}
	if fileserver.Serves(r.Cmd) {
		return s.roots.Serve(r.Cmd, r.Load)
	}
	return value.NewDict(0), nil // also the answer to _master_tops
}

func (s minionSide) Announce(tag string, data *value.Dict) {
	if tag == proto.TagAuth && data.Text("act") == proto.ActAccept {
		s.jobs.SignedIn(data.Text("id"))
		s.presence.signedIn.Store(data.Text("id"), true)
	}
	// Strangers cause these, so they give way when the store falls behind.
	const backlogLimit = 20_000
	if s.store.Queued() > backlogLimit {
		s.bus.Drop("overload", "", 1)
		return
	}
	s.bus.Post(tag, data, journal.Cause{})
}

func (s minionSide) Connected(id string) {
	s.presence.ours.Store(id, true)
	if s.shared != nil {
		s.shared.tellPresence(id)
		return
	}
	s.presence.arrived.Store(id, true)
	s.jobs.Connected(id)
	s.presence.stir()
}

func (s minionSide) Disconnected(id string) {
	if s.shared != nil {
		s.shared.tellPresence(id)
		return
	}
	s.jobs.Disconnected(id)
	s.presence.stir()
}

func (s minionSide) Acknowledged(id, jid string, matched bool) {
	if s.shared != nil {
		s.shared.postNote(receiptNote, receipt{id, jid, matched})
		return
	}
	s.jobs.Acknowledged(id, jid, matched)
}

// refuse logs and counts something that a minion may not send.
func (m *Master) refuse(reason, id string, err error) {
	if m.bus.Drop(reason, id, 1) {
		m.log.Warn("Refused a minion's message", "minion", id, "err", err)
	}
}

// cacheGrains stores the grains in a request, with the sender's true id.
func (m *Master) cacheGrains(ctx context.Context, id string, load *value.Dict) (*value.Dict, error) {
	if load.Dict("grains") == nil {
		return nil, errors.New("the request has no grains")
	}
	grains := load.Dict("grains").Copy()
	grains.Set("id", id)
	return value.Freeze(grains), m.inventory.Set(ctx, inventory.Grains, id, grains)
}

func (m *Master) servePillar(ctx context.Context, id string, load *value.Dict) (*value.Dict, error) {
	grains, err := m.cacheGrains(ctx, id, load)
	if err != nil {
		return nil, err
	}
	pillar, err := m.compilePillar(ctx, id, grains, load)
	if err != nil {
		return nil, err
	}
	// What one job overrides is not the minion's pillar, and must not become a fact to target by.
	if !value.Truth(load.Get("pillar_override")) && !value.Truth(load.Get("ext")) {
		if err := m.inventory.Set(ctx, inventory.Pillar, id, pillar); err != nil {
			return nil, err
		}
	}
	m.announceRefresh("minion/refresh/"+id, "Minion data cache refresh", id)
	return pillar, nil
}

// registerResources takes none, so no minion can return in a resource's name.
func (m *Master) registerResources(id string, load *value.Dict) bool {
	if load.Dict("resources").Len() > 0 {
		m.refuse("resource", id, errors.New("resources are not supported"))
		return false
	}
	m.announceRefresh("resource/refresh/"+id, "Resource cache refresh", id)
	return true
}

func (m *Master) announceRefresh(tag, key, id string) {
	if m.cfg.MinionDataCache && m.cfg.MinionDataCacheEvents {
		minionSide{m}.Announce(tag, value.DictOf(key, id))
	}
}

func (m *Master) masterOpts(envOnly bool) *value.Dict {
	roots := value.NewDict(0)
	for _, saltenv := range m.roots.Envs() {
		roots.Set(saltenv, value.NewList(0))
	}
	opts := value.DictOf("file_roots", roots, "top_file_merging_strategy", "merge", "env_order", value.NewList(0), "default_top", "base")
	if !envOnly {
		opts.Update(value.DictOf("renderer", "jinja|yaml", "failhard", false, "state_top", "top.sls", "state_top_saltenv", nil,
			"nodegroups", value.NewDict(0), "state_auto_order", true, "state_events", false, "state_aggregate", false,
			"jinja_env", value.NewDict(0), "jinja_sls_env", value.NewDict(0), "jinja_lstrip_blocks", false, "jinja_trim_blocks", false))
	}
	for name, fallback := range opts.Named() {
		if set := m.cfg.Opts.Get(name); name != "file_roots" && set != nil && (fallback != nil || set != "") {
			opts.Set(name, set)
		}
	}
	return opts
}

func changedMine(old *value.Dict, r transport.Request) *value.Dict {
	if r.Cmd == "_mine_flush" {
		return nil
	}
	if value.Truth(r.Load.Get("clear")) {
		old = nil
	}
	mine := old.Copy()
	if r.Cmd == "_mine_delete" {
		mine.Delete(r.Load.Text("fun"))
	} else {
		mine.Update(r.Load.Dict("data"))
	}
	return mine
}

func (m *Master) mineGet(id string, load *value.Dict) (*value.Dict, error) {
	permissions := acl.For(m.cfg.MineGet, id)
	reader := inventory.Reader{ID: id, Allowed: func(function string) bool {
		return m.cfg.MineGet == nil || permissions.Permits(acl.Call{Fun: function}, nil)
	}}
	found, err := m.inventory.MineGet(queryOf(load), load.Get("fun"), reader)
	if err != nil {
		m.log.Warn("Could not read the mine", "minion", id, "err", err)
		return value.NewDict(0), nil
	}
	return found, nil
}

// queryOf is the target in a minion's request.
func queryOf(load *value.Dict) inventory.Query {
	return inventory.Query{Tgt: load.Get("tgt"), TgtType: load.Text("tgt_type"), Strict: true}
}
