package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/fn"
	"brine/internal/pillar"
	"brine/internal/state"
	"brine/internal/target"
	"brine/internal/top"
	"brine/internal/value"
)

// Setting holds the arguments that decide what a run's templates see.
type Setting struct {
	Test        *bool            `salt:"test" doc:"Report what would change, and change nothing."`
	Saltenv     string           `salt:"saltenv" doc:"The environment of the files."`
	Pillarenv   string           `salt:"pillarenv" doc:"The environment of the pillar."`
	Pillar      any              `salt:"pillar" doc:"A mapping to lay over the pillar."`
	PillarEnc   string           `salt:"pillar_enc" doc:"gpg, if the mapping holds encrypted text."`
	Force       bool             `salt:"force" default:"False" doc:"Go on although the pillar has errors."`
	LocalConfig bind.Unsupported `salt:"localconfig"`
}

// Session is the options, grains and pillar of one call of a state function.
type Session struct {
	m       *Module
	call    fn.Call
	cfg     config.StateRuns
	tree    top.Tree
	saltenv string
	// override is kept for reload_pillar.
	override *value.Dict
}

// fromMaster are the options that a master sets for all of its minions.
var fromMaster = []string{
	"renderer", "state_top", "state_top_saltenv", "nodegroups", "state_auto_order", "top_file_merging_strategy",
	"env_order", "default_top", "jinja_env", "jinja_sls_env", "jinja_lstrip_blocks", "jinja_trim_blocks",
}

// Open starts a session, with a pillar compiled for it.
func (m *Module) Open(ctx context.Context, call fn.Call, setting Setting) (*Session, error) {
	s := &Session{m: m, call: call, tree: m.Tree}
	if err := s.configure(ctx, setting); err != nil {
		return nil, err
	}
	if err := s.readOverride(ctx, setting); err != nil {
		return nil, err
	}
	// salt-call has only just compiled the pillar.
	if call.Opts.Text("__cli") == "salt-call" && call.Pillar != nil && s.override == nil && s.call.Pillarenv == call.Opts.Text("pillarenv") {
		s.call.Pillar = value.Clone(call.Pillar)
	} else if err := s.compilePillar(ctx, &s.call); err != nil {
		return nil, err
	}
	if messages := s.call.Pillar.List(pillar.ErrorsKey); messages.Len() > 0 && !setting.Force {
		return nil, pillarProblems{append(state.Problems{"Pillar failed to render with the following messages:"}, messages.Strings()...)}
	}
	s.call.Test = s.cfg.Test || s.call.Grains.Get("test") == true || s.call.Pillar.Get("test") == true
	if setting.Test != nil {
		s.call.Test = *setting.Test
	}
	s.call.Opts.Set("test", s.call.Test)
	return s, nil
}

func (s *Session) configure(ctx context.Context, setting Setting) error {
	opts := value.Clone(s.call.Opts)
	if s.m.Master != nil {
		reply, err := s.m.Master.Request(ctx, "_master_opts", value.NewDict(0))
		if err != nil {
			return fmt.Errorf("asking for the master's options: %w", err)
		}
		master, _ := reply.(*value.Dict)
		for key, val := range master.Named() {
			if slices.Contains(fromMaster, key) || val == true && (key == "failhard" || key == "state_events") {
				opts.Set(key, val)
			}
		}
		s.tree.Pipeline = master.Text("renderer")
	}
	if err := bind.Into(opts, &s.cfg); err != nil {
		return fmt.Errorf("options of the state run: %w", err)
	}
	s.saltenv = cmp.Or(setting.Saltenv, opts.Text("saltenv"))
	if s.cfg.LockSaltenv && s.saltenv != opts.Text("saltenv") {
		return errors.New("lock_saltenv is enabled, saltenv cannot be changed")
	}
	if setting.Pillarenv == "" && value.Truth(opts.Get("pillarenv_from_saltenv")) {
		setting.Pillarenv = setting.Saltenv
	}
	s.call.Pillarenv = cmp.Or(setting.Pillarenv, opts.Text("pillarenv"))
	if s.saltenv != "" {
		opts.Set("saltenv", s.saltenv)
	}
	if s.call.Pillarenv != "" {
		opts.Set("pillarenv", s.call.Pillarenv)
	}
	s.call.Opts, s.call.Grains, s.call.Unmasked = opts, value.Clone(s.call.Grains), true
	return nil
}

func (s *Session) readOverride(ctx context.Context, setting Setting) (err error) {
	given := value.Clone(setting.Pillar)
	switch setting.PillarEnc {
	case "":
	case "gpg":
		if given, err = pillar.Decrypt(ctx, s.call, s.tree.Renderer, given); err != nil {
			return fmt.Errorf("decrypting the pillar argument: %w", err)
		}
		if text, ok := given.(string); ok {
			given, _ = codec.LoadYAML(text) // the parser's message could quote the secret
			given = cmp.Or(given, any(text))
		}
	default:
		return fn.Invalidf("pillar_enc: only gpg is supported")
	}
	override, ok := given.(*value.Dict)
	if !ok && given != nil {
		return fn.Invalidf("Pillar data must be formatted as a dictionary, unless pillar_enc is specified.")
	}
	s.override = override
	return nil
}

func (s *Session) compilePillar(ctx context.Context, call *fn.Call) (err error) {
	call.Pillar, err = s.m.Pillar(ctx, *call, s.saltenv, call.Pillarenv, s.override)
	return err
}

