package beacon

import (
	"context"
	"fmt"

	"github.com/shirou/gopsutil/v3/net"

	"brine/internal/bind"
	"brine/internal/host/netif"
	"brine/internal/value"
)

type networkInfoConfig struct {
	Interfaces bind.Map[counterLimits] `salt:"interfaces"`
}

type counterLimits struct {
	// Type is greater or equal.
	Type     string      `salt:"type" default:"equal"`
	Counters *value.Dict `salt:",kwargs"`
}

func (c *networkInfoConfig) Validate() error {
	known := netif.CounterDict(net.IOCountersStat{})
	for name, limits := range c.Interfaces.All() {
		if limits.Type != "equal" && limits.Type != "greater" {
			return fmt.Errorf("%s: type must be equal or greater", name)
		}
		for counter, written := range limits.Counters.Named() {
			var limit int64
			if !known.Has(counter) {
				return fmt.Errorf("%s: there is no counter %s", name, counter)
			} else if err := bind.Into(written, &limit); err != nil {
				return fmt.Errorf("%s: %s: %w", name, counter, err)
			}
			limits.Counters.Set(counter, limit)
		}
	}
	return nil
}

func (l counterLimits) reached(counters *value.Dict) bool {
	for counter := range l.Counters.All() {
		count, limit := counters.Int(counter), l.Counters.Int(counter)
		if l.Type == "greater" && count > limit || l.Type == "equal" && count == limit {
			return true
		}
	}
	return false
}

// NetworkInfo fires while a counter of an interface equals or exceeds a number.
func NetworkInfo() Kind {
	run := func(ctx context.Context, config networkInfoConfig, out *Sink) error {
		return out.Poll(ctx, func() error {
			all, err := net.IOCountersWithContext(ctx, true)
			if err != nil {
				return fmt.Errorf("reading network counters: %w", err)
			}
			for _, stats := range all {
				if limits, ok := config.Interfaces.Get(stats.Name); ok {
					if counters := netif.CounterDict(stats); limits.reached(counters) {
						out.Emit("", value.DictOf("interface", stats.Name, "network_info", counters))
					}
				}
			}
			return nil
		})
	}
	return Def("network_info", run,
		has("interfaces", "Configuration for network_info beacon requires interfaces."),
		each("interfaces", "Configuration for network_info beacon must be a list of dictionaries."))
}
