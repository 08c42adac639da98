package config

// MasterService holds the options of the master's bus, store and jobs.
type MasterService struct{}
