// Package mine publishes the results of a minion's functions for other minions to read.
package mine

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/value"
)

// The keys of a value whose readers are restricted.
const (
	aclData   = "__data__"
	aclMarker = "__saltmine_acl__"
)

// Module is mine.*.
type Module struct {
	ID       string
	Log      *slog.Logger
	Registry *fn.Registry
	// Master is nil on a masterless minion, whose mine is in LocalFile.
	Master    fileserver.Requester
	LocalFile string

	editing sync.Mutex
}

// Funcs lists the functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("mine.update", "Run the mine_functions and send their results to the mine.", m.update),
		fn.Def("mine.send", "Run one function and send its result to the mine.", m.send),
		fn.Def("mine.get", "Return what the targeted minions have in the mine.", m.get),
		fn.Def("mine.delete", "Remove one of this minion's entries from the mine.", m.delete),
		fn.Def("mine.flush", "Remove all of this minion's entries from the mine.", m.flush),
		fn.Def("mine.valid", "List the mine_functions that exist.", m.valid),
	}
}

// entry is one item of mine_functions.
type entry struct {
	alias, function     string
	args                []any
	kwargs              *value.Dict
	readers, readerType any
}

func parseEntry(alias string, definition any) entry {
	e := entry{alias: alias, kwargs: value.NewDict(0)}
	items := []any{definition}
	if list, ok := definition.(*value.List); ok {
		items = list.Items()
	} else if _, ok := definition.(*value.Dict); !ok {
		items = nil
	}
	for _, item := range items {
		if keywords, ok := item.(*value.Dict); ok {
			e.kwargs.Update(value.Clone(keywords))
		} else {
			e.args = append(e.args, value.Clone(item))
		}
	}
	e.takeOptions()
	return e
}

func (e *entry) takeOptions() {
	e.function = e.kwargs.Text("mine_function")
	e.kwargs.Delete("mine_function")
	e.readers, _ = e.kwargs.Delete("allow_tgt")
	e.readerType, _ = e.kwargs.Delete("allow_tgt_type")
}

// collect adds the entry's result to data, and reports whether there was one.
func (m *Module) collect(ctx context.Context, call fn.Call, e entry, data *value.Dict) bool {
	call.Unmasked = true // other minions need the value, not asterisks
	result, err := m.Registry.Call(ctx, call, cmp.Or(e.function, e.alias), e.args, e.kwargs)
	if err != nil {
		m.Log.Error("A mine function failed", "fun", cmp.Or(e.function, e.alias), "err", err)
		return false
	}
	if !value.Truth(e.readers) {
		data.Set(e.alias, result.Value)
		return true
	}
	restricted := value.DictOf(aclData, result.Value, aclMarker, 1, "allow_tgt", e.readers)
	if value.Truth(e.readerType) {
		restricted.Set("allow_tgt_type", e.readerType)
	}
	data.Set(e.alias, restricted)
	return true
}

// configured merges mine_functions from the options and the pillar.
func (m *Module) configured(ctx context.Context, call fn.Call) (*value.Dict, error) {
	call.Unmasked = true
	merged, err := m.Registry.Call(ctx, call, "config.merge", []any{"mine_functions", value.NewDict(0)}, nil)
	return definitions(merged.Value), err
}

// definitions also takes a plain list of names.
func definitions(written any) *value.Dict {
	all, _ := written.(*value.Dict)
	if names, ok := written.(*value.List); ok {
		all = value.NewDict(names.Len())
		for _, name := range names.Strings() {
			all.Set(name, nil)
		}
	}
	return all
}

type updateArgs struct {
	Clear     bool `salt:"clear" default:"False" doc:"Drop this minion's other entries."`
	Functions any  `salt:"mine_functions" doc:"Use these instead of the configured ones."`
}

