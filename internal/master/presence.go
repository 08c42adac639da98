package master

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"brine/internal/inventory"
	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/value"
)

// errNoDaemon is the answer to what needs minions while the master is not running.
var errNoDaemon = errors.New("the salt master is not running, and this needs it")

// presencePause gathers a burst of connections into one event.
const presencePause = 200 * time.Millisecond

type presence struct {
	// signedIn holds the ids that have signed in since the start, and ours those that are Brine minions.
	signedIn, ours sync.Map
	// arrived holds those that have connected since the last look, however briefly.
	arrived sync.Map
	changed chan struct{}
}

func (p *presence) stir() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// carrier is the transport, which does not exist yet when the job manager is built.
type carrier struct{ *Master }

func (c carrier) Ready() error {
	if c.wire == nil {
		return errNoDaemon
	}
	return nil
}

func (c carrier) Publish(load *value.Dict, recipients []string, byID bool) error {
	return c.wire.Publish(load, recipients, byID)
}

func (c carrier) Send(id string, load *value.Dict) bool { return c.wire.Send(id, load) }

func (c carrier) IsConnected(id string) bool { return c.wire.IsLinked(id) }

func (c carrier) Present() ([]string, error) { return c.present() }

func (c carrier) Address(id string) string {
	if c.shared != nil {
		return c.shared.fleet.latest(id).Address
	}
	return c.addressHere(id)
}

func (c carrier) addressHere(id string) string {
	if addr, ok := c.wire.AddrOf(id); ok {
		return addr.String()
	}
	own := c.addresses(id)
	for _, addr := range c.wire.SubscriberAddrs() {
		if slices.Contains(own, addr.Unmap()) {
			return addr.Unmap().String()
		}
	}
	return ""
}

// present lists the connected minions.
func (m *Master) present() ([]string, error) {
	if m.wire == nil {
		return nil, errNoDaemon
	}
	if m.shared != nil {
		return m.shared.present(), nil
	}
	ids := slices.Concat(m.wire.Connected(), m.stockHere())
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// stockHere lists the Python minions. Their subscriptions are anonymous, so
// one counts if it has signed in and one of its addresses is subscribed.
func (m *Master) stockHere() (ids []string) {
	subscribed := map[netip.Addr]bool{}
	for _, addr := range m.wire.SubscriberAddrs() {
		subscribed[addr.Unmap()] = true
	}
	for key := range m.presence.signedIn.Range {
		id := key.(string)
		if _, ours := m.presence.ours.Load(id); !ours && len(subscribed) > 0 && m.inventory.Accepted(id) &&
			slices.ContainsFunc(m.addresses(id), func(addr netip.Addr) bool { return subscribed[addr] }) {
			ids = append(ids, id)
		}
	}
	return ids
}

// addresses returns what a minion's grains list. Loopback counts only if it has no other, or shares one with this machine.
func (m *Master) addresses(id string) (addrs []netip.Addr) {
	grains, _ := m.inventory.Get(inventory.Grains, id)
	for _, text := range append(grains.List("ipv4").Strings(), grains.List("ipv6").Strings()...) {
		if addr, err := netip.ParseAddr(text); err == nil {
			addrs = append(addrs, addr)
		}
	}
	outward := slices.DeleteFunc(slices.Clone(addrs), netip.Addr.IsLoopback)
	if len(outward) == 0 || m.isOwnAddress(outward[0]) {
		return addrs
	}
	return outward
}

func (m *Master) isOwnAddress(addr netip.Addr) bool {
	own, err := m.node()
	return err == nil && (own.Grains().List("ipv4").Contains(addr.String()) || own.Grains().List("ipv6").Contains(addr.String()))
}

// watchPresence announces each change at once, and everyone present each loop_interval.
func (m *Master) watchPresence(ctx context.Context) error {
	if !m.cfg.PresenceEvents {
		return nil
	}
	ticks := time.NewTicker(max(m.cfg.LoopInterval, time.Second))
	defer ticks.Stop()
	var before []string
	for {
		due := false
		select {
		case <-ctx.Done():
			return nil
		case <-ticks.C:
			due = true
		case <-m.presence.changed:
			time.Sleep(presencePause)
		}
		between := m.presence.takeArrivals(slices.Clone(before))
		now, err := m.present()
		if err != nil {
			return err
		}
		if !slices.Equal(between, before) && without(between, now).Len() > 0 { // some may have come and gone
			m.announceChange(before, between)
			before, due = between, true
		}
		if !slices.Equal(now, before) {
			m.announceChange(before, now)
			due = true
		}
		if before = now; due {
			m.bus.Post(proto.TagPresent, value.DictOf("present", value.ListFrom(now)), journal.Cause{})
		}
	}
}

func (m *Master) announceChange(before, now []string) {
	m.bus.Post(proto.TagPresenceChanged, value.DictOf("new", without(now, before), "lost", without(before, now)), journal.Cause{})
}

// takeArrivals adds to ids those that have arrived, and sorts them.
func (p *presence) takeArrivals(ids []string) []string {
	for id := range p.arrived.Range {
		p.arrived.Delete(id)
		ids = append(ids, id.(string))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// without returns the ids that a sorted list of others lacks.
func without(ids, others []string) *value.List {
	return value.ListFrom(slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, found := slices.BinarySearch(others, id)
		return found
	}))
}
