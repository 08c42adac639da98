package netif

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"
)

// Resolver looks up names. *net.Resolver is one, and reads /etc/hosts before it asks DNS.
type Resolver interface {
	LookupCNAME(ctx context.Context, host string) (string, error)
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupAddr(ctx context.Context, addr string) ([]string, error)
}

// FQDN returns the canonical name of a host, or the name itself if it has none.
func FQDN(ctx context.Context, resolver Resolver, hostname string) string {
	canonical, err := resolver.LookupCNAME(ctx, hostname)
	if canonical = strings.TrimSuffix(canonical, "."); err != nil || canonical == "" {
		return hostname
	}
	if strings.Contains(canonical, ".") {
		return canonical
	}
	// /etc/hosts may give the full name second. Only that file has names without a dot, so DNS is not asked.
	ips, _ := resolver.LookupNetIP(ctx, "ip", hostname)
	for _, ip := range ips {
		aliases, _ := resolver.LookupAddr(ctx, ip.Unmap().String())
		for _, alias := range aliases {
			if alias = strings.TrimSuffix(alias, "."); strings.HasPrefix(alias, hostname+".") {
				return alias
			}
		}
	}
	return hostname
}

// FQDNs returns the sorted names to which the interfaces' outward addresses resolve.
func FQDNs(ctx context.Context, resolver Resolver, interfaces []Interface) []string {
	ips := slices.DeleteFunc(IPs(interfaces, Any), netip.Addr.IsLoopback)
	answers := make([][]string, len(ips))
	var lookups sync.WaitGroup
	for i, ip := range ips {
		// An address without a name is common, and adds nothing.
		lookups.Go(func() { answers[i], _ = resolver.LookupAddr(ctx, ip.String()) })
	}
	lookups.Wait()
	names := []string{}
	for _, answer := range answers {
		for i, name := range answer {
			if name = strings.TrimSuffix(name, "."); i == 0 || strings.Contains(name, ".") {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
