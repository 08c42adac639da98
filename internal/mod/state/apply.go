package state

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// Exclusions are SLS names, as a list or comma-separated text, and mappings {sls: name} or {id: name}.
type Exclusions []any

// UnmarshalValue implements bind.Unmarshaler.
func (e *Exclusions) UnmarshalValue(v any) error {
	if _, isText := v.(string); !isText {
		return bind.Into(v, (*[]any)(e))
	}
	var names bind.Names
	err := names.UnmarshalValue(v)
	*e = value.ListFrom(names).Items()
	return err
}

type highstateArgs struct {
	runArgs
	Exclude   Exclusions `salt:"exclude" doc:"SLS files or IDs to leave out."`
	Whitelist bind.Names `salt:"whitelist" doc:"The only SLS files of the top file to run."`
	SyncMods  bind.Names `salt:"sync_mods" doc:"Kinds of site program to sync before named SLS files, or all."`

	topFile string
}

type applyArgs struct {
	Mods bind.Names `salt:"mods,last" doc:"SLS names, as a list or separated by commas."`
	highstateArgs
}

func (m *Module) apply(ctx context.Context, call fn.Call, a applyArgs) (fn.Result, error) {
	if len(a.Mods) == 0 {
		return m.runHighstate(ctx, call, "state.apply", a.highstateArgs)
	}
	return m.runSLS(ctx, call, "state.apply", a.Mods, a.highstateArgs)
}

func (m *Module) test(ctx context.Context, call fn.Call, a applyArgs) (fn.Result, error) {
	a.Test = new(true)
	return m.apply(ctx, call, a)
}

func (m *Module) sls(ctx context.Context, call fn.Call, a struct {
	Mods bind.Names `salt:"mods,required" doc:"SLS names, as a list or separated by commas."`
	highstateArgs
}) (fn.Result, error) {
	return m.runSLS(ctx, call, "state.sls", a.Mods, a.highstateArgs)
}

func (m *Module) runSLS(ctx context.Context, call fn.Call, name string, mods []string, a highstateArgs) (fn.Result, error) {
	if problems := disabledFiles(call, mods); len(problems) > 0 {
		return fn.Result{}, problems
	}
	return m.run(ctx, call, name, a.runArgs, m.fromHigh(a.Exclude, func(ctx context.Context, s *Session) (*value.Dict, error) {
		if err := s.sync(ctx, []string{s.env()}, a.SyncMods); err != nil {
			return nil, err
		}
		return s.Load(ctx, mods)
	}))
}

func (m *Module) slsID(ctx context.Context, call fn.Call, a struct {
	ID   string     `salt:"id_,required" doc:"The ID to run."`
	Mods bind.Names `salt:"mods,required" doc:"The SLS files that hold it."`
	runArgs
}) (fn.Result, error) {
	a.onlyID = a.ID
	return m.run(ctx, call, "state.sls_id", a.runArgs, func(ctx context.Context, s *Session) (*state.Graph, error) {
		graph, err := s.graphOf(s.Load(ctx, a.Mods))
		if err == nil && !hasID(graph, a.ID) {
			err = fn.Invalidf("No matches for ID '%s' found in SLS '%s' within saltenv '%s'", a.ID, strings.Join(a.Mods, ","), s.env())
		}
		return graph, err
	})
}

func hasID(graph *state.Graph, id string) bool {
	return slices.ContainsFunc(graph.Chunks, func(c *state.Chunk) bool { return c.ID == id })
}

func (m *Module) highstate(ctx context.Context, call fn.Call, a highstateArgs) (fn.Result, error) {
	return m.runHighstate(ctx, call, "state.highstate", a)
}

func (m *Module) top(ctx context.Context, call fn.Call, a struct {
	File string `salt:"topfn,required" doc:"The top file, below the roots."`
	highstateArgs
}) (fn.Result, error) {
	a.topFile = a.File
	return m.runHighstate(ctx, call, "state.top", a.highstateArgs)
}

// noStates is a highstate with nothing in it, which Salt reports as one failed state.
type noStates string

func (e noStates) Error() string { return string(e) }

func (m *Module) runHighstate(ctx context.Context, call fn.Call, name string, a highstateArgs) (fn.Result, error) {
	if a.topFile == "" && len(disabledFiles(call, []string{"highstate"})) > 0 {
		return fn.Result{Value: value.DictOf(
			"name", "Salt highstate run is disabled. To re-enable, run state.enable highstate", "result", "False", "comment", "Disabled",
		)}, nil
	}
	result, err := m.run(ctx, call, name, a.runArgs, m.fromHigh(a.Exclude, a.load))
	if why, ok := errors.AsType[noStates](err); ok {
		entry := value.DictOf("result", false, "comment", string(why), "name", "No States", "changes", value.NewDict(0), "__run_num__", 0)
		return fn.Result{Value: value.DictOf("no_|-states_|-states_|-None", entry), Retcode: stateFailed}, nil
	}
	return result, err
}

