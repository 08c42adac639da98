package runner

import (
	"context"
	"log/slog"
	"slices"

	"brine/internal/bus"
	"brine/internal/config"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/inventory"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/value"
)

// Fleet is what the master knows from its connections.
type Fleet interface {
	// Present lists the connected minions, sorted.
	Present() ([]string, error)
	// Address is where a connected minion connects from.
	Address(id string) string
}

// Module holds the standard runners.
type Module struct {
	Config    *config.Master
	Store     *journal.Journal
	Bus       *bus.Bus
	Jobs      *job.Manager
	Runs      *Service
	Inventory *inventory.Inventory
	Roots     *fileserver.Roots
	Fleet     Fleet
	// Execute calls an execution function on the master itself, with or without the master's own pillar.
	Execute func(ctx context.Context, call fn.Call, withPillar bool, name string, args []any, kwargs *value.Dict) (fn.Result, error)
	Log     *slog.Logger
}

// Funcs lists the runners.
func (m *Module) Funcs() []fn.Func {
	return slices.Concat(m.jobsFuncs(), m.manageFuncs(), m.cacheFuncs(), m.fileserverFuncs(), m.saltFuncs(), m.masterFuncs(), m.testFuncs())
}

// target is the arguments that select minions.
type target struct {
	Tgt     any    `salt:"tgt" default:"*"`
	TgtType string `salt:"tgt_type" default:"glob"`
}

func (t target) query() inventory.Query { return inventory.Query{Tgt: t.Tgt, TgtType: t.TgtType} }

// job describes a job that a run publishes.
func (t target) job(call fn.Call, fun any, arg *value.List) job.Spec {
	return job.Spec{Tgt: t.Tgt, TgtType: t.TgtType, Fun: fun, Arg: arg, User: call.User, Cause: journal.Cause{JID: call.JID}}
}

// printedBy wraps data in the form by which a runner names its outputter.
func printedBy(outputter string, data any) any {
	if outputter == "" {
		return data
	}
	return value.DictOf("outputter", outputter, "data", data)
}
