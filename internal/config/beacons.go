package config

import (
	"time"

	"brine/internal/value"
)

// Sensors holds the options of beacons, schedules and grains.
type Sensors struct {
	Beacons  *value.Dict `salt:"beacons"`
	Schedule *value.Dict `salt:"schedule"`
	// LoopInterval is how often a beacon without an interval polls.
	LoopInterval time.Duration `salt:"loop_interval" default:"1"`
	// FQDNsGrain looks up the name of every address for the fqdns grain.
	FQDNsGrain bool `salt:"enable_fqdns_grains"`
	// GrainsRefreshEvery is in minutes; zero means never.
	GrainsRefreshEvery float64 `salt:"grains_refresh_every"`
}
