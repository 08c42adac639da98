package config

import (
	"brine/internal/bind"
	"brine/internal/value"
)

// Reactor holds the reactor's options, which packages reaction and reactor read further.
type Reactor struct {
	ReactorRules    any         `salt:"reactor" doc:"Tags and their reaction files."`
	ReactorPolicies *value.Dict `salt:"reactor_policies" doc:"Limits on reaction files."`
	ReactorWorkers  int         `salt:"reactor_worker_threads" default:"10" doc:"The senders whose events are rendered at once, not counting slow renders."`
	Engines         Engines     `salt:"engines" doc:"Only reactor, which a minion needs in order to react."`
}

// Engines is the names in the engines option, where each may stand alone or have options.
type Engines []string

// UnmarshalValue implements bind.Unmarshaler.
func (e *Engines) UnmarshalValue(v any) error {
	var entries []any
	err := bind.Into(v, &entries)
	for _, entry := range entries {
		if named, ok := entry.(*value.Dict); ok {
			*e = append(*e, named.Keys().Strings()...)
		} else {
			*e = append(*e, value.Str(entry))
		}
	}
	return err
}
