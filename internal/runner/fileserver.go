package runner

import (
	"context"
	"fmt"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/value"
)

// extensionKinds are the sorts of Python module that Salt's master can sync.
const extensionKinds = "clouds modules states grains renderers returners output proxymodules runners wheel engines thorium " +
	"queues pillar utils sdb cache fileserver tops tokens serializers executors wrapper roster"

func (m *Module) fileserverFuncs() []fn.Func {
	funcs := []fn.Func{
		fn.Def("fileserver.envs", "List the environments.", m.envs),
		fn.Def("fileserver.file_list", "List an environment's files.", m.lister("_file_list")),
		fn.Def("fileserver.dir_list", "List an environment's directories.", m.lister("_dir_list")),
		fn.Def("fileserver.empty_dir_list", "List an environment's empty directories.", m.lister("_file_list_emptydirs")),
		fn.Def("fileserver.symlink_list", "List an environment's symbolic links.", m.lister("_symlink_list")),
		fn.Def("fileserver.update", "Do nothing: files are served straight from disk.", m.update),
		fn.Def("fileserver.clear_file_list_cache", "Do nothing: lists of files are not cached.", m.clearListCache),
		fn.Def("saltutil.sync_all", "Sync nothing, and warn of each Python module that the master does not load.", m.syncAll),
	}
	for kind := range strings.FieldsSeq(extensionKinds) {
		name := "saltutil.sync_" + strings.Replace(kind, "tokens", "eauth_tokens", 1)
		funcs = append(funcs, fn.Def(name, "Sync nothing: the master loads no Python.", func(_ context.Context, _ fn.Call, a syncArgs) (*value.List, error) {
			return m.sync(kind, a), nil
		}))
	}
	return funcs
}

// backend is an argument that names file server backends.
type backend struct{}

func (*backend) UnmarshalValue(v any) error {
	var names bind.Names
	if err := names.UnmarshalValue(v); err != nil {
		return err
	}
	for _, name := range names {
		if name != "roots" {
			return fmt.Errorf("the only file server backend is roots, not %s", name)
		}
	}
	return nil
}

type backendArgs struct {
	Backend backend `salt:"backend"`
}

type envsArgs struct {
	backendArgs
	Sources bool `salt:"sources" doc:"Give the environments by backend."`
}

func (m *Module) envs(_ context.Context, _ fn.Call, a envsArgs) (any, error) {
	envs := value.ListFrom(m.Roots.Envs())
	if a.Sources {
		return value.DictOf("roots", envs), nil
	}
	return envs, nil
}

type listArgs struct {
	Saltenv string `salt:"saltenv" default:"base"`
	backendArgs
}

func (m *Module) lister(cmd string) func(context.Context, fn.Call, listArgs) (any, error) {
	return func(_ context.Context, _ fn.Call, a listArgs) (any, error) {
		return m.Roots.Serve(cmd, value.DictOf("saltenv", a.Saltenv))
	}
}

func (m *Module) update(context.Context, fn.Call, backendArgs) (bool, error) { return true, nil }

func (m *Module) clearListCache(context.Context, fn.Call, listArgs) (*value.Dict, error) {
	return value.NewDict(0), nil
}

type syncArgs struct {
	Saltenv   bind.Names `salt:"saltenv" default:"base"`
	Whitelist any        `salt:"extmod_whitelist"`
	Blacklist any        `salt:"extmod_blacklist"`
}

// sync returns the modules that were synced, which are none.
func (m *Module) sync(kind string, a syncArgs) *value.List {
	for _, saltenv := range a.Saltenv {
		for _, path := range m.Roots.List(saltenv, "_"+kind+"/").Files {
			if strings.HasSuffix(path, ".py") {
				m.Log.Warn("The master does not load Python modules", "saltenv", saltenv, "path", path)
			}
		}
	}
	return value.NewList(0)
}

func (m *Module) syncAll(_ context.Context, _ fn.Call, a syncArgs) (*value.Dict, error) {
	synced := value.NewDict(0)
	for kind := range strings.FieldsSeq(extensionKinds) {
		synced.Set(kind, m.sync(kind, a))
	}
	return synced, nil
}
