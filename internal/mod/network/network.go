// Package network reports on interfaces, addresses, routes and connections.
package network

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/netif"
	"brine/internal/pattern"
	"brine/internal/value"
)

// Module is the network functions.
type Module struct{}

// Funcs implements node.Module.
func (Module) Funcs() []fn.Func {
	hwAddr := fn.Def("network.hw_addr", "Give an interface's hardware address.", ofInterface(func(i netif.Interface) any { return i.HWAddr }))
	addrs := fn.Def("network.ip_addrs", "List the IPv4 addresses.", ipAddrs(netif.IPv4))
	addrs6 := fn.Def("network.ip_addrs6", "List the IPv6 addresses.", ipAddrs(netif.IPv6))
	return []fn.Func{
		hwAddr, hwAddr.Alias("network.hwaddr"), addrs, addrs.Alias("network.ipaddrs"), addrs6, addrs6.Alias("network.ipaddrs6"),
		fn.Def("network.interfaces", "Describe every interface.", interfaces),
		fn.Def("network.interface", "List an interface's IPv4 addresses with their masks.", ofInterface(inet)),
		fn.Def("network.interface_ip", "Give an interface's first IPv4 address.", ofInterface(firstAddress)),
		fn.Def("network.ifacestartswith", "List the interfaces with an address that starts with a text.", startingWith),
		fn.Def("network.subnets", "List the IPv4 subnets.", subnets(netif.IPv4)),
		fn.Def("network.subnets6", "List the IPv6 subnets.", subnets(netif.IPv6)),
		fn.Def("network.ip_networks", "List the IPv4 networks of some interfaces.", ipNetworks(netif.IPv4)),
		fn.Def("network.ip_networks6", "List the IPv6 networks of some interfaces.", ipNetworks(netif.IPv6)),
		fn.Def("network.in_subnet", "Say whether the machine has an address in a network.", inSubnet),
		fn.Def("network.ip_in_subnet", "Say whether an address is in a network.", ipInSubnet),
		fn.Def("network.calc_net", "Give the network of an address and mask.", calcNet),
		fn.Def("network.convert_cidr", "Give a network's address, mask and broadcast address.", convertCIDR),
		fn.Def("network.is_private", "Say whether an address is private.", ofAddress(func(ip netip.Addr) any { return isPrivate(ip) })),
		fn.Def("network.is_loopback", "Say whether an address is a loopback one.", ofAddress(func(ip netip.Addr) any { return ip.IsLoopback() })),
		fn.Def("network.reverse_ip", "Give an address's name for reverse look-ups.", ofAddress(reverseName)),
		fn.Def("network.iphexval", "Give an address in hexadecimal.", ofAddress(func(ip netip.Addr) any { return fmt.Sprintf("%X", ip.AsSlice()) })),
		fn.Def("network.routes", "List the main routing table.", routes(false)),
		fn.Def("network.default_route", "List the default routes.", routes(true)),
		fn.Def("network.get_route", "Say by which route an address is reached.", getRoute),
		fn.Def("network.arp", "Give the neighbours' addresses by hardware address.", arp),
		fn.Def("network.active_tcp", "Describe the established TCP connections.", activeTCP),
		fn.Def("network.netstat", "List the TCP and UDP sockets.", netstat),
		fn.Def("network.get_hostname", "Give the host name.", hostname),
		fn.Def("network.get_fqdn", "Give the fully qualified host name.", fqdn),
		fn.Def("network.fqdns", "List the names of the machine's addresses.", fqdns),
		fn.Def("network.connect", "Try to connect to a port.", connect),
		fn.Def("network.ping", "Run ping.", ping),
		fn.Def("network.dig", "Run dig.", dig),
	}
}

func describe(iface netif.Interface) *value.Dict {
	described := value.DictOf("up", iface.Up)
	if iface.Parent != "" {
		described.Set("parent", iface.Parent)
	}
	if iface.HWAddr != "" {
		described.Set("hwaddr", iface.HWAddr)
	}
	for _, addr := range iface.Addrs {
		key, entry := "inet6", value.DictOf("address", addr.Addr().String(), "prefixlen", strconv.Itoa(addr.Bits()), "scope", addr.Scope)
		if addr.Addr().Is4() {
			key, entry = "inet", value.DictOf("address", addr.Addr().String(), "netmask", netif.Netmask(addr.Bits()), "broadcast", nil, "label", addr.Label)
			if addr.Broadcast.IsValid() {
				entry.Set("broadcast", addr.Broadcast.String())
			}
		}
		if addr.Secondary {
			entry.Set("type", key)
			key = "secondary"
		}
		if !described.Has(key) {
			described.Set(key, value.NewList(1))
		}
		described.List(key).Append(entry)
	}
	return described
}

func interfaces(context.Context, fn.Call, fn.None) (*value.Dict, error) {
	all, err := netif.Interfaces()
	byName := value.NewDict(len(all))
	for _, iface := range all {
		byName.Set(iface.Name, describe(iface))
	}
	return byName, err
}

