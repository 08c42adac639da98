package render

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"brine/internal/jinja"
	"brine/internal/value"
)

// address is an IP address, written with or without the length of its network.
type address struct {
	netip.Prefix
	bare bool
}

func (a address) String() string {
	if a.bare {
		return a.Addr().String()
	}
	return a.Prefix.String()
}

func parseAddress(v any) (address, bool) {
	text, _ := v.(string)
	host, length, hasLength := strings.Cut(text, "/")
	ip, err := netip.ParseAddr(host)
	if !hasLength {
		return address{netip.PrefixFrom(ip, ip.BitLen()), true}, err == nil
	}
	if mask, err := netip.ParseAddr(length); err == nil && mask.Is4() {
		length = fmt.Sprint(strings.Count(fmt.Sprintf("%b", mask.As4()), "1"))
	}
	prefix, err := netip.ParsePrefix(host + "/" + length)
	return address{Prefix: prefix}, err == nil
}

func within(ip netip.Addr, networks string) bool {
	return slices.ContainsFunc(strings.Fields(networks), func(network string) bool { return netip.MustParsePrefix(network).Contains(ip) })
}

// is reports whether the address is of a kind. As in Salt, an unknown kind excludes nothing.
func (a address) is(kind string) bool {
	const private = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.168.0.0/16 " +
		"198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 ::/127 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10"
	switch ip := a.Addr(); strings.TrimSpace(kind) {
	case "global", "public":
		return !within(ip, private)
	case "private":
		return within(ip, private)
	case "link-local", "linklocal", "ll", "link_local":
		return ip.IsLinkLocalUnicast()
	case "loopback", "lo":
		return ip.IsLoopback()
	case "multicast":
		return ip.IsMulticast()
	case "reserved":
		return within(ip, "240.0.0.0/4") || ip.Is6() && !within(ip, "2000::/3 fc00::/7 fe80::/9 ff00::/8")
	case "site-local", "sl", "site_local":
		return within(ip, "fec0::/10")
	case "unspecified":
		return ip.IsUnspecified()
	}
	return true
}

// addresses applies show to the first argument, or to its items, where they are addresses of the version and the kinds asked for.
func addresses(c *jinja.Call, version string, show func(address) any) any {
	kinds, _ := c.Args[1].(string)
	one := func(v any) any {
		a, ok := parseAddress(v)
		if !ok || strings.HasSuffix(version, "4") && !a.Addr().Is4() || strings.HasSuffix(version, "6") && a.Addr().Is4() ||
			slices.ContainsFunc(strings.Split(kinds, ","), func(kind string) bool { return !a.is(kind) }) {
			return nil
		}
		return show(a)
	}
	list, ok := c.Args[0].(*value.List)
	if !ok {
		return one(c.Args[0])
	}
	// As in Salt, all of IPv4 comes before IPv6.
	var four, six []any
	for _, item := range list.Items() {
		switch v := one(item); {
		case v == nil:
		case strings.Contains(value.Str(item), ":"):
			six = append(six, v)
		default:
			four = append(four, v)
		}
	}
	return value.ListFrom(append(four, six...))
}

func addNetworkFilters(env *jinja.Env) {
	l, text := env.Filters, func(a address) any { return a.String() }
	l.Add("dns_check(addr, port, safe=False, ipv6=None)", 0, dnsCheck)
	for _, name := range []string{"ipv4", "ipv6", "ipaddr"} {
		l.Add(name+"(value, options=None)", 0, func(c *jinja.Call) any { return addresses(c, name, text) })
		l.Add("is_"+strings.TrimSuffix(name, "addr")+"(ip_addr, options=None)", 0, func(c *jinja.Call) any {
			_, ok := addresses(c, name, text).(string)
			return ok
		})
	}
	for name, show := range map[string]func(*jinja.Call, address) any{
		"ip_host": func(_ *jinja.Call, a address) any { return a.Prefix.String() },
		"network_size": func(_ *jinja.Call, a address) any {
			return new(big.Int).Lsh(big.NewInt(1), uint(a.Addr().BitLen()-a.Bits()))
		},
		"network_hosts": hosts,
	} {
		l.Add(name+"(value, options=None, version=None)", 0, func(c *jinja.Call) any {
			shown := addresses(c, c.Text(2), func(a address) any { return show(c, a) })
			if list, _ := c.Args[0].(*value.List); list != nil && !value.Truth(shown) {
				return nil
			}
			return shown
		})
	}
	l.Add("ipwrap(data)", 0, func(c *jinja.Call) any { return bracket(c.Args[0]) })
	l.Add("filter_by_networks(values, networks)", 0, filterByNetworks)
	l.Add("gen_mac(prefix='AC:DE:48')", 0, func(c *jinja.Call) any {
		return fmt.Sprintf("%s:%02X:%02X:%02X", c.Text(0), rand.IntN(256), rand.IntN(256), rand.IntN(256))
	})
	l.Add("mac_str_to_bytes(mac_str)", 0, func(c *jinja.Call) any {
		raw, err := hex.DecodeString(strings.NewReplacer(":", "", "-", "").Replace(c.String(0)))
		if err != nil || len(raw) != 6 {
			c.Fail("Invalid MAC address")
		}
		return raw
	})
}

func hosts(c *jinja.Call, a address) any {
	spare := a.Addr().BitLen() - a.Bits()
	c.ReserveItems(1 << min(spare, 30))
	var all []string
	for ip := a.Masked().Addr(); a.Contains(ip); ip = ip.Next() {
		all = append(all, ip.String())
	}
	if spare <= 1 {
		return all
	} else if a.Addr().Is4() {
		return all[1 : len(all)-1]
	}
	return all[1:]
}

func bracket(v any) any {
	if list, ok := v.(*value.List); ok {
		wrapped := value.NewList(list.Len())
		for _, item := range list.Items() {
			wrapped.Append(bracket(item))
		}
		return wrapped
	}
	if a, ok := parseAddress(v); ok && a.Addr().Is6() {
		return "[" + a.String() + "]"
	}
	return v
}

func filterByNetworks(c *jinja.Call) any {
	if c.Args[1] == nil {
		return c.Args[0]
	}
	must := func(v any) address {
		a, ok := parseAddress(v)
		if c.Spend(4); !ok {
			c.Fail("%s does not appear to be an IPv4 or IPv6 address", value.Repr(v))
		}
		return a
	}
	inside := func(ip any) bool {
		return slices.ContainsFunc(c.Each(1), func(network any) bool { return must(network).Contains(must(ip).Addr()) })
	}
	byInterface, ok := c.Args[0].(*value.Dict)
	if !ok {
		return keep(c.Each(0), inside)
	}
	kept := value.NewDict(byInterface.Len())
	for name, ips := range byInterface.All() {
		kept.Set(name, keep(c.Items(ips), inside))
	}
	return kept
}
