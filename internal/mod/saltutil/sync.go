package saltutil

import (
	"context"
	"errors"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/site"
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

func (m *Module) ownKinds() []string {
	if m.Masterless {
		return allKinds()
	}
	return strings.Fields(syncKinds)
}

// IsCustomDir reports whether Salt's minions load Python from a top directory of the file server.
func IsCustomDir(dir string) bool {
	return slices.ContainsFunc(strings.Fields(syncKinds), func(kind string) bool { return "_"+directoryOf(kind) == dir })
}

func directoryOf(kind string) string {
	switch kind {
	case "proxymodules":
		return "proxy"
	case "outputters":
		return "output"
	}
	return kind
}

// nameList is names for each kind, or comma-separated names for any kind, which it keeps under "".
type nameList bind.Map[[]string]

// UnmarshalValue implements bind.Unmarshaler.
func (l *nameList) UnmarshalValue(v any) error {
	if text, ok := v.(string); ok {
		*l = nameList{{Value: strings.Split(text, ",")}}
		return nil
	}
	return bind.Into(v, (*bind.Map[[]string])(l))
}

// of returns the names for a kind, and whether the list speaks of it. The option stands in for an absent list.
func (l nameList) of(kind string, option bind.Map[[]string]) ([]string, bool) {
	if l == nil {
		return option.Get(kind)
	}
	if names, ok := bind.Map[[]string](l).Get(""); ok {
		return names, true
	}
	return bind.Map[[]string](l).Get(kind)
}

type syncArgs struct {
	Saltenv    bind.Names `salt:"saltenv" doc:"The environments to look in; the default is those that the top file assigns."`
	Refresh    bool       `salt:"refresh" default:"True" doc:"Refresh the grains and the pillar afterwards."`
	Whitelist  nameList   `salt:"extmod_whitelist" doc:"The only names to sync."`
	Blacklist  nameList   `salt:"extmod_blacklist" doc:"Names not to sync."`
	CleanCache bool       `salt:"clean_pillar_cache" default:"False" doc:"Has no effect."`
}

func syncDoc(kind string) string {
	if kind == "all" || site.Runs(kind) {
		return "Fetch the site's programs from the file server, and name its Python modules as unsupported."
	}
	return "Name in the log the Python modules of this kind, which are not supported."
}

func (m *Module) syncFuncs() []fn.Func {
	funcs := []fn.Func{
		fn.Def("saltutil.sync_all", syncDoc("all"), m.syncAll),
		fn.Def("saltutil.list_extmods", "List the site's programs that have been synced.", func(context.Context, fn.Call, fn.None) (*value.Dict, error) {
			return m.Site.Names(), nil
		}),
	}
	for _, kind := range append(allKinds(), "outputters") {
		funcs = append(funcs, fn.Def("saltutil.sync_"+kind, syncDoc(kind), func(ctx context.Context, call fn.Call, a syncArgs) ([]string, error) {
			synced, err := m.syncAndRefresh(ctx, call, []string{kind}, a)
			return synced.Updated[kind], err
		}))
	}
	return funcs
}

func (m *Module) syncAll(ctx context.Context, call fn.Call, a syncArgs) (*value.Dict, error) {
	synced, err := m.syncAndRefresh(ctx, call, m.ownKinds(), a)
	result := value.NewDict(0)
	for _, kind := range m.ownKinds() {
		result.Set(kind, value.ListFrom(synced.Updated[kind]))
	}
	if len(synced.Python) > 0 {
		result.Set("unsupported", value.ListFrom(synced.Python))
	}
	return result, err
}

// Autoload is the sync before a state run. It reports whether anything changed. As in Salt, a broken module stops no run.
func (m *Module) Autoload(ctx context.Context, call fn.Call, envs, kinds []string) (changed bool, err error) {
	if slices.Contains(kinds, "all") {
		kinds = m.ownKinds()
	}
	synced, err := m.sync(ctx, call, kinds, syncArgs{Saltenv: envs})
	if synced.Broken != nil {
		m.Log.Error("Site programs were not synced", "err", synced.Broken)
	}
	return synced.Changed, err
}

func (m *Module) syncAndRefresh(ctx context.Context, call fn.Call, kinds []string, a syncArgs) (site.Synced, error) {
	synced, err := m.sync(ctx, call, kinds, a)
	switch {
	case err != nil || !a.Refresh:
	case slices.Contains(kinds, "grains") || slices.Contains(kinds, "pillar"):
		_, err = m.refreshPillar(ctx, call, refreshPillarArgs{})
	case synced.Changed: // this is also how salt-call tells the daemon
		err = m.Node.RefreshGrains(ctx)
	}
	return synced, errors.Join(err, synced.Broken)
}

func (m *Module) sync(ctx context.Context, call fn.Call, kinds []string, a syncArgs) (_ site.Synced, err error) {
	req := site.Request{Envs: a.Saltenv, KeepRemoved: !m.Syncing.CleanModules, Wanted: func(kind, name string) bool {
		only, limited := a.Whitelist.of(kind, m.Syncing.ExtmodWhitelist)
		never, _ := a.Blacklist.of(kind, m.Syncing.ExtmodBlacklist)
		return (!limited || slices.Contains(only, name)) && !slices.Contains(never, name)
	}}
	for _, kind := range kinds {
		req.Kinds = append(req.Kinds, directoryOf(kind))
	}
	if len(req.Envs) == 0 {
		if req.Envs, err = m.TopEnvs(ctx, call); err != nil {
			return site.Synced{}, err
		}
	}
	return m.Site.Sync(ctx, call, req)
}

type syncStateArgs struct {
	Name string `salt:"name,required"`
	syncArgs
}

// States lists the states.
func (m *Module) States() (states []state.Func) {
	for _, kind := range append(allKinds(), "outputters", "all") {
		name, kinds, comment := "saltutil.sync_"+kind, []string{kind}, "Updated "+kind+"."
		if kind == "all" {
			kinds, comment = m.ownKinds(), "Sync performed"
		}
		states = append(states, state.Def(name, syncDoc(kind), func(_ context.Context, call fn.Call, a syncStateArgs) (state.Plan, error) {
			return state.Plan{Comment: name + " would have been run", Apply: func(ctx context.Context) (state.Done, error) {
				synced, err := m.syncAndRefresh(ctx, call, kinds, a.syncArgs)
				done := state.Done{Comment: "No updates to sync"}
				if len(synced.Updated) > 0 {
					done = state.Done{Comment: comment, Changes: bind.From(synced.Updated).(*value.Dict)}
				}
				for _, file := range synced.Python {
					done.Warnings = append(done.Warnings, file+" is a Python module, which Brine does not support")
				}
				return done, err
			}}, nil
		}))
	}
	return states
}
