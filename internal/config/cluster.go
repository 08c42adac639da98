package config

import "brine/internal/value"

// MasterCluster holds the option that makes a master one of several.
type MasterCluster struct {
	Cluster *value.Dict `salt:"cluster" doc:"The NATS JetStream cluster through which several masters act as one."`
}
