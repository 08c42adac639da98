// Package service controls services, through systemd or init scripts.
package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/initsys"
	"brine/internal/host/run"
	"brine/internal/pattern"
	"brine/internal/value"
)

// Module is the service execution and state module.
type Module struct {
	manager initsys.Manager
	// systemd is the manager again, or nil under any other init system.
	systemd *initsys.Systemd
	// restartMinion has the running minion restart its unit once the job has returned. It fails if none runs.
	restartMinion func(context.Context) error
}

// New returns the module.
func New(manager initsys.Manager, restartMinion func(context.Context) error) *Module {
	systemd, _ := manager.(*initsys.Systemd)
	return &Module{manager: manager, systemd: systemd, restartMinion: restartMinion}
}

// Funcs lists the execution functions. Those that need systemd exist only under it.
func (m *Module) Funcs() []fn.Func {
	funcs := []fn.Func{
		fn.Def("service.start", "Start a service.", m.acting(initsys.Start)),
		fn.Def("service.stop", "Stop a service.", m.acting(initsys.Stop)),
		fn.Def("service.restart", "Restart a service.", m.acting(initsys.Restart)),
		fn.Def("service.reload", "Make a service read its configuration again.", m.acting(initsys.Reload)),
		fn.Def("service.force_reload", "Reload a service, or restart it if it cannot reload.", m.acting(initsys.ForceReload)),
		fn.Def("service.enable", "Make a service start at boot.", m.acting(initsys.Enable)),
		fn.Def("service.disable", "Keep a service from starting at boot.", m.acting(initsys.Disable)),
		fn.Def("service.status", "Tell whether a service runs. A glob gives a mapping.", m.status),
		fn.Def("service.available", "Tell whether a service exists.", asking(m.manager.Available, true)),
		fn.Def("service.missing", "Tell whether a service does not exist.", asking(m.manager.Available, false)),
		fn.Def("service.enabled", "Tell whether a service starts at boot.", asking(m.manager.Enabled, true)),
		fn.Def("service.disabled", "Tell whether a service does not start at boot.", asking(m.manager.Enabled, false)),
		fn.Def("service.get_all", "List the services.", m.listing("")),
		fn.Def("service.get_enabled", "List the services that start at boot.", m.listing("enabled")),
		fn.Def("service.get_disabled", "List the services that do not start at boot.", m.listing("disabled")),
	}
	if m.systemd != nil {
		funcs = append(funcs, m.systemdFuncs()...)
	}
	return funcs
}

// actionOptions are systemd's refinements of an action.
type actionOptions struct {
	NoBlock       *bool `salt:"no_block" doc:"Return once the action is queued. The default for stopping salt-minion, whose restart by default waits for the job to return."`
	Unmask        bool  `salt:"unmask" default:"False" doc:"Remove a mask first."`
	UnmaskRuntime bool  `salt:"unmask_runtime" default:"False" doc:"Remove a runtime mask first."`
}

type actionArgs struct {
	Name string `salt:"name,required" doc:"A unit or an init script."`
	actionOptions
	Root bind.Unsupported `salt:"root"`
}

func (m *Module) acting(action initsys.Action) func(context.Context, fn.Call, actionArgs) (fn.Result, error) {
	return func(ctx context.Context, _ fn.Call, a actionArgs) (fn.Result, error) {
		done, err := m.do(ctx, action, a.Name, a.actionOptions)
		if !done {
			return fn.Result{Value: false, Retcode: 1}, err
		}
		return fn.Result{Value: true}, err
	}
}

// do carries out an action. As in Salt, a refusal is plain false, except that
// systemd's reasons for not bringing a service up are an error.
func (m *Module) do(ctx context.Context, action initsys.Action, name string, opts actionOptions) (bool, error) {
	bringsUp := action != initsys.Stop && action != initsys.Disable
	if bringsUp {
		if err := m.liftMasks(ctx, name, opts); err != nil {
			return false, err
		}
	}
	// A minion that waited for its own end could never return the job.
	noBlock := initsys.UnitName(name) == "salt-minion.service" && (action == initsys.Stop || action == initsys.Restart)
	if opts.NoBlock != nil {
		noBlock = *opts.NoBlock
	} else if noBlock && action == initsys.Restart && m.systemd != nil {
		if up, _ := m.isUp(ctx, name, ""); up && m.restartMinion(ctx) == nil {
			return true, nil
		}
	}
	err := m.manager.Do(ctx, action, name, initsys.Options{NoBlock: noBlock})
	refusal, refused := errors.AsType[*run.ExitError](err)
	switch {
	case !refused:
		return err == nil, err
	case bringsUp && m.systemd != nil:
		return false, errors.New(refusal.Result.Complaint())
	}
	return false, nil
}

type statusArgs struct {
	Name string `salt:"name,required"`
	Sig  string `salt:"sig" doc:"Without systemd, look for a process that matches this regular expression instead."`
}

func (m *Module) status(ctx context.Context, _ fn.Call, a statusArgs) (any, error) {
	if !strings.ContainsAny(a.Name, "*?[") {
		return m.isUp(ctx, a.Name, a.Sig)
	}
	names, err := m.list(ctx, "")
	statuses := value.NewDict(0)
	for _, name := range names {
		if !pattern.MatchGlob(a.Name, name) {
			continue
		}
		up, err := m.isUp(ctx, name, "")
		if err != nil {
			return nil, err
		}
		statuses.Set(name, up)
	}
	return statuses, err
}

func (m *Module) isUp(ctx context.Context, name, sig string) (bool, error) {
	if sig != "" && m.systemd == nil {
		return processMatches(sig)
	}
	status, err := m.manager.Status(ctx, name)
	return status == initsys.Up, err
}

type nameArgs struct {
	Name string           `salt:"name,required"`
	Root bind.Unsupported `salt:"root"`
}

func asking(question func(context.Context, string) (bool, error), want bool) func(context.Context, fn.Call, nameArgs) (bool, error) {
	return func(ctx context.Context, _ fn.Call, a nameArgs) (bool, error) {
		answer, err := question(ctx, a.Name)
		return answer == want, err
	}
}

func (m *Module) listing(boot string) func(context.Context, fn.Call, fn.None) ([]string, error) {
	return func(ctx context.Context, _ fn.Call, _ fn.None) ([]string, error) { return m.list(ctx, boot) }
}

// list gives the services that boot in one way, or all of them.
func (m *Module) list(ctx context.Context, boot string) ([]string, error) {
	services, err := m.manager.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing services: %w", err)
	}
	maps.DeleteFunc(services, func(_, how string) bool { return boot != "" && how != boot })
	return slices.Sorted(maps.Keys(services)), nil
}
