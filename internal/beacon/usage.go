package beacon

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v3/mem"

	"brine/internal/host/procfs"
	"brine/internal/value"
)

// percent is a threshold, written as 90 or 90%.
type percent float64

// UnmarshalValue implements bind.Unmarshaler.
func (p *percent) UnmarshalValue(v any) error {
	number, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(value.Str(v), "%")), 64)
	if err != nil || math.IsNaN(number) {
		return errors.New("want a percentage such as 90%")
	}
	*p = percent(number)
	return nil
}

type usageConfig struct {
	Percent *percent `salt:"percent"`
}

func (c *usageConfig) Validate() error {
	if c.Percent == nil {
		return errors.New("percent has no value")
	}
	return nil
}

// MemUsage fires while the share of memory in use is at or above a threshold.
func MemUsage() Kind {
	return memoryKind("memusage", func(m *mem.VirtualMemoryStat) float64 { return procfs.Percent(m.Total-m.Available, m.Total) })
}

// SwapUsage is MemUsage for swap space.
func SwapUsage() Kind {
	return memoryKind("swapusage", func(m *mem.VirtualMemoryStat) float64 { return procfs.Percent(m.SwapTotal-m.SwapFree, m.SwapTotal) })
}

func memoryKind(name string, share func(*mem.VirtualMemoryStat) float64) Kind {
	run := func(ctx context.Context, config usageConfig, out *Sink) error {
		return out.Poll(ctx, func() error {
			memory, err := mem.VirtualMemoryWithContext(ctx)
			if err != nil {
				return fmt.Errorf("reading memory use: %w", err)
			}
			if used := share(memory); used >= float64(*config.Percent) {
				out.Emit("", value.DictOf(name, used))
			}
			return nil
		})
	}
	return Def(name, run, has("percent", "Configuration for "+name+" beacon requires percent."))
}
