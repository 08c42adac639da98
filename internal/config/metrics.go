package config

// Metrics holds the options of the master's Prometheus endpoint.
type Metrics struct {
	MetricsPort      int    `salt:"metrics_port" doc:"Serve Prometheus metrics at /metrics on this port; 0 means not at all."`
	MetricsInterface string `salt:"metrics_interface" default:"127.0.0.1" doc:"The address on which they are served, without authentication."`
}
