// Package beacons manages the beacons of a running minion.
package beacons

import (
	"context"
	"errors"
	"fmt"

	"brine/internal/beacon"
	"brine/internal/fn"
	"brine/internal/mod/file"
	"brine/internal/mod/resident"
	"brine/internal/value"
)

// Module is the beacons functions and the beacon states.
type Module struct {
	Supervisor func() *beacon.Supervisor
	Daemon     resident.Daemon
	// File is where beacons.save writes.
	File string
	// Registry is how the states reach the functions.
	Registry *fn.Registry
}

// Funcs implements node.Module.
func (m *Module) Funcs() []fn.Func {
	const alone, needs = resident.AlsoAlone, resident.NeedsDaemon
	d := m.Daemon
	return []fn.Func{
		resident.Def(d, alone, "beacons.list", "List the configured beacons.", m.list),
		resident.Def(d, alone, "beacons.list_available", "List the kinds of beacon.", m.listAvailable),
		resident.Def(d, needs, "beacons.status", "Show how each beacon is doing, and why one is not working.", m.status),
		resident.Def(d, needs, "beacons.add", "Start a beacon. It lasts until a restart, unless it is saved.", m.add),
		resident.Def(d, needs, "beacons.modify", "Replace a beacon's configuration.", m.modify),
		resident.Def(d, needs, "beacons.delete", "Remove a beacon.", m.delete),
		resident.Def(d, needs, "beacons.save", "Write the beacons that are not from pillar to minion.d/beacons.conf.", m.save),
		resident.Def(d, needs, "beacons.reset", "Remove all beacons that are not from pillar.", m.reset),
		resident.Def(d, needs, "beacons.enable", "Let beacons run.", m.switchAll(true, "Enabled", "enabled")),
		resident.Def(d, needs, "beacons.disable", "Stop all beacons.", m.switchAll(false, "Disabled", "disabled")),
		resident.Def(d, needs, "beacons.enable_beacon", "Let one beacon run.", m.switchOne(true, "Enabled", "enable")),
		resident.Def(d, needs, "beacons.disable_beacon", "Stop one beacon.", m.switchOne(false, "Disabled", "disable")),
	}
}

// common are the keywords of every function. Salt's timeout is among the rest: nothing here waits.
type common struct {
	Test bool        `salt:"test" doc:"Only say what would be done."`
	Rest *value.Dict `salt:",kwargs"`
}

type nameArgs struct {
	Name string `salt:"name,required" doc:"The beacon."`
	common
}

type configArgs struct {
	Name   string `salt:"name,required" doc:"The beacon."`
	Config any    `salt:"beacon_data,required" doc:"Its options, as a list of mappings."`
	common
}

type listArgs struct {
	YAML          bool        `salt:"return_yaml" default:"True" doc:"Give YAML text instead of a mapping."`
	IncludePillar bool        `salt:"include_pillar" default:"True"`
	IncludeOpts   bool        `salt:"include_opts" default:"True"`
	Rest          *value.Dict `salt:",kwargs"`
}

func (m *Module) list(_ context.Context, _ fn.Call, a listArgs) (any, error) {
	table, listed := m.Supervisor().Table(), value.NewDict(0)
	if a.IncludePillar {
		listed.Update(table.Pillar())
	}
	if a.IncludeOpts {
		listed.Update(table.Local())
	}
	if a.YAML {
		return resident.Dump("beacons", listed), nil
	}
	return value.Clone(listed), nil
}

type availableArgs struct {
	YAML bool        `salt:"return_yaml" default:"True" doc:"Give YAML text instead of a list."`
	Rest *value.Dict `salt:",kwargs"`
}

func (m *Module) listAvailable(_ context.Context, _ fn.Call, a availableArgs) (any, error) {
	if a.YAML {
		return resident.Dump("beacons", m.Supervisor().Kinds()), nil
	}
	return m.Supervisor().Kinds(), nil
}

type statusArgs struct {
	Name string `salt:"name" doc:"One beacon instead of all."`
}

func (m *Module) status(_ context.Context, _ fn.Call, a statusArgs) (map[string]beacon.Status, error) {
	statuses := m.Supervisor().Statuses()
	if a.Name == "" {
		return statuses, nil
	}
	status, ok := statuses[a.Name]
	if !ok {
		return nil, fmt.Errorf("there is no beacon %s", a.Name)
	}
	return map[string]beacon.Status{a.Name: status}, nil
}

func (m *Module) configured(name string) (any, bool) {
	config, ok := m.Supervisor().Table().Merged().Lookup(name)
	return config, ok && name != "enabled"
}

func (m *Module) inPillar(name string) bool {
	table := m.Supervisor().Table()
	return table.Pillar().Has(name) && !table.Local().Has(name)
}

// edit returns once the change is in force.
func (m *Module) edit(ctx context.Context, change func(local *value.Dict)) {
	m.Supervisor().Edit(change)
	m.Supervisor().AwaitArmed(ctx)
}

