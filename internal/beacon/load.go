package beacon

import (
	"context"
	"fmt"
	"slices"

	"brine/internal/bind"
	"brine/internal/host/procfs"
	"brine/internal/value"
)

var loadPeriods = [...]string{"1m", "5m", "15m"}

type loadConfig struct {
	// Averages holds the least and the most load that is normal.
	Averages      bind.Map[[]float64] `salt:"averages"`
	OnChangeOnly  bool                `salt:"onchangeonly,alias=onchange_only"`
	EmitAtStartup bool                `salt:"emitatstartup" default:"True"`
}

func checkAverages(options *value.Dict) error {
	averages := options.Dict("averages")
	for period, bounds := range averages.Named() {
		if pair, _ := bounds.(*value.List); pair.Len() != 2 || !slices.Contains(loadPeriods[:], period) {
			return invalid("Configuration for load beacon: 1m, 5m and 15m items must be a list of two items.")
		}
	}
	if averages.Len() == 0 {
		return invalid("Averages configuration for load beacon must contain 1m, 5m or 15m items.")
	}
	return nil
}

// Load fires while a load average is outside its bounds.
func Load() Kind { return loadKind(procfs.LoadAverages) }

func loadKind(read func() ([3]float64, error)) Kind {
	run := func(ctx context.Context, config loadConfig, out *Sink) error {
		var before [3]int
		quiet := config.OnChangeOnly && !config.EmitAtStartup
		return out.Poll(ctx, func() error {
			averages, err := read()
			if err != nil {
				return fmt.Errorf("reading the load: %w", err)
			}
			due := false
			for i, period := range loadPeriods {
				side := config.side(period, averages[i])
				due = due || side != 0 && (!config.OnChangeOnly || side != before[i])
				before[i] = side
			}
			if due && !quiet {
				out.Emit("", value.DictOf("1m", averages[0], "5m", averages[1], "15m", averages[2]))
			}
			quiet = false
			return nil
		})
	}
	return Def("load", run, has("averages", "Averages configuration is required for load beacon."), checkAverages)
}

// side is -1 below the period's bounds, 1 above them and otherwise 0.
func (c loadConfig) side(period string, load float64) int {
	switch bounds, ok := c.Averages.Get(period); {
	case ok && load < bounds[0]:
		return -1
	case ok && load > bounds[1]:
		return 1
	}
	return 0
}
