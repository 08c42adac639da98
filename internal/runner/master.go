package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"brine/internal/fn"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/value"
)

func (m *Module) masterFuncs() []fn.Func {
	return []fn.Func{
		fn.Def("event.send", "Fire an event on the master's bus.", m.send),
		fn.Def("config.get", "Return one of the master's options. Secrets are masked.", m.option),
		fn.Def("doc.runner", "Return the documentation of the runners.", docsOf(&m.Runs.Runners)),
		fn.Def("doc.wheel", "Return the documentation of the wheel functions.", docsOf(&m.Runs.Wheel)),
		fn.Def("doc.execution", "Return the documentation of the minions' functions.", m.executionDocs),
		fn.Def("error.error", "Fail with the given name and message, if there is a name.", raise),
		fn.Def("store.backup", "Write a consistent copy of the master's store to a new file.", m.backup),
	}
}

type sendArgs struct {
	Tag  string      `salt:"tag,required"`
	Data *value.Dict `salt:"data"`
}

func (m *Module) send(ctx context.Context, call fn.Call, a sendArgs) (bool, error) {
	if a.Tag == "" || strings.Contains(a.Tag, "\n") {
		return false, errors.New("a tag must be one line of text")
	}
	_, err := m.Bus.Publish(ctx, a.Tag, value.Clone(a.Data), journal.Cause{JID: call.JID})
	return err == nil, err
}

type optionArgs struct {
	Key       string `salt:"key,required"`
	Default   any    `salt:"default" default:""`
	Delimiter string `salt:"delimiter" default:":"`
}

func (m *Module) option(_ context.Context, call fn.Call, a optionArgs) (any, error) {
	if found, ok := value.Traverse(PublicOptions(call.Opts), a.Key, a.Delimiter); ok {
		return found, nil
	}
	return a.Default, nil
}

func docsOf(registry *fn.Registry) func(context.Context, fn.Call, fn.None) (*value.Dict, error) {
	return func(context.Context, fn.Call, fn.None) (*value.Dict, error) {
		docs := value.NewDict(0)
		for _, function := range registry.All() {
			docs.Set(function.Name, function.Help())
		}
		return docs, nil
	}
}

func (m *Module) executionDocs(ctx context.Context, call fn.Call, _ fn.None) (*value.Dict, error) {
	docs := value.NewDict(0)
	err := m.Jobs.Poll(ctx, target{Tgt: "*"}.job(call, "sys.doc", nil), m.Config.Timeout, func(ret job.Return) {
		own, _ := ret.Value.(*value.Dict)
		docs.Update(own)
	})
	return docs.Sorted(), unlessNobody(err)
}

type raiseArgs struct {
	Name    string `salt:"name"`
	Message string `salt:"message"`
}

func raise(_ context.Context, _ fn.Call, a raiseArgs) (*value.Dict, error) {
	if a.Name == "" {
		return value.NewDict(0), nil
	}
	return nil, fmt.Errorf("%s: %s", a.Name, a.Message)
}

type backupArgs struct {
	Path string `salt:"path,required" doc:"An absolute path that does not exist yet."`
}

func (m *Module) backup(ctx context.Context, _ fn.Call, a backupArgs) (string, error) {
	if !filepath.IsAbs(a.Path) {
		return "", errors.New("the path must be absolute")
	}
	return a.Path, m.Store.Backup(ctx, a.Path)
}