func (s *Session) reload(ctx context.Context, call fn.Call, grains, pillar bool) (fn.Call, error) {
	if grains {
		fresh, err := s.m.Grains(ctx)
		if err != nil {
			return call, err
		}
		call.Grains = value.Clone(fresh)
	}
	if !pillar {
		return call, nil
	}
	err := s.compilePillar(ctx, &call)
	return call, err
}

// Call is what the session's templates and states are called with.
func (s *Session) Call() fn.Call { return s.call }

func (s *Session) env() string { return cmp.Or(s.saltenv, "base") }

func (s *Session) loader() state.Loader {
	return state.Loader{Tree: s.tree, AutoOrder: s.cfg.StateAutoOrder}
}

// Load renders SLS files of the session's environment.
func (s *Session) Load(ctx context.Context, mods []string) (*value.Dict, error) {
	s.call.Opts.Set("saltenv", s.env())
	return s.loader().Load(ctx, s.call, []top.Assignment{{Env: s.env(), Names: mods}})
}

// envs lists the environments, in the order in which their top files merge.
func (s *Session) envs(ctx context.Context) ([]string, error) {
	served, err := s.tree.Files.Envs(ctx, s.call)
	if len(s.cfg.EnvOrder) > 0 {
		return slices.DeleteFunc(slices.Clone(s.cfg.EnvOrder), func(env string) bool { return !slices.Contains(served, env) }), err
	}
	others := slices.DeleteFunc(slices.Clone(served), func(env string) bool { return env == "base" || env == "__env__" })
	return append([]string{"base"}, others...), err
}

// assignments returns what the top files give this minion.
func (s *Session) assignments(ctx context.Context) ([]top.Assignment, error) {
	envs, err := s.envs(ctx)
	if err != nil {
		return nil, err
	}
	withTop := envs
	if only := cmp.Or(s.saltenv, s.call.Opts.Text("state_top_saltenv")); only != "" {
		withTop = []string{only}
	}
	rules, err := s.tree.Read(ctx, s.call, withTop, s.cfg.StateTop)
	if err != nil {
		return nil, state.Problems{"Unable to render top file: " + err.Error()}
	}
	rules = top.Merge(rules, withTop, s.cfg.TopMergingStrategy, s.cfg.DefaultTop)
	rules = slices.DeleteFunc(rules, func(r top.Rule) bool { return s.saltenv != "" && r.Env != s.saltenv })
	matcher := top.Matcher{
		Facts:      target.Facts{ID: s.call.Opts.Text("id"), Grains: s.call.Grains, Pillar: s.call.Pillar},
		Nodegroups: s.call.Opts.Dict("nodegroups"),
		OtherEnv:   func(name string) bool { return slices.Contains(envs, name) },
		Subfilters: true,
		Log:        s.m.Engine.Log,
	}
	external, err := s.masterTops(ctx)
	if s.cfg.MasterTopsFirst {
		return matcher.Assign(append(external, rules...)), err
	}
	return matcher.Assign(append(rules, external...)), err
}

// masterTops returns what a Python master's master_tops assign, as rules that match any minion.
func (s *Session) masterTops(ctx context.Context) (rules []top.Rule, err error) {
	if s.m.Master == nil {
		return nil, nil
	}
	reply, err := s.m.Master.Request(ctx, "_master_tops", value.DictOf("opts", value.DictOf("id", s.call.Opts.Get("id"), "grains", s.call.Grains)))
	assigned, _ := reply.(*value.Dict)
	for env := range assigned.Named() {
		rules = append(rules, top.Rule{Env: env, Target: "*", Items: assigned.List(env).Items()})
	}
	return rules, err
}

// Compile orders high data for an engine.
func (s *Session) Compile(high *value.Dict, engine *state.Engine) (*state.Graph, error) {
	return state.Compile(high, state.CompileOptions{States: engine.States, DisabledRequisites: s.cfg.DisabledRequisites})
}

// RunOptions are those that the configuration asks for. Events go to fire, which may be nil.
func (s *Session) RunOptions(graph *state.Graph, fire func(tag string, data *value.Dict)) state.RunOptions {
	return state.RunOptions{
		Failhard: s.cfg.Failhard, MaxParallel: s.cfg.StateMaxParallel, Conditions: s.cfg.GlobalConditions, Reload: s.reload,
		Admit: func(ctx context.Context, c *state.Chunk) bool { return s.m.Controls.Admit(ctx, s.call.JID, c.ID) },
		Finished: func(c *state.Chunk, result *value.Dict) {
			if tag, data := s.event(c, result, len(graph.Chunks)); fire != nil && tag != "" {
				fire(tag, data)
			}
		},
	}
}

// event is what fire_event or state_events announces after a chunk. The tag is empty if neither asks.
func (s *Session) event(c *state.Chunk, result *value.Dict, total int) (tag string, data *value.Dict) {
	asked, id := c.Low.Get("fire_event"), s.call.Opts.Text("id")
	switch {
	case asked == true:
		asked = result.Get("name")
		fallthrough
	case value.Truth(asked):
		return fmt.Sprintf("salt/state_result/%s/%s/%s", s.call.JID, id, value.Str(asked)), value.DictOf("ret", result.Copy())
	case s.cfg.StateEvents:
		return fmt.Sprintf("salt/job/%s/prog/%s/%d", s.call.JID, id, result.Int("__run_num__")), value.DictOf("ret", result.Copy(), "len", total)
	}
	return "", nil
}
