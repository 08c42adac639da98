// Package netif asks the kernel for network interfaces, addresses and routes.
package netif

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Family is a version of IP.
type Family int

// The address families. Any stands for both.
const (
	Any  Family = unix.AF_UNSPEC
	IPv4 Family = unix.AF_INET
	IPv6 Family = unix.AF_INET6
)

// Has reports whether ip belongs to the family.
func (f Family) Has(ip netip.Addr) bool { return f == Any || ip.Is4() == (f == IPv4) }

// Interface is a network interface.
type Interface struct {
	Index  int
	Name   string
	HWAddr string
	Up     bool
	// Type is the kernel's ARPHRD_* number.
	Type int
	// Flags holds the kernel's IFF_* bits.
	Flags uint32
	// Parent names the interface that a VLAN or the like is stacked on.
	Parent string
	Addrs  []Address
	// Attrs holds the link's IFLA_* attributes as the kernel sent them.
	Attrs Attrs
}

// Kind names the driver of a virtual interface, such as bridge or veth.
func (i Interface) Kind() string {
	info := i.Attrs[unix.IFLA_LINKINFO] // the kernel puts the kind first
	if len(info) < unix.SizeofRtAttr || binary.NativeEndian.Uint16(info[2:]) != unix.IFLA_INFO_KIND {
		return ""
	}
	return unix.ByteSliceToString(info[unix.SizeofRtAttr:])
}

// Address is one address of an interface.
type Address struct {
	netip.Prefix
	Broadcast netip.Addr
	Label     string
	Scope     string
	Secondary bool
}

// Attrs is the attributes of a netlink message, by type.
type Attrs map[uint16][]byte

// Text returns a string attribute.
func (a Attrs) Text(kind uint16) string { return strings.TrimRight(string(a[kind]), "\x00") }

// Int returns an 8- or 32-bit attribute, or 0.
func (a Attrs) Int(kind uint16) int {
	switch raw := a[kind]; len(raw) {
	case 1:
		return int(raw[0])
	case 4:
		return int(binary.NativeEndian.Uint32(raw))
	}
	return 0
}

func (a Attrs) ip(kind uint16) netip.Addr {
	ip, _ := netip.AddrFromSlice(a[kind])
	return ip
}

// Interfaces lists the machine's interfaces in the kernel's order.
func Interfaces() ([]Interface, error) {
	var all []Interface
	position := map[int]int{}
	err := dump(unix.RTM_GETLINK, unix.RTM_NEWLINK, func(header []byte, attrs Attrs) {
		index, flags := int(binary.NativeEndian.Uint32(header[4:])), binary.NativeEndian.Uint32(header[8:])
		position[index] = len(all)
		all = append(all, Interface{
			Index: index, Name: attrs.Text(unix.IFLA_IFNAME), HWAddr: net.HardwareAddr(attrs[unix.IFLA_ADDRESS]).String(),
			Up: flags&unix.IFF_UP != 0, Type: int(binary.NativeEndian.Uint16(header[2:])), Flags: flags, Attrs: attrs,
		})
	})
	if err != nil {
		return nil, err
	}
	for i, iface := range all {
		link := iface.Attrs.Int(unix.IFLA_LINK)
		if at, ok := position[link]; ok && iface.Attrs[unix.IFLA_LINK_NETNSID] == nil {
			all[i].Parent = all[at].Name
		} else if link != 0 {
			all[i].Parent = fmt.Sprint("if", link)
		}
	}
	err = dump(unix.RTM_GETADDR, unix.RTM_NEWADDR, func(header []byte, attrs Attrs) {
		ip := attrs.ip(unix.IFA_LOCAL) // on a point-to-point link, IFA_ADDRESS is the peer
		if !ip.IsValid() {
			ip = attrs.ip(unix.IFA_ADDRESS)
		}
		if at, ok := position[int(binary.NativeEndian.Uint32(header[4:]))]; ok && ip.IsValid() {
			all[at].Addrs = append(all[at].Addrs, Address{
				Prefix: netip.PrefixFrom(ip, int(header[1])), Broadcast: attrs.ip(unix.IFA_BROADCAST),
				Label: attrs.Text(unix.IFA_LABEL), Scope: scopeName(header[3]),
				Secondary: ip.Is4() && header[2]&unix.IFA_F_SECONDARY != 0,
			})
		}
	})
	return all, err
}