func inet(iface netif.Interface) any {
	if addrs := describe(iface).List("inet"); addrs != nil {
		return addrs
	}
	return ""
}

func firstAddress(iface netif.Interface) any {
	for _, addr := range iface.Addrs {
		if addr.Addr().Is4() {
			return addr.Addr().String()
		}
	}
	return ""
}

type ifaceArgs struct {
	Name string `salt:"iface,required"`
}

func ofInterface(pick func(netif.Interface) any) func(context.Context, fn.Call, ifaceArgs) (any, error) {
	return func(_ context.Context, _ fn.Call, a ifaceArgs) (any, error) {
		all, err := netif.Interfaces()
		var names []string
		for _, iface := range all {
			if iface.Name == a.Name {
				return pick(iface), nil
			}
			names = append(names, iface.Name)
		}
		return fmt.Sprintf(`Interface "%s" not in available interfaces: "%s"`, a.Name, strings.Join(names, `", "`)), err
	}
}

func startingWith(_ context.Context, _ fn.Call, a cidrArgs) (labels []string, err error) {
	all, err := netif.Interfaces()
	for _, iface := range all {
		for _, addr := range iface.Addrs {
			if addr.Addr().Is4() && !addr.Secondary && strings.HasPrefix(addr.Addr().String(), a.CIDR) {
				labels = append(labels, addr.Label)
			}
		}
	}
	return labels, err
}

type selection struct {
	Interfaces bind.Names `salt:"interface" doc:"Names or globs; by default all."`
	Loopback   bool       `salt:"include_loopback"`
}

// prefixes lists the selected addresses with their lengths, each through shape, in order and once.
func (s selection) prefixes(family netif.Family, shape func(netip.Prefix) netip.Prefix) (found []netip.Prefix, err error) {
	all, err := netif.Interfaces()
	for _, iface := range all {
		if s.Interfaces != nil && !slices.ContainsFunc(s.Interfaces, func(glob string) bool { return pattern.MatchGlob(glob, iface.Name) }) {
			continue
		}
		for _, addr := range iface.Addrs {
			if family.Has(addr.Addr()) && (s.Loopback || !addr.Addr().IsLoopback()) {
				found = append(found, shape(addr.Prefix))
			}
		}
	}
	slices.SortFunc(found, netip.Prefix.Compare)
	return slices.Compact(found), err
}

func single(prefix netip.Prefix) netip.Prefix {
	return netip.PrefixFrom(prefix.Addr(), prefix.Addr().BitLen())
}

type addrArgs struct {
	selection
	CIDR string `salt:"cidr" doc:"Only those in this network."`
	Type string `salt:"type" doc:"Only public or private ones."`
}

func ipAddrs(family netif.Family) func(context.Context, fn.Call, addrArgs) ([]string, error) {
	return func(_ context.Context, _ fn.Call, a addrArgs) (addrs []string, err error) {
		found, err := a.prefixes(family, single)
		for _, prefix := range found {
			ip := prefix.Addr()
			wanted := (a.Type != "public" || !isPrivate(ip)) && (a.Type != "private" || isPrivate(ip))
			if a.CIDR != "" {
				wanted = contains(a.CIDR, ip)
			}
			if wanted {
				addrs = append(addrs, ip.String())
			}
		}
		return addrs, err
	}
}

type subnetArgs struct {
	Interfaces bind.Names `salt:"interfaces" doc:"By default all."`
}

func subnets(family netif.Family) func(context.Context, fn.Call, subnetArgs) ([]string, error) {
	return func(_ context.Context, _ fn.Call, a subnetArgs) ([]string, error) {
		found, err := selection{Interfaces: a.Interfaces}.prefixes(family, netip.Prefix.Masked)
		return netif.Texts(found), err
	}
}

type networksArgs struct {
	selection
	Verbose bool `salt:"verbose" doc:"Describe each network."`
}

func ipNetworks(family netif.Family) func(context.Context, fn.Call, networksArgs) (any, error) {
	return func(_ context.Context, _ fn.Call, a networksArgs) (any, error) {
		found, err := a.prefixes(family, netip.Prefix.Masked)
		if !a.Verbose {
			return netif.Texts(found), err
		}
		described := value.NewDict(len(found))
		for _, network := range found {
			described.Set(network.String(), value.DictOf(
				"address", network.Addr().String(), "netmask", mask(network).String(), "num_addresses", size(network), "prefixlen", network.Bits()))
		}
		return described, err
	}
}

func inSubnet(_ context.Context, _ fn.Call, a cidrArgs) (bool, error) {
	found, err := selection{}.prefixes(netif.Any, single)
	return slices.ContainsFunc(found, func(own netip.Prefix) bool { return contains(a.CIDR, own.Addr()) }), err
}
