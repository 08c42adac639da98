package runner

import (
	"context"

	"brine/internal/bus"
	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/value"
)

// Deps are the master's services.
type Deps struct{ Bus *bus.Bus }

// Module holds the standard runners.
type Module struct{ Deps }

// New returns the runners.
func New(deps Deps) *Module { return &Module{deps} }

// Funcs lists the runners.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{fn.Def("event.send", "Fire an event on the master's bus.", m.send)}
}

type sendArgs struct {
	Tag  string      `salt:"tag,required"`
	Data *value.Dict `salt:"data"`
}

func (m *Module) send(ctx context.Context, call fn.Call, a sendArgs) (bool, error) {
	_, err := m.Bus.Publish(ctx, a.Tag, a.Data, journal.Cause{JID: call.JID})
	return err == nil, err
}
