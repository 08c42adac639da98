package minion

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/fn"
	"brine/internal/proto"
	"brine/internal/spool"
	"brine/internal/transport"
	"brine/internal/value"
)

// maxEvent is the size of the largest event. The master trims those above its max_event_size.
const maxEvent = 32 << 20

// ackTimeout is how long event.send waits for a connected master before it settles for the spool.
const ackTimeout = 3 * time.Second

// master is one master, or one failover list, with what waits to be sent to it.
type master struct {
	id     string
	uplink *transport.Uplink
	spool  *spool.Spool
	gaveUp atomic.Bool
	// names is the list. Once it is merged into another, retired is set and merged is closed.
	names   []string
	retired atomic.Bool
	merged  chan struct{}
}

// masters is the daemon's node.Link. Events go to all of them, and a job's requests to its own.
type masters []*master

// Masterless reports whether the options keep a minion from any master.
func Masterless(cfg *config.Minion) bool {
	return cfg.MasterType == "disable" || cfg.FileClient == "local" && !cfg.UseMasterWhenLocal
}

// masterLists groups the masters: the minion stays connected to one of each list.
func masterLists(cfg *config.Minion) (lists [][]string, err error) {
	switch {
	case len(cfg.Masters) == 0:
		return nil, errors.New("the option master names no master")
	case cfg.MasterType == "failover":
		return [][]string{cfg.Masters}, nil
	case cfg.MasterType == "distributed":
		return [][]string{distribute(cfg.ID, cfg.Masters)}, nil
	case cfg.MasterType != "str":
		return nil, fmt.Errorf("master_type %q is not supported: use str, failover, distributed or disable", cfg.MasterType)
	}
	for i, name := range cfg.Masters {
		if slices.Index(cfg.Masters, name) == i {
			lists = append(lists, []string{name})
		}
	}
	return lists, nil
}

// distribute gives each minion one master of the list, always the same.
func distribute(id string, names []string) []string {
	i := crc32.ChecksumIEEE([]byte(id)) % uint32(len(names))
	return names[i : i+1]
}

func (m *Minion) openMasters() error {
	if Masterless(m.cfg) {
		return nil
	}
	lists, err := masterLists(m.cfg)
	if err != nil {
		return err
	}
	dialer, err := transport.NewDialer(m.cfg, m.log)
	if err != nil {
		return err
	}
	dialer.Grains = func() *value.Dict { return m.node.Grains() }
	several := len(lists) > 1
	var clusterIDs []string
	if several {
		lists, clusterIDs = regroup(m.cfg, lists)
	}
	for _, list := range lists {
		// A lone master's spool outlasts a change of its name.
		name := "master"
		if several {
			name += "-" + url.PathEscape(list[0])
		}
		outbox, err := spool.Open(filepath.Join(m.cfg.CacheDir, "spool", name), m.cfg.SpoolSize, m.log)
		if err != nil {
			return err
		}
		m.masters = append(m.masters, &master{id: m.cfg.ID, uplink: transport.NewUplink(dialer, list), spool: outbox, names: list, merged: make(chan struct{})})
	}
	m.clusters.byID = map[string]*master{}
	for i, id := range clusterIDs {
		m.clusters.byID[id] = m.masters[i]
	}
	return nil
}

type masterKey struct{}

// of returns the master whose job ctx belongs to, or else the first that is connected.
func (ms masters) of(ctx context.Context) *master {
	if own, ok := ctx.Value(masterKey{}).(*master); ok {
		return own
	}
	if at := slices.IndexFunc(ms, func(to *master) bool { return !to.retired.Load() && to.uplink.Session() != nil }); at >= 0 {
		return ms[at]
	}
	return ms[slices.IndexFunc(ms, func(to *master) bool { return !to.retired.Load() })]
}

// Request implements node.Link. The mine and the minion's key concern every master.
func (ms masters) Request(ctx context.Context, cmd string, load *value.Dict) (any, error) {
	own := ms.of(ctx)
	if slices.Contains([]string{"_mine", "_mine_delete", "_mine_flush", "revoke_auth"}, cmd) {
		for _, other := range ms {
			if session := other.uplink.Session(); other != own && session != nil {
				_, _ = session.Request(ctx, cmd, load) // the caller hears of its own master only
			}
		}
	}
	return own.uplink.Request(ctx, cmd, load)
}

// Fire implements node.Link. It only spools.
func (ms masters) Fire(ctx context.Context, call fn.Call, tag string, data any) error {
	class, load := firedLoad(ms[0].id, call, tag, data)
	_, err := ms.add(ctx, class, call.JID, load)
	return err
}

// firedLoad gives an event the form that Salt does: a beacon's data stands alone, and a job's names its jid.
func firedLoad(id string, call fn.Call, tag string, data any) (spool.Class, *value.Dict) {
	if fields, ok := data.(*value.Dict); ok && call.JID == "" && proto.IsBeacon(tag) {
		return spool.Beacon, proto.BareEventLoad(id, tag, fields)
	}
	load := proto.EventLoad(id, tag, data)
	if call.JID != "" {
		load.Set("jid", call.JID)
	}
	return spool.Event, load
}

// add spools a load for each master, and returns its numbers. It fails only if no spool takes it.
func (ms masters) add(ctx context.Context, class spool.Class, cause string, load *value.Dict) ([]int64, error) {
	packed := codec.Pack(load)
	if len(packed) > maxEvent {
		return nil, fmt.Errorf("an event of %d bytes is above the limit of %d", len(packed), maxEvent)
	}
	numbers := make([]int64, len(ms))
	var failed error
	for i, to := range ms {
		if to.retired.Load() {
			continue
		}
		var err error
		if numbers[i], err = to.spool.Add(ctx, class, cause, packed); err != nil {
			failed = err
		}
	}
	if slices.Max(numbers) == 0 {
		return nil, failed
	}
	return numbers, nil
}

// Send implements event.Outbox.
func (ms masters) Send(ctx context.Context, cause string, load *value.Dict) (spooled bool, err error) {
	numbers, err := ms.add(ctx, spool.Event, cause, load)
	if err != nil {
		return false, err
	}
	var delivered bool
	for i, to := range ms {
		if numbers[i] != 0 && to.await(ctx, numbers[i], ackTimeout) {
			delivered = true
		} else if numbers[i] != 0 {
			err = errors.Join(err, to.spool.Sync())
		}
	}
	if delivered {
		return false, nil
	}
	return true, err
}

// await reports whether the master has the entry seq before the connection or the time is gone.
func (to *master) await(ctx context.Context, seq int64, limit time.Duration) bool {
	session := to.uplink.Session()
	if session == nil {
		return false
	}
	waiting, cancel := context.WithTimeout(session.Context(), limit)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	return to.spool.Await(waiting, seq) == nil
}

func (ms masters) flush(limit time.Duration) {
	deadline := time.Now().Add(limit)
	for _, to := range ms {
		to.await(context.Background(), to.spool.Last(), time.Until(deadline))
	}
}

func (ms masters) allGaveUp() bool {
	return !slices.ContainsFunc(ms, func(to *master) bool { return !to.gaveUp.Load() })
}

func (ms masters) close() (err error) {
	for _, to := range ms {
		err = errors.Join(err, to.spool.Close())
	}
	return err
}