func (m *Module) update(ctx context.Context, call fn.Call, a updateArgs) (any, error) {
	wanted := definitions(a.Functions)
	if wanted.Len() == 0 {
		var err error
		if wanted, err = m.configured(ctx, call); err != nil || wanted.Len() == 0 {
			return nil, err
		}
	}
	data := value.NewDict(wanted.Len())
	for alias, definition := range wanted.Named() {
		m.collect(ctx, call, parseEntry(alias, definition), data)
	}
	if a.Clear {
		// A Python master fails on the load's own "clear".
		if _, err := m.flush(ctx, call, fn.None{}); err != nil {
			return nil, err
		}
	}
	return m.store(ctx, data)
}

type sendArgs struct {
	Name   string      `salt:"name,required" doc:"The function, or an alias for mine_function."`
	Args   []any       `salt:",args"`
	Kwargs *value.Dict `salt:",kwargs"`
}

func (m *Module) send(ctx context.Context, call fn.Call, a sendArgs) (bool, error) {
	e, data := entry{alias: a.Name, args: a.Args, kwargs: a.Kwargs.Copy()}, value.NewDict(1)
	if e.takeOptions(); !m.collect(ctx, call, e, data) {
		return false, nil
	}
	return m.store(ctx, data)
}

func (m *Module) store(ctx context.Context, data *value.Dict) (bool, error) {
	return m.change(ctx, "_mine", value.DictOf("data", data, "clear", false), func(local *value.Dict) *value.Dict {
		local.Update(data)
		return local
	})
}

type deleteArgs struct {
	Fun string `salt:"fun,required"`
}

func (m *Module) delete(ctx context.Context, _ fn.Call, a deleteArgs) (bool, error) {
	return m.change(ctx, "_mine_delete", value.DictOf("fun", a.Fun), func(local *value.Dict) *value.Dict {
		local.Delete(a.Fun)
		return local
	})
}

func (m *Module) flush(ctx context.Context, _ fn.Call, _ fn.None) (bool, error) {
	return m.change(ctx, "_mine_flush", value.NewDict(0), func(*value.Dict) *value.Dict { return value.NewDict(0) })
}

// change sends a command to the master, or has edit do the same to the local mine.
func (m *Module) change(ctx context.Context, cmd string, load *value.Dict, edit func(*value.Dict) *value.Dict) (bool, error) {
	var err error
	if m.Master == nil {
		err = m.editLocal(edit)
	} else {
		_, err = m.Master.Request(ctx, cmd, load)
	}
	return err == nil, err
}

type getArgs struct {
	Target      any    `salt:"tgt,required"`
	Fun         any    `salt:"fun,required" doc:"A name; several give a mapping by name."`
	TargetType  string `salt:"tgt_type" default:"glob"`
	ExcludeSelf bool   `salt:"exclude_minion" default:"False" doc:"Leave out this minion's own entry."`
}

func (m *Module) get(ctx context.Context, call fn.Call, a getArgs) (*value.Dict, error) {
	if m.Master == nil {
		return m.getLocal(call, a)
	}
	reply, err := m.Master.Request(ctx, "_mine_get", value.DictOf("tgt", a.Target, "fun", a.Fun, "tgt_type", a.TargetType))
	found, _ := reply.(*value.Dict)
	if found = found.Copy(); a.ExcludeSelf {
		found.Delete(m.ID)
	}
	return found, err
}

func (m *Module) valid(ctx context.Context, call fn.Call, _ fn.None) (any, error) {
	wanted, err := m.configured(ctx, call)
	if err != nil || wanted.Len() == 0 {
		return nil, err
	}
	known := value.NewDict(wanted.Len())
	for alias, definition := range wanted.Named() {
		e := parseEntry(alias, definition)
		if _, exists := m.Registry.Lookup(cmp.Or(e.function, alias)); !exists {
			continue
		}
		if e.function != "" {
			arguments := value.ListFrom(e.args)
			for name, given := range e.kwargs.All() {
				arguments.Append(value.DictOf(name, given))
			}
			definition = value.DictOf(e.function, arguments)
		}
		known.Set(alias, definition)
	}
	return known, nil
}
