package config

// System holds the options of the system modules.
type System struct{}
