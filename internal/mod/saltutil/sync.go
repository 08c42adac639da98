package saltutil

import (
	"context"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// The kinds of custom module, in the order of sync_all's result.
const (
	syncKinds = "clouds beacons modules states sdb grains renderers returners output utils log_handlers " +
		"executors proxymodules engines thorium serializers matchers resources"
	masterlessKinds = "tops pillar wrapper"
)

func allKinds() []string { return strings.Fields(syncKinds + " " + masterlessKinds) }

type syncArgs struct {
	Saltenv    bind.Names `salt:"saltenv" doc:"The environments to look in; the default is base."`
	Refresh    bool       `salt:"refresh" default:"True" doc:"Refresh the grains and the pillar afterwards."`
	Whitelist  any        `salt:"extmod_whitelist" doc:"Has no effect."`
	Blacklist  any        `salt:"extmod_blacklist" doc:"Has no effect."`
	CleanCache bool       `salt:"clean_pillar_cache" default:"False" doc:"Has no effect."`
}

const syncDoc = "Name in the log the custom Python modules on the file server, which Brine cannot run."

func (m *Module) syncFuncs() []fn.Func {
	funcs := []fn.Func{fn.Def("saltutil.sync_all", syncDoc, m.syncAll)}
	for _, kind := range append(allKinds(), "outputters") {
		funcs = append(funcs, fn.Def("saltutil.sync_"+kind, syncDoc, func(ctx context.Context, call fn.Call, a syncArgs) (any, error) {
			a.Refresh = a.Refresh && (kind == "grains" || kind == "pillar")
			synced, err := m.sync(ctx, call, []string{kind}, a)
			return synced.Get(kind), err
		}))
	}
	return funcs
}

func (m *Module) syncAll(ctx context.Context, call fn.Call, a syncArgs) (*value.Dict, error) {
	if m.Masterless {
		return m.sync(ctx, call, allKinds(), a)
	}
	return m.sync(ctx, call, strings.Fields(syncKinds), a)
}

// sync returns what was synced, by kind.
func (m *Module) sync(ctx context.Context, call fn.Call, kinds []string, a syncArgs) (*value.Dict, error) {
	environments := []string(a.Saltenv)
	if len(environments) == 0 {
		environments = []string{"base"}
	}
	for _, saltenv := range environments {
		files, err := m.Files.Files(ctx, call, saltenv, "")
		if err != nil {
			return nil, err
		}
		if python := pythonModules(files, kinds); len(python) > 0 {
			m.Log.Warn("Brine cannot run custom Python modules", "saltenv", saltenv, "files", strings.Join(python, ", "))
		}
	}
	synced := value.NewDict(len(kinds))
	for _, kind := range kinds {
		synced.Set(kind, value.ListOf())
	}
	if !a.Refresh {
		return synced, nil
	}
	_, err := m.refreshPillar(ctx, call, refreshPillarArgs{})
	return synced, err
}

func pythonModules(files, kinds []string) (found []string) {
	for _, file := range files {
		dir, _, _ := strings.Cut(file, "/")
		if strings.HasSuffix(file, ".py") && slices.ContainsFunc(kinds, func(kind string) bool { return directoryOf(kind) == dir }) {
			found = append(found, file)
		}
	}
	return found
}

func directoryOf(kind string) string {
	switch kind {
	case "proxymodules":
		return "_proxy"
	case "outputters":
		return "_output"
	}
	return "_" + kind
}

type syncStateArgs struct {
	Name string `salt:"name,required"`
	syncArgs
}

// States lists the states.
func (m *Module) States() (states []state.Func) {
	for _, kind := range append(allKinds(), "outputters", "all") {
		name, kinds := "saltutil.sync_"+kind, []string{kind}
		if kind == "all" {
			kinds = allKinds()
		}
		states = append(states, state.Def(name, syncDoc, func(_ context.Context, call fn.Call, a syncStateArgs) (state.Plan, error) {
			return state.Plan{Comment: name + " would have been run", Apply: func(ctx context.Context) (state.Done, error) {
				_, err := m.sync(ctx, call, kinds, a.syncArgs)
				return state.Done{Comment: "No updates to sync"}, err
			}}, nil
		}))
	}
	return states
}