func (m *Module) add(ctx context.Context, _ fn.Call, a configArgs) (resident.Answer, error) {
	if _, exists := m.configured(a.Name); exists {
		return resident.Done("Beacon %s is already configured.", a.Name)
	}
	err := m.Supervisor().Validate(a.Name, a.Config)
	switch _, unavailable := errors.AsType[*beacon.UnavailableError](err); {
	case a.Name == "enabled":
		return resident.Refuse("A beacon cannot have the name enabled.")
	case unavailable:
		return resident.Refuse("%v", err)
	case err != nil:
		return resident.Refuse("Beacon %s configuration invalid, not adding.\n%v", a.Name, err)
	case a.Test:
		return resident.Done("Beacon: %s would be added.", a.Name)
	}
	m.edit(ctx, func(local *value.Dict) { local.Set(a.Name, value.Clone(a.Config)) })
	return resident.Done("Added beacon: %s.", a.Name)
}

func (m *Module) modify(ctx context.Context, _ fn.Call, a configArgs) (resident.Answer, error) {
	current, exists := m.configured(a.Name)
	if !exists {
		return resident.Done("Beacon %s is not configured.", a.Name)
	}
	switch err := m.Supervisor().Validate(a.Name, a.Config); {
	case err != nil:
		return resident.Refuse("Beacon %s configuration invalid, not modifying.\n%v", a.Name, err)
	case value.Equal(current, a.Config):
		return resident.Done("Job %s in correct state", a.Name)
	case m.inPillar(a.Name):
		return resident.Refuse("Cannot modify beacon item %s, it is configured in pillar.", a.Name)
	}
	answer := resident.Answer{Result: true, Comment: "Beacon: " + a.Name + " would be modified."}
	answer.Changes = value.DictOf("diff", file.Diff(optionLines(current), optionLines(a.Config)))
	if !a.Test {
		m.edit(ctx, func(local *value.Dict) { local.Set(a.Name, value.Clone(a.Config)) })
		answer.Comment = "Modified beacon: " + a.Name + "."
	}
	return answer, nil
}

func optionLines(config any) (lines []string) {
	options, _ := beacon.Flatten(config)
	for key, setting := range options.Named() {
		lines = append(lines, key+":"+value.Str(setting)+"\n")
	}
	return lines
}

func (m *Module) delete(ctx context.Context, _ fn.Call, a nameArgs) (resident.Answer, error) {
	switch {
	case m.inPillar(a.Name):
		return resident.Refuse("Cannot delete beacon item %s, it is configured in pillar.", a.Name)
	case a.Test:
		return resident.Done("Beacon: %s would be deleted.", a.Name)
	}
	m.edit(ctx, func(local *value.Dict) { local.Delete(a.Name) })
	return resident.Done("Deleted beacon: %s.", a.Name)
}

func (m *Module) save(_ context.Context, _ fn.Call, a common) (resident.Answer, error) {
	if a.Test {
		return resident.Done("Beacons would be saved to %s.", m.File)
	}
	text := ""
	if local := m.Supervisor().Table().Local(); local.Len() > 0 {
		text = resident.Dump("beacons", local)
	}
	if err := resident.Save(m.File, text); err != nil {
		return resident.Refuse("Unable to write to beacons file at %s: %v", m.File, err)
	}
	return resident.Done("Beacons saved to %s.", m.File)
}

func (m *Module) reset(ctx context.Context, _ fn.Call, a common) (resident.Answer, error) {
	if a.Test {
		return resident.Done("Beacons would be reset.")
	}
	m.edit(ctx, func(local *value.Dict) {
		for name := range local.All() {
			local.Delete(name)
		}
	})
	return resident.Done("Beacon configuration reset.")
}

func (m *Module) switchAll(on bool, did, would string) func(context.Context, fn.Call, common) (resident.Answer, error) {
	return func(ctx context.Context, _ fn.Call, a common) (resident.Answer, error) {
		if a.Test {
			return resident.Done("Beacons would be %s.", would)
		}
		m.edit(ctx, func(local *value.Dict) { local.Set("enabled", on) })
		return resident.Done("%s beacons on minion.", did)
	}
}

func (m *Module) switchOne(on bool, did, verb string) func(context.Context, fn.Call, nameArgs) (resident.Answer, error) {
	return func(ctx context.Context, _ fn.Call, a nameArgs) (resident.Answer, error) {
		switch _, exists := m.configured(a.Name); {
		case !exists:
			return resident.Refuse("Beacon %s is not currently configured.", a.Name)
		case m.inPillar(a.Name):
			return resident.Refuse("Cannot %s beacon item %s, it is configured in pillar.", verb, a.Name)
		case a.Test:
			return resident.Done("Beacon %s would be %sd.", a.Name, verb)
		}
		m.edit(ctx, func(local *value.Dict) {
			if config, ok := local.Lookup(a.Name); ok {
				local.Set(a.Name, beacon.WithEnabled(config, on))
			}
		})
		return resident.Done("%s beacon %s on minion.", did, a.Name)
	}
}
