package master

import (
	"context"
	"errors"
	"slices"
	"sync"

	"brine/internal/fn"
	"brine/internal/host/fswatch"
	"brine/internal/journal"
	"brine/internal/reaction"
	"brine/internal/reactor"
	"brine/internal/runner"
	"brine/internal/value"
)

type reactorParts struct {
	reactor *reactor.Reactor
	// rereading keeps an older reading of the files from being put in force after a newer one.
	rereading sync.Mutex
}

func (m *Master) wireReactor() error {
	own, err := m.node()
	if err != nil {
		return err
	}
	opts := reactor.Options{
		Store: m.store, Bus: m.bus, Jobs: m.jobs, Inventory: m.inventory, Runs: reactionRuns{m.runs},
		Compiler:    reaction.Compiler{Files: own.Files, Renderer: own.Renderer},
		NewCall:     func() fn.Call { return own.NewCall("", reaction.User) },
		MinionFuncs: own.Funcs,
		Observe:     m.countReaction,
		Publisher:   m.cfg.User, Workers: m.cfg.ReactorWorkers, Keep: m.cfg.EventAge(), Log: m.log,
	}
	if m.shared != nil {
		m.shared.shareReactor(&opts)
	}
	m.reactor = reactor.New(opts)
	m.duties = append(m.duties, m.reactor.Run)
	m.runs.Runners.Add(m.reactor.Funcs()...)
	watched := slices.Clone(m.cfg.Sources)
	if path, ok := m.cfg.ReactorRules.(string); ok {
		watched = append(watched, path)
	}
	m.services = append(m.services, func(ctx context.Context) error {
		if err := fswatch.OnEdit(ctx, watched, m.rereadRules); err != nil && ctx.Err() == nil {
			m.log.Warn("Edits of the reactor's rules need a SIGHUP, as the files cannot be watched", "err", err)
		}
		return nil
	})
	m.reloaders = append(m.reloaders, m.rereadRules)
	_, err = m.reactor.Configure(&m.cfg.Common)
	return err
}

// rereadRules takes up edits of the reactor's options. After a broken edit the old rules stay.
func (m *Master) rereadRules() {
	m.rereading.Lock()
	defer m.rereading.Unlock()
	changed := false
	cfg, err := m.cfg.Reload()
	if err == nil {
		changed, err = m.reactor.Configure(&cfg.Common)
	}
	if err != nil {
		m.log.Error("The reactor keeps its old rules", "err", err)
		m.bus.Post(reactor.ErrorTag, value.DictOf("file", m.cfg.Dir, "line", 0, "cause", "the old rules stay in force: "+err.Error()), journal.Cause{})
	} else if changed {
		m.log.Info("The reactor has new rules")
		m.bus.Post(reactor.ReloadTag, value.NewDict(0), journal.Cause{})
	}
}

// reactionRuns is the master's runners and wheel, as the reactor needs them.
type reactionRuns struct {
	runs *runner.Service
}

func (r reactionRuns) Lookup(kind reaction.Kind, name string) (fn.Func, bool) {
	if kind == reaction.Wheel {
		return r.runs.Wheel.Lookup(name)
	}
	return r.runs.Runners.Lookup(name)
}

func (r reactionRuns) Prepare(g *journal.Group, call reaction.Call, cause journal.Cause) (string, func() error, error) {
	run, err := r.runs.Prepare(g, reactionSpec(call, cause))
	if err != nil {
		return "", nil, err
	}
	return run.JID, func() error {
		r.runs.Start(run)
		<-run.Done()
		return runFailure(run.JID, run.Result)
	}, nil
}

func reactionSpec(call reaction.Call, cause journal.Cause) runner.Spec {
	return runner.Spec{Wheel: call.Kind == reaction.Wheel, Fun: call.Fun, Args: call.Args, Kwargs: call.Kwargs, User: reaction.User, Cause: cause}
}

func runFailure(jid string, result fn.Result) error {
	if result.Retcode == 0 {
		return nil
	}
	if text, ok := result.Value.(string); ok {
		return errors.New(text)
	}
	return errors.New("run " + jid + " failed")
}