func (a highstateArgs) load(ctx context.Context, s *Session) (*value.Dict, error) {
	if a.topFile != "" {
		s.cfg.StateTop = a.topFile
	}
	assigned, err := s.assignments(ctx)
	if err != nil {
		return nil, err
	}
	if len(assigned) == 0 {
		return nil, noStates("No Top file or master_tops data matches found. Please see master log for details.")
	}
	if value.Truth(s.call.Opts.Get("autoload_dynamic_modules")) {
		if err := s.sync(ctx, envsOf(assigned), []string{"all"}); err != nil {
			return nil, err
		}
	}
	for i := range assigned {
		assigned[i].Names = slices.DeleteFunc(assigned[i].Names, func(sls string) bool {
			return len(a.Whitelist) > 0 && !slices.Contains(a.Whitelist, sls)
		})
	}
	high, err := s.loader().Load(ctx, s.call, assigned)
	if err == nil && high.Len() == 0 {
		err = noStates("No states found for this minion")
	}
	return high, err
}

func (m *Module) high(ctx context.Context, call fn.Call, a struct {
	Data *value.Dict `salt:"data,required" doc:"High data, as state.show_sls gives it."`
	runArgs
}) (fn.Result, error) {
	return m.run(ctx, call, "state.high", a.runArgs, func(_ context.Context, s *Session) (*state.Graph, error) {
		return s.Compile(value.Clone(a.Data), m.Engine)
	})
}

func (m *Module) template(ctx context.Context, call fn.Call, a struct {
	Path string `salt:"tem,required" doc:"The file; .sls may be left off."`
	runArgs
}) (fn.Result, error) {
	path := strings.TrimSuffix(a.Path, ".sls") + ".sls"
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = state.Problems{"Specified SLS " + path + " on local filesystem cannot be found."}
	}
	if err != nil {
		return fn.Result{}, err
	}
	return m.runText(ctx, call, "state.template", path, string(text), a.runArgs)
}

func (m *Module) templateStr(ctx context.Context, call fn.Call, a struct {
	Text any `salt:"tem,required" doc:"The text of an SLS file."`
	runArgs
}) (fn.Result, error) {
	return m.runText(ctx, call, "state.template_str", "<template-str>", value.Str(a.Text), a.runArgs)
}

func (m *Module) runText(ctx context.Context, call fn.Call, name, path, text string, a runArgs) (fn.Result, error) {
	return m.run(ctx, call, name, a, func(ctx context.Context, s *Session) (*state.Graph, error) {
		return s.graphOf(s.loader().LoadText(ctx, s.call, s.env(), path, text))
	})
}

// singleOptions are the keywords of state.single that concern the run. The rest, force among them, are the state's.
var singleOptions = []string{"test", "queue", "concurrent", "pillar", "pillar_enc", "pillarenv", "state_events", "mock", "localconfig"}

func (m *Module) single(ctx context.Context, call fn.Call, a struct {
	Fun  string      `salt:"fun,required" doc:"The state function, such as pkg.installed."`
	Name any         `salt:"name,required"`
	Args *value.Dict `salt:",kwargs"`
}) (fn.Result, error) {
	kind, fun, dotted := strings.Cut(a.Fun, ".")
	if !dotted {
		return fn.Result{Value: "Invalid function passed", Retcode: compileFailed}, nil
	}
	low, options := value.Clone(a.Args), value.DictOf("saltenv", a.Args.Get("saltenv"))
	for _, key := range singleOptions {
		if val, given := low.Delete(key); given {
			options.Set(key, val)
		}
	}
	for key, val := range a.Args.Named() {
		if key != "test" && strings.EqualFold(key, "test") {
			options.Set(key, val)
			low.Delete(key)
		}
	}
	var run runArgs
	if err := bind.Args(&run, nil, options); err != nil {
		return fn.Result{}, err
	}
	low.Update(value.DictOf("state", kind, "fun", fun, "__id__", a.Name, "name", a.Name))
	return m.runChunk(ctx, call, "state.single", state.NewChunk(low), run)
}

func (m *Module) low(ctx context.Context, call fn.Call, a struct {
	Data *value.Dict `salt:"data,required" doc:"state, fun, name and the function's arguments."`
	runArgs
}) (fn.Result, error) {
	low := value.Clone(a.Data)
	for _, key := range []string{"state", "fun", "name"} {
		if !low.Has(key) {
			return fn.Result{}, state.Problems{`Missing "` + key + `" data`}
		}
	}
	if !low.Has("__id__") {
		low.Set("__id__", low.Get("name"))
	}
	chunk := state.NewChunk(low)
	result, err := m.runChunk(ctx, call, "state.low", chunk, a.runArgs)
	results, _ := result.Value.(*value.Dict)
	result.Value = results.Get(chunk.Tag())
	return result, err
}

func (m *Module) runChunk(ctx context.Context, call fn.Call, name string, chunk *state.Chunk, a runArgs) (fn.Result, error) {
	if err := m.Engine.States.Check(chunk); err != nil {
		return fn.Result{}, err
	}
	return m.run(ctx, call, name, a, func(_ context.Context, s *Session) (*state.Graph, error) {
		chunk.Env = s.env()
		return state.Alone(chunk), nil
	})
}
