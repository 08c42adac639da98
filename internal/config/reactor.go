package config

import "brine/internal/value"

// Reactor holds the reactor's rules, which package reactor reads further.
type Reactor struct {
	ReactorRules    any         `salt:"reactor"`
	ReactorPolicies *value.Dict `salt:"reactor_policies"`
	// ReactorWorkers bounds the events that are being rendered at once.
	ReactorWorkers int         `salt:"reactor_worker_threads" default:"10"`
	Engines        *value.List `salt:"engines"`
}
