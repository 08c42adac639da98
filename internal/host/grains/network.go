package grains

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/host/netif"
	"brine/internal/host/procfs"
	"brine/internal/value"
)

const (
	// lookupTimeout bounds the look-ups of the host's own name. It outlasts two dead name servers, as states rely on fqdn.
	lookupTimeout = 12 * time.Second
	// reverseTimeout bounds those for fqdns, which often get no answer on a private network.
	reverseTimeout = time.Second
)

func (c collector) network(ctx context.Context) {
	interfaces, _ := netif.Interfaces() // a sandbox may forbid netlink: then there are no addresses to report
	c.addresses(interfaces)
	c.names(ctx, interfaces)
	c.gateways()
	if text, ok := c.Root.Lookup("/run/systemd/resolve/resolv.conf"); ok {
		c.Set("dns", parseResolvConf(text))
	} else if text, ok := c.Root.Lookup("/etc/resolv.conf"); ok {
		c.Set("dns", parseResolvConf(text))
	}
}

func (c collector) addresses(interfaces []netif.Interface) {
	hardware := value.NewDict(len(interfaces))
	for _, iface := range interfaces {
		if iface.HWAddr != "" {
			hardware.Set(iface.Name, iface.HWAddr)
		}
	}
	c.Set("hwaddr_interfaces", hardware)
	c.Set("ip_interfaces", addressesByInterface(interfaces, netif.Any))
	c.Set("ip4_interfaces", addressesByInterface(interfaces, netif.IPv4))
	c.Set("ip6_interfaces", addressesByInterface(interfaces, netif.IPv6))
	c.Set("ipv4", netif.Texts(netif.IPs(interfaces, netif.IPv4)))
	c.Set("ipv6", netif.Texts(netif.IPs(interfaces, netif.IPv6)))
}

func addressesByInterface(interfaces []netif.Interface, family netif.Family) *value.Dict {
	byName := value.NewDict(len(interfaces))
	for _, iface := range interfaces {
		ips := value.NewList(len(iface.Addrs))
		for _, secondary := range []bool{false, true} {
			for _, addr := range iface.Addrs {
				if addr.Secondary == secondary && family.Has(addr.Addr()) {
					ips.Append(addr.Addr().String())
				}
			}
		}
		byName.Set(iface.Name, ips)
	}
	return byName
}

func (c collector) names(ctx context.Context, interfaces []netif.Interface) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	hostname := c.Text("nodename")
	fqdn := netif.FQDN(ctx, c.Resolver, hostname)
	host, domain, _ := strings.Cut(fqdn, ".")
	c.Set("localhost", hostname)
	c.Set("fqdn", fqdn)
	c.Set("host", host)
	c.Set("domain", domain)

	v4, v6 := value.NewList(1), value.NewList(0)
	ips, _ := c.Resolver.LookupNetIP(ctx, "ip", fqdn) // a name that does not resolve has no addresses
	for _, ip := range ips {
		list := v6
		if ip = ip.Unmap(); ip.Is4() {
			list = v4
		}
		if !list.Contains(ip.String()) {
			list.Append(ip.String())
		}
	}
	c.Set("fqdn_ip4", v4)
	c.Set("fqdn_ip6", v6)
	c.Set("fqdns", value.NewList(0))
	if c.FQDNs {
		ctx, cancel := context.WithTimeout(ctx, reverseTimeout)
		defer cancel()
		c.Set("fqdns", netif.FQDNs(ctx, c.Resolver, interfaces))
	}
}

func (c collector) gateways() {
	routes, err := netif.Routes()
	if err != nil {
		return
	}
	c.Update(value.DictOf("ip_gw", false, "ip4_gw", false, "ip6_gw", false))
	for _, route := range slices.Backward(routes) { // the first default route wins
		if route.Destination.Bits() != 0 {
			continue
		}
		grain := "ip6_gw"
		if route.Destination.Addr().Is4() {
			grain = "ip4_gw"
		}
		c.Set("ip_gw", true)
		c.Set(grain, true)
		if route.Gateway.IsValid() {
			c.Set(grain, route.Gateway.String())
		}
	}
}

func parseResolvConf(text string) *value.Dict {
	var conf struct {
		All      []string `salt:"nameservers"`
		V4       []string `salt:"ip4_nameservers"`
		V6       []string `salt:"ip6_nameservers"`
		Sortlist []string `salt:"sortlist"`
		Domain   string   `salt:"domain"`
		Search   []string `salt:"search"`
		Options  []string `salt:"options"`
	}
	for fields := range procfs.Rows(text, 2) {
		args := fields[1:]
		if comment := slices.IndexFunc(args, func(arg string) bool { return arg[0] == '#' || arg[0] == ';' }); comment >= 0 {
			args = args[:comment]
		}
		if len(args) == 0 {
			continue
		}
		switch strings.ToLower(fields[0]) {
		case "nameserver":
			ip, err := netip.ParseAddr(args[0])
			if err != nil || slices.Contains(conf.All, ip.String()) {
				continue
			}
			if conf.All = append(conf.All, ip.String()); ip.Is4() {
				conf.V4 = append(conf.V4, ip.String())
			} else {
				conf.V6 = append(conf.V6, ip.String())
			}
		case "domain":
			conf.Domain = args[0]
		case "search":
			conf.Search = args
		case "sortlist":
			conf.Sortlist = append(conf.Sortlist, args...)
		case "options":
			conf.Options = append(conf.Options, args...)
		}
	}
	return bind.Dict(conf)
}
