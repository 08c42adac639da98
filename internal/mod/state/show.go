package state

import (
	"context"
	"slices"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// showArgs are the keywords of the functions that only look. Those never wait for a run.
type showArgs struct {
	Setting
	Rest *value.Dict `salt:",kwargs"`
}

type showSLSArgs struct {
	Mods bind.Names `salt:"mods,required" doc:"SLS names, as a list or separated by commas."`
	showArgs
}

// graphOf compiles what a loader returned.
func (s *Session) graphOf(high *value.Dict, err error) (*state.Graph, error) {
	if err != nil {
		return nil, err
	}
	return s.Compile(high, s.m.Engine)
}

func (s *Session) loadHighstate(ctx context.Context) (*value.Dict, error) {
	assigned, err := s.assignments(ctx)
	if err != nil {
		return nil, err
	}
	return s.loader().Load(ctx, s.call, assigned)
}

// look opens a session for a function that a template may call, and so bounds their nesting too.
func look[R any](ctx context.Context, m *Module, call fn.Call, a showArgs, f func(context.Context, *Session) (R, error)) (none R, err error) {
	ctx, _, err = Nest(ctx)
	if err != nil {
		return none, err
	}
	s, err := m.Open(ctx, call, a.Setting)
	if err != nil {
		return none, err
	}
	return f(ctx, s)
}

func (m *Module) showSLS(ctx context.Context, call fn.Call, a showSLSArgs) (*value.Dict, error) {
	return m.Show(ctx, call, a.Mods, a.Setting)
}

// Show returns the verified high data of SLS files.
func (m *Module) Show(ctx context.Context, call fn.Call, mods []string, setting Setting) (*value.Dict, error) {
	return look(ctx, m, call, showArgs{Setting: setting}, func(ctx context.Context, s *Session) (*value.Dict, error) {
		high, err := s.Load(ctx, mods)
		if err != nil {
			return nil, err
		}
		return high, state.Verify(high)
	})
}

func (m *Module) slsGraph(ctx context.Context, call fn.Call, a showSLSArgs) (*state.Graph, error) {
	return look(ctx, m, call, a.showArgs, func(ctx context.Context, s *Session) (*state.Graph, error) {
		return s.graphOf(s.Load(ctx, a.Mods))
	})
}

func (m *Module) highstateGraph(ctx context.Context, call fn.Call, a showArgs) (*state.Graph, error) {
	return look(ctx, m, call, a, func(ctx context.Context, s *Session) (*state.Graph, error) {
		return s.graphOf(s.loadHighstate(ctx))
	})
}

func lowOf(graph *state.Graph, err error) (*value.List, error) {
	if err != nil {
		return nil, err
	}
	return graph.Low(), nil
}

func (m *Module) showLowSLS(ctx context.Context, call fn.Call, a showSLSArgs) (*value.List, error) {
	return lowOf(m.slsGraph(ctx, call, a))
}

func (m *Module) showLowstate(ctx context.Context, call fn.Call, a showArgs) (*value.List, error) {
	return lowOf(m.highstateGraph(ctx, call, a))
}

func (m *Module) showHighstate(ctx context.Context, call fn.Call, a showArgs) (*value.Dict, error) {
	return look(ctx, m, call, a, func(ctx context.Context, s *Session) (*value.Dict, error) { return s.loadHighstate(ctx) })
}

func (m *Module) showStates(ctx context.Context, call fn.Call, a showArgs) (*value.List, error) {
	graph, err := m.highstateGraph(ctx, call, a)
	if err != nil {
		return nil, err
	}
	names := value.NewDict(0)
	for _, c := range graph.Chunks {
		names.Set(c.SLS, nil)
	}
	return names.Keys(), nil
}

func (s *Session) assignedNames(ctx context.Context) (bind.Map[[]string], error) {
	assigned, err := s.assignments(ctx)
	names := make(bind.Map[[]string], len(assigned))
	for i, a := range assigned {
		names[i] = bind.Entry[[]string]{Key: a.Env, Value: a.Names}
	}
	return names, err
}

func (m *Module) showTop(ctx context.Context, call fn.Call, a showArgs) (bind.Map[[]string], error) {
	return look(ctx, m, call, a, func(ctx context.Context, s *Session) (bind.Map[[]string], error) { return s.assignedNames(ctx) })
}

type usage struct {
	Used        []string `salt:"used"`
	Unused      []string `salt:"unused"`
	CountAll    int      `salt:"count_all"`
	CountUsed   int      `salt:"count_used"`
	CountUnused int      `salt:"count_unused"`
}

func (m *Module) showUsage(ctx context.Context, call fn.Call, a showArgs) (map[string]usage, error) {
	return look(ctx, m, call, a, func(ctx context.Context, s *Session) (map[string]usage, error) {
		assigned, err := s.assignedNames(ctx)
		if err != nil {
			return nil, err
		}
		envs, err := s.envs(ctx)
		report := map[string]usage{}
		for _, env := range envs {
			all, err := s.tree.Files.States(ctx, s.call, env)
			if err != nil {
				return nil, err
			}
			var u usage
			wanted, _ := assigned.Get(env)
			for _, sls := range all {
				if slices.Contains(wanted, sls) {
					u.Used = append(u.Used, sls)
				} else {
					u.Unused = append(u.Unused, sls)
				}
			}
			u.CountAll, u.CountUsed, u.CountUnused = len(all), len(u.Used), len(u.Unused)
			report[env] = u
		}
		return report, err
	})
}

func (m *Module) slsExists(ctx context.Context, call fn.Call, a showSLSArgs) (bool, error) {
	_, err := m.showSLS(ctx, call, a)
	if result, ok := AsResult(err); ok && result.Retcode == compileFailed {
		return false, nil
	}
	return err == nil, err
}

func (m *Module) idExists(ctx context.Context, call fn.Call, a struct {
	IDs bind.Names `salt:"ids,required"`
	showSLSArgs
}) (bool, error) {
	graph, err := m.slsGraph(ctx, call, a.showSLSArgs)
	return err == nil && !slices.ContainsFunc(a.IDs, func(id string) bool { return !hasID(graph, id) }), err
}
