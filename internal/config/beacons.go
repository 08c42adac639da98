package config

// Sensors holds the options of beacons, schedules and grains.
type Sensors struct{}
