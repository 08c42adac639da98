package beacon

import (
	"context"
	"fmt"
	"net"

	"golang.org/x/sys/unix"

	"brine/internal/bind"
	"brine/internal/host/netif"
	"brine/internal/value"
)

type networkSettingsConfig struct {
	Interfaces bind.Map[bind.Map[settingFilter]] `salt:"interfaces"`
	Coalesce   bool                              `salt:"coalesce"`
	patterns   []matcher
}

type settingFilter struct {
	OnValue any `salt:"onvalue"`
}

func (c *networkSettingsConfig) Validate() error {
	known := linkSettings(netif.Interface{}, nil)
	for name, watched := range c.Interfaces.All() {
		for setting := range watched.All() {
			if !known.Has(setting) {
				return fmt.Errorf("%s: the attribute %s cannot be watched", name, setting)
			}
		}
		matches, err := matchAnywhere(name)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		c.patterns = append(c.patterns, matches)
	}
	return nil
}

// NetworkSettings fires when watched attributes of an interface change.
func NetworkSettings() Kind { return networkSettingsKind(netif.Interfaces) }

func networkSettingsKind(list func() ([]netif.Interface, error)) Kind {
	run := func(ctx context.Context, config networkSettingsConfig, out *Sink) error {
		var before *value.Dict
		return out.Poll(ctx, func() error {
			interfaces, err := list()
			if err != nil {
				return err
			}
			now := value.NewDict(len(interfaces))
			for _, iface := range interfaces {
				now.Set(iface.Name, linkSettings(iface, interfaces))
			}
			if before != nil {
				config.report(before, now, out)
			}
			before = now
			return nil
		})
	}
	return Def("network_settings", run,
		has("interfaces", "Configuration for network_settings beacon requires interfaces."),
		is[*value.Dict]("interfaces", "interfaces section for network_settings beacon must be a dictionary."),
		each("interfaces", "Interface attributes for network_settings beacon must be a dictionary."))
}

func (c networkSettingsConfig) report(before, now *value.Dict, out *Sink) {
	changes := value.NewDict(0)
	for name := range now.Named() {
		change := value.NewDict(0)
		for setting, filter := range c.watched(name, now).All() {
			current := now.Dict(name).Get(setting)
			if !value.Equal(current, before.Dict(name).Get(setting)) && (filter.OnValue == nil || value.Equal(filter.OnValue, current)) {
				change.Set(setting, value.Clone(current))
			}
		}
		if change.Len() > 0 && c.Coalesce {
			changes.Set(name, change)
		} else if change.Len() > 0 {
			out.Emit(name, value.DictOf("interface", name, "change", change))
		}
	}
	if changes.Len() > 0 {
		out.Emit("result", value.DictOf("changes", changes))
	}
}

// watched finds an interface's entry. A key that is no interface's name is a regular expression.
func (c networkSettingsConfig) watched(name string, existing *value.Dict) bind.Map[settingFilter] {
	if exact, ok := c.Interfaces.Get(name); ok {
		return exact
	}
	for i, entry := range c.Interfaces {
		if !existing.Has(entry.Key) && c.patterns[i](name) {
			return entry.Value
		}
	}
	return nil
}

// linkSettings describes an interface in pyroute2's names.
func linkSettings(iface netif.Interface, all []netif.Interface) *value.Dict {
	addresses, ports, attrs := value.NewList(len(iface.Addrs)), value.NewList(0), iface.Attrs
	for _, addr := range iface.Addrs {
		addresses.Append(value.TupleOf(addr.Addr().String(), addr.Bits()))
	}
	for _, other := range all {
		if other.Attrs.Int(unix.IFLA_MASTER) == iface.Index {
			ports.Append(other.Index)
		}
	}
	states := [...]string{"UNKNOWN", "NOTPRESENT", "DOWN", "LOWERLAYERDOWN", "TESTING", "DORMANT", "UP"}
	return value.DictOf(
		"ifname", iface.Name, "index", iface.Index, "flags", int64(iface.Flags), "ifi_type", iface.Type, "kind", iface.Kind(),
		"address", iface.HWAddr, "broadcast", net.HardwareAddr(attrs[unix.IFLA_BROADCAST]).String(), "ipaddr", addresses, "ports", ports,
		"operstate", states[attrs.Int(unix.IFLA_OPERSTATE)%len(states)], "qdisc", attrs.Text(unix.IFLA_QDISC),
		"mtu", attrs.Int(unix.IFLA_MTU), "txqlen", attrs.Int(unix.IFLA_TXQLEN), "group", attrs.Int(unix.IFLA_GROUP),
		"promiscuity", attrs.Int(unix.IFLA_PROMISCUITY), "linkmode", attrs.Int(unix.IFLA_LINKMODE),
		"carrier", attrs.Int(unix.IFLA_CARRIER), "carrier_changes", attrs.Int(unix.IFLA_CARRIER_CHANGES),
		"num_tx_queues", attrs.Int(unix.IFLA_NUM_TX_QUEUES), "num_rx_queues", attrs.Int(unix.IFLA_NUM_RX_QUEUES),
		"family", 0, "ipdb_scope", "system", "ipdb_priority", 0)
}