func scopeName(scope byte) string {
	switch scope {
	case unix.RT_SCOPE_HOST:
		return "host"
	case unix.RT_SCOPE_LINK:
		return "link"
	case unix.RT_SCOPE_SITE:
		return "site"
	}
	return "global"
}

// IPs returns the distinct addresses of a family on the interfaces, in order.
func IPs(interfaces []Interface, family Family) []netip.Addr {
	var ips []netip.Addr
	for _, iface := range interfaces {
		for _, addr := range iface.Addrs {
			if family.Has(addr.Addr()) {
				ips = append(ips, addr.Addr())
			}
		}
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return slices.Compact(ips)
}

// Texts returns the text of each address, prefix or the like.
func Texts[T fmt.Stringer](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return texts
}

// Netmask returns the dotted mask of an IPv4 prefix length.
func Netmask(bits int) string { return net.IP(net.CIDRMask(bits, 32)).String() }

// Route is an entry of the main routing table.
type Route struct {
	Destination netip.Prefix
	// Gateway is invalid for a directly connected network.
	Gateway netip.Addr
	// Interface is an Interface.Index.
	Interface int
}

// Routes lists the main routing table.
func Routes() ([]Route, error) {
	var routes []Route
	err := dump(unix.RTM_GETROUTE, unix.RTM_NEWROUTE, func(header []byte, attrs Attrs) {
		family, bits, table, kind := Family(header[0]), int(header[1]), header[4], header[7]
		if table != unix.RT_TABLE_MAIN || kind != unix.RTN_UNICAST || family != IPv4 && family != IPv6 {
			return
		}
		destination := attrs.ip(unix.RTA_DST)
		if !destination.IsValid() {
			if destination = netip.IPv6Unspecified(); family == IPv4 {
				destination = netip.IPv4Unspecified()
			}
		}
		route := Route{netip.PrefixFrom(destination, bits), attrs.ip(unix.RTA_GATEWAY), attrs.Int(unix.RTA_OIF)}
		route.takeFirstHop(attrs[unix.RTA_MULTIPATH])
		routes = append(routes, route)
	})
	return routes, err
}

// takeFirstHop fills in a route of several paths from the first, as /proc/net/route does.
func (r *Route) takeFirstHop(hops []byte) {
	if len(hops) < unix.SizeofRtNexthop {
		return
	}
	r.Interface = int(binary.NativeEndian.Uint32(hops[4:]))
	attr := hops[unix.SizeofRtNexthop:binary.NativeEndian.Uint16(hops)] // the kernel puts the gateway first
	if len(attr) >= unix.SizeofRtAttr && binary.NativeEndian.Uint16(attr[2:]) == unix.RTA_GATEWAY {
		r.Gateway, _ = netip.AddrFromSlice(attr[unix.SizeofRtAttr:binary.NativeEndian.Uint16(attr)])
	}
}

func dump(request int, answer uint16, each func(header []byte, attrs Attrs)) error {
	raw, err := syscall.NetlinkRIB(request, unix.AF_UNSPEC)
	if err != nil {
		return fmt.Errorf("asking the kernel about the network: %w", err)
	}
	messages, err := syscall.ParseNetlinkMessage(raw)
	if err != nil {
		return fmt.Errorf("reading the kernel's network tables: %w", err)
	}
	for _, message := range messages {
		if message.Header.Type != answer {
			continue
		}
		list, err := syscall.ParseNetlinkRouteAttr(&message)
		if err != nil {
			return fmt.Errorf("reading the kernel's network tables: %w", err)
		}
		attrs := make(Attrs, len(list))
		for _, attr := range list {
			attrs[attr.Attr.Type&^unix.NLA_F_NESTED] = attr.Value
		}
		each(message.Data, attrs)
	}
	return nil
}
