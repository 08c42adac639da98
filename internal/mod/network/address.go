package network

import (
	"context"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"brine/internal/fn"
	"brine/internal/value"
)

// parseNetwork reads an address, alone or with a length or a mask.
func parseNetwork(text string) (netip.Prefix, error) {
	address, length, hasLength := strings.Cut(text, "/")
	ip, err := netip.ParseAddr(address)
	bits := ip.BitLen()
	if dotted, maskErr := netip.ParseAddr(length); maskErr == nil {
		bits = maskLength(dotted.AsSlice(), ip.BitLen())
	} else if hasLength && err == nil {
		bits, err = strconv.Atoi(length)
	}
	if prefix := netip.PrefixFrom(ip, bits); err == nil && prefix.IsValid() {
		return prefix, nil
	}
	return netip.Prefix{}, fmt.Errorf("'%s' does not appear to be an IPv4 or IPv6 network", text)
}

// maskLength reads a network's mask, or failing that its inverse. It gives -1 for anything else.
func maskLength(mask net.IPMask, width int) int {
	for range 2 {
		if ones, size := mask.Size(); size == width {
			return ones
		}
		for i := range mask {
			mask[i] = ^mask[i]
		}
	}
	return -1
}

// contains is false for what is no network, and for one with host bits set, as in Salt.
func contains(cidr string, ip netip.Addr) bool {
	network, err := parseNetwork(cidr)
	return err == nil && network == network.Masked() && network.Contains(ip)
}

func mask(network netip.Prefix) netip.Addr {
	bits, _ := netip.AddrFromSlice(net.CIDRMask(network.Bits(), network.Addr().BitLen()))
	return bits
}

func size(network netip.Prefix) *big.Int {
	return new(big.Int).Lsh(big.NewInt(1), uint(network.Addr().BitLen()-network.Bits()))
}

// isPrivate is Python's is_private: not reachable from everywhere.
func isPrivate(ip netip.Addr) bool {
	within := func(cidrs ...string) bool {
		return slices.ContainsFunc(cidrs, func(cidr string) bool { return contains(cidr, ip.Unmap()) })
	}
	return within(
		"0.0.0.0/8", "10.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24", "192.0.2.0/24", "192.168.0.0/16",
		"198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",
		"::/127", "64:ff9b:1::/48", "100::/64", "2001::/23", "2001:db8::/32", "2002::/16", "fc00::/7", "fe80::/10",
	) && !within("192.0.0.9", "192.0.0.10", "2001:1::1", "2001:1::2", "2001:3::/32", "2001:4:112::/48", "2001:20::/27")
}

func reverseName(ip netip.Addr) any {
	labels, zone := strings.Split(ip.String(), "."), ".in-addr.arpa"
	if !ip.Is4() {
		labels, zone = strings.Split(fmt.Sprintf("%x", ip.AsSlice()), ""), ".ip6.arpa"
	}
	slices.Reverse(labels)
	return strings.Join(labels, ".") + zone
}

type addressArgs struct {
	Address string `salt:"ip_addr,required,alias=ip"`
}

func (a addressArgs) parse() (netip.Addr, error) {
	ip, err := netip.ParseAddr(a.Address)
	if err != nil {
		return ip, fmt.Errorf("'%s' does not appear to be an IPv4 or IPv6 address", a.Address)
	}
	return ip, nil
}

func ofAddress(answer func(netip.Addr) any) func(context.Context, fn.Call, addressArgs) (any, error) {
	return func(_ context.Context, _ fn.Call, a addressArgs) (any, error) {
		ip, err := a.parse()
		if err != nil {
			return nil, err
		}
		return answer(ip), nil
	}
}

type cidrArgs struct {
	CIDR string `salt:"cidr,required"`
}

type memberArgs struct {
	addressArgs
	cidrArgs
}

func ipInSubnet(_ context.Context, _ fn.Call, a memberArgs) (bool, error) {
	ip, err := a.parse()
	return contains(a.CIDR, ip), err
}

type calcArgs struct {
	addressArgs
	Mask string `salt:"netmask"`
}

func calcNet(_ context.Context, _ fn.Call, a calcArgs) (string, error) {
	network, err := parseNetwork(strings.TrimSuffix(a.Address+"/"+a.Mask, "/"))
	return network.Masked().String(), err
}

func convertCIDR(_ context.Context, _ fn.Call, a cidrArgs) (*value.Dict, error) {
	network, err := parseNetwork(a.CIDR)
	if err != nil {
		return nil, err
	}
	last := network.Addr().AsSlice()
	for i, kept := range mask(network).AsSlice() {
		last[i] |= ^kept
	}
	broadcast, _ := netip.AddrFromSlice(last)
	return value.DictOf("network", network.Masked().Addr().String(), "netmask", mask(network).String(), "broadcast", broadcast.String()), nil
}
